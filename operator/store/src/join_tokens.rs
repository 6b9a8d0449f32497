//! Join tokens, of which only hashes are stored, and the Executors that they make.

use std::time::Duration;

use superagent_domain::ExecutorId;
use superagent_domain::executor::Terms;
use superagent_domain::text::tail;

use crate::json::Json;
use crate::people::namespace_uid;
use crate::{Result, Signal, Store};

pub struct NewToken<'a> {
    pub hash: &'a [u8],
    pub namespace: &'a str,
    pub name: &'a str,
    pub terms: &'a Terms,
    pub lifetime: Duration,
    /// For a pool: how long each of its Executors may be offline.
    pub pool_expiry: Option<Duration>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum JoinRefusal {
    #[error(
        "the join token is not known here, or was revoked; get a new one with `superagent executor token`"
    )]
    Unknown,
    #[error("the join token has expired; get a new one with `superagent executor token`")]
    Expired,
    #[error(
        "the join token has been used, and works only once; get a new one with `superagent executor token`"
    )]
    Spent,
    #[error("there is an Executor {0} already; delete it, or get a token for another name")]
    NameTaken(String),
}

impl Store {
    /// False if the namespace has no Router.
    pub async fn issue_token(&self, token: NewToken<'_>) -> Result<bool> {
        let issue =
            concat!(
            "insert into join_tokens (hash, namespace, namespace_uid, name, terms, pool_expiry, expires_at)
             select $2, $1, uid, $3, $4, $5, now() + $6 from ", namespace_uid!(), " as found (uid)"
        );
        let issue = sqlx::query(issue)
            .bind(token.namespace)
            .bind(token.hash)
            .bind(token.name)
            .bind(Json(token.terms));
        Ok(issue.bind(token.pool_expiry).bind(token.lifetime).execute(&self.pool).await?.rows_affected() == 1)
    }

    /// Revokes the usable tokens for a name, or only those of `owner`. Returns how many there were.
    pub async fn revoke_tokens(&self, namespace: &str, name: &str, owner: Option<&str>) -> Result<u64> {
        let revoke = sqlx::query(
            "delete from join_tokens where namespace = $1 and name = $2 and not spent and expires_at > now()
               and ($3::text is null or terms::json ->> 'owner' = $3)",
        );
        Ok(revoke.bind(namespace).bind(name).bind(owner).execute(&self.pool).await?.rows_affected())
    }

    /// Trades a token for an Executor whose key has this hash. A refusal leaves the token as it was.
    pub async fn join(&self, token_hash: &[u8], key_hash: &[u8]) -> Result<Result<(), JoinRefusal>> {
        let mut tx = self.begin().await?;
        // A token must not outlive its namespace, whose name another team may take.
        let token = sqlx::query_as(
            "select name, pool_expiry is not null, spent, expires_at <= now() from join_tokens t where hash = $1
               and namespace_uid = (select namespace_uid from routers where namespace = t.namespace order by seen_at desc limit 1)
             for no key update",
        );
        let id = ExecutorId::generate();
        let name: String = match token.bind(token_hash).fetch_optional(&mut *tx.sql).await? {
            None => return Ok(Err(JoinRefusal::Unknown)),
            Some((_, _, true, _)) => return Ok(Err(JoinRefusal::Spent)),
            Some((_, _, _, true)) => return Ok(Err(JoinRefusal::Expired)),
            Some((name, true, ..)) => format!("{name}-{}", tail(id.as_str(), 8)),
            Some((name, false, ..)) => name,
        };
        let joined = sqlx::query(
            "with token as (update join_tokens set spent = pool_expiry is null where hash = $1
                            returning namespace, namespace_uid, terms, pool_expiry)
             insert into executors (id, name, key_hash, namespace, namespace_uid, terms, pool_expiry)
             select $2, $3, $4, namespace, namespace_uid, terms, pool_expiry from token on conflict do nothing",
        );
        if joined
            .bind(token_hash)
            .bind(id)
            .bind(&name)
            .bind(key_hash)
            .execute(&mut *tx.sql)
            .await?
            .rows_affected()
            == 0
        {
            return Ok(Err(JoinRefusal::NameTaken(name)));
        }
        tx.raise(Signal::Objects);
        tx.commit().await.map(Ok)
    }
}
