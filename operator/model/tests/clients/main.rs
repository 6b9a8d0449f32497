//! The clients over real HTTP: against hand-written streams, and against the strict stand-in.

mod anthropic;
mod canned;
mod chat;
#[path = "../common/mod.rs"]
mod common;
mod replay;
mod transport;
