//! Commits and trees, reduced to the little that the push rules look at.
//!
//! Parsing is strict: an object that two implementations of git could read differently is refused.

use std::collections::HashMap;
use std::fmt;

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

use super::Malformed;

pub(super) const ID_BYTES: usize = 20;
/// Forges run the files in the [`WORKFLOWS`] folder of each of these.
pub(super) const FORGE_FOLDERS: [&str; 3] = [".github", ".gitea", ".forgejo"];
pub(super) const WORKFLOWS: &str = "workflows";
/// Room for each name above in two spellings.
const WATCHED_ENTRIES: usize = 8;
const PARENTS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct ObjectId(pub [u8; ID_BYTES]);

impl ObjectId {
    /// Stands for "no such ref" in a push.
    pub const NONE: Self = Self([0; ID_BYTES]);

    pub fn from_hex(digits: impl AsRef<[u8]>) -> Result<Self, Malformed> {
        let mut id = Self::NONE;
        hex::decode_to_slice(digits, &mut id.0)
            .map_err(|_| Malformed("object id (only SHA-1 repositories take pushes)"))?;
        Ok(id)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&hex::encode(self.0))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Commit,
    Tree,
}

pub(super) struct Commit {
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Entry {
    pub name: String,
    pub is_tree: bool,
    pub id: ObjectId,
}

#[derive(Default)]
pub(super) struct Objects {
    pub commits: HashMap<ObjectId, Commit>,
    /// Only the entries that could lead to a workflow, in any case of letters.
    pub trees: HashMap<ObjectId, Vec<Entry>>,
}

impl Objects {
    pub fn insert(&mut self, kind: Kind, content: &[u8]) -> Result<ObjectId, Malformed> {
        let id = hash(kind, content);
        match kind {
            Kind::Commit => drop(self.commits.insert(id, parse_commit(content).ok_or(Malformed("commit"))?)),
            Kind::Tree => drop(self.trees.insert(id, parse_tree(content).ok_or(Malformed("tree"))?)),
        }
        Ok(id)
    }

    pub fn absorb(&mut self, other: Self) {
        self.commits.extend(other.commits);
        self.trees.extend(other.trees);
    }

    pub fn count(&self) -> usize {
        self.commits.len() + self.trees.len()
    }
}

fn hash(kind: Kind, content: &[u8]) -> ObjectId {
    let kind = match kind {
        Kind::Commit => "commit",
        Kind::Tree => "tree",
    };
    let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    context.update(format!("{kind} {}\0", content.len()).as_bytes());
    context.update(content);
    let mut id = ObjectId::NONE;
    id.0.copy_from_slice(context.finish().as_ref());
    id
}

fn parse_commit(content: &[u8]) -> Option<Commit> {
    let mut headers = content.split(|byte| *byte == b'\n').take_while(|line| !line.is_empty()).peekable();
    let tree = ObjectId::from_hex(headers.next()?.strip_prefix(b"tree ")?).ok()?;
    let mut parents = Vec::new();
    while let Some(line) = headers.next_if(|line| line.starts_with(b"parent ") && parents.len() < PARENTS) {
        parents.push(ObjectId::from_hex(line.strip_prefix(b"parent ")?).ok()?);
    }
    let misplaced = headers.any(|line| line.starts_with(b"tree ") || line.starts_with(b"parent "));
    (!misplaced).then_some(Commit { tree, parents })
}

fn parse_tree(mut content: &[u8]) -> Option<Vec<Entry>> {
    let mut watched = Vec::new();
    while !content.is_empty() {
        let (mode, rest) = split_at_byte(content, b' ')?;
        let (name, rest) = split_at_byte(rest, 0)?;
        let (id, rest) = rest.split_first_chunk()?;
        content = rest;
        if name.is_empty() || name == b"." || name == b".." || name.contains(&b'/') {
            return None;
        }
        if FORGE_FOLDERS.iter().chain([&WORKFLOWS]).any(|wanted| name.eq_ignore_ascii_case(wanted.as_bytes()))
        {
            if watched.len() == WATCHED_ENTRIES {
                return None;
            }
            let mode = u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?;
            let name = str::from_utf8(name).ok()?.to_owned();
            watched.push(Entry { name, is_tree: mode == 0o40000, id: ObjectId(*id) });
        }
    }
    Some(watched)
}

pub(super) fn split_at_byte(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let position = bytes.iter().position(|byte| *byte == separator)?;
    Some((&bytes[..position], &bytes[position + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_empty_tree_has_its_well_known_id() {
        assert_eq!(hash(Kind::Tree, b"").to_string(), "4b825dc642cb6eb9a060e54bf8d69288fbee4904");
    }

    #[test]
    fn a_commit_has_one_tree_and_its_parents_in_one_place() {
        let id = "1".repeat(40);
        let parents = |text: String| parse_commit(text.as_bytes()).map(|commit| commit.parents.len());
        assert_eq!(parents(format!("tree {id}\nparent {id}\nauthor a\n\nparent {id}\n")), Some(1));
        assert_eq!(parents(format!("tree {id}\nauthor a\nparent {id}\n\n")), None);
        assert_eq!(parents(format!("tree {id}\ntree {id}\n\n")), None);
    }

    #[test]
    fn a_tree_entry_cannot_name_a_path() {
        let tree = |name: &str| parse_tree(format!("40000 {name}\0{}", "x".repeat(ID_BYTES)).as_bytes());
        assert_eq!(tree("src"), Some(vec![]));
        assert_eq!(tree(".GitHub").map(|entries| entries.len()), Some(1));
        for name in [".github/workflows", ".", ""] {
            assert_eq!(tree(name), None);
        }
    }
}
