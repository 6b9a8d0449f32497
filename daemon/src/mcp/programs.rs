//! MCP servers as child processes. One that hangs, dies or is stopped is killed, and the next request starts another.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Client, MESSAGE_BYTES, ask};
use crate::command::{Group, invocation};
use crate::protocol::{Exit, McpProgram, McpRequest, Outcome, Output};
use crate::workspace::Workspace;

const LAST_WORDS_BYTES: usize = 2000;
/// For a killed server's last words to arrive.
const GRACE: Duration = Duration::from_millis(300);

/// A server takes one request at a time, so that killing it for one fails no other.
#[derive(Default)]
pub(crate) struct Programs(HashMap<McpProgram, Arc<Mutex<Option<Running>>>>);

struct Running {
    group: Group,
    _child: Child,
    last_words: AbortOnDropHandle<Vec<u8>>,
    client: Client,
}

impl Programs {
    pub fn request(
        &mut self,
        program: McpProgram,
        request: McpRequest,
        (limit, cancelled): (Duration, CancellationToken),
        (workspace, env): (&Workspace, &[(String, String)]),
    ) -> Result<impl Future<Output = Outcome> + use<>, String> {
        // Through the shell, for the environment that commands have. The arguments are not interpreted.
        let mut command = invocation(r#"exec "$0" "$@""#, workspace, &[env, &program.env].concat())?;
        command.args(&program.command);
        let place = self.0.entry(program).or_default().clone();
        let asking = async move {
            let mut place = place.lock().await;
            let kept = place.take().filter(|running| !running.client.is_transport_closed());
            let answer = async {
                let running = match kept {
                    Some(running) => running,
                    None => start(command).await?,
                };
                match ask(&running.client, &request).await {
                    Ok(outcome) => Ok((outcome, running)),
                    Err(error) => {
                        Err(failure(&format!("broke off ({error})"), running.group, running.last_words).await)
                    }
                }
            };
            match timeout(limit, answer).await {
                Ok(Ok((outcome, running))) => {
                    *place = Some(running);
                    outcome
                }
                Ok(Err(cause)) => Outcome::Failed(cause),
                Err(_) => Outcome::Failed(format!(
                    "The server gave no answer in {} s, and was killed. The call may have had its effect.",
                    limit.as_secs()
                )),
            }
        };
        let stopped = Outcome::Ran { exit: Exit::Cancelled, output: Output::default() };
        Ok(async move { cancelled.run_until_cancelled(asking).await.unwrap_or(stopped) })
    }
}

async fn start(mut command: Command) -> Result<Running, String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn().map_err(|error| format!("The server could not be started: {error}."))?;
    let group = Group::led_by(&child);
    let (Some(input), Some(output), Some(errors)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err("The server has no standard input or output.".into());
    };
    let last_words = AbortOnDropHandle::new(tokio::spawn(last_words(errors)));
    match ().serve(AsyncRwTransport::new_client(output, input).with_max_line_length(MESSAGE_BYTES)).await {
        Ok(client) => Ok(Running { group, _child: child, last_words, client }),
        Err(error) => Err(failure(&format!("did not start ({error})"), group, last_words).await),
    }
}

async fn last_words(mut errors: ChildStderr) -> Vec<u8> {
    let mut words = Vec::new();
    while let Ok(1..) = (&mut errors).take(LAST_WORDS_BYTES as u64).read_buf(&mut words).await {
        words.drain(..words.len().saturating_sub(LAST_WORDS_BYTES));
    }
    words
}

async fn failure(what: &str, group: Group, last_words: AbortOnDropHandle<Vec<u8>>) -> String {
    drop(group);
    let words = timeout(GRACE, last_words).await.ok().and_then(Result::ok).unwrap_or_default();
    format!("The server {what}. {}", String::from_utf8_lossy(&words)).trim_end().to_owned()
}
