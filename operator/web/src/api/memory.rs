//! `superagent memory`. A note from a direct message is seen only by whoever wrote there.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use superagent_domain::caller::Caller;
use superagent_domain::memory::{Note, Provenance};
use superagent_domain::{Person, RouterId};

use super::types::{Done, Forget, Remembered, RouterQuery};
use super::{Answer, Api, Authenticated, Refusal, Right, done};

async fn visible(api: &Api, router: &RouterId, caller: &Caller) -> Result<Vec<Note>, Refusal> {
    let names = api.store.names_of(router, &Person::User(caller.user.clone())).await?;
    let mut notes = api.store.notes(router, None).await?;
    notes.retain(|note| {
        !note.desk.is_direct()
            || matches!(&note.content.origin, Provenance::Said { author, .. } if names.contains(author))
    });
    Ok(notes)
}

pub(super) async fn list(
    State(api): State<Arc<Api>>,
    Authenticated(caller): Authenticated,
    Path(namespace): Path<String>,
    Query(RouterQuery { router }): Query<RouterQuery>,
) -> Answer<Vec<Remembered>> {
    let router =
        api.router(&caller, Right("get", "routers", "memory"), &namespace, router.as_deref()).await?;
    let notes = visible(&api, &router.id, &caller).await?;
    Ok(Json(notes.into_iter().map(|Note { id, day, content, .. }| Remembered { id, day, content }).collect()))
}

pub(super) async fn delete(
    State(api): State<Arc<Api>>,
    Authenticated(caller): Authenticated,
    Path(namespace): Path<String>,
    Json(Forget { router, ids }): Json<Forget>,
) -> Answer<Done> {
    let router =
        api.router(&caller, Right("delete", "routers", "memory"), &namespace, router.as_deref()).await?;
    let mut notes = visible(&api, &router.id, &caller).await?;
    if let Some(unknown) = ids.iter().find(|id| notes.iter().all(|note| note.id != **id)) {
        let why = format!("nothing was deleted: there is no note {unknown}; `superagent memory` lists them");
        return Err(Refusal(StatusCode::NOT_FOUND, why));
    }
    notes.retain(|note| ids.contains(&note.id));
    for note in &notes {
        api.store.delete_note(&router.id, note).await?;
    }
    done(format!("Notes deleted: {}.", notes.len()))
}
