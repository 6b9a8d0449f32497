//! Access, faults and paging, against the GitHub stand-in.

use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;
use superagent_channels::ChannelError;
use superagent_domain::config::ForgeKind::GitHub;
use superagent_domain::{OutboxId, Reason};
use superagent_test_forges::{Access, Fault};

use crate::setting::{BRANCH, OnGitHub, SECRET, SHOP, comment, event, forge, pull_request};

#[tokio::test]
async fn only_writers_can_write() -> Result<()> {
    let OnGitHub { github, repository, forge } = OnGitHub::new()?;
    github.grant(SHOP, "owner", Access::Admin)?;
    github.grant(SHOP, "reader", Access::Read)?;
    github.create_user("stranger");
    for login in ["owner", "Maintainer", "reader", "stranger", "unknown[bot]", "..", "../maintainer", ""] {
        assert_eq!(
            forge.can_write(&repository, login).await?,
            ["owner", "Maintainer"].contains(&login),
            "{login}"
        );
    }
    let unseen = forge.can_write(&"acme/hidden".parse()?, "maintainer").await;
    assert!(matches!(unseen, Err(ChannelError::Refused(_))), "{unseen:?}");
    Ok(())
}

#[tokio::test]
async fn what_is_known_is_not_asked_again() -> Result<()> {
    let OnGitHub { github, repository, forge } = OnGitHub::new()?;
    let mut opened = event(GitHub, &github.open_issue(SHOP, "maintainer", "Wrong total", "")?.signed(SECRET));
    for _ in 0..2 {
        let ask = || forge.can_write(&repository, "maintainer");
        assert_eq!(tokio::try_join!(ask(), ask())?, (true, true));
        assert_eq!(forge.account().await?, "agent");
        forge.complete(&mut opened).await?;
    }
    assert_eq!(github.requests().len(), 2, "{:?}", github.requests());
    Ok(())
}

#[tokio::test]
async fn a_passing_failure_is_not_remembered() -> Result<()> {
    let OnGitHub { github, repository, forge } = OnGitHub::new()?;
    github.inject(Fault::BadGateway);
    let outcome = forge.can_write(&repository, "maintainer").await;
    assert!(matches!(outcome, Err(ChannelError::Unavailable { retry_after: None, .. })));
    assert!(forge.can_write(&repository, "maintainer").await?);
    Ok(())
}

#[tokio::test]
async fn nothing_is_asked_until_a_rate_limit_has_passed() -> Result<()> {
    let OnGitHub { github, repository, forge } = OnGitHub::new()?;
    github.inject(Fault::RateLimit { seconds: 600 });
    for _ in 0..3 {
        let outcome = forge.can_write(&repository, "maintainer").await;
        assert!(
            matches!(outcome, Err(ChannelError::Unavailable { retry_after: Some(wait), .. }) if wait.as_secs() > 500)
        );
    }
    assert_eq!(github.requests().len(), 1);
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(600)).await;
    tokio::time::resume();
    assert!(forge.can_write(&repository, "maintainer").await?);
    Ok(())
}

#[tokio::test]
async fn a_post_whose_reply_was_lost_is_found() -> Result<()> {
    let OnGitHub { github, repository, forge } = OnGitHub::new()?;
    github.open_issue(SHOP, "maintainer", "Wrong total", "")?;
    for n in 0..230 {
        github.comment(SHOP, 1, "stranger", &format!("Me too, {n}"))?;
    }
    for (outbound, number) in [(comment(&repository, 1, "On it."), 1), (pull_request(&repository, BRANCH), 2)]
    {
        let id = OutboxId::generate();
        github.inject(Fault::DropReply);
        assert_eq!(forge.send(&id, &outbound).await.unwrap_err().problem().reason, Reason::ForgeUnavailable);
        assert_eq!(forge.find(&id, &outbound).await?.map(|sent| sent.number), Some(number));
    }
    Ok(())
}

#[tokio::test]
async fn a_copied_marker_is_not_our_post() -> Result<()> {
    let OnGitHub { github, repository, forge } = OnGitHub::new()?;
    let (id, outbound) = (OutboxId::generate(), comment(&repository, 1, "On it."));
    github.open_issue(SHOP, "maintainer", "Wrong total", "")?;
    github.comment(SHOP, 1, "stranger", &format!("<!-- superagent:{id} -->"))?;
    assert_eq!(forge.find(&id, &outbound).await?, None);
    Ok(())
}

#[tokio::test]
async fn a_comment_that_is_too_long_is_refused_with_the_reason() -> Result<()> {
    let OnGitHub { github, repository, forge } = OnGitHub::new()?;
    github.open_issue(SHOP, "maintainer", "Wrong total", "")?;
    let outcome = forge.send(&OutboxId::generate(), &comment(&repository, 1, &"字".repeat(65_536))).await;
    assert!(matches!(&outcome, Err(ChannelError::Refused(why)) if why.contains("too long")), "{outcome:?}");
    Ok(())
}

#[tokio::test]
async fn a_token_that_is_echoed_is_redacted() -> Result<()> {
    let echo = async |headers: http::HeaderMap| {
        (StatusCode::UNAUTHORIZED, format!(r#"{{"message":{:?}}}"#, headers["authorization"]))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let forge = forge(GitHub, &format!("http://{}", listener.local_addr()?), "ghp_private\n");
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(echo)).into_future());
    let problem = forge.account().await.unwrap_err().problem();
    assert_eq!(problem.reason, Reason::ForgeTokenRejected);
    assert!(problem.message.contains("Bearer [redacted]"), "{problem}");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_silent_forge_meets_the_deadline() -> Result<()> {
    let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
    let forge = forge(GitHub, &format!("http://{}", silent.local_addr()?), "token");
    let started = tokio::time::Instant::now();
    let outcome = forge.send(&OutboxId::generate(), &comment(&SHOP.parse()?, 1, "Hello")).await;
    assert!(matches!(outcome, Err(ChannelError::Unavailable { .. })), "{outcome:?}");
    assert_eq!(started.elapsed().as_secs(), superagent_channels::API_DEADLINE.as_secs());
    Ok(())
}
