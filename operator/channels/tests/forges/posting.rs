//! Posts and git: the same checks on both forges.

use anyhow::Result;
use http::Method;
use superagent_channels::{ChannelError, Forge};
use superagent_domain::config::ForgeKind;
use superagent_domain::{OutboxId, Repository};
use superagent_test_forges::{Comment, Gitea};

use crate::setting::{BRANCH, CHANGE, OnGitHub, OnGitea, SHOP, comment, forge, pull_request};

/// Starts from issue 1 and a pushed branch.
async fn posts_land_once(forge: &Forge, repository: &Repository, tip: &str) -> Result<()> {
    let (id, outbound) = (OutboxId::generate(), comment(repository, 1, "Ask @acme/core\0."));
    assert_eq!(forge.find(&id, &outbound).await?, None);
    let first = forge.send(&id, &outbound).await?;
    assert_ne!(forge.send(&id, &outbound).await?, first);
    assert_eq!(forge.find(&id, &outbound).await?, Some(first));

    let (id, other_id, outbound) =
        (OutboxId::generate(), OutboxId::generate(), pull_request(repository, BRANCH));
    assert_eq!(forge.find(&id, &outbound).await?, None);
    let opened = forge.send(&id, &outbound).await?;
    assert_eq!((opened.number, opened.head_sha.as_deref()), (2, Some(tip)));
    assert_eq!(forge.send(&other_id, &outbound).await?, opened);
    assert_eq!(forge.find(&id, &outbound).await?, Some(opened));
    assert_eq!(forge.find(&other_id, &outbound).await?, None);

    let nowhere = forge.find(&id, &comment(repository, 99, "Hello")).await;
    assert!(matches!(nowhere, Err(ChannelError::Refused(_))), "{nowhere:?}");
    for impossible in [comment(repository, 99, "Hello"), pull_request(repository, "never-pushed")] {
        let outcome = forge.send(&id, &impossible).await;
        assert!(matches!(outcome, Err(ChannelError::Refused(_))), "{outcome:?}");
    }
    Ok(())
}

fn assert_one_harmless(comments: &[Comment]) {
    assert!(matches!(comments, [only] if only.body.starts_with("Ask @\u{200b}acme/core")), "{comments:?}");
}

async fn git_is_reached(forge: &Forge, repository: &Repository) -> Result<()> {
    let request = forge.git_request(Method::GET, repository, "info/refs?service=git-receive-pack").await?;
    assert!(request.send().await?.error_for_status()?.text().await?.contains("refs/heads/main"));
    for path in ["../other.git/info/refs", "%2e%2e/other.git/info/refs", "..\\other.git", "info//refs", ""] {
        assert!(forge.git_request(Method::GET, repository, path).await.is_err(), "{path}");
    }
    Ok(())
}

#[tokio::test]
async fn on_github() -> Result<()> {
    let OnGitHub { github, repository, forge } = OnGitHub::new()?;
    github.open_issue(SHOP, "maintainer", "Wrong total", "")?;
    posts_land_once(&forge, &repository, github.git(SHOP, &["rev-parse", BRANCH])?.trim()).await?;
    assert_one_harmless(&github.comments(SHOP, 1)?);
    git_is_reached(&forge, &repository).await
}

#[tokio::test]
async fn on_gitea() -> Result<()> {
    let shop = OnGitea::new("posting").await?;
    shop.maintainer.open_issue(&shop.name, "Wrong total", "").await?;
    let tip = shop.agent.push(&shop.name, BRANCH, "Fix the cart", CHANGE).await?;
    posts_land_once(&shop.forge(), &shop.repository, &tip).await?;
    assert_one_harmless(&shop.maintainer.comments(&shop.name, 1).await?);
    git_is_reached(&shop.forge(), &shop.repository).await
}

#[tokio::test]
async fn both_forges_reject_a_wrong_token() -> Result<()> {
    let github = OnGitHub::new()?.github;
    for (kind, url) in [(ForgeKind::GitHub, github.url()), (ForgeKind::Gitea, Gitea::shared().url())] {
        for token in ["wrong", "two\nlines"] {
            let outcome = forge(kind, &url, token).account().await;
            assert!(matches!(outcome, Err(ChannelError::TokenRejected(_))), "{outcome:?}");
        }
    }
    Ok(())
}
