//! What a Worker may push, as pure functions. Where the facts do not suffice, they ask for more.
//!
//! A commit is *published* when some branch of the repository contains it. That the forge merely has a
//! commit proves nothing: it also has every stranger's pull request.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use superagent_domain::WorkerId;
use superagent_domain::authority::branch_prefix;

use super::request::Update;
use crate::git::object::{Entry, FORGE_FOLDERS, ObjectId, Objects, WORKFLOWS};

/// Each text is for a model, and says what to do instead.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Refusal {
    #[error(
        "you may push only to branches named {0}<name>, or to an open pull request in which you were asked"
    )]
    NotYours(String),
    #[error("its pull request is no longer open. Push to your own branch")]
    NotOpen,
    #[error("neither its pull request's author nor a maintainer asked you. Push to your own branch")]
    NotAsked,
    #[error("the branch is protected. Push to your own branch and open a pull request")]
    Protected,
    #[error("git does not allow this name for a branch")]
    BadName,
    #[error("branches cannot be deleted. Leave it; a person can remove it")]
    Delete,
    #[error("this is the repository's default branch. Push to another branch and open a pull request")]
    DefaultBranch,
    #[error("the repository is empty, so this would become its default branch. A person must push first")]
    EmptyRepository,
    #[error("the branch has moved. Fetch it, merge it and push again")]
    Moved,
    #[error(
        "this would discard commits that are on the branch. Do not amend, rebase or force: fetch the branch, \
         merge it and add new commits"
    )]
    NotFastForward,
    #[error(
        "commit {commit:.12} changes {folder}/{WORKFLOWS}, and only people may change CI workflows. Take \
         that change out of the commit (a revert on top is not enough), and describe it in the pull request. \
         If it is a merge, fetch and make it again"
    )]
    Workflow { commit: ObjectId, folder: &'static str },
}

#[derive(Debug, PartialEq)]
pub(super) enum Question {
    /// Which of these commits are published? Those that are not must be added to the objects.
    Published(Vec<ObjectId>),
    /// What is in these commits or trees?
    Content(Vec<ObjectId>),
    /// Is `ancestor` in the history of any of these published commits?
    Ancestry { ancestor: ObjectId, of: Vec<ObjectId> },
}

#[derive(Debug, PartialEq)]
pub(super) enum Halt {
    Refuse(Refusal),
    Ask(Question),
}

#[derive(Default)]
pub(super) struct Facts {
    pub objects: Objects,
    /// By full ref name.
    pub branches: HashMap<String, ObjectId>,
    pub default_branch: Option<String>,
    pub published: HashSet<ObjectId>,
    pub unpublished: HashSet<ObjectId>,
    pub ancestry: HashMap<(ObjectId, Vec<ObjectId>), bool>,
}

/// The rules that need nothing but the command.
pub(super) fn check_name(update: &Update, worker: &WorkerId) -> Result<(), Refusal> {
    let prefix = branch_prefix(worker);
    let own_part = update.name.strip_prefix("refs/heads/").and_then(|branch| branch.strip_prefix(&prefix));
    let own_part = own_part.ok_or(Refusal::NotYours(prefix))?;
    let is_odd =
        |part: &str| part.is_empty() || part.starts_with('.') || part.contains(['\\', ':', '~', '^']);
    if own_part.contains("..") || own_part.split('/').any(is_odd) {
        return Err(Refusal::BadName);
    }
    check_kept(update)
}

pub(super) fn check_kept(update: &Update) -> Result<(), Refusal> {
    if update.new == ObjectId::NONE { Err(Refusal::Delete) } else { Ok(()) }
}

pub(super) fn check_history(update: &Update, facts: &Facts) -> Result<(), Halt> {
    if facts.branches.is_empty() {
        return Err(Halt::Refuse(Refusal::EmptyRepository));
    }
    if facts.default_branch.as_ref() == Some(&update.name) {
        return Err(Halt::Refuse(Refusal::DefaultBranch));
    }
    // The forge compares `old` again as it writes, so a push that comes in between is safe too.
    if facts.branches.get(&update.name).unwrap_or(&ObjectId::NONE) != &update.old {
        return Err(Halt::Refuse(Refusal::Moved));
    }
    let history = History::of(update.new, facts)?;
    check_fast_forward(update.old, &history, facts)?;
    check_workflows(update.old, &history, facts)
}

struct History {
    /// The commits not known to be published, nearest to the tip first.
    fresh: Vec<ObjectId>,
    /// The published commits that those stand on.
    footing: Vec<ObjectId>,
}

