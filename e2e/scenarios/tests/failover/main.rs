//! What happens when a part of the installation fails. Most of these take the installation for themselves.

mod outages;
mod replicas;
mod restore;
mod retention;
