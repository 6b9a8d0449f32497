//! `memory`.

use anyhow::Result;
use clap::{Args, Subcommand};
use superagent_domain::memory::{Provenance, Scope};
use superagent_domain::{NoteId, Reach, Repository};
use superagent_web::api::types::{Done, Forget, Remembered};

use crate::connection::{Connection, segment};
use crate::output::{Format, indented};

#[derive(Args)]
pub struct Memory {
    /// Needed only if the namespace has several
    #[arg(long, global = true)]
    router: Option<String>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List the notes, newest first. This is the default
    List,
    /// Delete notes by their ids
    Delete {
        #[arg(required = true)]
        ids: Vec<NoteId>,
    },
}

pub(crate) async fn memory(
    operator: &mut Connection,
    format: Format,
    Memory { router, action }: Memory,
) -> Result<()> {
    if let Some(Action::Delete { ids }) = action {
        let done: Done = operator.post("memory/delete", &Forget { router, ids }).await?;
        return format.print(&done, &done.message);
    }
    let query = router.as_deref().map(segment).transpose()?.map(|router| format!("?router={router}"));
    let notes: Vec<Remembered> = operator.get(&format!("memory{}", query.unwrap_or_default())).await?;
    let text = notes.iter().map(describe).reduce(|first, second| format!("{first}\n{second}"));
    format.print(&notes, &text.unwrap_or_else(|| "There are no notes.".into()))
}

fn describe(Remembered { id, day, content }: &Remembered) -> String {
    let origin = match &content.origin {
        Provenance::Said { name, place, .. } => format!("{name} in {place}"),
        Provenance::Learnt { name, .. } => format!("Worker {name}"),
    };
    let scope = match &content.scope {
        Scope::Repository(grant) => grant.repository.to_string(),
        Scope::Reach(Reach::All) => "all work".into(),
        Scope::Reach(Reach::Only(listed)) if listed.is_empty() => "work without a repository".into(),
        Scope::Reach(Reach::Only(listed)) => {
            listed.iter().map(Repository::as_str).collect::<Vec<_>>().join(", ")
        }
    };
    let private = if content.private { ", private" } else { "" };
    format!(
        "{id}  {day}  {} for {scope}{private}, from {origin}\n{}",
        content.kind.as_str(),
        indented("    ", &content.text)
    )
}
