//! Answers the policy's questions from the pack and from the forge, with version 2 of git's protocol.

use std::sync::{Arc, LazyLock};

use axum::http::{HeaderMap, HeaderValue, StatusCode};
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::policy::{self, Facts, Halt, Question, Refusal};
use super::request::Update;
use crate::git::object::{ObjectId, Objects};
use crate::git::pack::{self, PackError};
use crate::git::upstream::{self, Endpoint, GIT_PROTOCOL, UpstreamError};
use crate::git::{Access, Malformed, pkt};

/// An ordinary push needs one or two.
const QUESTIONS: usize = 128;
/// Each inquiry holds a push's commits and one answer from the forge in memory.
static SEATS: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(4)));

/// Why there is no verdict, which refuses the push.
#[derive(Debug, thiserror::Error)]
pub(super) enum Doubt {
    #[error(transparent)]
    Upstream(#[from] UpstreamError),
    #[error("{0}. Run git fetch, then push fewer commits at a time")]
    Pack(#[from] PackError),
    #[error("it needs commits or directories that it lacks and the forge did not supply")]
    Incomplete,
    #[error("its history is too tangled. Run git fetch, then push fewer commits at a time")]
    TooTangled,
    #[error("checking took too long. Try again")]
    TooSlow,
    #[error("the check was interrupted. Try again")]
    Interrupted,
}

pub(super) struct Inquiry<'a> {
    access: &'a Access,
    facts: Facts,
    can_filter: bool,
    questions_left: usize,
    seat: Arc<OwnedSemaphorePermit>,
}

impl<'a> Inquiry<'a> {
    pub async fn open(access: &'a Access, pack: Bytes) -> Result<Self, Doubt> {
        let seat = Arc::new(SEATS.clone().acquire_owned().await.map_err(|_| Doubt::Interrupted)?);
        let (can_filter, facts) = tokio::try_join!(can_filter(access), list_branches(access))?;
        let mut inquiry = Self { access, facts, can_filter, questions_left: QUESTIONS, seat };
        inquiry.facts.objects = inquiry.compute(move || pack::read(&pack)).await??;
        Ok(inquiry)
    }

    pub async fn judge(&mut self, update: &Update) -> Result<Result<(), Refusal>, Doubt> {
        loop {
            let (facts, update) = (std::mem::take(&mut self.facts), update.clone());
            let verdict;
            (verdict, self.facts) =
                self.compute(move || (policy::check_history(&update, &facts), facts)).await?;
            match verdict {
                Ok(()) => return Ok(Ok(())),
                Err(Halt::Refuse(refusal)) => return Ok(Err(refusal)),
                Err(Halt::Ask(question)) => self.answer(question).await?,
            }
        }
    }

    /// Asking for a commit while claiming to have others returns exactly the history that those lack.
    async fn answer(&mut self, question: Question) -> Result<(), Doubt> {
        self.questions_left = self.questions_left.checked_sub(1).ok_or(Doubt::TooTangled)?;
        match question {
            Question::Published(ids) => {
                let tips = Vec::from_iter(self.facts.branches.values().copied());
                match self.fetch(&ids, arguments("have", &tips)).await? {
                    Some(lacking) => {
                        self.facts
                            .published
                            .extend(ids.iter().filter(|id| !lacking.commits.contains_key(id)));
                        self.facts.unpublished.extend(lacking.commits.keys());
                        self.facts.objects.absorb(lacking);
                    }
                    None if self.knows(&ids) => self.facts.unpublished.extend(ids),
                    None => return Err(Doubt::Incomplete),
                }
            }
            Question::Content(ids) => {
                let content = self.fetch(&ids, vec!["deepen 1".into()]).await?;
                self.facts.objects.absorb(content.unwrap_or_default());
                if !self.knows(&ids) {
                    return Err(Doubt::Incomplete);
                }
            }
            Question::Ancestry { ancestor, of } => {
                let lacking =
                    self.fetch(&[ancestor], arguments("have", &of)).await?.ok_or(Doubt::Incomplete)?;
                self.facts.ancestry.insert((ancestor, of), lacking.commits.is_empty());
            }
        }
        if self.facts.objects.count() > pack::OBJECTS {
            Err(PackError::TooManyObjects.into())
        } else {
            Ok(())
        }
    }

    fn knows(&self, ids: &[ObjectId]) -> bool {
        let Objects { commits, trees } = &self.facts.objects;
        ids.iter().all(|id| commits.contains_key(id) || trees.contains_key(id))
    }