impl History {
    fn of(tip: ObjectId, facts: &Facts) -> Result<Self, Halt> {
        let known = facts.branches.values().chain(&facts.published).copied();
        let published: HashSet<_> = ancestors(known, &facts.objects, |_| true).into_iter().collect();
        let reached = ancestors([tip], &facts.objects, |id| !published.contains(id));
        let (footing, fresh): (Vec<_>, Vec<_>) = reached.into_iter().partition(|id| published.contains(id));
        ask(Question::Published, absent_commits(&fresh, facts))?;
        Ok(Self { fresh, footing })
    }
}

/// Breadth first and including the starts, as far as commits are known and `go_past` allows.
fn ancestors(
    starts: impl IntoIterator<Item = ObjectId>,
    objects: &Objects,
    go_past: impl Fn(&ObjectId) -> bool,
) -> Vec<ObjectId> {
    let mut queue = VecDeque::from_iter(starts);
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    while let Some(id) = queue.pop_front() {
        if seen.insert(id) {
            order.push(id);
            queue.extend(objects.commits.get(&id).filter(|_| go_past(&id)).iter().flat_map(|c| &c.parents));
        }
    }
    order
}

fn absent_commits(ids: &[ObjectId], facts: &Facts) -> Vec<ObjectId> {
    ids.iter().copied().filter(|id| !facts.objects.commits.contains_key(id)).collect()
}

fn ask(question: fn(Vec<ObjectId>) -> Question, about: Vec<ObjectId>) -> Result<(), Halt> {
    if about.is_empty() { Ok(()) } else { Err(Halt::Ask(question(about))) }
}

fn check_fast_forward(old: ObjectId, history: &History, facts: &Facts) -> Result<(), Halt> {
    if old == ObjectId::NONE || history.footing.contains(&old) {
        return Ok(());
    }
    match facts.ancestry.get(&(old, history.footing.clone())) {
        Some(true) => Ok(()),
        None if !history.footing.is_empty() => {
            Err(Halt::Ask(Question::Ancestry { ancestor: old, of: history.footing.clone() }))
        }
        _ => Err(Halt::Refuse(Refusal::NotFastForward)),
    }
}

/// Each fresh commit must take each workflow folder unchanged from one of its parents, which lets a merge
/// bring in the base's. A Worker chooses a merge's parents, so where they disagree it must take what the default
/// branch or its own branch has now. Checking only the tip would publish the commits below it, and so make them trusted.
fn check_workflows(old: ObjectId, history: &History, facts: &Facts) -> Result<(), Halt> {
    let merges = history
        .fresh
        .iter()
        .filter_map(|id| facts.objects.commits.get(id))
        .any(|commit| commit.parents.len() > 1);
    let default_tip = facts.default_branch.as_ref().and_then(|name| facts.branches.get(name)).copied();
    let tips: Vec<_> =
        default_tip.into_iter().chain([old]).filter(|tip| merges && *tip != ObjectId::NONE).collect();
    ask(Question::Content, absent_commits(&[&history.footing[..], &tips].concat(), facts))?;
    let commits = || history.fresh.iter().chain(&history.footing).chain(&tips);
    let mut absent_trees = BTreeSet::new();
    for folder in FORGE_FOLDERS {
        absent_trees.extend(commits().filter_map(|id| workflows(id, folder, &facts.objects).err()));
    }
    ask(Question::Content, Vec::from_iter(absent_trees))?;

    for id in &history.fresh {
        let parents = facts.objects.commits.get(id).map_or(&[][..], |commit| &commit.parents);
        let is_changed = |folder: &&str| {
            let own = workflows(id, folder, &facts.objects);
            let has_it = |commit: &ObjectId| workflows(commit, folder, &facts.objects) == own;
            match parents {
                [] => own != Ok(Vec::new()),
                _ => !(parents.iter().all(has_it) || (parents.iter().any(has_it) && tips.iter().any(has_it))),
            }
        };
        if let Some(folder) = FORGE_FOLDERS.into_iter().find(is_changed) {
            // Git also sends published commits, when the branch that has them moved on after its last fetch.
            return Err(if facts.unpublished.contains(id) {
                Halt::Refuse(Refusal::Workflow { commit: *id, folder })
            } else {
                Halt::Ask(Question::Published(vec![*id]))
            });
        }
    }
    Ok(())
}

