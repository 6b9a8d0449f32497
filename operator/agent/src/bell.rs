//! Tells a session's task to look at its rows again. Several of its calls may be listening at once.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Bell {
    rings: watch::Sender<()>,
    /// Outlasts a wait, so that a ring just as the task ends starts it again.
    rang: AtomicBool,
}

impl Bell {
    pub fn ring(&self) {
        self.rang.store(true, Ordering::Relaxed);
        self.nudge();
    }

    /// Reaches only those that are at work.
    pub fn nudge(&self) {
        self.rings.send_replace(());
    }

    pub fn take_ring(&self) -> bool {
        self.rang.swap(false, Ordering::Relaxed)
    }

    pub fn ear(&self) -> Ear {
        Ear(self.rings.subscribe())
    }
}

/// A clone hears whatever this one has not.
#[derive(Clone)]
pub struct Ear(watch::Receiver<()>);

impl Ear {
    pub async fn heard(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// For just before the rows are read anyway.
    pub fn catch_up(&mut self) {
        self.0.mark_unchanged();
    }
}
