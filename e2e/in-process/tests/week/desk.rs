//! One repository on either forge, and what its people do there.

use std::ops::Deref;

use reqwest::Method;
use serde_json::{Value, json};
use superagent_domain::Phase;
use superagent_in_process::{Bed, REPOSITORY, WEBHOOK_SECRET, until};
use superagent_store::Worker;
use superagent_test_forges::{Access, Account, Files, Gitea, Inline, PullRequest, ReviewState, Webhook};
use superagent_test_models::{Answer, Prompt};

pub const COMMIT: &str = "date +%N >> README.md && git commit -qam Fix && git push";

pub struct Desk {
    pub bed: Bed,
    pub repository: String,
    pub agent: String,
    /// Without these, the forge is GitHub.
    pub people: Option<People>,
    has_webhooks: bool,
}

pub struct People {
    pub maintainer: Account,
    pub stranger: Account,
    pub agent: Account,
}

impl Deref for Desk {
    type Target = Bed;

    fn deref(&self) -> &Bed {
        &self.bed
    }
}

impl Desk {
    pub async fn github() -> Self {
        let bed = Bed::start().await;
        bed.github.make_public(REPOSITORY).unwrap();
        Self { bed, repository: REPOSITORY.into(), agent: "agent".into(), people: None, has_webhooks: true }
    }

    pub async fn gitea() -> Self {
        let (mut bed, gitea, n) = (Bed::start().await, Gitea::shared(), rand::random::<u32>());
        let (repository, user) = (format!("team{n}/shop"), async |name| {
            gitea.create_user(&format!("{name}{n}"), "only-for-tests").await.unwrap()
        });
        let people = People {
            maintainer: user("maintainer").await,
            stranger: user("stranger").await,
            agent: user("agent").await,
        };
        gitea.create_repository(&repository, &[("README.md", "A shop.\n")]).await.unwrap();
        gitea.grant_team(&repository, &[&people.agent, &people.maintainer], Access::Write).await.unwrap();
        gitea
            .add_webhook(
                &repository,
                &format!("http://{}/hooks/team/shop/code", bed.operator.address),
                WEBHOOK_SECRET,
            )
            .await
            .unwrap();
        bed.token = people.agent.token.clone();
        let desk = Self {
            bed,
            repository,
            agent: people.agent.login.clone(),
            people: Some(people),
            has_webhooks: true,
        };
        desk.edit(|_, _| {}).await;
        desk
    }

    /// `edit` gets the spec, and the forge's key in the first source.
    pub async fn edit(&self, edit: impl FnOnce(&mut Value, &str)) {
        self.configure(|spec| {
            if self.people.is_some() {
                let connection = json!({"apiURL": Gitea::shared().url(), "secretRef": {"name": "keys"}});
                spec["sources"][0] = json!({"name": "code", "gitea": {"connection": connection, "repositories": [self.repository]}});
            }
            edit(spec, if self.people.is_some() { "gitea" } else { "github" });
        })
        .await;
    }

    pub async fn lose_webhooks(&mut self) {
        self.has_webhooks = false;
        if self.people.is_some() {
            let hook = self.administer(Method::GET, "hooks", Value::Null).await[0]["id"].take();
            self.administer(Method::DELETE, &format!("hooks/{hook}"), Value::Null).await;
        }
        // Where a source starts to read is set when it is first seen, and this one took another's name.
        let start = format!(
            "insert into cursors select '{}', 'code', '{}', now, now from floor(extract(epoch from now())) as now on conflict do nothing",
            self.router, self.repository
        );
        self.column(&start).await;
    }

    pub async fn administer(&self, method: Method, path: &str, json: Value) -> Value {
        Gitea::shared()
            .administrator()
            .api(method, &format!("repos/{}/{path}", self.repository), json)
            .await
            .unwrap()
    }

    async fn send<E: std::fmt::Debug>(&self, webhook: Result<Webhook, E>) -> u64 {
        let webhook = webhook.unwrap();
        if self.has_webhooks {
            self.deliver(&webhook).await;
        }
        webhook.number()
    }

    pub async fn ask(&self, text: &str) -> u64 {
        let text = format!("@{} {text}", self.agent);
        match &self.people {
            Some(people) => people.maintainer.open_issue(&self.repository, "Checkout", &text).await.unwrap(),
            None => self.send(self.github.open_issue(REPOSITORY, "maintainer", "Checkout", &text)).await,
        }
    }

    pub async fn say(&self, who: &str, number: u64, text: &str) {
        let text = format!("@{} {text}", self.agent);
        match &self.people {
            Some(people) => {
                let account = if who == "stranger" { &people.stranger } else { &people.maintainer };
                account.comment(&self.repository, number, &text).await.unwrap()
            }
            None => self.send(self.github.comment(REPOSITORY, number, who, &text)).await,
        };
    }

    pub async fn request_changes(&self, number: u64, text: &str) {
        let inline = Inline { path: "README.md", line: 1, body: text };
        match &self.people {
            Some(people) => people
                .maintainer
                .review(&self.repository, number, ReviewState::RequestChanges, "See below.", &[inline])
                .await
                .unwrap(),
            None => {
                self.send(self.github.review_comment(REPOSITORY, number, "maintainer", inline)).await;
            }
        }
    }

