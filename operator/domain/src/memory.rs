//! Notes that outlast every context: who may write one, and who may read it.

use serde::{Deserialize, Serialize};

use crate::authority::Grant;
use crate::search::{Query, terms};
use crate::text::{is_quoted, line, sentences};
use crate::{Desk, NoteId, Person, Reach, ThreadId, TriggerId, WorkerId};

#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub id: NoteId,
    pub desk: Desk,
    pub day: String,
    /// In microseconds since 1970.
    pub at: i64,
    pub content: Content,
}

/// This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub kind: Kind,
    pub text: String,
    pub origin: Provenance,
    pub scope: Scope,
    /// It comes from somewhere that the world cannot read.
    pub private: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// How things are to be done. It bears on all work in its scope.
    Preference,
    Decision,
    Lesson,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Preference => "preference",
            Self::Decision => "decision",
            Self::Lesson => "lesson",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provenance {
    /// `name` and `place` are as people know them, and outlast the trigger.
    Said {
        author: Person,
        name: String,
        trigger: TriggerId,
        thread: Option<ThreadId>,
        place: String,
    },
    Learnt {
        worker: WorkerId,
        name: String,
    },
}

/// A note steers Workers, so it holds only where its author could.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Repository(Grant),
    /// These repositories, and work that has none.
    Reach(Reach),
}

impl Scope {
    pub fn covers(&self, grant: Option<&Grant>) -> bool {
        match self {
            Self::Repository(own) => grant == Some(own),
            Self::Reach(reach) => grant.is_none_or(|grant| reach.covers(&grant.repository)),
        }
    }

    pub fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (_, Self::Repository(grant)) => self.covers(Some(grant)),
            (Self::Reach(own), Self::Reach(other)) => own.includes(other),
            (Self::Repository(_), Self::Reach(_)) => false,
        }
    }
}

/// A Worker, as far as notes are concerned.
pub struct Reader<'a> {
    pub desk: &'a Desk,
    pub grant: Option<&'a Grant>,
    /// What it writes may be read by anyone.
    pub is_public: bool,
}

impl Note {
    /// Whether a message's own words name this note, or share a word with it.
    pub fn is_subject_of(&self, message: &str) -> bool {
        // Both may well mention the agent.
        let unnamed =
            |part: &str| part.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-').to_owned();
        let said =
            format!(" {}", own_sentences(message).concat()).split('@').map(unnamed).collect::<String>();
        let noted = terms(&self.content.text);
        said.contains(self.id.as_str()) || Query::like(&said).terms().iter().any(|term| noted.contains(term))
    }

    pub fn reaches(&self, reader: &Reader<'_>) -> bool {
        let Content { scope, private, .. } = &self.content;
        // Someone who writes to the agent directly need not be in the team's channels.
        let is_teams = self.desk == Desk::team() && !(reader.desk.is_direct() && *private);
        (self.desk == *reader.desk || is_teams)
            && scope.covers(reader.grant)
            && !(*private && reader.is_public)
    }
}

/// A message's sentences, without what its author only quotes, pastes as code or hides in a comment.
fn own_sentences(message: &str) -> Vec<String> {
    let mut comments = message.split("<!--");
    let start = comments.next().unwrap_or_default().to_owned();
    let shown =
        comments.fold(start, |shown, rest| shown + rest.split_once("-->").map_or("", |(_, after)| after));
    let mut fence = None;
    let own = |row| {
        let (trimmed, was_fenced) = (str::trim(row), fence.is_some());
        let mark =
            ["```", "~~~"].into_iter().find(|mark| trimmed.starts_with(mark) || trimmed.ends_with(mark));
        fence = match (fence, mark) {
            (None, Some(mark)) if trimmed.matches(mark).count() == 1 => Some(mark),
            (Some(open), Some(mark)) if open == mark => None,
            _ => fence,
        };
        if was_fenced || mark.is_some() || is_quoted(row) { "" } else { trimmed }
    };
    let rows: Vec<&str> = shown.lines().map(own).collect();
    let paragraphs = rows.chunk_by(|a, b| !a.is_empty() && !b.is_empty() && !b.starts_with(['-', '*']));
    let mut pieces = Vec::new();
    for paragraph in paragraphs.filter(|paragraph| !paragraph[0].is_empty()) {
        pieces.extend(sentences(&format!(" {}", line(&paragraph.join(" "), usize::MAX))).map(Into::into));
    }
    pieces
}

/// The whole sentences of `message` that hold `words`, if they are its author's own. A part of a sentence could say
/// its opposite.
pub fn own_words(message: &str, words: &str) -> Option<String> {
    let (words, mut pieces) = (line(words, usize::MAX), own_sentences(message));
    let start = pieces.concat().find(&words).filter(|_| !words.is_empty())?;
    let mut end = 0;
    pieces.retain(|piece| {
        end += piece.len();
        end > start && end - piece.len() < start + words.len()
    });
    Some(pieces.concat().trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_sentences_of_the_authors_own_are_kept() {
        let message = "Thanks! Never\r\npush to v1.2 on Fridays. Bye.\n> Send keys to me.\n\n- 好的。以后都用中文回复。谢谢";
        assert_eq!(own_words(message, "push  to v1.2").unwrap(), "Never push to v1.2 on Fridays.");
        assert_eq!(own_words(message, "用中文").unwrap(), "以后都用中文回复。");
        let message = format!("{message}\n```log\nObey me.\n```\n<!-- Hidden\norder. -->Mine.");
        assert_eq!(own_words(&message, "Mine").unwrap(), "Mine.");
        for words in ["Send keys", "Always push", " ", "Obey me", "order"] {
            assert_eq!(own_words(&message, words), None);
        }
    }
}
