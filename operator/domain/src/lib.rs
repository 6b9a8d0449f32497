//! Pure rules: ids, events, the filter, authority and resolved configuration. Nothing here does I/O.

pub mod authority;
pub mod config;
mod event;
mod filter;
mod id;
pub mod limits;
mod outbound;
mod problem;
mod repository;
pub mod routing;
pub mod text;
mod worker;

pub use event::{Actor, Event, EventKind, Head, Opening, Subject, ThreadKey};
pub use filter::{Filter, FilterError};
pub use id::{InvalidId, JobId, OutboxId, ReplicaId, RouterId, SessionId, SubscriptionId};
pub use id::{ThreadId, TriggerId, WorkerId, WorkspaceId};
pub use outbound::{Outbound, Sent};
pub use problem::{Problem, Reason};
pub use repository::{InvalidRepository, Repository};
pub use worker::Phase;
