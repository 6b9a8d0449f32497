//! A Router's memory.

use superagent_domain::memory::{Content, Note};
use superagent_domain::{Desk, NoteId, RouterId};

use crate::inbox::Urgency;
use crate::json::Json;
use crate::{Mail, Result, Store, Tx};

impl Store {
    /// The notes of these desks, or of all, newest first.
    pub async fn notes(&self, router: &RouterId, desks: Option<&[&Desk]>) -> Result<Vec<Note>> {
        macro_rules! newest {
            ($which:literal) => {
                sqlx::query_as(concat!(
                    "select id, desk, to_char(created_at at time zone 'utc', 'YYYY-MM-DD'),
                            (extract(epoch from created_at) * 1000000)::bigint, content from ",
                    $which,
                    " order by created_at desc"
                ))
                .bind(router)
            };
        }
        // `offset 0` keeps the desk in the index's condition, so that other desks' notes are not read.
        let notes = match desks {
            Some(desks) => newest!(
                "(select distinct unnest($2::text[])) wanted (name),
                 lateral (select * from notes where router_id = $1 and desk = name offset 0) notes"
            )
            .bind(desks),
            None => newest!("notes where router_id = $1"),
        };
        let rows = notes.fetch_all(&self.pool).await?;
        Ok(rows
            .into_iter()
            .map(|(id, desk, day, at, Json(content))| Note { id, desk, day, at, content })
            .collect())
    }

    /// Its desk may still have it in its context, and is told.
    pub async fn delete_note(&self, router: &RouterId, note: &Note) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.forget(router, &note.id).await?;
        let desk = tx.desk_session(router, &note.desk).await?;
        tx.post(
            &desk,
            &Mail::Notice(format!("{} was deleted, and no longer holds.", note.id)),
            Urgency::NextTurn,
        )
        .await?;
        tx.commit().await
    }
}

impl Tx {
    pub async fn remember(&mut self, router: &RouterId, desk: &Desk, content: &Content) -> Result<NoteId> {
        let insert = sqlx::query_scalar(
            "insert into notes (id, router_id, desk, content) values ($1, $2, $3, $4) returning id",
        );
        let insert = insert.bind(NoteId::generate()).bind(router).bind(desk).bind(Json(content));
        Ok(insert.fetch_one(&mut *self.sql).await?)
    }

    pub async fn forget(&mut self, router: &RouterId, id: &NoteId) -> Result<()> {
        let delete = sqlx::query("delete from notes where (router_id = $1) is true and id = $2");
        delete.bind(router).bind(id).execute(&mut *self.sql).await?;
        Ok(())
    }
}
