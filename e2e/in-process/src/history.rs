//! A long history, made from the rows of one Worker.

use sqlx::AssertSqlSafe;

use crate::Bed;

const FILL: &str = "
    create temporary table made as select lpad(translate(n::text, '0189', 'abcd'), 12, 'e') as id, now() - n * interval '4 minutes' as at,
        case when n % 20 = 0 then 'NeedsInput' when n % 5 = 0 then 'Waiting' else 'Succeeded' end as phase from generate_series(2, WORKERS) n;
    insert into sessions (id, router_id, tokens) select 'ses_' || m.id, router_id, 50000 from made m, workers;
    insert into workers (id, router_id, session_id, namespace, name, applied, desk, speculative, title, task, source, repository, phase, report, pull_request, created_at, ended_at)
        select 'wrk_' || m.id, router_id, 'ses_' || m.id, namespace, m.id, false, desk, false, title, task, source, repository, m.phase,
               repeat('A **report** of some length. ', 20), pull_request, at, case when m.phase = 'Succeeded' then at end from made m, workers;
    insert into workspaces (id, router_id, worker_id, name) select 'wsp_' || m.id, router_id, 'wrk_' || m.id, m.id from made m, workspaces;
    insert into triggers (id, connection, key, router_id, source, scope, desk, thread_id, event, disposition, reason, worker_id, received_at, is_context)
        select 'trg_' || chr(97 + n) || substr(m.id, 2), connection, n || m.id, router_id, source, scope, desk, thread_id, event, 'delivered', reason, 'wrk_' || m.id, at, true
        from made m, generate_series(0, 9) n, (select * from triggers order by seq limit 1) t;
    insert into outbox (id, router_id, source, lane, message, state, cause_id, people, triggers, created_at)
        select 'out_' || chr(97 + n) || substr(m.id, 2), router_id, source, lane, message, 'sent', 'wrk_' || m.id, people, triggers, at
        from made m, generate_series(0, 1) n, (select * from outbox order by seq desc limit 1) o;
    insert into usage select router_id, at::date, 'ses_' || m.id, model, shared, calls, input, cached, output, tokens, cost
        from made m, (select * from usage limit 1) u;
    insert into effects (at, router_id, worker_id, kind, target, people, triggers)
        select m.at, router_id, 'wrk_' || m.id, kind, target, people, triggers from made m, effects;
    select pg_stat_force_next_flush()";

impl Bed {
    /// Copies the only Worker, which must have posted something, until there are `workers`. A fifth are live, and each has
    /// two messages, its usage, its effects, and ten events in the first thread.
    pub async fn add_history(&self, workers: usize) {
        let fill = FILL.replace("WORKERS", &workers.to_string());
        sqlx::raw_sql(AssertSqlSafe(fill)).execute(&self.sql).await.unwrap();
    }
}