    /// Nothing if the forge does not have one of the `wanted`.
    async fn fetch(&self, wanted: &[ObjectId], bounds: Vec<String>) -> Result<Option<Objects>, Doubt> {
        let mut lines = [arguments("want", wanted), bounds].concat();
        lines.extend(self.can_filter.then(|| "filter blob:none".to_owned()));
        lines.extend(["ofs-delta", "no-progress", "done"].map(String::from));
        let response = match command(self.access, "fetch", &lines).await {
            // Git exits with an error on an unknown object, and some servers pass on only that. Mistaking
            // an outage for it is safe, since an object that is not found never lets a push through.
            Err(UpstreamError::Status(StatusCode::INTERNAL_SERVER_ERROR)) => return Ok(None),
            response => response?,
        };
        self.compute(move || Ok(extract_pack(response)?.as_deref().map(pack::read).transpose()?)).await?
    }

    /// The work keeps the seat, since it goes on even if the sender hangs up.
    async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Doubt> {
        let seat = self.seat.clone();
        let (result, _seat) =
            tokio::task::spawn_blocking(move || (work(), seat)).await.map_err(|_| Doubt::Interrupted)?;
        Ok(result)
    }
}

fn arguments(name: &str, ids: &[ObjectId]) -> Vec<String> {
    ids.iter().map(|id| format!("{name} {id}")).collect()
}

async fn exchange(
    access: &Access,
    endpoint: Endpoint,
    body: Option<Vec<u8>>,
) -> Result<Vec<u8>, UpstreamError> {
    let headers = HeaderMap::from_iter([(GIT_PROTOCOL, HeaderValue::from_static("version=2"))]);
    upstream::read_whole(upstream::send(access, endpoint, headers, body.map(Into::into)).await?).await
}

async fn command(access: &Access, name: &str, arguments: &[String]) -> Result<Vec<u8>, UpstreamError> {
    let mut body = Vec::new();
    pkt::put_line(&mut body, format!("command={name}"));
    body.extend_from_slice(pkt::DELIMITER);
    arguments.iter().for_each(|argument| pkt::put_line(&mut body, argument));
    body.extend_from_slice(pkt::FLUSH);
    exchange(access, Endpoint::Fetch, Some(body)).await
}

async fn can_filter(access: &Access) -> Result<bool, UpstreamError> {
    let response = exchange(access, Endpoint::FetchRefs, None).await?;
    let mut rest = &response[..];
    let mut lines = pkt::take_section(&mut rest)?;
    // Some forges put a section that names the service first.
    if !rest.is_empty() {
        lines = pkt::take_section(&mut rest)?;
    }
    if lines.first() != Some(&&b"version 2"[..]) {
        return Err(UpstreamError::OldProtocol);
    }
    let features = lines.iter().find_map(|line| line.strip_prefix(b"fetch=")).unwrap_or_default();
    Ok(features.split(|byte| *byte == b' ').any(|feature| feature == b"filter"))
}

async fn list_branches(access: &Access) -> Result<Facts, UpstreamError> {
    let arguments = ["symrefs", "ref-prefix HEAD", "ref-prefix refs/heads/"].map(String::from);
    let response = command(access, "ls-refs", &arguments).await?;
    let mut facts = Facts::default();
    for line in pkt::take_section(&mut &response[..])? {
        let line = String::from_utf8_lossy(line);
        match line.split(' ').collect::<Vec<_>>()[..] {
            [_, "HEAD", target, ..] => {
                facts.default_branch = target.strip_prefix("symref-target:").map(str::to_owned);
            }
            // A server is free to ignore the prefixes.
            [id, name, ..] if name.starts_with("refs/heads/") => {
                facts.branches.insert(name.to_owned(), ObjectId::from_hex(id)?);
            }
            _ => {}
        }
    }
    Ok(facts)
}

fn extract_pack(response: Vec<u8>) -> Result<Option<Vec<u8>>, UpstreamError> {
    let mut rest = &response[..];
    loop {
        let line = pkt::take(&mut rest)?.unwrap_or_default();
        match line.strip_prefix(b"ERR ").map(String::from_utf8_lossy) {
            Some(error) if error.contains("not our ref") => return Ok(None),
            Some(error) => return Err(UpstreamError::Unusable(error.chars().take(200).collect())),
            None if line.trim_ascii_end() == b"packfile" => break,
            None => {}
        }
    }
    let mut pack = Vec::with_capacity(rest.len());
    while let Some(packet) = pkt::take(&mut rest)? {
        match packet {
            [1, data @ ..] => pack.extend_from_slice(data),
            [2, ..] => {}
            _ => return Err(Malformed("pack").into()),
        }
    }
    Ok(Some(pack))
}
