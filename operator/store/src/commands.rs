//! Plain commands. Each is carried out in the transaction that stores it, with no model call.

use superagent_domain::approval::Action;
use superagent_domain::command::Command;
use superagent_domain::routing::{Disposition, Verdict};
use superagent_domain::text::line;
use superagent_domain::{ApprovalId, Desk, EventKind, Person, Phase, ThreadId, TriggerId, WorkerId};

use crate::workers::live_workers;
use crate::{Result, Trigger, Tx, Worker};

const LISTED_WORKERS: usize = 4;
const CONSIDERED_WORKERS: i64 = 200;

impl Tx {
    /// The answer, if the trigger is a command. `subscriber` is locked.
    pub(crate) async fn obey(
        &mut self,
        trigger: &Trigger,
        verdict: &Verdict,
        subscriber: Option<&Worker>,
    ) -> Result<Option<String>> {
        let event = &trigger.event;
        let is_said = matches!(event.kind, EventKind::Opened | EventKind::Commented) && !event.author.is_bot;
        let Some(command) = Command::parse(&event.text).filter(|_| is_said) else { return Ok(None) };
        let subscriber = subscriber.filter(|worker| !worker.is_muted());
        // In a chat's thread that a Worker has, no mention is needed. But "@Ben stop" is for Ben.
        let is_bare = event.chat().is_some_and(|chat| chat.mentions.is_empty());
        let (is_allowed, is_for_us) = match *verdict {
            Verdict::Message { addressed, .. } => (true, addressed || (is_bare && subscriber.is_some())),
            Verdict::Stranger { addressed, .. } => (false, addressed),
            _ => (false, false),
        };
        let (router, author, in_private) =
            (&trigger.origin.router, trigger.author(), trigger.desk.is_direct());
        Ok(match command {
            _ if !is_for_us => None,
            // Linking is how a stranger may come to be allowed.
            Command::Link(code) => match self.link(router, &author, &code, in_private).await? {
                Some(other) if in_private => {
                    Some(format!("Linked to `{other}`. If that is not you, say `unlink` now."))
                }
                Some(_) => Some("Linked.".into()),
                None => (is_allowed || in_private)
                    .then(|| "That code has expired, or is not for this account. Ask for a new one.".into()),
            },
            Command::OfferLink(login) if in_private => {
                let namespace = self.namespace_of(router).await?;
                let code = self.offer_link(&namespace, &author, login.as_deref()).await?.unwrap_or_default();
                let place = login.map_or("in a direct message from your other account".into(), |login| {
                    format!("as `{login}`, in a comment that mentions me")
                });
                Some(format!("Within 15 minutes, say `link {code}` {place}. Give it to nobody else."))
            }
            Command::Unlink if is_allowed || in_private => {
                let namespace = self.namespace_of(router).await?;
                Some(format!("Names unlinked: {}.", self.unlink(&namespace, &author).await?))
            }
            Command::Stop(name) if is_allowed => self.stop(trigger, subscriber, name).await?,
            Command::Status if is_allowed => Some(match subscriber {
                // What a direct message started is private, though its pull request is not.
                Some(worker) if worker.desk != trigger.desk => format!("{} ({})", worker.name, worker.phase),
                Some(worker) => status(worker),
                None => {
                    list(&self.steerable(trigger).await?, status).unwrap_or("Nothing is under way.".into())
                }
            }),
            Command::Decide { id, granted } if is_allowed => {
                self.decide_by_word(trigger, subscriber, id, granted).await?
            }
            _ => None,
        })
    }

    /// The live Workers that the author could steer from here.
    async fn steerable(&mut self, trigger: &Trigger) -> Result<Vec<Worker>> {
        let mut workers =
            live_workers(&mut *self.sql, &trigger.origin.router, &trigger.desk, CONSIDERED_WORKERS).await?;
        // A repository may be public, so it hears only of its own.
        workers.retain(|worker| {
            trigger.may_steer(worker) && (worker.grant.is_some() || trigger.event.chat().is_some())
        });
        Ok(workers)
    }

    /// None if `name` is no Worker's, since "stop logging" is then a request like any other.
    async fn stop(
        &mut self,
        trigger: &Trigger,
        subscriber: Option<&Worker>,
        name: Option<String>,
    ) -> Result<Option<String>> {
        if name.is_none() && self.withdraw(trigger, subscriber.is_none()).await? && subscriber.is_none() {
            return Ok(Some("Dropped, before it started.".into()));
        }
        let mut meant = self.steerable(trigger).await?;
        if let Some(name) = &name {
            meant.retain(|worker| worker.name == *name || worker.id.as_str() == name);
            if meant.is_empty() {
                return Ok(None);
            }
        } else if let Some(worker) = subscriber {
            meant = Vec::from_iter(trigger.may_steer(worker).then(|| worker.clone()));
        } else if trigger.desk == Desk::team() {
            let own = self.asked_by_author(trigger, &meant).await?;
            meant.retain(|worker| own.iter().any(|(id, _)| *id == worker.id));
        }
        let [worker] = &meant[..] else {
            let choices = list(&meant, |worker| format!("`stop {}`", worker.name));
            return Ok(Some(
                choices.map_or("Nothing of yours is running.".into(), |choices| {
                    format!("Which one?\n{choices}")
                }),
            ));
        };
        let worker =
            self.lock_worker(&worker.router, &worker.id).await?.filter(|worker| !worker.phase.has_ended());
        let Some(worker) = worker else { return Ok(Some("It has ended already.".into())) };
        let report = format!("Stopped at the request of {}.", trigger.event.author_name());
        // What this thread and this person had yet to tell it is called off too. Others' requests go back to the Router.
        let own = self.asked_by_author(trigger, &meant).await?;
        let threads: Vec<&ThreadId> = own.iter().map(|(_, thread)| thread).chain(&trigger.thread).collect();
        self.close_unread(&worker, Some(&threads), &report).await?;
        self.end_worker(&worker, Phase::Stopped, &report).await?;
        Ok(Some(format!("Stopped {}.", worker.name)))
    }

