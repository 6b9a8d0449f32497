//! A scripted model server that rejects what the real services reject.
//!
//! It shares no code with the operator's clients, so that it can judge them.

mod answer;
mod anthropic;
mod chat;
mod puppet;
mod request;
mod rules;
mod server;

pub use answer::Answer;
pub use puppet::{Prompt, Puppet};
pub use request::{Protocol, Request, Said, ids};
pub use server::ModelServer;
