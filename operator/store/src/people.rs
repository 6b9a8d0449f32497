//! Who is calling, and which of their names belong together.

use std::time::Duration;

use superagent_domain::caller::Caller;
use superagent_domain::command::LINK_CODE_PREFIX;
use superagent_domain::routing::Origin;
use superagent_domain::text::storable;
use superagent_domain::{Person, RouterId, plain_login};

use crate::json::Json;
use crate::{Result, Store, Tx};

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

    /// A code that only `login` can use, so it may be said in public. None if the namespace has no Router.
    pub async fn offer_link(
        &self,
        namespace: &str,
        user: &str,
        login: &str,
        lifetime: Duration,
    ) -> Result<Option<String>> {
        let offer = concat!(
            "insert into link_codes select $2, uid, $3, $4, now() + $5 from ",
            namespace_uid!(),
            " as found (uid) returning code"
        );
        let code = format!("{LINK_CODE_PREFIX}{:012x}", rand::random::<u64>() >> 16);
        let offer = sqlx::query_scalar(offer)
            .bind(namespace)
            .bind(code)
            .bind(storable(&plain_login(login)).into_owned());
        Ok(offer.bind(user).bind(lifetime).fetch_optional(&self.pool).await?)
    }

    /// Returns how many logins were linked to the user.
    pub async fn unlink(&self, namespace: &str, user: &str) -> Result<u64> {
        let unlink = "delete from links where kubernetes_user = $2 and router_id in (select id from routers where namespace = $1)";
        Ok(sqlx::query(unlink).bind(namespace).bind(user).execute(&self.pool).await?.rows_affected())
    }
}

impl Tx {
    /// Spends a code. False if it is not this login's, or has expired.
    pub(crate) async fn link(&mut self, origin: &Origin, login: &str, code: &str) -> Result<bool> {
        let link = sqlx::query(
            "with spent as (
                 delete from link_codes where code = $4 and login = $3 and expires_at > now()
                   and namespace_uid = (select namespace_uid from routers where id = $1) returning kubernetes_user)
             insert into links select $1, $2, $3, kubernetes_user from spent
             on conflict (router_id, source, login) do update set kubernetes_user = excluded.kubernetes_user",
        );
        let link = link
            .bind(&origin.router)
            .bind(&origin.source)
            .bind(storable(&plain_login(login)).into_owned())
            .bind(storable(code));
        Ok(link.execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    /// The name given, and the Kubernetes user that it is linked to.
    pub async fn names_of(&mut self, router: &RouterId, person: &Person) -> Result<Vec<Person>> {
        let mut names = vec![person.clone()];
        if let Person::Login { source, login } = person {
            let user = sqlx::query_scalar(
                "select kubernetes_user from links where router_id = $1 and source = $2 and login = $3",
            );
            let user =
                user.bind(router).bind(source).bind(storable(login)).fetch_optional(&mut *self.sql).await?;
            names.extend(user.map(Person::User));
        }
        Ok(names)
    }
}
