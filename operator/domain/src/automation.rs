//! Sources with no person behind them: schedules, and webhooks from other systems.
//!
//! Each event is a chat thread of its own, in a channel named after the source. The outbox takes what is said
//! there to the source's [`Destination`].

use std::time::Duration;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::chat::Post;
use crate::config::Secret;
use crate::text::storable;
use crate::{
    Actor, ChatPlace, Event, EventKind, Expression, Opening, Outbound, Place, Problem, Reach, Repository,
    Subject, ThreadKey,
};

/// After an outage, a run that is later than this is skipped.
pub const LATEST_START: Duration = Duration::from_secs(6 * 60 * 60);

#[derive(Clone, Debug, PartialEq)]
pub struct Automation {
    pub name: String,
    pub task: String,
    pub repositories: Vec<Repository>,
    pub cause: Result<Cause, Problem>,
    pub destination: Result<Destination, Problem>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Schedule(Box<Schedule>),
    Webhook(Mapping),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub source: String,
    /// In a chat it has no first message, so each post stands alone in the channel.
    pub thread: ThreadKey,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub token: Secret,
    pub when: Option<Expression>,
    pub key: Vec<Expression>,
    pub text: Expression,
    pub events_per_second: u32,
}

impl Automation {
    /// The task is the Router's own words. `details` are anyone's, so they go where text is marked as untrusted.
    pub fn event(&self, key: &str, details: &str) -> Event {
        let author = Actor { login: self.name.clone(), is_bot: true };
        let place = ChatPlace {
            channel: self.name.clone(),
            root: key.into(),
            message: key.into(),
            reach: Reach::Only(self.repositories.clone()),
            ..ChatPlace::default()
        };
        Event {
            key: key.into(),
            kind: EventKind::Commented,
            place: Place::Chat(Box::new(place)),
            number: None,
            subject: Subject::Chat,
            author: author.clone(),
            text: self.task.clone(),
            url: String::new(),
            opening: Some(Opening {
                author,
                title: String::new(),
                body: storable(details).into(),
                url: String::new(),
            }),
            head: None,
            labels: Vec::new(),
            assignees: Vec::new(),
        }
    }
}

impl Destination {
    /// None for a reaction, which nobody could see.
    pub fn redirect(&self, from: &str, message: &Outbound) -> Option<Outbound> {
        let Outbound::Chat(Post { text, buttons, .. }) = message else { return None };
        Some(Outbound::comment(
            &self.thread,
            crate::chat::with_listed(&format!("**{from}**: {text}"), buttons),
        ))
    }
}

impl Schedule {
    pub fn new(cron: &str, zone: Option<&str>) -> Result<Self, String> {
        if !cron.trim().starts_with('@') && cron.split_whitespace().count() != 5 {
            return Err(format!("cron: {cron:?} needs five fields: minute, hour, day, month and weekday"));
        }
        let zone = zone.unwrap_or("UTC").trim();
        let schedule = Self {
            cron: cron.trim().parse().map_err(|error| format!("cron: {error}"))?,
            zone: TimeZone::get(zone)
                .map_err(|_| format!("timeZone: {zone:?} is not a name such as Europe/Berlin"))?,
        };
        schedule
            .next(Timestamp::UNIX_EPOCH)
            .map(|_| schedule)
            .ok_or_else(|| format!("cron: {cron:?} never comes"))
    }

    /// The last of the runs that were due after `since`, with its local time.
    pub fn due(&self, since: Timestamp, now: Timestamp) -> Option<(Timestamp, String)> {
        let first = self.next(since.max(now.checked_sub(LATEST_START).ok()?));
        let last =
            std::iter::successors(first, |run| self.next(*run)).take_while(|run| *run <= now).last()?;
        Some((last, last.to_zoned_datetime(self.zone.clone()).strftime("%A %F %R %Z").to_string()))
    }

    fn next(&self, after: Timestamp) -> Option<Timestamp> {
        let after = Timestamp::from_second(after.as_second()).ok()?.to_zoned_datetime(self.zone.clone());
        self.cron.find_next_occurrence(&after, false).ok().map(|run| run.timestamp())
    }
}

impl Mapping {
    /// What identifies a delivery and what it says, unless it is to be skipped.
    pub fn read(&self, body: &Value) -> Result<Option<(Vec<String>, String)>, String> {
        let failed = |field: &'static str| move |error| format!("{field} failed on this body: {error}");
        if !self.when.as_ref().map_or(Ok(true), |when| when.holds("body", body)).map_err(failed("when"))? {
            return Ok(None);
        }
        let key = self
            .key
            .iter()
            .map(|part| part.text("body", body))
            .collect::<Result<_, _>>()
            .map_err(failed("key"))?;
        Ok(Some((key, self.text.text("body", body).map_err(failed("text"))?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As an operator that looks every ten minutes for a day.
    fn runs(cron: &str, day: &str) -> Vec<String> {
        let schedule = Schedule::new(cron, Some(" europe/berlin")).unwrap();
        let start: Timestamp = format!("{day}T00:00:00+02:00").parse().unwrap();
        let mut since = start;
        let look = |n: u64| {
            schedule
                .due(since, start.checked_add(Duration::from_secs(n * 600)).unwrap())
                .inspect(|run| since = run.0)
        };
        (0..144).filter_map(look).map(|run| run.1).collect()
    }

    #[test]
    fn a_run_comes_once_on_the_days_that_clocks_change() {
        assert_eq!(runs("30 2 * * *", "2027-03-28"), ["Sunday 2027-03-28 03:00 CEST"]);
        assert_eq!(runs("30 2 * * *", "2027-10-31"), ["Sunday 2027-10-31 02:30 CEST"]);
        assert_eq!(runs(" 0  9 * * mon-fri\n", "2027-10-31"), [""; 0]);
    }

    #[test]
    fn after_an_outage_only_the_latest_run_starts_and_only_if_it_is_recent() {
        let due = |cron, now: &str| {
            Schedule::new(cron, None).unwrap().due(Timestamp::UNIX_EPOCH, now.parse().unwrap())
        };
        assert_eq!(due("@hourly", "2027-01-04T16:20:00Z").unwrap().1, "Monday 2027-01-04 16:00 UTC");
        assert_eq!(due("0 9 * * *", "2027-01-04T16:20:00Z"), None);
    }

    #[test]
    fn a_bad_schedule_names_its_field() {
        for (cron, zone, cause) in [
            ("* * * * * *", "UTC", "five"),
            ("0 25 * * *", "UTC", "cron"),
            ("0 0 30 2 *", "UTC", "never"),
            ("@daily", "Berlin", "timeZone"),
        ] {
            assert!(Schedule::new(cron, Some(zone)).unwrap_err().contains(cause), "{cron}");
        }
    }
}
