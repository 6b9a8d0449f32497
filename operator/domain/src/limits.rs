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
/// In base64 it is just under the 5 MB that Anthropic allows an image.
pub const ATTACHMENT_BYTES: usize = 3584 * 1024;
