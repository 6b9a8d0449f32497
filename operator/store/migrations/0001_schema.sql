-- Kubernetes owns the spec; these tables own what happened.
-- Rows are locked in one order: threads, a Worker, its session, its Router (the queue), a queued session,
-- the Router's session.
-- JSON is kept as text, because jsonb refuses \u0000 and reorders what providers signed.

-- One row.
create table installation (
    only_row      boolean primary key default true check (only_row),
    -- A release that knows only older migrations than this refuses to start.
    oldest_reader bigint not null,
    -- Where these tables were last seen. A dump that is loaded elsewhere does not match.
    home          text,
    -- No session runs, nothing is sent and nothing is deleted.
    paused        boolean not null default false,
    -- Why the platform has paused it. Null if a restore has.
    paused_for    text,
    -- The replica that runs the reconcilers.
    leader        text
);
insert into installation (oldest_reader) values (1);

-- A Router's history belongs to its name and its namespace's UID.
create table routers (
    id            text primary key,
    namespace_uid text not null,
    namespace     text not null,
    name          text not null,
    -- That of its team's desk.
    session_id    text not null,
    -- When an operator last had its object.
    seen_at       timestamptz not null default now(),
    -- It came from a backup, and the next Router with its namespace and name takes it over.
    unclaimed     boolean not null default false,
    -- Kept here, so that they still hold after the Router is deleted.
    keep_workers     interval,
    keep_volumes     interval,
    keep_transcripts interval,
    unique (namespace_uid, name)
);

-- The health of one Router's scope on a connection.
create table sources (
    router_id    text not null references routers,
    name         text not null,
    account      text,
    problem      text,
    out_of_scope bigint not null default 0,
    -- Deliveries that were refused, and the span in which to look for them.
    refused      bigint not null default 0,
    gap_from     timestamptz,
    gap_until    timestamptz,
    -- Facts about its health. Each is written alone, so that none can hide another.
    listened_at  timestamptz,
    frame_at     timestamptz,
    malformed    text,
    malformed_at timestamptz,
    primary key (router_id, name)
);

-- How far a repository has been read, or with an empty scope, how far a schedule has run. In seconds since 1970.
create table cursors (
    router_id text not null references routers,
    source    text not null,
    scope     text not null,
    began     bigint not null,
    since     bigint not null,
    etag      text,
    primary key (router_id, source, scope)
);

-- Each replica's socket to a chat.
create table sockets (
    router_id text not null references routers,
    source    text not null,
    replica   text not null,
    -- Null while it is connected.
    fault     text,
    primary key (router_id, source, replica)
);

-- What has been said once: that the agent will not act for someone, or that a budget is spent.
create table refusals (
    router_id text not null references routers,
    source    text not null,
    subject   text not null,
    told_at   timestamptz not null default now(),
    primary key (router_id, source, subject)
);

create table replicas (
    id           text primary key,
    -- Where other replicas reach it, and what they must show.
    address      text not null,
    secret       text not null,
    -- It drives the watchdog's desks and no other session, never leads, and is nobody's peer.
    is_watchdog  boolean not null default false,
    heartbeat_at timestamptz not null default now(),
    -- Since when its heartbeats have had no gap. Only a steady replica may take another for dead.
    steady_since timestamptz not null default now()
);

create sequence call_tickets;

