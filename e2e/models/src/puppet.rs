//! A model whose every answer a test gives in person, so that the test reads as the conversation.

use std::net::SocketAddr;
use std::ops::Deref;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::{Answer, ModelServer, Request};

const PATIENCE: Duration = Duration::from_secs(90);

pub struct Puppet {
    pub server: ModelServer,
    router: Mutex<mpsc::UnboundedReceiver<Prompt>>,
    workers: Mutex<mpsc::UnboundedReceiver<Prompt>>,
    watchdog: Mutex<mpsc::UnboundedReceiver<Prompt>>,
}

/// A request that waits for its answer. One that is dropped waits for ever.
pub struct Prompt {
    request: Request,
    reply: oneshot::Sender<Answer>,
}

impl Puppet {
    pub async fn start(address: SocketAddr, key: Option<&str>) -> Self {
        let ((to_router, router), (to_workers, workers)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (to_watchdog, watchdog) = mpsc::unbounded_channel();
        let script = move |request: &Request| {
            let (reply, answer) = oneshot::channel();
            let queue = if request.is_routers() {
                &to_router
            } else if request.is_watchdogs() {
                &to_watchdog
            } else {
                &to_workers
            };
            let _ = queue.send(Prompt { request: request.clone(), reply });
            Answer::later(async { answer.await.unwrap_or_else(|_| Answer::never()) })
        };
        Self {
            server: ModelServer::start(address, key, script).await,
            router: router.into(),
            workers: workers.into(),
            watchdog: watchdog.into(),
        }
    }

    /// The Router's next request. Panics if none comes.
    pub async fn router(&self) -> Prompt {
        self.next(&self.router, "the Router").await
    }

    /// The next request of any Worker. Panics if none comes.
    pub async fn worker(&self) -> Prompt {
        self.next(&self.workers, "a Worker").await
    }

    pub async fn watchdog(&self) -> Prompt {
        self.next(&self.watchdog, "the watchdog").await
    }

    /// How many requests the Router has made, and how many Workers have.
    pub fn calls(&self) -> (usize, usize) {
        let mut requests = self.server.requests();
        requests.retain(|request| !request.is_watchdogs());
        let routers = requests.iter().filter(|request| request.is_routers()).count();
        (routers, requests.len() - routers)
    }

    async fn next(&self, queue: &Mutex<mpsc::UnboundedReceiver<Prompt>>, who: &str) -> Prompt {
        tokio::time::timeout(PATIENCE, queue.lock().await.recv()).await.ok().flatten().unwrap_or_else(|| {
            let last = self.server.requests().last().map(ToString::to_string).unwrap_or_default();
            panic!(
                "no request came from {who}. The last was:\n{last}\nRejected: {:#?}",
                self.server.rejections()
            )
        })
    }
}

impl Prompt {
    pub fn answer(self, answer: Answer) {
        let _ = self.reply.send(answer);
    }

    pub fn call(self, tool: &str, arguments: Value) {
        self.answer(Answer::call(tool, arguments));
    }

    pub fn run(self, command: &str) {
        self.call("run", json!({"command": command}));
    }

    pub fn report(self, state: &str, text: &str) {
        self.call("report", json!({"state": state, "text": text}));
    }

    /// Reports `waiting`, and posts nothing.
    pub fn rest(self, text: &str) {
        self.call("report", json!({"state": "waiting", "text": text, "quiet": true}));
    }

    /// Gives every trigger that is to be decided to one new Worker.
    pub fn dispatch(self, title: &str) {
        let triggers = self.to_decide();
        self.call(
            "dispatch",
            json!({"triggers": triggers, "title": title, "task": format!("{title}, and say how it went.")}),
        );
    }

    /// The same, on an Executor.
    pub fn dispatch_to(self, executor: &str, task: &str) {
        let triggers = self.to_decide();
        self.call(
            "dispatch",
            json!({"triggers": triggers, "title": "Build it", "task": task, "executor": executor}),
        );
    }

    /// Panics unless what is new since the model's last turn holds `expected`.
    #[must_use]
    #[track_caller]
    pub fn saying(self, expected: &str) -> Self {
        let news = self.news();
        assert!(news.contains(expected), "expected {expected:?} in:\n{news}");
        self
    }

    /// Returns when the client has hung up without an answer. Panics if it does not.
    pub async fn abandoned(mut self) {
        tokio::time::timeout(PATIENCE, self.hung_up()).await.expect("the model call was not cancelled");
    }

    pub async fn hung_up(&mut self) {
        self.reply.closed().await;
    }
}

impl Deref for Prompt {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.request
    }
}