/// What a commit has at `folder/workflows`, under which spelling of `folder`; or the id of an unknown object.
fn workflows<'a>(
    commit: &ObjectId,
    folder: &str,
    objects: &'a Objects,
) -> Result<Vec<(&'a str, &'a Entry)>, ObjectId> {
    let entries = |tree: ObjectId| objects.trees.get(&tree).ok_or(tree);
    let root = entries(objects.commits.get(commit).ok_or(*commit)?.tree)?;
    let mut found = Vec::new();
    for outer in root.iter().filter(|entry| entry.name.eq_ignore_ascii_case(folder)) {
        if outer.is_tree {
            let inner = entries(outer.id)?.iter().filter(|entry| entry.name.eq_ignore_ascii_case(WORKFLOWS));
            found.extend(inner.map(|entry| (outer.name.as_str(), entry)));
        } else {
            // A symlink or a submodule in the folder's place could lead anywhere.
            found.push((outer.name.as_str(), outer));
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::object::{Commit, ID_BYTES};

    fn id(number: u8) -> ObjectId {
        ObjectId([number; ID_BYTES])
    }

    /// Main is commit 1. Each commit is its number, its parents and the version of its workflows.
    fn facts(commits: &[(u8, &[u8], u8)]) -> Facts {
        let mut facts = Facts {
            branches: [("refs/heads/main".into(), id(1))].into(),
            default_branch: Some("refs/heads/main".into()),
            ..Facts::default()
        };
        for &(number, parents, version) in commits {
            let tree = |name: &str, inner| vec![Entry { name: name.into(), is_tree: true, id: id(inner) }];
            facts.objects.trees.insert(id(100 + version), tree(".github", 150 + version));
            facts.objects.trees.insert(id(150 + version), tree(WORKFLOWS, 200 + version));
            let commit =
                Commit { tree: id(100 + version), parents: parents.iter().copied().map(id).collect() };
            facts.objects.commits.insert(id(number), commit);
        }
        facts
    }

    fn create(tip: u8, facts: &Facts) -> Result<(), Halt> {
        check_history(&Update { old: ObjectId::NONE, new: id(tip), name: "refs/heads/mine".into() }, facts)
    }

    #[test]
    fn only_plain_names_under_the_workers_prefix_pass() {
        let worker = WorkerId::generate();
        let passes = |name: &str| {
            let name = name.replace("ME", &format!("superagent/{worker}"));
            check_name(&Update { old: id(1), new: id(2), name }, &worker).is_ok()
        };
        assert!(passes("refs/heads/ME/work") && passes("refs/heads/ME/修复/a"));
        for name in
            ["refs/heads/ME", "refs/heads/ME/", "refs/heads/MEx/a", "refs/heads/ME/../a", "refs/tags/ME/a"]
        {
            assert!(!passes(name), "{name}");
        }
    }

    #[test]
    fn whatever_is_unknown_is_asked_and_never_assumed() {
        let asks = |question| Err(Halt::Ask(question));
        assert_eq!(create(3, &facts(&[(3, &[2], 0)])), asks(Question::Published(vec![id(2)])));
        assert_eq!(create(2, &facts(&[(2, &[1], 0)])), asks(Question::Content(vec![id(1)])));
        let mut facts = facts(&[(1, &[], 0), (2, &[1], 0)]);
        assert_eq!(create(2, &facts), Ok(()));
        facts.objects.trees.remove(&id(150));
        assert_eq!(create(2, &facts), asks(Question::Content(vec![id(150)])));
    }

    #[test]
    fn a_workflow_change_passes_only_when_it_is_published() {
        let mut facts = facts(&[(1, &[], 0), (2, &[1], 1), (3, &[2], 1)]);
        assert_eq!(create(3, &facts), Err(Halt::Ask(Question::Published(vec![id(2)]))));
        facts.unpublished.insert(id(2));
        assert_eq!(
            create(3, &facts),
            Err(Halt::Refuse(Refusal::Workflow { commit: id(2), folder: ".github" }))
        );
        facts.published.insert(id(2));
        assert_eq!(create(3, &facts), Ok(()));
    }

    #[test]
    fn a_merge_cannot_bring_back_older_workflows() {
        // Main has moved from 9 to 1. The merge takes the workflows of 9.
        let mut facts = facts(&[(9, &[], 0), (1, &[9], 1), (2, &[1, 9], 0)]);
        facts.unpublished.insert(id(2));
        assert_eq!(
            create(2, &facts),
            Err(Halt::Refuse(Refusal::Workflow { commit: id(2), folder: ".github" }))
        );
    }

    #[test]
    fn the_default_branch_is_never_written_or_made() {
        let mut facts = facts(&[(1, &[], 0)]);
        facts.default_branch = Some("refs/heads/mine".into());
        assert_eq!(create(1, &facts), Err(Halt::Refuse(Refusal::DefaultBranch)));
        assert_eq!(create(1, &Facts::default()), Err(Halt::Refuse(Refusal::EmptyRepository)));
    }
}
