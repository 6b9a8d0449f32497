//! Who may push to a repository, worked out from what Gitea shows to an account that is no administrator.
//!
//! No single route answers. `collaborators/{login}/permission` is for repository administrators, and
//! says "none" for access that comes from a team's units. `assignees` lists every writer, but also the
//! members of teams that can only read pull requests. A team's members are shown only to its members.

use std::collections::HashMap;

use http::{Method, StatusCode};
use serde::Deserialize;
use superagent_domain::Repository;

use crate::ChannelError;
use crate::api::{Api, owner_and_name, unless_refused};
use crate::wire::{Permission, Text, User, allows_writing};

#[derive(Deserialize)]
struct Team {
    id: u64,
    permission: Text,
    units_map: Option<HashMap<String, Text>>,
}

impl Team {
    fn access_to(&self, unit: &str) -> &str {
        self.units_map.as_ref().and_then(|units| units.get(unit)).map_or("none", |access| access)
    }

    fn pushes(&self) -> bool {
        matches!(&*self.permission, "admin" | "owner") || allows_writing(self.access_to("repo.code"))
    }

    /// Whether its members are among the assignees although it does not let them push.
    fn only_looks_like_writers(&self) -> bool {
        let mut accesses = self.units_map.iter().flat_map(HashMap::values).chain([&self.permission]);
        !self.pushes()
            && (self.access_to("repo.pulls") != "none" || accesses.any(|access| allows_writing(access)))
    }

    /// `None` if the team is closed to this account.
    async fn has(&self, api: &Api, login: &str) -> Result<Option<bool>, ChannelError> {
        let url = api.url(&["teams", &self.id.to_string(), "members"]);
        let found = api.pages(url).matching(|member: &User| member.is(login)).await;
        Ok(unless_refused(found)?.map(|found| !found.is_empty()))
    }
}

/// True only when proven.
pub(super) async fn can_write(api: &Api, repository: &Repository, login: &str) -> Result<bool, ChannelError> {
    let assignees: Vec<User> = api.get(api.repository_url(repository, &["assignees"])).await?;
    if !assignees.iter().any(|user| user.is(login)) {
        return Ok(false);
    }
    let teams: Vec<Team> = match api.get(api.repository_url(repository, &["teams"])).await {
        // A person's repository has no teams, so its assignees are its writers.
        Err(failure) if failure.refusal() == Some(StatusCode::METHOD_NOT_ALLOWED) => return Ok(true),
        other => other?,
    };

    let mut may_be_a_reader = false;
    for team in teams.iter().filter(|team| team.only_looks_like_writers()) {
        may_be_a_reader = may_be_a_reader || team.has(api, login).await? != Some(false);
    }
    if !may_be_a_reader {
        return Ok(true);
    }
    for team in teams.iter().filter(|team| team.pushes()) {
        if team.has(api, login).await? == Some(true) {
            return Ok(true);
        }
    }
    let organisation = owner_and_name(repository).0;
    Ok(owns(api, organisation, login).await?
        || is_outside(api, organisation, login).await?
        || is_named_writer(api, repository, login).await?)
}

async fn owns(api: &Api, organisation: &str, login: &str) -> Result<bool, ChannelError> {
    #[derive(Deserialize)]
    struct Standing {
        is_owner: bool,
    }
    let standing = api.get::<Standing>(api.url(&["users", login, "orgs", organisation, "permissions"])).await;
    Ok(unless_refused(standing)?.is_some_and(|standing| standing.is_owner))
}

/// Someone outside the organisation is in no team, so only write access makes them an assignee.
async fn is_outside(api: &Api, organisation: &str, login: &str) -> Result<bool, ChannelError> {
    let membership =
        |login: &str| api.call(Method::GET, api.url(&["orgs", organisation, "members", login]), None);
    // Only a member is told the truth about who else is one.
    if unless_refused(membership(api.account().await?).await)?.is_none() {
        return Ok(false);
    }
    match membership(login).await {
        Err(failure) if failure.refusal() == Some(StatusCode::NOT_FOUND) => Ok(true),
        other => unless_refused(other).map(|_| false),
    }
}

async fn is_named_writer(api: &Api, repository: &Repository, login: &str) -> Result<bool, ChannelError> {
    let answer =
        api.get::<Permission>(api.repository_url(repository, &["collaborators", login, "permission"]));
    Ok(unless_refused(answer.await)?.is_some_and(|answer| allows_writing(&answer.permission)))
}
