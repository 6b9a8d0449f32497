//! Events and sessions, end to end, on real Postgres.

mod authority;
mod commands;
mod context;
mod crashes;
mod holds;
mod pull_requests;
mod router;
mod webhooks;
mod worker;