create table sessions (
    id          text primary key,
    router_id   text not null references routers,
    -- Which of the Router's contexts it is. Null for a Worker's.
    desk        text,
    -- It spends the budget for speculation.
    speculative boolean not null default false,
    -- The lease. Every claim and every stop raises the fence, and every write checks it.
    owner       text,
    fence       bigint not null default 0,
    -- Null while idle; in the future while held.
    due_at      timestamptz,
    hold        text,
    -- Held for something that frees its place among the running Workers.
    stands_aside boolean not null default false,
    failures    integer not null default 0,
    -- Its hold is the one that people were told of.
    announced   boolean not null default false,
    -- The capped endpoint that it calls or waits for, and its place in that line. A round has one call of each
    -- namespace, and -1 is for those under way.
    calling     bigint,
    round       bigint,
    ticket      bigint,
    paused      boolean not null default false,
    -- The watchdog has paused it, until a person writes to it.
    stuck       boolean not null default false,
    idle_since  timestamptz default 'epoch',
    -- The inbox's state, kept on this row so that going idle checks it under the row's lock.
    unread      boolean not null default false,
    woken       boolean not null default false,
    next_seq    integer not null default 0,
    epoch_seq   integer not null default 0,
    -- Calls logged before this were cut off by a stop, and must not run when the session resumes.
    stopped_seq integer not null default 0,
    tokens      bigint not null default 0,
    -- In millionths of the prices' currency.
    cost        bigint not null default 0,
    -- Where a person last spoke to a Worker, whether it has yet to deal with that, and when it last spoke.
    reply_thread text,
    reply_to    text,
    asked       boolean not null default false,
    spoke_seq   integer
) with (fillfactor = 50);
create unique index sessions_by_desk on sessions (router_id, desk) where desk is not null;
create index sessions_due on sessions (due_at) where due_at is not null;

-- Append-only. It has no foreign key, since every insert comes from an update of its session's row.
create table log (
    session_id text collate "C" not null,
    seq        integer not null,
    at         timestamptz not null default now(),
    entry      text not null,
    -- A subagent runs under its Worker's lease, and has its conversation in the same log.
    subagent   text,
    primary key (session_id, seq)
);
create index log_of_subagents on log (session_id, subagent, seq) where subagent is not null;

-- What a prompt may show only in part, and no other table has.
create table texts (
    id         text primary key,
    seq        bigint generated always as identity,
    session_id text not null references sessions,
    -- The Kubernetes user who sent it. Null for a tool's result.
    author     text,
    body       text not null,
    created_at timestamptz not null default now()
);
create index texts_by_session on texts (session_id, seq);

create table inbox (
    id         bigint generated always as identity,
    session_id text not null references sessions,
    kind       text not null check (kind in ('trigger', 'thread', 'job', 'notice', 'message', 'guidance', 'restart')),
    -- An id, or the notice's text.
    body       text not null,
    -- Other mail is read with the next turn, and causes none.
    wakes      boolean not null,
    at         timestamptz not null default now(),
    primary key (session_id, id)
);
create index inbox_restarts on inbox (session_id) where kind = 'restart';

-- Weighted tokens for each UTC day. Sessions spread over slots so that they do not queue for one row.
create table spend (
    router_id text not null,
    day       date not null,
    slot      integer not null,
    speculative boolean not null,
    tokens    bigint not null,
    cost      bigint not null,
    primary key (router_id, day, speculative, slot)
) with (fillfactor = 50);

-- What each session has used in a UTC day. It holds no text, and has no retention.
create table usage (
    router_id  text not null,
    day        date not null,
    session_id text not null,
    model      text not null,
    -- The model's name among the platform's, or empty.
    shared     text not null,
    calls      bigint not null,
    input      bigint not null,
    cached     bigint not null,
    output     bigint not null,
    -- As budgets and quotas count them.
    tokens     bigint not null,
    cost       bigint not null,
    primary key (router_id, day, shared, session_id, model)
) with (fillfactor = 70);

create table threads (
    id              text primary key,
    connection      text not null,
    key             text not null,
    -- Its repository or channel.
    scope           text not null,
    is_chat         boolean not null,
    desk            text not null,
    active_at       timestamptz not null default now(),
    router_id       text not null references routers,
    source          text not null,
    -- The shared chat that has had a message in it.
    via             text,
    is_pull_request boolean not null default false,
    opening         text,
    opening_trusted boolean not null default false,
    head_sha        text,
    bot_turns       integer not null default 0,
    -- When the forge is next asked how this pull request stands.
    look_at         timestamptz,
    -- The last commit of which a webhook said that a check had failed.
    failed_sha      text,
    -- Since when a failure has waited for other checks.
    unsettled_at    timestamptz,
    -- Failures since CI last passed or a person last spoke.
    ci_tries        integer not null default 0,
    -- How many looks in a row have found this commit in conflict with its base.
    conflict_sha    text,
    conflict_looks  integer not null default 0,
    -- How many in a row the forge has not known that.
    unsure_looks    integer not null default 0,
    unique (connection, key)
);
create index threads_to_look_at on threads (look_at) where look_at is not null;
create index threads_by_head on threads (head_sha) where head_sha is not null;

