//! What people and CI do on the stand-in. Each act gives its webhook, and the test decides when, how
//! often and in what order that is sent.

use anyhow::{Result, anyhow};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use ring::hmac;
use serde_json::{Value, json};

use super::state::{DEFAULT_BRANCH, Repository, Thread, user};
use super::{GitHub, rest};
use crate::{Comment, Inline, Request, ReviewState};

/// Change `payload` before signing to make a variant.
#[derive(Clone, Debug)]
pub struct Webhook {
    pub event: String,
    pub delivery: String,
    pub payload: Value,
}

impl Webhook {
    pub fn new(event: &str, payload: Value) -> Self {
        Self { event: event.into(), delivery: crate::random_hex(), payload }
    }

    /// The issue or pull request, or 0 if it names none.
    pub fn number(&self) -> u64 {
        ["issue", "pull_request"]
            .iter()
            .find_map(|thread| self.payload[thread]["number"].as_u64())
            .unwrap_or(0)
    }

    pub fn signed(&self, secret: &str) -> Request {
        self.signed_with_body(secret, self.payload.to_string().into_bytes())
    }

    /// Signs any bytes in place of the payload, such as broken JSON.
    pub fn signed_with_body(&self, secret: &str, body: Vec<u8>) -> Request {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), &body);
        let headers = [
            ("content-type", "application/json"),
            ("user-agent", "GitHub-Hookshot/0000000"),
            ("x-github-event", &self.event),
            ("x-github-delivery", &self.delivery),
            ("x-hub-signature-256", &format!("sha256={}", hex::encode(tag))),
        ];
        let header =
            |(name, value)| Some((HeaderName::from_static(name), HeaderValue::from_str(value).ok()?));
        Request { headers: headers.into_iter().filter_map(header).collect::<HeaderMap>(), body }
    }

    pub async fn send(&self, url: &str, secret: &str) -> Result<StatusCode> {
        self.signed(secret).send(url).await
    }
}

impl GitHub {
    pub fn open_issue(&self, repository: &str, author: &str, title: &str, body: &str) -> Result<Webhook> {
        self.act(repository, author, "issues", "opened", |repository, id| {
            let (author, title, body) = (author.into(), title.into(), body.into());
            let number = repository.add(Thread { id, author, title, body, ..Thread::default() });
            Ok(json!({ "issue": repository.issue_json(repository.thread(number)?) }))
        })
    }

    /// On an issue or a pull request.
    pub fn comment(&self, repository: &str, number: u64, author: &str, body: &str) -> Result<Webhook> {
        self.act(repository, author, "issue_comment", "created", |repository, id| {
            let comment = Comment { id, author: author.into(), body: body.into() };
            let comment = rest::add_comment(repository, number, comment)?;
            Ok(json!({ "issue": repository.issue_json(repository.thread(number)?), "comment": comment }))
        })
    }

    /// From `branch`, which must have been pushed, into `main`.
    pub fn open_pull_request(
        &self,
        repository: &str,
        author: &str,
        branch: &str,
        title: &str,
        body: &str,
    ) -> Result<Webhook> {
        let request = json!({ "head": branch, "base": DEFAULT_BRANCH, "title": title, "body": body });
        self.act(repository, author, "pull_request", "opened", |repository, id| {
            let number =
                rest::add_pull(repository, id, author, &request).map_err(|refusal| anyhow!("{refusal}"))?;
            Ok(json!({ "number": number, "pull_request": repository.pull_json(number)? }))
        })
    }

    /// The webhook for what happened already: `opened` through the API, or `synchronize` after a push.
    pub fn pull_request_event(
        &self,
        repository: &str,
        number: u64,
        sender: &str,
        action: &str,
    ) -> Result<Webhook> {
        self.act(repository, sender, "pull_request", action, |repository, _| {
            Ok(json!({ "number": number, "pull_request": repository.pull_json(number)? }))
        })
    }

    /// Changes the pull request's state. No branch moves.
    pub fn close_pull_request(
        &self,
        repository: &str,
        number: u64,
        sender: &str,
        merged: bool,
    ) -> Result<Webhook> {
        {
            let mut state = self.state.lock();
            let thread = state.repository(repository)?.thread_mut(number)?;
            thread.pull.as_mut().ok_or_else(|| anyhow!("{number} is not a pull request"))?.merged = merged;
            thread.closed = true;
        }
        self.pull_request_event(repository, number, sender, "closed")
    }

