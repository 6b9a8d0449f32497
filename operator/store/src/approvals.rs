//! Approvals: what a Worker may do, and who may steer one on someone's machine.

use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};
use superagent_domain::approval::Action;
use superagent_domain::chat::Button;
use superagent_domain::routing::{Disposition, Origin};
use superagent_domain::{ApprovalId, Outbound, Person, RouterId, ThreadKey, WorkerId};

use crate::json::Json;
use crate::triggers::select_triggers;
use crate::{Mail, Result, Signal, Store, Trigger, Tx, Worker};

/// One that is still to be decided.
#[derive(Clone, Debug)]
pub struct Approval {
    pub id: ApprovalId,
    pub router: RouterId,
    pub worker: WorkerId,
    pub action: Action,
    pub approvers: Vec<String>,
}

impl FromRow<'_, PgRow> for Approval {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            router: row.try_get("router_id")?,
            worker: row.try_get("worker_id")?,
            action: row.try_get::<Json<Action>, _>("action")?.0,
            approvers: row.try_get("approvers")?,
        })
    }
}

/// Where an [`Action`] stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Consent {
    Given,
    Denied,
    /// The flag is set for the call that raised the question.
    Asked(ApprovalId, bool),
}

impl Store {
    /// The messages that were given to a Worker or withheld from it, oldest first.
    pub async fn messages_for(&self, worker: &Worker) -> Result<Vec<Trigger>> {
        let messages = select_triggers!("where worker_id = $1 order by seq");
        Ok(sqlx::query_as(messages).bind(&worker.id).fetch_all(&self.pool).await?)
    }
}

impl Tx {
    /// Oldest first. Only a Worker that has ended before it ran has nothing left to approve.
    pub async fn open_approvals(&mut self, namespace: &str) -> Result<Vec<Approval>> {
        let open = sqlx::query_as(
            "select a.id, w.router_id, a.worker_id, a.action, a.approvers
             from approvals a join workers w on w.id = a.worker_id join workspaces p on p.worker_id = w.id
             left join executors e on e.id = p.executor_id
             where a.granted is null and w.namespace = $1 and w.deleted_at is null and e.revoked_at is null
               and (w.ended_at is null or p.approved) order by a.created_at limit 1000",
        );
        Ok(open.bind(namespace).fetch_all(&mut *self.sql).await?)
    }

    /// False if it has been decided already.
    pub async fn decide(&mut self, approval: &Approval, approver: &str, granted: bool) -> Result<bool> {
        let Some(worker) = self.lock_worker(&approval.router, &approval.worker).await? else {
            return Ok(false);
        };
        let decide = sqlx::query(
            "update approvals set granted = $2, decided_by = $3 where id = $1 and granted is null",
        );
        if decide
            .bind(&approval.id)
            .bind(granted)
            .bind(approver)
            .execute(&mut *self.sql)
            .await?
            .rows_affected()
            == 0
        {
            return Ok(false);
        }
        match &approval.action {
            Action::Run => {
                let approve = sqlx::query("update workspaces set approved = $2 where id = $1");
                approve.bind(&worker.workspace).bind(granted).execute(&mut *self.sql).await?;
                self.end_hold(&worker).await?;
                self.raise(Signal::Machines);
            }
            Action::Call { server, tool, .. } if !worker.phase.has_ended() => {
                let verdict = if granted {
                    "approved. Make it again now, with the same arguments"
                } else {
                    "denied. Do not work around that"
                };
                let news = format!("Your call of {tool} on {server} ({}) was {verdict}.", approval.id);
                self.wake_worker(&worker, &Mail::Notice(news)).await?;
            }
            Action::Call { .. } => {}
            Action::Steer(person) => {
                let withheld = select_triggers!(
                    "where router_id = $1 and disposition = 'withheld' and worker_id = $2 order by seq"
                );
                let withheld: Vec<Trigger> = sqlx::query_as(withheld)
                    .bind(&worker.router)
                    .bind(&worker.id)
                    .fetch_all(&mut *self.sql)
                    .await?;
                for trigger in withheld.into_iter().filter(|trigger| trigger.author() == *person) {
                    self.hand_over(
                        &worker,
                        trigger,
                        Disposition::Delivered,
                        "the machine's owner approved its author",
                    )
                    .await?;
                }
            }
        }
        Ok(true)
    }

