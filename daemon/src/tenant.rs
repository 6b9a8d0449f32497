//! One workspace's end of its link to the hub.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use reqwest::StatusCode;

use crate::dial::{Headers, Trouble};
use crate::link::{Party, Retry};
use crate::protocol::{self, FromDaemon, ToDaemon};

/// What does the work: an engine in this process, or one in a sandbox.
pub(crate) trait Hands {
    /// Acts on a message without waiting for anything, and returns what to answer at once.
    fn handle(&mut self, message: ToDaemon) -> Vec<FromDaemon>;

    /// Waits for something to tell the hub. Safe to cancel.
    async fn next_result(&mut self) -> FromDaemon;
}

/// What earns a workspace its key.
pub(crate) enum Proof {
    /// Read again for each attempt, because the kubelet rotates it.
    PodToken(PathBuf),
    MachineKey(String),
}

pub(crate) struct Tenant<H> {
    hands: H,
    proof: Proof,
    key: Option<String>,
    headers: Headers,
}

impl<H> Tenant<H> {
    pub fn new(hands: H, proof: Proof, mut headers: Headers) -> Self {
        headers.push((protocol::INCARNATION_HEADER, format!("{:032x}", rand::random::<u128>())));
        Self { hands, proof, key: None, headers }
    }
}

impl<H: Hands> Party for Tenant<H> {
    type Hears = ToDaemon;
    type Says = FromDaemon;
    const PATH: &str = protocol::PATH;
    const LONGEST_RETRY: Duration = Duration::from_secs(1);

    fn headers(&self) -> Result<Headers, Trouble> {
        let credential = match (&self.key, &self.proof) {
            (Some(key), _) | (None, Proof::MachineKey(key)) => key.clone(),
            (None, Proof::PodToken(file)) => std::fs::read_to_string(file)
                .with_context(|| format!("cannot read the token in {}", file.display()))?,
        };
        Ok([("authorization", format!("Bearer {}", credential.trim()))]
            .into_iter()
            .chain(self.headers.clone())
            .collect())
    }

    fn refused(&mut self, status: StatusCode) -> Retry {
        if status == StatusCode::UNAUTHORIZED && self.key.take().is_some() {
            Retry::AtOnce
        } else {
            Retry::Later
        }
    }

    fn hear(&mut self, message: ToDaemon) -> Vec<FromDaemon> {
        if let ToDaemon::Welcome { key, .. } = &message {
            self.key = Some(key.clone());
        }
        self.hands.handle(message)
    }

    async fn next(&mut self) -> FromDaemon {
        self.hands.next_result().await
    }
}
