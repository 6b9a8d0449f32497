//! What scenarios rely on, and no test of the operator's own client would notice.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use superagent_test_forges::{Access, GitHub, Gitea, http_client};

const SHOP: &str = "acme/shop";

fn git_succeeds(dir: &Path, arguments: &str) -> Result<bool> {
    let mut git = Command::new("git");
    git.current_dir(dir).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_TERMINAL_PROMPT", "0");
    git.args(["-c", "user.name=agent", "-c", "user.email=agent@example.com"]).args(arguments.split(' '));
    Ok(git.output()?.status.success())
}

#[test]
fn real_git_clones_from_and_pushes_to_the_stand_in_as_access_allows() -> Result<()> {
    let (github, dir) = (GitHub::start("127.0.0.1:0".parse()?)?, tempfile::tempdir()?);
    github.create_repository(SHOP, &[("src/cart.py", "total = 0\n")])?;
    github.grant(SHOP, "agent", Access::Write)?;
    github.grant(SHOP, "reader", Access::Read)?;
    let remote = |login| {
        format!("http://x-access-token:{}@{}/{SHOP}.git", github.create_user(login), github.address())
    };
    let git = |arguments: &str| git_succeeds(dir.path(), arguments);

    assert!(!git(&format!("clone {}/{SHOP}.git .", github.url()))?);
    assert!(!git(&format!("clone {} .", remote("stranger")))?);
    assert!(git(&format!("clone {} .", remote("reader")))?);
    std::fs::write(dir.path().join("src/cart.py"), "total = 1\n")?;
    assert!(git("commit --all --message Fix")?);
    assert!(!git("push origin HEAD:fix")?);
    assert!(git(&format!("push {} HEAD:fix", remote("agent")))?);
    assert_eq!(github.read_file(SHOP, "fix", "src/cart.py")?, "total = 1\n");
    Ok(())
}

#[tokio::test]
async fn the_stand_in_wants_a_user_agent() -> Result<()> {
    let github = GitHub::start("127.0.0.1:0".parse()?)?;
    let request = || {
        http_client().get(format!("{}/api/v3/user", github.url())).bearer_auth(github.create_user("agent"))
    };
    assert_eq!(request().send().await?.status(), 403);
    assert_eq!(request().header("user-agent", "test").send().await?.status(), 200);
    Ok(())
}

#[tokio::test]
async fn gitea_stops_when_dropped_and_starts_again_with_its_data() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let start = || Gitea::start_in(dir.path(), "127.0.0.1:0".parse()?, "http://gitea.test/");
    let first = start()?;
    first.create_repository(SHOP, &[("cart.py", "total = 0\n")]).await?;
    let address = first.address();
    drop(first);
    assert!(TcpStream::connect(address).is_err());

    let second = start()?;
    let maintainer = second.create_user("maintainer", "password").await?;
    assert_eq!(maintainer.read_file(SHOP, "main", "cart.py").await?, "total = 0\n");
    Ok(())
}