create table workers (
    id           text primary key,
    router_id    text not null references routers,
    session_id   text not null unique references sessions,
    namespace    text not null,
    name         text not null,
    -- None means "create the object". One that the API server no longer has means "stop".
    object_uid   text unique,
    -- A person applied the object, so the operator neither makes nor expires it.
    applied      boolean not null,
    -- The desk that hears of it.
    desk         text not null,
    speculative  boolean not null,
    -- What a speculative Worker has delivered. Until then it is muted.
    evidence     text,
    -- Its chat threads have been given its result.
    concluded    boolean not null default false,
    title        text not null,
    task         text not null,
    source       text,
    repository   text,
    phase        text not null,
    queued_at    timestamptz not null default now(),
    report       text not null default '',
    pull_request text,
    -- Who first asked for its work. It outlives their message.
    requester    text,
    -- Its object needs another look.
    changed      boolean not null default true,
    created_at   timestamptz not null default now(),
    ended_at     timestamptz,
    deleted_at   timestamptz,
    -- Its transcript has expired.
    purged       boolean not null default false
);
create index workers_ended on workers (ended_at) where ended_at is not null and not purged;
create unique index workers_by_name on workers (namespace, name) where deleted_at is null;
create index workers_live on workers (router_id, phase, queued_at) where deleted_at is null;
create index workers_by_age on workers (router_id, created_at);
create index workers_active on workers (id) where phase in ('Queued', 'Running');
create index workers_changed on workers (id) where changed;

-- What the watchdog knows of a Worker. Positions are in its log.
create table watches (
    worker_id  text primary key references workers on delete cascade,
    seen_seq   integer not null default 0,
    -- Earlier steps are no evidence: the watchdog has acted on them, or a person has spoken since.
    since_seq  integer not null default 0,
    -- The ladder's latest step, and why it was taken.
    standing   text,
    -- The requester has been told of a pause, and has not written since.
    told       boolean not null default false,
    judged_seq integer not null default 0,
    judged_at  timestamptz not null default now(),
    to_judge   boolean not null default false,
    -- The model's judgement, until the watchdog has acted on it.
    verdict    text,
    -- The limit of which the Worker has been warned.
    warned     text
);
create index watches_waiting on watches (judged_at) where to_judge or verdict is not null;

-- Changes that the watchdog has suggested in a conversation.
create table proposals (
    session_id text not null references sessions,
    seq        integer not null,
    proposal   text not null,
    created_at timestamptz not null default now(),
    primary key (session_id, seq)
);

create table subscriptions (
    id         text primary key,
    router_id  text not null references routers,
    thread_id  text not null references threads,
    worker_id  text not null references workers,
    namespace  text not null,
    name       text not null,
    object_uid text,
    -- A person applied the object, so it is theirs to delete.
    applied    boolean not null,
    -- On someone's machine, a Worker knows nothing of a thread until a person who may steer it speaks there.
    cleared    boolean not null,
    -- It is an open pull request that the Worker has opened or pushed to.
    tends      boolean not null default false,
    changed    boolean not null default true,
    created_at timestamptz not null default now(),
    ended_at   timestamptz
);
create unique index subscriptions_live on subscriptions (thread_id) where ended_at is null;
create index subscriptions_by_thread on subscriptions (thread_id);
create index subscriptions_by_worker on subscriptions (worker_id);
create index subscriptions_by_name on subscriptions (namespace, name);
create index subscriptions_changed on subscriptions (id) where changed;

create table triggers (
    id          text primary key,
    seq         bigint generated always as identity,
    connection  text not null,
    key         text not null,
    router_id   text not null references routers,
    source      text not null,
    scope       text not null,
    desk        text not null,
    thread_id   text references threads,
    event       text not null,
    author      text not null default '',
    -- Whether a model may be shown it as part of its thread.
    is_context  boolean not null default false,
    disposition text not null,
    reason      text not null,
    worker_id   text references workers,
    failures    integer not null default 0,
    -- Its batch has gone to the proactive desk.
    released    boolean not null default false,
    received_at timestamptz not null default now(),
    unique (connection, key)
);
create index triggers_by_age on triggers (router_id, received_at);
create index triggers_by_thread on triggers (thread_id, seq);
-- Only for queries that name a Router, or all of them with `router_id > ''`. It is usually empty, so a plan for one thread
-- would read all of it, also in a flood.
create index triggers_open on triggers (router_id, disposition, seq)
    where disposition in ('held', 'undecided', 'batched', 'parked', 'withheld') and router_id is not null;
