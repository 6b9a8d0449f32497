//! The official `slack_sdk` against the stand-in, so that the stand-in is more than our own reading of Slack.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use superagent_test_chats::{Chat, Saying, Slack, Standing};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../sdks/slack_check.py");
const PATIENCE: Duration = Duration::from_secs(120);

/// The script plays the app. It asks, one JSON line at a time, for what people and the network do.
#[tokio::test]
async fn the_official_sdk_works_against_the_stand_in() -> Result<()> {
    let slack = Slack::start("127.0.0.1:0".parse()?).await;
    let person = slack.add_person("Alice", Standing::Member);
    let channel = slack.add_channel(&[&person]);

    let tools = std::env::var("SUPERAGENT_TOOLS").unwrap_or_else(|_| "/opt/superagent-tools".into());
    let python = format!("{tools}/sdks/bin/python");
    // With no environment there is no proxy between the script and loopback.
    let mut script = (Command::new(&python).arg(SCRIPT).env_clear().envs(slack.secret()))
        .envs([("url", &slack.url()), ("person", &person), ("channel", &channel)])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("cannot run {python}; e2e/setup installs it"))?;
    let mut answers = script.stdin.take().context("no stdin")?;
    let mut requests = BufReader::new(script.stdout.take().context("no stdout")?).lines();
    while let Some(line) = tokio::time::timeout(PATIENCE, requests.next_line()).await?? {
        let answer = act(&slack, &channel, &person, &serde_json::from_str::<Vec<String>>(&line)?).await?;
        answers.write_all(format!("{answer}\n").as_bytes()).await?;
    }
    assert!(script.wait().await?.success(), "the script failed; its output is above");
    Ok(())
}

async fn act(slack: &Slack, channel: &str, author: &str, request: &[String]) -> Result<Value> {
    match request.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["mention", text] => {
            let files = &[("build.log", &b"it broke"[..])];
            let saying = Saying { channel, author, text, to_agent: true, files, thread: None };
            return Ok(json!(slack.say(saying).await));
        }
        ["use_webhook", url] => return Ok(json!(slack.use_webhook(url).await)),
        ["acknowledged"] => return Ok(json!(slack.acknowledged())),
        ["rejections"] => return Ok(json!(slack.rejections())),
        ["press", message, label] => slack.press(message, author, label).await,
        ["redeliver", message] => slack.redeliver(message).await,
        ["throttle", method] => slack.throttle_after(method, 0),
        ["give_notice"] => slack.give_notice("refresh_requested"),
        _ => bail!("unknown request {request:?}"),
    }
    Ok(Value::Null)
}
