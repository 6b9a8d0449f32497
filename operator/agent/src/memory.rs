//! Notes. A model chooses what is kept, but a note is a copy of what an allowed person wrote, so no other text can
//! make one. Only a lesson is in a model's words, and it takes a Worker that has been shown nothing untrusted.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use superagent_domain::authority::Grant;
use superagent_domain::limits::{LESSONS, NOTE_CHARS, NOTES};
use superagent_domain::memory::{Content, Kind, Note, Provenance, Reader, Scope, own_words};
use superagent_domain::routing::Disposition;
use superagent_domain::search::Query;
use superagent_domain::text::line;
use superagent_domain::{Desk, NoteId, Place, Repository, TriggerId};
use superagent_model::{Call, Tool};
use superagent_store::{Result, Trigger, Tx, Worker};

use crate::render;
use crate::session::Session;
use crate::tool::{Answer, ToolError, ToolResult, arguments, given, refused, tool};

/// A forge that has not answered by then is taken to say "public".
const FORGE_PATIENCE: Duration = Duration::from_secs(2);
const RELATED_NOTES: usize = 5;

#[derive(Deserialize)]
struct Remember {
    trigger: TriggerId,
    words: Option<String>,
    kind: Option<Kind>,
    repository: Option<String>,
    replaces: Option<Vec<NoteId>>,
}

pub(crate) fn definition() -> Tool {
    let described = |description: &str| json!({"type": "string", "description": description});
    tool(
        "remember",
        "Keep, for all later work, something in a person's message that will still matter after this task.",
        json!({
            "trigger": {"type": "string"},
            "words": described("Its sentences, copied exactly. Leave it out only to delete notes."),
            "kind": {"type": "string", "enum": ["preference", "decision"]},
            "repository": described("If it holds for only one."),
            "replaces": {"type": "array", "items": {"type": "string"}, "description": "Notes that the message overrules."},
        }),
        &["trigger"],
    )
}

pub(crate) async fn is_public(session: &Session<'_>, grant: &Grant) -> bool {
    let Ok(config) = session.config() else { return true };
    let Ok(connection) = config.connection(&grant.source, &grant.repository) else { return true };
    let forge = session.agent.forges.get(connection);
    !matches!(tokio::time::timeout(FORGE_PATIENCE, forge.is_private(&grant.repository)).await, Ok(Ok(true)))
}

/// The notes that a Worker may read, or without one the session's desk. The newest come first.
pub(crate) async fn visible(session: &Session<'_>, worker: Option<&Worker>) -> Result<Vec<Note>> {
    let Session { store, lease, .. } = session;
    let Some(worker) = worker else {
        return store.notes(&lease.router, Some(&Vec::from_iter(&lease.desk))).await;
    };
    let mut notes = store.notes(&lease.router, Some(&[&worker.desk, &Desk::team()])).await?;
    let is_public = notes.iter().any(|note| note.content.private)
        && match &worker.grant {
            Some(grant) => is_public(session, grant).await,
            None => store.threads_of(&worker.id).await?.iter().any(|thread| !thread.key.is_chat()),
        };
    notes
        .retain(|note| note.reaches(&Reader { desk: &worker.desk, grant: worker.grant.as_ref(), is_public }));
    if worker.machine.as_ref().is_none_or(|machine| machine.terms.is_open_to_all()) {
        return Ok(notes);
    }
    let (mut tx, mut kept) = (store.begin().await?, Vec::new());
    for note in notes {
        if let Provenance::Said { author, .. } = &note.content.origin
            && tx.may_steer(worker, author).await?
        {
            kept.push(note);
        }
    }
    tx.commit().await.map(|()| kept)
}

/// What bears on work `about` something: the notes that are most like it, and then every preference.
pub(crate) fn relevant(notes: &[Note], about: &str, bytes: usize) -> Vec<String> {
    let mut related = Query::like(about).rank(Vec::from_iter(notes), |note| note.content.text.clone());
    related.truncate(RELATED_NOTES);
    let preferences =
        notes.iter().filter(|note| note.content.kind == Kind::Preference && !related.contains(note));
    render::fitting(related.iter().copied().chain(preferences).map(render::note), bytes)
}

