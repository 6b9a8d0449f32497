//! The Feishu client against the strict stand-in.

mod history;
mod people;
mod receiving;
mod sending;
mod setting;
mod socket;
mod webhook;
