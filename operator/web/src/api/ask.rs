//! `superagent ask`. The watchdog serves these, so that they work when the operator does not.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use superagent_domain::Desk;
use superagent_domain::limits::MESSAGE_CHARS;
use superagent_domain::transcript::Step;
use tokio::time::{Instant, sleep};

use super::chat::channel;
use super::types::{Asked, Explanation, Question};
use super::{Answer, Api, Authenticated, LONGEST_WAIT, POLL, Refusal, Right, invalid};

const ASK: Right = Right("create", "routers", "ask");

pub(super) async fn ask(
    State(api): State<Arc<Api>>,
    Authenticated(caller): Authenticated,
    Path(namespace): Path<String>,
    Json(Question { router, text }): Json<Question>,
) -> Answer<Asked> {
    let router = api.router(&caller, ASK, &namespace, router.as_deref()).await?;
    if !(1..=MESSAGE_CHARS).contains(&text.trim().chars().count()) {
        return Err(invalid(format!("a question must have 1 to {MESSAGE_CHARS} characters")));
    }
    let from =
        api.store.ask(&router.id, &Desk::asked_by(&channel(&caller)), &caller.user, text.trim()).await?;
    Ok(Json(Asked { router: router.name.clone(), from }))
}

/// None while the watchdog is still looking.
pub(super) async fn answer(
    State(api): State<Arc<Api>>,
    Authenticated(caller): Authenticated,
    Path(namespace): Path<String>,
    Json(Asked { router, from }): Json<Asked>,
) -> Answer<Option<Explanation>> {
    let router = api.router(&caller, ASK, &namespace, Some(&router)).await?;
    let (desk, deadline) = (Desk::asked_by(&channel(&caller)), Instant::now() + LONGEST_WAIT);
    let unanswered =
        |why: &str| Err(Refusal(StatusCode::CONFLICT, format!("the watchdog cannot answer: {why}")));
    while Instant::now() < deadline {
        match api.store.desk_state(&router.id, &desk).await? {
            None => return Err(invalid("nothing was asked")),
            Some((_, true, Some(hold))) => return unanswered(&hold.message),
            Some((_, true, None)) => sleep(POLL).await,
            Some((session, false, _)) => {
                let last = api.store.log_page(&session, -1, 1).await?.pop().filter(|last| last.seq >= from);
                let Some(Step::Text { text }) =
                    last.and_then(|last| (api.steps)(&last.entry).into_iter().next())
                else {
                    return unanswered("its model gave no answer; ask something narrower");
                };
                return Ok(Json(Some(Explanation {
                    text,
                    proposals: api.store.proposals(&session, from).await?,
                })));
            }
        }
    }
    Ok(Json(None))
}