pub(crate) async fn remember(session: &Session<'_>, worker: Option<&Worker>, call: &Call) -> ToolResult {
    let Remember { trigger, words, kind, repository, replaces } = arguments(call)?;
    let Session { store, lease, .. } = session;
    let is_heard = |trigger: &Trigger| match (worker, &lease.desk) {
        (Some(worker), _) => {
            trigger.worker.as_ref() == Some(&worker.id)
                && trigger.disposition != Disposition::Withheld
                && !worker.is_muted()
        }
        (None, desk) => desk.as_ref().is_some_and(|desk| trigger.awaits(desk)),
    };
    let trigger = store.trigger(&lease.router, &trigger).await?;
    let Some(trigger) =
        trigger.filter(|trigger| is_heard(trigger) && trigger.is_context && trigger.event.is_from_a_person())
    else {
        return refused("Cite a person's message that is yours to deal with now.");
    };
    let held = scope(session, &trigger, None)?;
    let (replaces, known) = (replaces.unwrap_or_default(), visible(session, worker).await?);
    let may_replace = |id: &NoteId| {
        known.iter().any(|note| {
            note.id == *id
                && note.desk == trigger.desk
                && held.includes(&note.content.scope)
                && note.at < trigger.at
                && note.is_subject_of(&trigger.event.text)
        })
    };
    if let Some(id) = replaces.iter().find(|id| !may_replace(id)) {
        return refused(format!(
            "{id} is not a note that this person may overrule from where they wrote, or their message is not about it."
        ));
    }
    let private = match &held {
        Scope::Repository(grant) => !is_public(session, grant).await,
        Scope::Reach(_) => true,
    };
    let content = match given(words) {
        Some(words) => {
            Some(said(&trigger, &words, kind, scope(session, &trigger, given(repository))?, private)?)
        }
        None if replaces.is_empty() => {
            return Err(ToolError::Malformed("Give words, replaces or both.".into()));
        }
        None => None,
    };
    let mut kept = store.notes(&lease.router, Some(&[&trigger.desk])).await?;
    kept.retain(|note| note.content.kind != Kind::Lesson && !replaces.contains(&note.id));
    let is_new = |new: &Content| {
        kept.iter().all(|note| (&note.content.text, &note.content.scope) != (&new.text, &new.scope))
    };
    let content = content.filter(is_new);
    if content.is_some() && kept.len() >= NOTES {
        return refused(format!(
            "Not kept: there are {NOTES} notes already. Replace one, or tell people to prune them with `superagent memory`."
        ));
    }
    let mut tx = store.begin().await?;
    for id in &replaces {
        tx.forget(&lease.router, id).await?;
    }
    let answer = match content {
        Some(content) => format!(
            "Kept as {}: {}",
            tx.remember(&lease.router, &trigger.desk, &content).await?,
            render::defused(&content.text)
        ),
        None => "Done.".into(),
    };
    Ok(Answer::says(answer).with(tx))
}

/// Where the trigger's author has a say, or the one repository of those that is `named`.
fn scope(session: &Session<'_>, trigger: &Trigger, named: Option<String>) -> Result<Scope, ToolError> {
    match (&trigger.event.place, named) {
        (Place::Repository(repository), _) => Ok(Scope::Repository(Grant {
            source: trigger.origin.source.clone(),
            repository: repository.clone(),
        })),
        (Place::Chat(chat), None) => Ok(Scope::Reach(chat.reach.clone())),
        (Place::Chat(_), Some(named)) => {
            let is_meant =
                |grant: &Grant| named.parse::<Repository>().is_ok_and(|named| named == grant.repository);
            let grant = session.config()?.grants().find(|grant| is_meant(grant) && trigger.holds(grant));
            grant.map_or_else(
                || refused("That is not a repository that this person may use."),
                |grant| Ok(Scope::Repository(grant)),
            )
        }
    }
}

fn said(
    trigger: &Trigger,
    words: &str,
    kind: Option<Kind>,
    scope: Scope,
    private: bool,
) -> Result<Content, ToolError> {
    let event = &trigger.event;
    let Some(text) = own_words(&event.text, words) else {
        return refused(
            "Not kept: a note must be copied exactly from the message, and not from what it quotes.",
        );
    };
    within_limit(&text)?;
    let origin = Provenance::Said {
        author: trigger.author(),
        name: event.author_name().into(),
        trigger: trigger.id.clone(),
        thread: trigger.thread.clone(),
        place: event.thread_key().map(|key| format!("{} {key}", trigger.origin.source)).unwrap_or_default(),
    };
    let kind = kind.filter(|kind| *kind != Kind::Lesson).unwrap_or(Kind::Preference);
    Ok(Content { kind, text, origin, scope, private })
}

fn within_limit(text: &str) -> Result<(), ToolError> {
    if text.chars().count() > NOTE_CHARS {
        refused(format!("Not kept: a note may have {NOTE_CHARS} characters at most."))
    } else {
        Ok(())
    }
}

/// A lesson that has passed its checks, and the old ones that make way for it.
pub(crate) struct Lesson {
    content: Content,
    oldest: Vec<NoteId>,
}

impl Lesson {
    /// None if it cannot be kept, which is no reason to hold up the report that brought it.
    pub async fn check(
        session: &Session<'_>,
        worker: &Worker,
        text: &str,
    ) -> Result<Option<Self>, ToolError> {
        let (store, text) = (session.store, line(text, usize::MAX));
        within_limit(&text)?;
        // Nobody could review one from a direct message.
        let Some(grant) = worker.grant.as_ref().filter(|_| worker.desk == Desk::team()) else {
            return Ok(None);
        };
        if store.log_holds(&worker.session, json!(render::UNTRUSTED).to_string().trim_matches('"')).await? {
            return Ok(None);
        }
        let scope = Scope::Repository(grant.clone());
        let mut lessons = store.notes(&worker.router, Some(&[&worker.desk])).await?;
        lessons.retain(|note| note.content.kind == Kind::Lesson && note.content.scope == scope);
        if lessons.iter().any(|note| note.content.text == text) {
            return Ok(None);
        }
        let in_chat = store.threads_ever_of(&worker.id).await?.iter().any(|thread| thread.key.is_chat());
        let private = in_chat || worker.machine.is_some() || !is_public(session, grant).await;
        let origin = Provenance::Learnt { worker: worker.id.clone(), name: worker.name.clone() };
        let oldest = lessons.into_iter().skip(LESSONS - 1).map(|note| note.id).collect();
        Ok(Some(Self { content: Content { kind: Kind::Lesson, text, origin, scope, private }, oldest }))
    }

    pub async fn keep(self, tx: &mut Tx, worker: &Worker) -> Result<()> {
        for id in &self.oldest {
            tx.forget(&worker.router, id).await?;
        }
        tx.remember(&worker.router, &Desk::team(), &self.content).await.map(drop)
    }
}
