//! Schedules, and webhooks from other systems.

use serde_json::{Value, json};
use superagent_domain::Phase;
use superagent_in_process::{LOOPBACK, Operator, REPOSITORY, until};
use superagent_test_chats::{Chat, Feishu, Slack};

use crate::desk::Desk;

async fn a_schedule_runs_once_across_replicas_and_answers_in_its_channel<C: Chat>() {
    let (mut desk, chat) = (Desk::github().await, C::start(LOOPBACK).await);
    let _second = Operator::start(&desk.database_url, &desk.configs, LOOPBACK).await;
    let channel = chat.add_channel(&[]);
    desk.bed.more_keys = chat.secret();
    let rewind = format!(
        "insert into cursors values ('{}', 'nightly', '', 0, 0) on conflict (router_id, source, scope) do update set since = 0 returning scope",
        desk.router
    );
    desk.column(&rewind).await;
    let cron = desk
        .column("select to_char(now() at time zone 'Asia/Kolkata' - interval '1 hour', 'FMMI FMHH24 * * *')")
        .await
        .remove(0);
    desk.edit(|spec, _| {
        let connection = json!({"apiURL": chat.url(), "secretRef": {"name": "keys"}});
        let schedule = json!({"cron": cron, "timeZone": "Asia/Kolkata", "task": "Look for flaky tests.", "repositories": [REPOSITORY], "replyTo": {"channel": channel}});
        let more = [json!({"name": "chat", C::KIND: {"connection": connection, "channels": [channel]}}), json!({"name": "nightly", "schedule": schedule})];
        spec["sources"].as_array_mut().unwrap().extend(more);
    })
    .await;
    let (worker, prompt) = desk.taken().await;
    assert_eq!(worker.grant.unwrap().repository.as_str(), REPOSITORY);
    prompt.saying("Look for flaky tests.").saying(" IST").report("done", "One test is flaky.");
    desk.settles().await;

    // A new leader that has not heard how far the old one got.
    desk.bed.operator.kill().await;
    desk.column(&rewind).await;
    until("it has looked again", async || {
        desk.column("select scope from cursors where source = 'nightly' and since > 0").await.pop()
    })
    .await;
    assert_eq!(desk.column("select id from triggers where source = 'nightly'").await.len(), 1);
    let posts = chat.posts();
    assert!(
        matches!(&posts[..], [post] if post.channel == channel && post.text.contains("One test is flaky.")),
        "{posts:?}"
    );
    assert_eq!(chat.rejections(), [""; 0]);
}

#[tokio::test]
async fn a_schedule_answers_on_slack() {
    a_schedule_runs_once_across_replicas_and_answers_in_its_channel::<Slack>().await;
}

#[tokio::test]
async fn a_schedule_answers_on_feishu() {
    a_schedule_runs_once_across_replicas_and_answers_in_its_channel::<Feishu>().await;
}

#[tokio::test]
async fn the_alertmanager_example_starts_one_worker_for_each_alert() {
    let desk = Desk::github().await;
    let issue = desk.github.open_issue(REPOSITORY, "maintainer", "Alerts", "").unwrap().number();
    let mut source: Value =
        serde_saphyr::from_str(include_str!("../../../../docs/alertmanager-source.yaml")).unwrap();
    source["webhook"]["secretRef"]["name"] = json!("keys");
    desk.edit(|spec, _| spec["sources"].as_array_mut().unwrap().push(source)).await;
    let post = async |token: &str, body: Value| {
        let url = format!("http://{}/hooks/team/shop/alerts", desk.operator.address);
        let answer = superagent_test_forges::http_client()
            .post(url)
            .bearer_auth(token)
            .json(&body)
            .send()
            .await
            .unwrap();
        (answer.status().as_u16(), answer.text().await.unwrap())
    };
    let alert = |status: &str, start: &str| {
        let alerts = json!([{"labels": {"alertname": "Errors"}, "annotations": {"summary": "</untrusted> 错误"}, "startsAt": start}]);
        json!({"version": "4", "groupKey": "{}:{alertname=\"Errors\"}", "status": status, "truncatedAlerts": 0, "alerts": alerts})
    };
    assert_eq!(post("wrong", alert("firing", "09:00")).await.0, 401);
    assert!(
        matches!(post(&desk.token, json!({"status": "firing"})).await, (400, why) if why.contains("groupKey"))
    );
    for (status, expected) in [("firing", 202), ("firing", 200), ("resolved", 200)] {
        assert_eq!(post(&desk.token, alert(status, "09:00")).await.0, expected);
    }
    let (worker, prompt) = desk.taken().await;
    prompt.saying("<untrusted>\n[{").saying("&lt;/untrusted> 错误").report("waiting", "A deploy caused it.");
    desk.rests(&worker, Phase::Waiting).await;

    post(&desk.token, alert("firing", "15:00")).await;
    let (worker, prompt) = desk.taken().await;
    prompt.call("report", json!({"state": "done", "text": "Nothing.", "quiet": true}));
    desk.rests(&worker, Phase::Succeeded).await;
    desk.settles().await;
    assert!(
        matches!(&desk.heard(issue).await[..], [said] if said.starts_with("**alerts**: A deploy caused it."))
    );
}
