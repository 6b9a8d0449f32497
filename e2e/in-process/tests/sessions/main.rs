//! Events and sessions, end to end, on real Postgres.

mod authority;
mod budgets;
mod commands;
mod connections;
mod context;
mod crashes;
mod executors;
mod holds;
mod machines;
mod model_trouble;
mod plans;
mod pull_requests;
mod replicas;
mod router;
mod storage;
mod webhooks;
mod worker;
