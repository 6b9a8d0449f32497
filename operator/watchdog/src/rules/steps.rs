//! The rules on a Worker's steps. Each looks back from the latest turn, so a loop that has ended is no finding.

use std::collections::HashSet;

use super::trace::{KEPT_TURNS, Trace, Turn};
use super::{Finding, Kind};
use crate::ladder::{CLEAN_STEPS, Rung};

const REPEATS: usize = 5;
const CYCLES: usize = 4;
const LONGEST_CYCLE: usize = 8;
/// For a wait in short sleeps, and for a call whose result differs only in its numbers.
const POLLS: usize = 8;
/// Four hours of polls that are five minutes apart.
const PACED_POLLS: usize = 48;
const PACED_SLEEP_SECONDS: f64 = 20.0;
const PACED_GAP_SECONDS: f64 = 120.0;
const FAILED_TURNS: usize = 8;
const SAME_FAILURES: usize = 6;
const SAME_CHANGES: usize = 5;
const TALKS: usize = 4;
const STALE_TURNS: usize = 16;
const FRUITLESS_TURNS: usize = 60;
const FRUITLESS_TOKENS: u64 = 1_000_000;

/// How many times its usual threshold a rule waits for, once a Worker is on the ladder. What honest work also does,
/// such as running a test twenty times or working through numbered batches, is worth a nudge long before it is worth more.
#[derive(Clone, Copy)]
struct Patience {
    /// With the same successful result.
    success: f64,
    /// With results that are only alike.
    likeness: usize,
}

pub fn examine(trace: &Trace, rung: Option<Rung>) -> Option<Finding> {
    let patience = match rung {
        None | Some(Rung::Reported) => Patience { success: 1.0, likeness: 1 },
        Some(Rung::Nudged) => Patience { success: 1.6, likeness: 8 },
        Some(Rung::Restarted | Rung::Paused) => Patience { success: 2.4, likeness: 8 },
    };
    let turns = latest_first(trace);
    let rules = [talking, repeating, polling, undoing, failing, spending];
    rules
        .into_iter()
        .find_map(|rule| rule(&turns, patience))
        .map(|(kind, evidence)| Finding { kind, evidence })
}

/// Whether a Worker that was found out for `kind` may leave the ladder. A slow loop takes longer to find again than
/// `CLEAN_STEPS`, so the lack of a finding is not enough.
pub fn has_recovered(trace: &Trace, kind: Kind) -> bool {
    let turns = latest_first(trace);
    let goes_round = |period| rounds(&turns, period, |turn| (turn.action, turn.outcome)).0 >= CYCLES;
    examine(trace, None).is_none()
        && !(1..=LONGEST_CYCLE).any(goes_round)
        && (kind != Kind::Spending || turns.len() < CLEAN_STEPS || turns.iter().any(|turn| turn.yields))
}

/// A turn whose results are still to come says nothing yet.
fn latest_first(trace: &Trace) -> Vec<&Turn> {
    trace.turns.iter().rev().skip_while(|turn| turn.results < turn.calls).collect()
}

type Found = Option<(Kind, String)>;

fn streak(turns: &[&Turn], holds: impl Fn(&Turn) -> bool) -> usize {
    turns.iter().take_while(|turn| holds(turn)).count()
}

/// Whether `rounds` passes through `turns` look like deliberate waiting. A slow build that keeps failing does not.
fn is_paced(turns: &[&Turn], rounds: usize) -> bool {
    let sleeps = turns.iter().map(|turn| turn.sleep_seconds).sum::<f64>() / rounds as f64;
    let gap = (turns[0].at - turns[turns.len() - 1].at) / (rounds - 1).max(1) as f64;
    sleeps >= PACED_SLEEP_SECONDS || (gap >= PACED_GAP_SECONDS && turns.iter().all(|turn| turn.failures == 0))
}

/// How often the latest `period` turns have come round, and the turns that did. A turn that rests hears its news
/// later, so the latest of those is compared by its action alone.
fn rounds<'a, 'b>(
    turns: &'a [&'b Turn],
    period: usize,
    key: fn(&Turn) -> (u64, u64),
) -> (usize, &'a [&'b Turn]) {
    let is_same = |(at, (turn, earlier)): &(usize, (&&Turn, &&Turn))| {
        key(turn) == key(earlier) || (*at == 0 && turn.waits && key(turn).0 == key(earlier).0)
    };
    let length = turns.iter().zip(turns.iter().skip(period)).enumerate().take_while(is_same).count() + period;
    (length.min(turns.len()) / period, &turns[..length.min(turns.len())])
}

fn talking(turns: &[&Turn], patience: Patience) -> Found {
    let count = streak(turns, |turn| turn.deeds == 0);
    // Answering a long review, point by point, is talk too.
    let comments: HashSet<u64> =
        turns[..count].iter().filter(|turn| turn.comments).map(|turn| turn.action_shape).collect();
    (count >= if comments.len() == count { TALKS * patience.likeness } else { TALKS })
        .then(|| (Kind::Talking, format!("{count} turns in a row only talked")))
}

