//! The watchdog, as its own Deployment beside the operator.

mod ask;
mod ladder;
mod outages;