    /// Whether a person's words may reach a Worker. It asks nobody.
    pub async fn may_steer(&mut self, worker: &Worker, person: &Person) -> Result<bool> {
        let Some(machine) = &worker.machine else { return Ok(true) };
        let names = self.names_of(&worker.router, person).await?;
        let approved =
            sqlx::query_scalar("select action from approvals where worker_id = $1 and granted and not spent")
                .bind(&worker.id);
        let approved: Vec<Json<Action>> = approved.fetch_all(&mut *self.sql).await?;
        let is_approved =
            |Json(action): &Json<Action>| matches!(action, Action::Steer(name) if names.contains(name));
        Ok(machine.terms.admit(&names) || approved.iter().any(is_approved))
    }

    /// Asks the owner of a locked Worker's machine, unless that is not needed or has been done.
    pub async fn seek_consent(&mut self, worker: &Worker, action: &Action) -> Result<Consent> {
        let Some(machine) = &worker.machine else { return Ok(Consent::Given) };
        let is_given = match action {
            Action::Run => machine.approved,
            Action::Call { .. } => false,
            Action::Steer(person) => self.may_steer(worker, person).await?,
        };
        if is_given {
            return Ok(Consent::Given);
        }
        self.ask_approval(worker, action, std::slice::from_ref(&machine.terms.owner)).await
    }

    /// Where a locked Worker's action stands. The question is raised unless it has been.
    pub async fn ask_approval(
        &mut self,
        worker: &Worker,
        action: &Action,
        approvers: &[String],
    ) -> Result<Consent> {
        let new = ApprovalId::generate();
        let asked = sqlx::query_as(
            r"insert into approvals (id, worker_id, action, approvers) values ($1, $2, $3, $4)
              on conflict (worker_id, sha256(replace(action, '\', '\\')::bytea)) where not spent
              do update set approvers = $4 returning id, granted",
        );
        let asked = asked.bind(&new).bind(&worker.id).bind(Json(action)).bind(approvers);
        Ok(match asked.fetch_one(&mut *self.sql).await? {
            (_, Some(true)) => Consent::Given,
            (_, Some(false)) => Consent::Denied,
            (id, None) => Consent::Asked(ApprovalId::clone(&id), id == new),
        })
    }

    pub async fn spend_approval(&mut self, worker: &Worker, action: &Action) -> Result<()> {
        let spend = sqlx::query(
            "update approvals set spent = true where worker_id = $1 and action = $2 and granted and not spent",
        );
        spend.bind(&worker.id).bind(Json(action)).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Puts an approval to a thread. In a chat it notifies the first approver who is known there.
    pub async fn ask_approvers(
        &mut self,
        worker: &Worker,
        (id, approvers): (&ApprovalId, &[String]),
        (origin, thread): (&Origin, &ThreadKey),
        what: &str,
    ) -> Result<()> {
        let mut names = Vec::new();
        for approver in approvers {
            names.extend(self.names_of(&worker.router, &Person::User(approver.clone())).await?);
        }
        let owner = names.into_iter().find_map(|name| match name {
            Person::Login { source, login } if source == origin.source => Some(login),
            _ => None,
        });
        let button =
            |label: &str| Button { label: label.into(), says: format!("{} {id}", label.to_lowercase()) };
        let text = format!(
            "{what}: tell me `approve {id}`, or run `superagent approve -n {} {id}`.",
            worker.namespace
        );
        self.enqueue_about(
            origin,
            &worker.id,
            &Outbound::question(thread, text, owner, vec![button("Approve"), button("Deny")]),
        )
        .await
        .map(drop)
    }
}
