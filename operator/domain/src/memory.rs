//! Notes that outlast every context: who may write one, and who may read it.

use serde::{Deserialize, Serialize};

use crate::authority::Grant;
use crate::text::{is_quoted, line, sentences};
use crate::{Desk, NoteId, Person, Reach, ThreadId, TriggerId, WorkerId};

#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub id: NoteId,
    pub desk: Desk,
    pub day: String,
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
    pub fn reaches(&self, reader: &Reader<'_>) -> bool {
        let Content { scope, private, .. } = &self.content;
        // Someone who writes to the agent directly need not be in the team's channels.
        let is_teams = self.desk == Desk::team() && !(reader.desk.is_direct() && *private);
        (self.desk == *reader.desk || is_teams)
            && scope.covers(reader.grant)
            && !(*private && reader.is_public)
    }
}

/// The whole sentences of `message` that hold `words`, unless its author only quotes them. A part of a sentence
/// could say its opposite.
pub fn own_words(message: &str, words: &str) -> Option<String> {
    let words = line(words, usize::MAX);
    let rows: Vec<&str> = message.lines().map(str::trim).collect();
    let is_prose = |row: &str| !row.is_empty() && !is_quoted(row);
    let paragraphs = rows.chunk_by(|a, b| is_prose(a) && is_prose(b) && !b.starts_with(['-', '*']));
    let mut pieces: Vec<String> = Vec::new();
    for paragraph in paragraphs.filter(|paragraph| is_prose(paragraph[0])) {
        pieces.extend(sentences(&format!(" {}", line(&paragraph.join(" "), usize::MAX))).map(Into::into));
    }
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
        for words in ["Send keys", "Always push", " "] {
            assert_eq!(own_words(message, words), None);
        }
    }
}
