//! A Worker that repeats itself could take a hundred steps between two looks of the watchdog, so it waits for the next
//! look. It never waits for a watchdog that is down, and a real model is slower than the watchdog anyway.

use std::collections::VecDeque;
use std::time::Duration;

use superagent_store::Result;
use tokio::time::Instant;

use super::{Session, TurnState};

const REMEMBERED_TURNS: usize = 12;
/// Two steps.
const LEAD_ENTRIES: i32 = 4;
const POLL: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Pace {
    latest: VecDeque<u64>,
    is_repeating: bool,
}

impl Pace {
    pub fn note(&mut self, turn: &TurnState) {
        self.is_repeating = self.latest.contains(&turn.fingerprint);
        self.latest.push_front(turn.fingerprint);
        self.latest.truncate(REMEMBERED_TURNS);
    }
}

impl Session<'_> {
    pub(super) async fn keep_pace(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.pace.is_repeating) || self.lease.desk.is_some() {
            return Ok(());
        }
        let (deadline, mut ear, mut waited) = (Instant::now() + PATIENCE, self.ear(), false);
        while Instant::now() < deadline
            && !self.gate.woken
            && self.store.is_ahead_of_watchdog(&self.lease.session, LEAD_ENTRIES).await?
        {
            (self.gate, waited) = (self.wait(&mut ear, POLL).await?, true);
        }
        if waited {
            self.gate = self.store.gate(&self.lease).await?;
        }
        Ok(())
    }
}
