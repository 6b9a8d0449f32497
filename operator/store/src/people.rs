//! Who is calling, and which of their names belong together.

use std::time::Duration;

use superagent_domain::caller::Caller;
use superagent_domain::command::LINK_CODE_PREFIX;
use superagent_domain::routing::Origin;
use superagent_domain::text::storable;
use superagent_domain::{Outbound, Person, RouterId, ThreadKey, plain_login};

use crate::json::Json;
use crate::{Result, Store, Trigger, Tx};

/// The UID of the namespace named `$1`, as of its latest Router.
macro_rules! namespace_uid {
    () => {
        "(select namespace_uid from routers where namespace = $1 order by seen_at desc limit 1)"
    };
}
pub(crate) use namespace_uid;

impl Store {
    pub async fn caller(&self, key_hash: &[u8]) -> Result<Option<Caller>> {
        let caller =
            sqlx::query_scalar("select caller from logins where key_hash = $1 and expires_at > now()");
        Ok(caller.bind(key_hash).fetch_optional(&self.pool).await?.map(|Json(caller)| caller))
    }

    pub async fn log_in(&self, key_hash: &[u8], caller: &Caller, lifetime: Duration) -> Result<()> {
        let log_in = sqlx::query("insert into logins values ($1, $2, now() + $3) on conflict do nothing");
        log_in.bind(key_hash).bind(Json(caller)).bind(lifetime).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn log_out(&self, key_hash: &[u8]) -> Result<()> {
        sqlx::query("delete from logins where key_hash = $1").bind(key_hash).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn names_of(&self, router: &RouterId, person: &Person) -> Result<Vec<Person>> {
        names_of(&self.pool, router, person).await
    }
}

impl Tx {
    /// A code that lasts 15 minutes. With a `login`, only that can use it, so it may be said in public. None if
    /// the namespace has no Router.
    pub async fn offer_link(
        &mut self,
        namespace: &str,
        person: &Person,
        login: Option<&str>,
    ) -> Result<Option<String>> {
        let offer = concat!(
            "insert into link_codes select $2, uid, $3, $4, now() + interval '15 minutes' from ",
            namespace_uid!(),
            " as found (uid) returning code"
        );
        let code = format!("{LINK_CODE_PREFIX}{:012x}", rand::random::<u64>() >> 16);
        // The source's name is not needed: the code links the login wherever it is said.
        let login = login
            .and_then(|login| login.trim_end_matches('/').rsplit('/').next())
            .map(|login| storable(&plain_login(login)).into_owned());
        Ok(sqlx::query_scalar(offer)
            .bind(namespace)
            .bind(code)
            .bind(Json(person))
            .bind(login)
            .fetch_optional(&mut *self.sql)
            .await?)
    }

    /// Spends a code, and returns whose it was. None if it is not for this person or this place, or has expired.
    pub(crate) async fn link(
        &mut self,
        router: &RouterId,
        person: &Person,
        code: &str,
        in_private: bool,
    ) -> Result<Option<Person>> {
        let link = sqlx::query_scalar(
            "with spent as (
                 delete from link_codes where code = $3 and expires_at > now() and offered_by <> $2
                   and coalesce(login = $4, login is null and $5)
                   and namespace_uid = (select namespace_uid from routers where id = $1) returning offered_by),
             linked as (insert into links select $1, $2, offered_by from spent union select $1, offered_by, $2 from spent
                        on conflict do nothing)
             select offered_by from spent",
        );
        let login = if let Person::Login { login, .. } = person { Some(storable(login)) } else { None };
        let link = link.bind(router).bind(Json(person)).bind(storable(code)).bind(login).bind(in_private);
        Ok(link.fetch_optional(&mut *self.sql).await?.map(|Json(person)| person))
    }

    /// Whoever reads a public `text` could redeem a code in it that names no login.
    pub(crate) async fn void_codes_in(&mut self, text: &str) -> Result<()> {
        let text = text.to_lowercase();
        if text.contains(LINK_CODE_PREFIX) {
            let void = sqlx::query("delete from link_codes where login is null and strpos($1, code) > 0");
            void.bind(storable(&text)).execute(&mut *self.sql).await?;
        }
        Ok(())
    }

    /// Returns how many names were linked to this one.
    pub async fn unlink(&mut self, namespace: &str, person: &Person) -> Result<u64> {
        let unlink = "delete from links where $2 in (name, other) and router_id in (select id from routers where namespace = $1)";
        Ok(sqlx::query(unlink)
            .bind(namespace)
            .bind(Json(person))
            .execute(&mut *self.sql)
            .await?
            .rows_affected()
            / 2)
    }

    pub async fn names_of(&mut self, router: &RouterId, person: &Person) -> Result<Vec<Person>> {
        names_of(&mut *self.sql, router, person).await
    }

    /// Says `why` in a thread, unless it has been said about `subject` in the last 30 days.
    pub async fn refuse_once(
        &mut self,
        origin: &Origin,
        subject: &str,
        thread: &ThreadKey,
        why: &str,
    ) -> Result<()> {
        if self.is_first_refusal(origin, subject).await? {
            self.enqueue(origin, None, &Outbound::comment(thread, why.to_owned())).await?;
        }
        Ok(())
    }

    /// The same, to a trigger that is being placed.
    pub(crate) async fn refuse_trigger_once(
        &mut self,
        trigger: &Trigger,
        subject: &str,
        why: &str,
    ) -> Result<()> {
        if let Some(thread) = trigger.event.thread_key()
            && self.is_first_refusal(&trigger.origin, subject).await?
        {
            self.enqueue_answer(trigger, None, &Outbound::comment(&thread, why.to_owned())).await?;
        }
        Ok(())
    }

    pub(crate) async fn is_first_refusal(&mut self, origin: &Origin, subject: &str) -> Result<bool> {
        let first = sqlx::query("insert into refusals values ($1, $2, $3) on conflict do nothing");
        let first = first.bind(&origin.router).bind(&origin.source).bind(storable(subject));
        Ok(first.execute(&mut *self.sql).await?.rows_affected() == 1)
    }
}

/// The name given, and all that are linked to it.
async fn names_of(sql: impl sqlx::PgExecutor<'_>, router: &RouterId, person: &Person) -> Result<Vec<Person>> {
    let names = sqlx::query_scalar(
        "with recursive names (name) as (
             select $2 union select other from links join names using (name) where router_id = $1)
         select name from names limit 20",
    );
    Ok(names
        .bind(router)
        .bind(Json(person))
        .fetch_all(sql)
        .await?
        .into_iter()
        .map(|Json(name)| name)
        .collect())
}
