//! Limits on what comes in from outside. `docs/limits.md` states them for users.

/// GitHub never sends more.
pub const WEBHOOK_BODY_BYTES: usize = 25 * 1024 * 1024;
/// The text of one event: four times what GitHub allows a comment.
pub const TRIGGER_TEXT_BYTES: usize = 1024 * 1024;
/// A comment or pull request body. GitHub allows 65,536 characters, and the marker needs room.
pub const MESSAGE_CHARS: usize = 60_000;
pub const TITLE_CHARS: usize = 200;
pub const FILTER_BYTES: usize = 4096;
pub const FILTER_DEPTH: u16 = 24;
pub const FILTER_MILLISECONDS: u64 = 250;
/// Elements that a filter's `all` and `exists` may visit for one event.
pub const FILTER_ITERATIONS: u64 = 10_000;
/// Turns that bots and CI may cause in one thread before a person speaks again.
pub const CONSECUTIVE_BOT_TURNS: i32 = 5;

/// Of a message in a chat, unless it is an answer that someone asked for.
pub const CHAT_WORDS: usize = 100;
pub const ATTACHMENTS: usize = 5;

pub const NOTE_CHARS: usize = 500;
/// People's notes, for each desk.
pub const NOTES: usize = 500;
/// For each repository. A new one takes the place of the oldest.
pub const LESSONS: usize = 50;
pub const SEARCH_TERMS: usize = 12;