create index triggers_set_aside on triggers (router_id, disposition, received_at) where disposition in ('observed', 'parked');
create index triggers_by_worker on triggers (worker_id) where worker_id is not null;
create index triggers_open_by_thread on triggers (thread_id) where disposition in ('held', 'undecided', 'batched');

-- The search index of messages and reports. `search.rs` explains its keys.
create table documents (
    seq        bigserial primary key,
    trigger_id text references triggers on delete cascade,
    worker_id  text references workers,
    report     text,
    keys       bigint[] not null
);
-- Keys wait in a list and go in together, at half the cost. It is the shortest allowed, since a search empties it first.
create index documents_by_key on documents using gin (keys) with (gin_pending_list_limit = 64);
create index documents_of_triggers on documents (trigger_id) where trigger_id is not null;
create index documents_of_workers on documents (worker_id) where worker_id is not null;

-- They have no retention, and outlast the triggers and Workers that they came from.
create table notes (
    id         text primary key,
    router_id  text not null references routers,
    desk       text not null,
    content    text not null,
    created_at timestamptz not null default clock_timestamp()
);
create index notes_by_router on notes (router_id, desk);

-- A command line's or a browser's session. Its key is good only with Kubernetes RBAC, which is asked on every request.
create table logins (
    key_hash   bytea primary key,
    caller     text not null,
    expires_at timestamptz not null
);

-- Someone has said that another name is theirs. That name has yet to say the code.
create table link_codes (
    code          text primary key,
    namespace_uid text not null,
    offered_by    text not null,
    -- The one login that may say it. Without one, it may be said only in a direct message.
    login         text,
    expires_at    timestamptz not null
);

-- Two names of one person. Each pair is here both ways round.
create table links (
    router_id text not null references routers,
    name      text not null,
    other     text not null,
    primary key (router_id, name, other)
);

create table join_tokens (
    hash          bytea primary key,
    namespace     text not null,
    namespace_uid text not null,
    name          text not null,
    terms         text not null,
    -- Set for a pool's token, which any number of hosts may use: how long each may be offline.
    pool_expiry   interval,
    expires_at    timestamptz not null,
    spent         boolean not null default false
);

create table executors (
    id            text primary key,
    namespace     text not null,
    namespace_uid text not null,
    name          text not null,
    object_uid    text,
    key_hash      bytea not null unique,
    terms         text not null,
    pool_expiry   interval,
    platform      text not null default '',
    sandbox       text not null default '',
    -- Where its daemon is connected, and which connection that is.
    replica       text,
    link          bigint,
    seen_at       timestamptz not null default now(),
    changed       boolean not null default true,
    revoked_at    timestamptz
);
create unique index executors_by_name on executors (namespace, name) where revoked_at is null;

