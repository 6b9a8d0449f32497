//! Join tokens, and the links by which a machine's owner is known on the forge.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use superagent_daemon::protocol::JOIN_TOKEN_PREFIX;
use superagent_domain::Person;
use superagent_domain::executor::{ALLOWED_NAMES, LABEL_BYTES, LABELS, Terms, check_name, is_label};
use superagent_hub::{hash, new_key};
use superagent_store::{JoinRefusal, NewToken};

use super::types::{Done, LinkCode, LinkRequest, Token, TokenRequest};
use super::{Answer, Api, Authenticated, Refusal, Right, done, invalid};

const OWN: Right = Right("create", "executors", "token");
/// Apart from the other, since a shared machine is sent other people's work.
const SHARE: Right = Right("create", "executors", "share");
const LINK: Right = Right("create", "routers", "link");
const LONGEST_DAYS: u64 = 365;

fn no_router(namespace: &str) -> Refusal {
    Refusal(StatusCode::NOT_FOUND, format!("namespace {namespace} has no Router; name your team's with -n"))
}

fn span(what: &str, seconds: u64) -> Result<Duration, Refusal> {
    let fits = (1..=LONGEST_DAYS * 24 * 60 * 60).contains(&seconds);
    fits.then(|| Duration::from_secs(seconds))
        .ok_or_else(|| invalid(format!("{what} must be from 1s to {LONGEST_DAYS}d")))
}

/// What passes here must also pass the Executor's schema, or the machine would join and have no object.
fn check(terms: &Terms, is_pool: bool) -> Result<(), Refusal> {
    if terms.labels.len() > LABELS || !terms.labels.iter().all(|label| is_label(label)) {
        return Err(invalid(format!(
            "give up to {LABELS} labels, each of up to {LABEL_BYTES} letters, digits and -_./=+"
        )));
    }
    let is_sound = |person: &Person| match person {
        Person::User(user) => (1..=1024).contains(&user.len()) && !user.contains(char::is_control),
        Person::Login { source, login } => {
            check_name(source).is_ok()
                && (1..=128).contains(&login.len())
                && !login.contains(['/', ' ', '\0'])
        }
    };
    match &terms.shared_with {
        None if is_pool => Err(invalid("a pool is shared, so say who may use it")),
        Some(sharing) if sharing.people.len() > ALLOWED_NAMES => {
            Err(invalid(format!("name at most {ALLOWED_NAMES} people")))
        }
        Some(sharing) => match sharing.people.iter().find(|person| !is_sound(person)) {
            Some(person) => Err(invalid(format!("{:?} is not a name", person.to_string()))),
            None => Ok(()),
        },
        None => Ok(()),
    }
}

pub(super) async fn token(
    State(api): State<Arc<Api>>,
    Authenticated(caller): Authenticated,
    Path((namespace, name)): Path<(String, String)>,
    Json(request): Json<TokenRequest>,
) -> Answer<Token> {
    api.require(&caller, if request.shared_with.is_some() { SHARE } else { OWN }, &namespace, Some(&name))
        .await?;
    check_name(&name).map_err(invalid)?;
    let terms = Terms { owner: caller.user, shared_with: request.shared_with, labels: request.labels };
    let lifetime = span("a token's lifetime", request.lifetime_seconds)?;
    let pool_expiry =
        request.pool_expiry_seconds.map(|seconds| span("a pool's expiry", seconds)).transpose()?;
    check(&terms, pool_expiry.is_some())?;
    if pool_expiry.is_none() && api.store.executor_named(&namespace, &name).await?.is_some() {
        return Err(Refusal(StatusCode::CONFLICT, JoinRefusal::NameTaken(name).to_string()));
    }
    let token = new_key(JOIN_TOKEN_PREFIX);
    let new = NewToken {
        hash: &hash(&token),
        namespace: &namespace,
        name: &name,
        terms: &terms,
        lifetime,
        pool_expiry,
    };
    if !api.store.issue_token(new).await? {
        return Err(no_router(&namespace));
    }
    Ok(Json(Token { token, owner: terms.owner, url: api.public_url.clone() }))
}

/// Whoever may share machines may revoke anyone's tokens.
pub(super) async fn revoke_tokens(
    State(api): State<Arc<Api>>,
    Authenticated(caller): Authenticated,
    Path((namespace, name)): Path<(String, String)>,
) -> Answer<Done> {
    let owner = match api.require(&caller, SHARE, &namespace, Some(&name)).await {
        Ok(()) => None,
        Err(_) => api.require(&caller, OWN, &namespace, Some(&name)).await.map(|()| Some(&*caller.user))?,
    };
    match api.store.revoke_tokens(&namespace, &name, owner).await? {
        0 => Err(Refusal(
            StatusCode::NOT_FOUND,
            format!("there is no usable token for {name} that you may revoke"),
        )),
        count => done(format!(
            "Revoked {count} for {name}. Machines that have joined stay until their Executors are deleted."
        )),
    }
}

pub(super) async fn link(
    State(api): State<Arc<Api>>,
    Authenticated(caller): Authenticated,
    Path(namespace): Path<String>,
    Json(LinkRequest { login }): Json<LinkRequest>,
) -> Answer<LinkCode> {
    api.require(&caller, LINK, &namespace, None).await?;
    if login.as_ref().is_some_and(|login| !(1..=256).contains(&login.trim().len())) {
        return Err(invalid("that is not a login"));
    }
    let mut tx = api.store.begin().await?;
    let code = tx.offer_link(&namespace, &Person::User(caller.user), login.as_deref()).await?;
    tx.commit().await?;
    Ok(Json(LinkCode { code: code.ok_or_else(|| no_router(&namespace))? }))
}

pub(super) async fn unlink(
    State(api): State<Arc<Api>>,
    Authenticated(caller): Authenticated,
    Path(namespace): Path<String>,
) -> Answer<Done> {
    api.require(&caller, LINK, &namespace, None).await?;
    let mut tx = api.store.begin().await?;
    let count = tx.unlink(&namespace, &Person::User(caller.user)).await?;
    tx.commit().await?;
    done(format!("Names unlinked: {count}."))
}
