//! The official `lark-oapi` against the stand-in, so that the stand-in is more than our reading of the protocol.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use superagent_test_chats::{Chat, Feishu, Saying, Standing};
use superagent_test_forges::until;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

const PATIENCE: Duration = Duration::from_secs(120);

struct Sdk {
    reports: Lines<BufReader<ChildStdout>>,
    _process: Child,
}

impl Sdk {
    async fn start(setting: &Value) -> Self {
        let tools = std::env::var_os("SUPERAGENT_TOOLS").unwrap_or_else(|| "/opt/superagent-tools".into());
        let python = PathBuf::from(tools).join("sdks/bin/python");
        let mut process = Command::new(&python)
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../sdks/feishu_check.py"))
            .env("no_proxy", "*")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {}: {error}; run e2e/setup", python.display()));
        process.stdin.take().unwrap().write_all(format!("{setting}\n").as_bytes()).await.unwrap();
        Self { reports: BufReader::new(process.stdout.take().unwrap()).lines(), _process: process }
    }

    async fn report(&mut self) -> Value {
        let line = tokio::time::timeout(PATIENCE, self.reports.next_line()).await.expect("the SDK is silent");
        serde_json::from_str(&line.unwrap().expect("the SDK's check failed")).unwrap()
    }
}

#[tokio::test]
async fn the_official_sdk_works_with_the_stand_in() {
    let feishu = Feishu::start(([127, 0, 0, 1], 0).into()).await;
    let (alice, eve) =
        (feishu.add_person("Alice", Standing::Member), feishu.add_person("Eve", Standing::External));
    let chat = feishu.add_channel(&[&alice, &eve]);
    let saying = Saying { channel: &chat, author: &alice, text: "hi", to_agent: true, ..Saying::default() };
    let root = feishu.say(Saying { files: &[("app.log", b"panic")], ..saying }).await;
    let mut setting = json!({"url": feishu.url(), "chat": chat, "alice": alice, "eve": eve, "root": root});
    for (key, value) in feishu.secret() {
        setting[key] = value.into();
    }

    let mut sdk = Sdk::start(&setting).await;
    let webhook = sdk.report().await["webhook"].as_str().unwrap().to_owned();
    let [text, card] = &feishu.posts()[..] else { panic!("{:?}", feishu.posts()) };
    assert_eq!((&*text.text, &text.notified, &text.thread), ("hello", &vec![alice.clone()], &root));
    assert_eq!(feishu.reactions(), [root]);

    until("the SDK has a socket", async || (feishu.sockets() == 1).then_some(())).await;
    for way in ["socket", "webhook"] {
        assert!(way == "socket" || feishu.use_webhook(&webhook).await);
        // Long enough to come in fragments.
        let long = "字体".repeat(1000);
        let id = feishu.say(Saying { text: &long, ..saying }).await;
        feishu.redeliver(&id).await;
        let text = format!("@_user_1 {long}");
        let said = json!({"way": way, "id": id, "author": alice, "text": text, "mentions": [feishu.agent()]});
        assert_eq!([sdk.report().await, sdk.report().await], [said.clone(), said]);

        feishu.press(&card.id, &eve, "Approve").await;
        let pressed = json!({"way": way, "id": card.id, "author": eve, "value": {"says": "approve"}});
        assert_eq!(sdk.report().await, pressed);
    }
    assert_eq!(feishu.acknowledgements(), [200; 6]);
    assert_eq!(feishu.rejections(), [""; 0]);
}
