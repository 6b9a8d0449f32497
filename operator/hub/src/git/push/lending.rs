//! When a Worker may add to someone else's branch.

use superagent_channels::ChannelError;
use superagent_domain::pull_request::State;

use super::policy::Refusal;
use crate::git::Access;

/// The open pull request of the ref `name`, if its author or a maintainer has asked the Worker there.
pub(super) async fn lender(
    access: &Access,
    name: &str,
) -> Result<Option<Result<u64, Refusal>>, ChannelError> {
    let (forge, repository) = (&access.forge, &access.repository);
    let Some(branch) = name.strip_prefix("refs/heads/") else { return Ok(None) };
    let mut refusal = None;
    for (number, asker) in &access.asked_in {
        let pull = forge.pull_request(repository, *number).await?;
        let Some(pull) = pull.filter(|pull| pull.head.branch.as_deref() == Some(branch)) else { continue };
        let author = &pull.author.login;
        // Anyone can open a pull request from a branch that is not theirs.
        let is_theirs = pull.author.is_bot || forge.can_write(repository, author).await?;
        refusal = Some(if pull.state != State::Open {
            Refusal::NotOpen
        } else if !is_theirs
            || !(asker.eq_ignore_ascii_case(author) || forge.can_write(repository, asker).await?)
        {
            Refusal::NotAsked
        } else if forge.is_protected(repository, branch).await? {
            Refusal::Protected
        } else {
            return Ok(Some(Ok(*number)));
        });
    }
    Ok(refusal.map(Err))
}