    pub fn review(
        &self,
        repository: &str,
        number: u64,
        author: &str,
        state: ReviewState,
        body: &str,
    ) -> Result<Webhook> {
        let state = match state {
            ReviewState::Comment => "commented",
            ReviewState::Approve => "approved",
            ReviewState::RequestChanges => "changes_requested",
        };
        self.act(repository, author, "pull_request_review", "submitted", |repository, id| {
            let url = format!("{}/pull/{number}#pullrequestreview-{id}", repository.url);
            let body = Some(body).filter(|body| !body.is_empty());
            let review =
                json!({ "id": id, "user": user(author), "state": state, "body": body, "html_url": url });
            let mut listed = review.clone();
            (listed["state"], listed["submitted_at"]) =
                (state.to_uppercase().into(), json!(repository.stamp(id)));
            repository.thread_mut(number)?.reviews.push(listed);
            Ok(json!({ "review": review, "pull_request": repository.pull_json(number)? }))
        })
    }

    pub fn review_comment(
        &self,
        repository: &str,
        number: u64,
        author: &str,
        inline: Inline,
    ) -> Result<Webhook> {
        self.act(repository, author, "pull_request_review_comment", "created", |repository, id| {
            let pull_request = repository.pull_json(number)?;
            let file =
                format!("{}:{}", pull_request["head"]["sha"].as_str().unwrap_or_default(), inline.path);
            let file = super::git::run(&repository.git_dir, &["show", &file], "")?;
            let added: String =
                file.lines().take(inline.line as usize).flat_map(|line| ["\n+", line]).collect();
            let comment = json!({
                "id": id,
                "user": user(author),
                "body": inline.body,
                "path": inline.path,
                "line": inline.line,
                "created_at": repository.stamp(id),
                "diff_hunk": format!("@@ -0,0 +1,{} @@{added}", file.lines().count()),
                "html_url": format!("{}/pull/{number}#discussion_r{id}", repository.url),
            });
            repository.thread_mut(number)?.inline.push(comment.clone());
            Ok(json!({ "comment": comment, "pull_request": pull_request }))
        })
    }

    /// A check of the pull request's head. `conclusion` is `success`, `failure` and so on, or `pending` while it runs.
    pub fn check_run(&self, repository: &str, number: u64, name: &str, conclusion: &str) -> Result<Webhook> {
        // GitHub names whoever pushed as the sender.
        let sender = self.state.lock().repository(repository)?.thread(number)?.author.clone();
        let is_done = conclusion != "pending";
        self.act(repository, &sender, "check_run", if is_done { "completed" } else { "created" }, |repository, id| {
            let pull = repository.pull_json(number)?;
            let side = |side: &Value| json!({ "ref": side["ref"], "sha": side["sha"], "repo": { "id": repository.id } });
            let run = json!({
                "id": id,
                "name": name,
                "status": if is_done { "completed" } else { "in_progress" },
                "conclusion": is_done.then_some(conclusion),
                "head_sha": pull["head"]["sha"],
                "html_url": format!("{}/runs/{id}", repository.url),
                "app": { "slug": "github-actions", "name": "GitHub Actions" },
                "output": { "title": null, "summary": null },
                "pull_requests": [{ "number": number, "head": side(&pull["head"]), "base": side(&pull["base"]) }],
            });
            repository.checks.push(run.clone());
            Ok(json!({ "check_run": run }))
        })
    }

    pub fn set_log(&self, check: &Webhook, log: &str) {
        self.state.lock().logs.extend(check.payload["check_run"]["id"].as_u64().map(|id| (id, log.into())));
    }

    /// Moves a pull request's branch out of the repository, as if it had been opened from a fork.
    pub fn move_to_fork(&self, repository: &str, number: u64) -> Result<()> {
        let mut state = self.state.lock();
        let repository = state.repository(repository)?;
        let head = repository.pull_json(number)?["head"].take();
        let [sha, branch] = ["sha", "ref"].map(|field| head[field].as_str().unwrap_or_default());
        let moves = format!("create refs/pull/{number}/head {sha}\ndelete refs/heads/{branch}\n");
        super::git::run(&repository.git_dir, &["update-ref", "--stdin"], &moves)?;
        repository.thread_mut(number)?.pull.iter_mut().for_each(|pull| pull.fork = Some(sha.into()));
        Ok(())
    }

    /// The webhook for a push that has happened.
    pub fn push_event(&self, repository: &str, sender: &str, branch: &str) -> Result<Webhook> {
        let mut push = self
            .act(repository, sender, "push", "", |_, _| Ok(json!({"ref": format!("refs/heads/{branch}")})))?;
        push.payload.as_object_mut().map(|payload| payload.remove("action"));
        Ok(push)
    }

    /// `change` gets a fresh id, and gives the fields that are the event's own.
    fn act(
        &self,
        repository: &str,
        sender: &str,
        event: &str,
        action: &str,
        change: impl FnOnce(&mut Repository, u64) -> Result<Value>,
    ) -> Result<Webhook> {
        let mut state = self.state.lock();
        let id = state.next_id();
        let repository = state.repository(repository)?;
        let mut payload = change(repository, id)?;
        payload["action"] = action.into();
        payload["repository"] = repository.json();
        payload["sender"] = user(sender);
        Ok(Webhook::new(event, payload))
    }
}
