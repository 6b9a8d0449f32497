//! The daemon as a hub sees it, through a real WebSocket.

#![cfg(target_os = "linux")]

mod binary;
mod commands;
mod connection;
mod files;
mod hub;
mod machine;
mod once;
mod policy;
mod walls;
