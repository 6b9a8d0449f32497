//! The Slack client against the stand-in.

mod asking;
mod reading;
mod receiving;
mod sending;
mod setting;
mod sockets;
mod webhooks;
