/// One of a Router's contexts. Each has a session of its own, and sees only its own threads and Workers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "sql", derive(sqlx::Type), sqlx(transparent))]
pub struct Desk(String);

impl Desk {
    pub fn team() -> Self {
        Self("team".into())
    }

    /// For the team's messages that do not address the agent. Apart, so that no request waits behind them.
    pub fn proactive() -> Self {
        Self("proactive".into())
    }

    /// For one person's direct messages.
    pub fn direct(source: &str, channel: &str) -> Self {
        Self(format!("direct {source}/{channel}"))
    }

    /// Where the watchdog's model judges Workers. The watchdog's own process drives it, as it does the next.
    pub fn judge() -> Self {
        Self("watchdog".into())
    }

    /// For one maintainer's questions to the watchdog.
    pub fn asked_by(channel: &str) -> Self {
        Self(format!("watchdog {channel}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_proactive(&self) -> bool {
        *self == Self::proactive()
    }

    pub fn is_direct(&self) -> bool {
        self.0.starts_with("direct ")
    }
}