    /// Which of `workers` the trigger's author has written to, and in which threads.
    async fn asked_by_author(
        &mut self,
        trigger: &Trigger,
        workers: &[Worker],
    ) -> Result<Vec<(WorkerId, ThreadId)>> {
        let asked = sqlx::query_as(
            "select distinct worker_id, thread_id from triggers
             where worker_id = any($1) and source = $2 and event::json #>> '{author,login}' = $3",
        );
        let workers: Vec<&str> = workers.iter().map(|worker| worker.id.as_str()).collect();
        let asked = asked.bind(workers).bind(&trigger.origin.source).bind(&trigger.event.author.login);
        Ok(asked.fetch_all(&mut *self.sql).await?)
    }

    /// Calls off what the Router has yet to decide in the trigger's thread. If that is nothing, then `elsewhere`
    /// what its author has asked for. False if there was nothing.
    async fn withdraw(&mut self, trigger: &Trigger, elsewhere: bool) -> Result<bool> {
        let mut undecided: Vec<(TriggerId, bool)> = sqlx::query_as(
            "select id, thread_id = $1 from triggers
             where router_id = $2 and disposition = 'undecided' and desk = $3
               and (thread_id = $1 or $4 and thread_id is not null
                    and source = $5 and event::json #>> '{author,login}' = $6)",
        )
        .bind(&trigger.thread)
        .bind(&trigger.origin.router)
        .bind(&trigger.desk)
        .bind(elsewhere)
        .bind(&trigger.origin.source)
        .bind(&trigger.event.author.login)
        .fetch_all(&mut *self.sql)
        .await?;
        if undecided.iter().any(|(_, is_here)| *is_here) {
            undecided.retain(|(_, is_here)| *is_here);
        }
        // The Router may be deciding them just now.
        let ids: Vec<TriggerId> = undecided.into_iter().map(|(id, _)| id).collect();
        let (triggers, _) = self.lock_triggers(&trigger.origin.router, &ids).await?;
        let left: Vec<&Trigger> = triggers.iter().filter(|found| found.awaits(&trigger.desk)).collect();
        self.dispose(&left, Disposition::Answered, "it was called off").await?;
        Ok(!left.is_empty())
    }

    /// None if nothing waits for approval, since the word may then answer a Worker's question.
    async fn decide_by_word(
        &mut self,
        trigger: &Trigger,
        subscriber: Option<&Worker>,
        id: Option<ApprovalId>,
        granted: bool,
    ) -> Result<Option<String>> {
        let namespace = self.namespace_of(&trigger.origin.router).await?;
        let mut open = self.open_approvals(&namespace).await?;
        open.retain(|approval| approval.router == trigger.origin.router);
        open.retain(|approval| {
            id.as_ref().map_or(subscriber.is_some_and(|worker| worker.id == approval.worker), |id| {
                approval.id == *id
            })
        });
        // Someone else may have asked to steer since the approver last looked, so that takes an id.
        let Some(approval) = open.iter().find(|approval| id.is_some() || approval.action == Action::Run)
        else {
            return Ok(match (id, open.first()) {
                (Some(_), _) => Some("That has been decided already.".into()),
                (None, first) => {
                    first.map(|first| format!("Name what you mean, such as `approve {}`.", first.id))
                }
            });
        };
        let names = self.names_of(&trigger.origin.router, &trigger.author()).await?;
        let Some(approver) =
            approval.approvers.iter().find(|user| names.contains(&Person::User((*user).clone())))
        else {
            let who = approval.action.approver();
            return Ok(Some(format!(
                "Only {who} can decide that. If that is you, run `superagent link` first."
            )));
        };
        self.decide(approval, approver, granted).await?;
        Ok(Some(if granted { "Approved." } else { "Denied." }.into()))
    }
}

fn status(worker: &Worker) -> String {
    let state = worker.hold.as_ref().map_or(worker.phase.to_string(), |hold| hold.reason.to_string());
    let parts = [
        format!("{} ({state}):", worker.name),
        line(if worker.report.is_empty() { &worker.title } else { &worker.report }, 100),
    ];
    parts.into_iter().chain(worker.pull_request.clone()).collect::<Vec<_>>().join(" ")
}

fn list(workers: &[Worker], describe: impl Fn(&Worker) -> String) -> Option<String> {
    let more = workers
        .len()
        .checked_sub(LISTED_WORKERS)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more"));
    let lines = workers.iter().take(LISTED_WORKERS).map(describe).chain(more);
    lines.map(|line| format!("- {line}")).reduce(|first, second| format!("{first}\n{second}"))
}
