use std::fmt;

/// Where a Worker stands, as stored. `Suspended` is shown on top of it and never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "sql", derive(sqlx::Type), sqlx(type_name = "text"))]
pub enum Phase {
    Queued,
    Running,
    Waiting,
    NeedsInput,
    Succeeded,
    Failed,
    Stopped,
    /// It was speculative, and found nothing.
    Discarded,
}

impl Phase {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Stopped | Self::Discarded)
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
