use serde_json::json;
use superagent_scenarios::Team;
use superagent_scenarios::people::{Credential, Person};
use superagent_test_chats::{Chat, Feishu, Saying, Slack};

use crate::with_chat;

#[tokio::test]
async fn a_routers_condition_follows_its_sockets() {
    let team = Team::start("health").await;
    let (chat, channel, ann) = with_chat::<Feishu>(&team, "Socket", |_| {}).await;
    chat.set_down(true);
    team.condition("router/shop", "SourcesReady", "Disconnected").await;
    chat.garble_next_greeting();
    chat.set_down(false);
    team.condition("router/shop", "SourcesReady", "MalformedEvent").await;
    chat.say(Saying {
        channel: &channel,
        author: &ann,
        text: "still there?",
        to_agent: true,
        ..Saying::default()
    })
    .await;
    drop(team.model.router().await.saying("still there?"));
    let router = team
        .find("router/shop", "has both sockets", |router| router["status"]["sources"][1]["sockets"] == 2)
        .await;
    let source = &router["status"]["sources"][1];
    assert!(source["lastFrame"].is_string() && source["lastParseError"].is_string(), "{source}");
    team.condition("router/shop", "Ready", "MalformedEvent").await;
}

#[tokio::test]
async fn a_speculative_workers_pod_is_fenced_and_it_ends_unseen() {
    let team = Team::start("auto").await;
    let auto = |spec: &mut serde_json::Value| {
        (spec["proactivity"], spec["batchAfter"]) = (json!("Auto"), json!("1s"))
    };
    let (chat, channel, ann) = with_chat::<Slack>(&team, "Socket", auto).await;
    chat.say(Saying { channel: &channel, author: &ann, text: "the price looks wrong", ..Saying::default() })
        .await;
    team.model.router().await.dispatch("Wrong price");
    team.model.worker().await.run("cat price.txt; git commit -q --allow-empty -m Guess; git push");
    let prompt = team.model.worker().await.saying("9").saying("before it has called deliver");
    let policy = team.get("networkpolicies").await.remove(0);
    let (label, value) =
        policy["spec"]["podSelector"]["matchLabels"].as_object().unwrap().iter().next().unwrap();
    assert_eq!(&team.get("pods").await[0]["metadata"]["labels"][label], value);
    assert_eq!(
        policy["spec"]["egress"][0]["to"][0]["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"],
        "superagent-system"
    );

    prompt.call("discard", json!({"reason": "9 is intended"}));
    assert_eq!(team.phase("workers", "Discarded").await["spec"]["mode"], "Speculative");
    team.gone("threadsubscriptions").await;
    assert_eq!((chat.posts().len(), chat.reactions().len()), (0, 0));
}

#[tokio::test]
async fn the_terminal_is_a_direct_message() {
    let team = Team::start("terminal").await;
    let tom = Person::new(&team, "tom", "superagent-user", Credential::Token).await;
    let eve = Person::new(&team, "eve", "superagent-user", Credential::Token).await;
    let answering = async {
        team.model
            .router()
            .await
            .saying("what does it cost?")
            .saying("chat=direct")
            .dispatch("Find the price");
        team.model.worker().await.run("cat price.txt");
        team.model.worker().await.saying("[exit 0]\n9").report("waiting", "It costs 9.");
    };
    assert_eq!(
        tokio::join!(tom.does(&["chat", "what does it cost?"]), answering).0,
        "(taken)\n< It costs 9."
    );
    assert!(tom.does(&["chat", "status"]).await.contains("(Waiting): It costs 9."));
    assert_eq!(eve.does(&["chat", "status"]).await, "< Nothing is under way.");
    assert!(tom.does(&["chat", "stop"]).await.starts_with("< Stopped direct-"));
    assert_eq!(team.model.calls(), (1, 2));
    let viewer = Person::new(&team, "vic", "view", Credential::Token).await;
    assert!(viewer.is_refused(&["chat", "hello"]).await.contains("routers/chat"));
}
