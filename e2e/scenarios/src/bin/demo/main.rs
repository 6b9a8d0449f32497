//! The parts of `make demo` that run on the cluster's network.
//!
//! `demo serve DIR PUBLIC_URL` runs Gitea and the scripted model until it is killed. `demo story DIR` then
//! plays a maintainer. The model comes from MODEL_URL, MODEL_NAME, MODEL_KEY and MODEL_PROTOCOL, if they are set.

mod script;
mod story;

use std::path::Path;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use superagent_scenarios::{NODE, operator_url};
use superagent_test_forges::{Access, Gitea};
use superagent_test_models::ModelServer;

const GITEA_PORT: u16 = 3000;
const NAMESPACE: &str = "demo";
const REPOSITORY: &str = "acme/shop";
const STAGE_FILE: &str = "stage.json";
const FILES: [(&str, &str); 3] = [
    ("prices.py", include_str!("shop/prices.py")),
    ("test_prices.py", include_str!("shop/test_prices.py")),
    (".gitignore", "__pycache__/\n"),
];

/// What `serve` has set up for `story`.
#[derive(Serialize, Deserialize)]
struct Stage {
    gitea_url: String,
    public_url: String,
    scripted_model_url: String,
    agent_token: String,
    maintainer_token: String,
    maintainer_password: String,
    webhook_secret: String,
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["serve", folder, public_url] => serve(Path::new(folder), public_url).await,
        ["story", folder] => {
            story::play(serde_json::from_slice(&std::fs::read(Path::new(folder).join(STAGE_FILE))?)?).await
        }
        _ => bail!("usage: demo serve DIR PUBLIC_URL | demo story DIR; `make demo` runs both"),
    }
}

async fn serve(folder: &Path, public_url: &str) -> Result<()> {
    let random = || format!("{:016x}", rand::random::<u64>());
    let gitea = Gitea::start_in(&folder.join("gitea"), (NODE, GITEA_PORT).into(), public_url)?;
    let model = ModelServer::start((NODE, 0).into(), None, script::answer).await;
    model.keep_requests(false);
    let (maintainer_password, webhook_secret) = (random(), random());
    let agent = gitea.create_user("agent", &random()).await?;
    let maintainer = gitea.create_user("maintainer", &maintainer_password).await?;
    gitea.create_repository(REPOSITORY, &FILES).await?;
    gitea.grant(REPOSITORY, &agent, Access::Write).await?;
    gitea.grant(REPOSITORY, &maintainer, Access::Admin).await?;
    gitea
        .add_webhook(
            REPOSITORY,
            &format!("{}/hooks/{NAMESPACE}/shop/code", operator_url().await?),
            &webhook_secret,
        )
        .await?;

    let stage = Stage {
        gitea_url: gitea.url(),
        public_url: public_url.to_owned(),
        scripted_model_url: model.url(),
        agent_token: agent.token,
        maintainer_token: maintainer.token,
        maintainer_password,
        webhook_secret,
    };
    // The file's arrival says that all is ready, so it must arrive whole.
    let partial = folder.join("stage.partial");
    let mut file = std::fs::OpenOptions::new();
    let file = std::os::unix::fs::OpenOptionsExt::mode(file.create(true).write(true).truncate(true), 0o600)
        .open(&partial)?;
    serde_json::to_writer(file, &stage)?;
    std::fs::rename(partial, folder.join(STAGE_FILE))?;
    std::future::pending().await
}