    /// `pull` is the pull request that the branch is in.
    pub async fn push(&self, branch: &str, pull: Option<u64>, files: Files<'_>) {
        match &self.people {
            Some(people) => {
                drop(people.maintainer.push(&self.repository, branch, "By a person", files).await.unwrap())
            }
            None => {
                self.github.push(REPOSITORY, branch, "By a person", files).unwrap();
                self.send(match pull {
                    Some(number) => {
                        self.github.pull_request_event(REPOSITORY, number, "maintainer", "synchronize")
                    }
                    None => self.github.push_event(REPOSITORY, "maintainer", branch),
                })
                .await;
            }
        }
    }

    pub async fn persons_pull_request(&self, branch: &str) -> u64 {
        self.push(branch, None, &[("price.txt", "10\n12\n")]).await;
        match &self.people {
            Some(people) => {
                people.maintainer.open_pull_request(&self.repository, branch, "Prices", "").await.unwrap()
            }
            None => {
                self.send(self.github.open_pull_request(REPOSITORY, "maintainer", branch, "Prices", "")).await
            }
        }
    }

    pub async fn forks_pull_request(&self) -> u64 {
        let Some(People { stranger, .. }) = &self.people else {
            self.github.push(REPOSITORY, "prices", "By a stranger", &[("price.txt", "10\n12\n")]).unwrap();
            let number = self
                .github
                .open_pull_request(REPOSITORY, "stranger", "prices", "Prices", "")
                .unwrap()
                .number();
            self.github.move_to_fork(REPOSITORY, number).unwrap();
            return number;
        };
        stranger.api(Method::POST, &format!("repos/{}/forks", self.repository), json!({})).await.unwrap();
        stranger
            .push(
                &format!("{}/shop", stranger.login),
                "prices",
                "By a stranger",
                &[("price.txt", "10\n12\n")],
            )
            .await
            .unwrap();
        stranger
            .open_pull_request(&self.repository, &format!("{}:prices", stranger.login), "Prices", "")
            .await
            .unwrap()
    }

    pub async fn close(&self, number: u64, merged: bool) {
        match &self.people {
            Some(people) if merged => people.maintainer.merge(&self.repository, number).await.unwrap(),
            Some(people) => {
                let path = format!("repos/{}/pulls/{number}", self.repository);
                people.maintainer.api(Method::PATCH, &path, json!({"state": "closed"})).await.unwrap();
            }
            None => drop(
                self.send(self.github.close_pull_request(REPOSITORY, number, "maintainer", merged)).await,
            ),
        }
    }

    pub async fn protect(&self, branch: &str) {
        match &self.people {
            Some(_) => drop(
                self.administer(
                    Method::POST,
                    "branch_protections",
                    json!({"rule_name": branch, "enable_push": true}),
                )
                .await,
            ),
            None => self.github.protect(REPOSITORY, branch).unwrap(),
        }
    }

    /// On GitHub `said` is in the job's log, and on Gitea in the status.
    pub async fn check(&self, number: u64, name: &str, state: &str, said: &str) {
        match &self.people {
            Some(people) => {
                let branch = self.pull(number).await.branch;
                let tip =
                    self.administer(Method::GET, &format!("branches/{branch}"), Value::Null).await["commit"]
                        ["id"]
                        .take();
                let sha = tip.as_str().unwrap();
                until("the push is known", async || {
                    self.column(&format!("select id from threads where head_sha = '{sha}'")).await.pop()
                })
                .await;
                people.maintainer.set_status(&self.repository, sha, name, state, said).await.unwrap();
            }
            None => {
                let check = self.github.check_run(REPOSITORY, number, name, state);
                let log = "2027-01-04T10:00:00.0000000Z Compiling\n".repeat(50_000)
                    + said
                    + "\n##[error]exit code 1\n";
                self.github.set_log(check.as_ref().unwrap(), &log);
                self.send(check).await;
            }
        }
    }

    pub async fn pulls(&self) -> Vec<PullRequest> {
        match &self.people {
            Some(people) => people.maintainer.pull_requests(&self.repository).await.unwrap(),
            None => self.github.pull_requests(REPOSITORY).unwrap(),
        }
    }

    pub async fn pull(&self, number: u64) -> PullRequest {
        until("the pull request exists", async || {
            self.pulls().await.into_iter().find(|pull| pull.number == number)
        })
        .await
    }

    pub async fn read(&self, branch: &str, path: &str) -> Option<String> {
        match &self.people {
            Some(people) => people.maintainer.read_file(&self.repository, branch, path).await.ok(),
            None => self.github.read_file(REPOSITORY, branch, path).ok(),
        }
    }

    pub async fn heard(&self, number: u64) -> Vec<String> {
        let all = match &self.people {
            Some(people) => people.maintainer.comments(&self.repository, number).await.unwrap(),
            None => self.github.comments(REPOSITORY, number).unwrap(),
        };
        all.into_iter()
            .filter(|comment| comment.author.starts_with(&self.agent))
            .map(|comment| comment.body)
            .collect()
    }

    /// Runs a command, however long it takes, and gives the request that has its result.
    pub async fn ran(&self, prompt: Prompt, command: &str) -> Prompt {
        prompt.run(command);
        let mut prompt = self.model.worker().await;
        while !prompt.news().contains("[exit ") {
            prompt.rest("Running.");
            prompt = self.model.worker().await;
        }
        prompt
    }

    /// A Worker that waits on its pull request, which is number 2.
    pub async fn in_review(&self) -> Worker {
        self.ask("fix it").await;
        let (worker, prompt) = self.taken().await;
        self.ran(prompt, COMMIT)
            .await
            .saying("[exit 0]")
            .answer(Answer::call("open_pull_request", json!({"title": "Fix", "body": "Fixed."})));
        self.model.worker().await.saying("#2 is open").rest("In review.");
        self.rests(&worker, Phase::Waiting).await
    }
}