create table approvals (
    id         text primary key,
    worker_id  text not null references workers,
    action     text not null,
    -- Any one of these Kubernetes users may decide it.
    approvers  text[] not null,
    -- Null until it is decided.
    granted    boolean,
    decided_by text,
    -- The approval of a tool call is good once.
    spent      boolean not null default false,
    created_at timestamptz not null default now()
);
create unique index approvals_unspent on approvals (worker_id, sha256(replace(action, '\', '\\')::bytea)) where not spent;
create index approvals_open on approvals (created_at) where granted is null;

-- A pod and its volume, or a folder on an Executor. It has its own id, so that one can be made before its Worker.
create table workspaces (
    id          text primary key,
    router_id   text not null references routers,
    worker_id   text unique references workers,
    executor_id text references executors,
    -- The Worker may use that Executor.
    approved    boolean not null default false,
    -- People have been told that the Executor is offline, and it has not been back since.
    told_offline boolean not null default false,
    -- Of both the pod and the volume claim.
    name        text not null,
    pod_uid     text unique,
    key_hash    bytea unique,
    -- The daemon incarnation that last went through set-up.
    prepared_by text,
    -- The repository's AGENTS.md and the list of its skills.
    guidance    text,
    -- An expired volume goes from live through saving, saved and removing to gone. One whose work cannot be
    -- saved is kept.
    volume      text not null default 'live' check (volume in ('live', 'saving', 'saved', 'removing', 'gone', 'kept')),
    volume_at   timestamptz not null default now(),
    -- The diff of what was never pushed.
    unpushed    bytea,
    -- Why a kept volume's work could not be saved.
    unsaved     text,
    -- For the warm pool, which is the rows without a Worker: a digest of what the pod was built from, and the
    -- repositories that need another image.
    spare_settings text,
    not_for     text[]
);
create index spare_workspaces on workspaces (router_id) where worker_id is null;
create index workspaces_on_executors on workspaces (executor_id) where executor_id is not null and volume <> 'gone';
create index workspaces_with_volumes on workspaces (volume) where volume <> 'gone';

create table jobs (
    id           text primary key,
    seq          bigint generated always as identity,
    workspace_id text not null references workspaces,
    session_id   text not null references sessions,
    -- The tool call that asked for it. Some gateways' call ids are too long for an index.
    turn_seq     integer not null,
    call_hash    text not null,
    summary      text not null,
    -- The file that it writes or edits.
    path         text,
    -- Dropped when the job ends: the log has it too.
    operation    text,
    -- Set before the job is sent.
    incarnation  text,
    -- Its call has been answered, so the result goes to the inbox.
    detached     boolean not null default false,
    cancelled    boolean not null default false,
    failed       boolean,
    status       text,
    output       bytea,
    created_at   timestamptz not null default now(),
    unique (session_id, turn_seq, call_hash)
);
create index jobs_open on jobs (workspace_id, seq) where status is null;

create table outbox (
    id         text primary key,
    seq        bigint generated always as identity,
    router_id  text not null references routers,
    source     text not null,
    -- Messages of one lane leave in order.
    lane       text not null,
    worker_id  text references workers,
    message    text not null,
    state      text not null default 'pending' check (state in ('pending', 'sent', 'failed')),
    -- Also the fence of an attempt. Any earlier attempt may have landed.
    attempts   integer not null default 0,
    due_at     timestamptz not null default now(),
    -- The shared chat on which the platform says it. The Router then only lends its row.
    platform   text,
    -- The Worker that it is from, or about.
    cause_id   text references workers,
    -- Who caused it, and with which triggers.
    people     text[] not null,
    triggers   text[] not null,
    -- The URL once sent, and the latest error until then.
    outcome    text,
    created_at timestamptz not null default now()
);
create index outbox_pending on outbox (router_id, lane, seq) where state = 'pending';
create index outbox_by_cause on outbox (cause_id) where cause_id is not null;
create index outbox_by_age on outbox (router_id, created_at);

-- The audit trail: each outward effect, and who caused it. It holds nothing that was said.
create table effects (
    seq       bigint generated always as identity,
    at        timestamptz not null default now(),
    router_id text not null references routers,
    worker_id text references workers,
    kind      text not null,
    target    text not null,
    people    text[] not null,
    triggers  text[] not null,
    primary key (router_id, seq)
);
create index effects_by_age on effects (at);

-- The one source that an event of a shared connection was given to.
create table claims (
    connection text not null,
    key        text not null,
    thread     text,
    router_id  text not null references routers,
    source     text not null,
    reason     text not null,
    at         timestamptz not null default now(),
    primary key (connection, key)
);
create index claims_by_thread on claims (thread, at);
create index claims_by_age on claims (at);

-- Which team gets a person's direct messages on a shared chat.
create table memberships (
    connection text not null,
    person     text not null,
    router_id  text not null references routers,
    source     text not null,
    primary key (connection, person)
);

-- Direct messages that no team may see until their author has said which is theirs.
create table unplaced (
    connection text not null,
    person     text not null,
    key        text not null,
    event      text not null,
    at         timestamptz not null default clock_timestamp(),
    primary key (connection, person, key)
);
