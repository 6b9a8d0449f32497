//! `executor token`, `executor revoke-tokens` and `link`.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use superagent_domain::Person;
use superagent_domain::executor::Sharing;
use superagent_web::api::types::{Done, LinkCode, LinkRequest, Token, TokenRequest};

use crate::connection::{Connection, segment};
use crate::output::Format;

const TOKEN_LIFETIME: Duration = Duration::from_secs(60 * 60);
const POOL_TOKEN_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Subcommand)]
pub enum Executor {
    /// Print a token with which a machine joins as yours
    Token(NewToken),
    /// Make the unused tokens for a name, or a pool's, stop working
    RevokeTokens { name: String },
}

#[derive(Args)]
pub struct NewToken {
    /// The Executor's name, or the pool's
    name: String,
    /// What the Router is told about the machine, such as gpu or os=debian
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    labels: Vec<String>,
    /// Share it with a Kubernetes user
    #[arg(long, value_name = "USER")]
    allow_user: Vec<String>,
    /// Share it with a login of one of the Router's sources
    #[arg(long, value_name = "SOURCE/LOGIN", value_delimiter = ',', value_parser = login)]
    allow_login: Vec<Person>,
    /// Share it with everyone who may start work in the namespace
    #[arg(long)]
    allow_everyone: bool,
    /// Let any number of hosts join with the token. Their Executors expire
    #[arg(long)]
    pool: bool,
    /// How long a pool's host may be offline before its Executor is deleted
    #[arg(long, value_name = "DURATION", default_value = "10m", requires = "pool", value_parser = humantime::parse_duration)]
    expire_after: Duration,
    /// How long the token works [default: 1h, or 30d for a pool]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    ttl: Option<Duration>,
}

#[derive(Args)]
pub struct Link {
    /// Your login on the forge. Without one, the code is for a direct message in a chat
    login: Option<String>,
    /// Unlink all your logins
    #[arg(long, conflicts_with = "login")]
    remove: bool,
}

fn login(given: &str) -> Result<Person> {
    let (source, login) =
        given.trim().split_once('/').context("put the source's name in front, as in code/alice")?;
    Ok(Person::login(source, login))
}

pub(crate) async fn executor(operator: &mut Connection, format: Format, command: Executor) -> Result<()> {
    match command {
        Executor::Token(options) => token(operator, format, options).await,
        Executor::RevokeTokens { name } => {
            let done: Done =
                operator.post(&format!("executors/{}/revoke-tokens", segment(&name)?), &()).await?;
            format.print(&done, &done.message)
        }
    }
}

/// The token alone goes to standard output, so that a script can take it.
async fn token(operator: &mut Connection, format: Format, options: NewToken) -> Result<()> {
    let people: Vec<Person> =
        options.allow_user.into_iter().map(Person::User).chain(options.allow_login).collect();
    let lifetime = options.ttl.unwrap_or(if options.pool { POOL_TOKEN_LIFETIME } else { TOKEN_LIFETIME });
    let request = TokenRequest {
        labels: options.labels.iter().map(|label| label.trim().to_owned()).collect(),
        shared_with: (options.allow_everyone || !people.is_empty())
            .then_some(Sharing { everyone: options.allow_everyone, people }),
        lifetime_seconds: lifetime.as_secs(),
        pool_expiry_seconds: options.pool.then_some(options.expire_after.as_secs()),
    };
    let token: Token =
        operator.post(&format!("executors/{}/token", segment(&options.name)?), &request).await?;
    format.print(&token, &token.token)?;
    if format == Format::Text {
        let (url, lifetime) = (token.url.as_deref().unwrap_or("URL"), humantime::format_duration(lifetime));
        eprintln!(
            "Within {lifetime}, run this on the machine, with the token above:\n  superagent-daemon join {url} TOKEN"
        );
        if token.url.is_none() {
            eprintln!(
                "The installation names no URL for machines; see the chart's ingress.executors and publicURL."
            );
        }
    }
    Ok(())
}

pub(crate) async fn link(operator: &mut Connection, format: Format, options: Link) -> Result<()> {
    if options.remove {
        let done: Done = operator.post("unlink", &()).await?;
        return format.print(&done, &done.message);
    }
    let offer: LinkCode = operator.post("link", &LinkRequest { login: options.login.clone() }).await?;
    let how = options.login.map_or("send the agent a direct message".into(), |login| {
        format!("as {login}, mention the agent in a comment")
    });
    format.print(&offer, &format!("Within 15 minutes, {how} that says only:\n  link {}", offer.code))
}
