//! Who can write, as a real Gitea shows it to an account that is no administrator.

use anyhow::Result;
use http::Method;
use serde_json::{Value, json};
use superagent_test_forges::{Access, Gitea};

use crate::setting::{OnGitea, account};

const EVERYONE: [&str; 7] =
    ["owner", "maintainer", "team-writer", "reader", "team-reader", "stranger", "unknown"];

async fn writers(shop: &OnGitea) -> Result<Vec<&'static str>> {
    let (forge, mut writers) = (shop.forge(), Vec::new());
    for login in EVERYONE {
        if forge.can_write(&shop.repository, login).await? {
            writers.push(login);
        }
    }
    Ok(writers)
}

/// Everyone but `team-reader` has the access that their name says.
async fn organisation(name: &str) -> Result<OnGitea> {
    let (gitea, shop) = (Gitea::shared(), OnGitea::new(name).await?);
    for login in ["owner", "stranger"] {
        account(login).await?;
    }
    let teams = gitea.administrator().api(Method::GET, &format!("orgs/{name}/teams"), Value::Null).await?;
    gitea
        .administrator()
        .api(Method::PUT, &format!("teams/{}/members/owner", teams[0]["id"]), Value::Null)
        .await?;
    gitea.grant(&shop.name, &account("reader").await?, Access::Read).await?;
    gitea.grant_team(&shop.name, &[&account("team-writer").await?], Access::Write).await?;
    Ok(shop)
}

#[tokio::test]
async fn without_a_team_of_readers_every_writer_is_known() -> Result<()> {
    assert_eq!(writers(&organisation("writers-only").await?).await?, EVERYONE[..3]);
    Ok(())
}

#[tokio::test]
async fn in_the_team_of_readers_the_agent_knows_every_writer() -> Result<()> {
    let shop = organisation("open-readers").await?;
    Gitea::shared()
        .grant_team(&shop.name, &[&account("team-reader").await?, &shop.agent], Access::Read)
        .await?;
    assert_eq!(writers(&shop).await?, EVERYONE[..3]);
    Ok(())
}

#[tokio::test]
async fn beside_a_closed_team_of_readers_only_proven_writers_count() -> Result<()> {
    let (gitea, shop) = (Gitea::shared(), organisation("closed-readers").await?);
    gitea.grant_team(&shop.name, &[&account("team-reader").await?], Access::Read).await?;
    assert_eq!(writers(&shop).await?, ["owner"]);

    gitea.grant(&shop.name, &shop.agent, Access::Admin).await?;
    assert_eq!(writers(&shop).await?, EVERYONE[..2]);

    gitea.grant(&shop.name, &shop.agent, Access::Write).await?;
    gitea.grant_team(&shop.name, &[&account("team-writer").await?, &shop.agent], Access::Write).await?;
    assert_eq!(writers(&shop).await?, EVERYONE[..3]);
    Ok(())
}

#[tokio::test]
async fn a_persons_repository_has_its_owner_and_collaborators() -> Result<()> {
    let (gitea, name) = (Gitea::shared(), "owner/shop");
    let (agent, maintainer) = (account("agent").await?, account("maintainer").await?);
    account("owner").await?;
    gitea.administrator().api(Method::POST, "admin/users/owner/repos", json!({ "name": "shop" })).await?;
    for (who, access) in
        [(&agent, Access::Write), (&maintainer, Access::Write), (&account("reader").await?, Access::Read)]
    {
        gitea.grant(name, who, access).await?;
    }
    let shop = OnGitea { name: name.into(), repository: name.parse()?, agent, maintainer };
    assert_eq!(writers(&shop).await?, EVERYONE[..2]);
    Ok(())
}
