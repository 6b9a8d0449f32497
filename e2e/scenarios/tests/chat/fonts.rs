//! Someone asks in chat, adds a wish, two people review the pull request, and the chat hears that it was merged.

use serde_json::json;
use superagent_scenarios::Team;
use superagent_test_chats::{Chat, Feishu, Saying, Slack};
use superagent_test_forges::{Access, ReviewState, until};
use superagent_test_models::Answer;

use crate::with_chat;

fn commit(setting: &str) -> Answer {
    Answer::call(
        "run",
        json!({"command": format!("echo {setting} >> fonts.txt && git add . && git commit -qm 'Add {setting}' && git push -q")}),
    )
}

async fn story<C: Chat>(receive: &str) {
    let team = Team::start("fonts").await;
    let (maintainer, repository) = (&team.maintainer, &team.repository);
    let designer =
        team.gitea.create_user(&format!("designer-{}", team.namespace), "not-a-real-password").await.unwrap();
    team.gitea.grant(repository, &designer, Access::Read).await.unwrap();
    let allow = json!({"users": [designer.login], "writers": true});
    let (chat, channel, ann) =
        with_chat::<C>(&team, receive, |spec| spec["sources"][0]["allow"] = allow).await;
    let rests = async |progress: &str| {
        team.find("workers", "rests", |worker| worker["status"]["progress"] == progress).await
    };

    let saying = |text| Saying { channel: &channel, author: &ann, text, ..Saying::default() };
    let thread = chat
        .say(Saying { to_agent: true, ..saying("can the editor and the terminal have separate fonts?") })
        .await;
    team.model.router().await.saying("separate fonts").dispatch("Separate fonts");
    team.model.worker().await.saying("separate fonts").answer(commit("family"));
    let pushed = team.model.worker().await.saying("[exit 0]");
    let wish = chat.say(Saying { thread: Some(&thread), ..saying("and separate sizes") }).await;
    pushed.report("progress", "Families are done");
    let opening = commit("size")
        .and("open_pull_request", json!({"title": "Separate fonts", "body": "Family and size."}));
    team.model.worker().await.saying("and separate sizes").answer(opening);
    team.model.worker().await.saying("#1 is open").report("waiting", "Both are in pull request 1.");
    rests("Both are in pull request 1.").await;

    for (reviewer, wish, setting) in
        [(maintainer, "Add a fallback.", "fallback"), (&designer, "Add a weight.", "weight")]
    {
        reviewer.review(repository, 1, ReviewState::RequestChanges, wish, &[]).await.unwrap();
        team.model.worker().await.saying(wish).answer(commit(setting));
        team.model.worker().await.saying("[exit 0]").rest(setting);
        rests(setting).await;
    }
    let subscriptions = team.get("threadsubscriptions").await;
    let mut keys: Vec<_> =
        subscriptions.iter().map(|found| found["spec"]["thread"]["key"].as_str().unwrap()).collect();
    keys.sort_by_key(|key| key.contains('#'));
    assert_eq!(keys, [format!("{channel}/{thread}"), format!("{repository}#1")]);

    maintainer.merge(repository, 1).await.unwrap();
    team.model.worker().await.saying("kind=merged").report("done", "Merged: each now has its own font.");
    let posts = until("the chat is told", async || {
        Some(chat.posts()).filter(|posts| posts.iter().any(|post| post.text.contains("Merged")))
    })
    .await;
    team.phase("workers", "Succeeded").await;

    assert_eq!(
        maintainer.read_file(repository, "main", "fonts.txt").await.unwrap(),
        "family\nsize\nfallback\nweight\n"
    );
    assert_eq!((team.get("workers").await.len(), team.model.calls().0, chat.posts().len()), (1, 1, 2));
    assert!(posts.iter().all(|post| post.thread == thread && post.text.split_whitespace().count() <= 100));
    assert_eq!((chat.reactions(), chat.rejections()), (vec![thread, wish], Vec::new()));
}

#[tokio::test]
async fn on_slack_by_socket() {
    story::<Slack>("Socket").await;
}

#[tokio::test]
async fn on_slack_by_webhook() {
    story::<Slack>("Webhook").await;
}

#[tokio::test]
async fn on_feishu_by_socket() {
    story::<Feishu>("Socket").await;
}

#[tokio::test]
async fn on_feishu_by_webhook() {
    story::<Feishu>("Webhook").await;
}
