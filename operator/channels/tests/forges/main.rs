//! The crate against a real Gitea, the GitHub stand-in and small payloads. One binary links once.

mod gitea_access;
mod gitea_events;
mod github_api;
mod github_events;
mod posting;
mod setting;
mod verifying;
