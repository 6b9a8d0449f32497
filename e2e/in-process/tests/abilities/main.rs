//! What a session remembers and what a Worker can do, end to end, on real Postgres.

mod compaction;
mod mcp;
mod memory;
mod recall;
mod repository;
mod subagents;