fn repeating(turns: &[&Turn], patience: Patience) -> Found {
    (1..=LONGEST_CYCLE).find_map(|period| {
        let (count, turns) = rounds(turns, period, |turn| (turn.action, turn.outcome));
        let usual = if period == 1 { REPEATS } else { CYCLES };
        let enough = match period {
            _ if count < CYCLES => return None,
            _ if is_paced(turns, count) => PACED_POLLS.min(KEPT_TURNS / period - 1),
            _ if turns.iter().any(|turn| turn.sleep_seconds > 0.0) => POLLS,
            _ if turns.iter().any(|turn| turn.failures > 0) => usual,
            _ => (usual as f64 * patience.success).round() as usize,
        };
        let first = turns.iter().find(|turn| !turn.waits).unwrap_or(&turns[0]);
        (count >= enough).then(|| match period {
            1 => {
                (Kind::Repeating, format!("`{}` gave the same result {count} times in a row", first.summary))
            }
            _ => (
                Kind::Cycling,
                format!(
                    "the same {period} steps, with `{}`, gave the same results {count} times",
                    first.summary
                ),
            ),
        })
    })
}

/// Calls and results that differ only in a number may show progress, but not so much that it needs watching at this rate.
fn polling(turns: &[&Turn], patience: Patience) -> Found {
    (1..=LONGEST_CYCLE).find_map(|period| {
        let (count, turns) = rounds(turns, period, |turn| (turn.action_shape, turn.shape));
        (count >= (POLLS * patience.likeness).min(KEPT_TURNS / period - 1) && !is_paced(turns, count)).then(
            || {
                (
                    Kind::Polling,
                    format!(
                        "`{}` came round {count} times in quick succession, and only numbers changed",
                        turns[0].summary
                    ),
                )
            },
        )
    })
}

fn undoing(turns: &[&Turn], patience: Patience) -> Found {
    let latest = turns.first()?;
    let count = |change: &u64| {
        turns.iter().filter(|turn| turn.failures == 0 && turn.changes.contains(change)).count()
    };
    let count = latest
        .changes
        .iter()
        .map(count)
        .max()
        .filter(|count| *count as f64 >= SAME_CHANGES as f64 * patience.success)?;
    Some((Kind::Undoing, format!("`{}` made or undid the same change {count} times", latest.summary)))
}

fn failing(turns: &[&Turn], patience: Patience) -> Found {
    let count = streak(turns, |turn| {
        turn.failures > 0 && turn.failures >= turn.calls && turn.sleep_seconds < PACED_SLEEP_SECONDS
    });
    if count >= FAILED_TURNS * patience.likeness.min(3) && !is_paced(&turns[..count], count) {
        return Some((Kind::Failing, format!("every call of the last {count} turns failed")));
    }
    // Whatever was done in between.
    let ran = |at: usize| match turns.get(at + 1) {
        // A job's result comes to the turn that waited for it.
        Some(starter) if turns[at].waits && starter.starts_job => starter,
        _ => &turns[at],
    };
    let outcome = turns.first().filter(|turn| turn.failures > 0)?.outcome;
    let latest = Some(ran(0)).filter(|turn| !turn.waits)?;
    let has_ended = |at: usize| at == 0 || !(turns[at].starts_job && turns[at - 1].waits);
    let runs: Vec<usize> =
        (0..turns.len()).filter(|at| has_ended(*at) && ran(*at).action == latest.action).collect();
    let count = runs.iter().take_while(|at| turns[**at].outcome == outcome).count();
    (count >= SAME_FAILURES && !is_paced(&turns[..=runs[count - 1]], count))
        .then(|| (Kind::Failing, format!("`{}` failed in the same way {count} times", latest.summary)))
}

fn spending(turns: &[&Turn], patience: Patience) -> Found {
    let mut seen = HashSet::new();
    let stale = turns
        .iter()
        .rev()
        .fold(0, |stale, turn| if seen.insert((turn.action, turn.outcome)) { 0 } else { stale + 1 });
    let waits_on_purpose = |turns: &[&Turn]| {
        turns.iter().any(|turn| turn.waits || turn.sleep_seconds > 0.0) || is_paced(turns, turns.len() / 2)
    };
    if stale as f64 >= STALE_TURNS as f64 * patience.success && !waits_on_purpose(&turns[..stale]) {
        return Some((
            Kind::Spending,
            format!("the last {stale} steps showed nothing that had not been seen before"),
        ));
    }
    let count = streak(turns, |turn| !turn.yields);
    let tokens: u64 = turns[..count].iter().map(|turn| turn.tokens).sum();
    (count >= FRUITLESS_TURNS && tokens >= FRUITLESS_TOKENS).then(|| {
        (
            Kind::Spending,
            format!("{tokens} tokens went on {count} steps that changed no file and gave no result"),
        )
    })
}
