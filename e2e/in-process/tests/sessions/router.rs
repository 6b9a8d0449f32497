use futures_util::future::join_all;
use serde_json::json;
use superagent_domain::Phase;
use superagent_in_process::Bed;
use superagent_test_models::Answer;

#[tokio::test]
async fn a_burst_makes_one_worker_even_if_the_model_dispatches_twice() {
    let bed = Bed::start().await;
    let number = bed.open_issue("maintainer", "@agent fix it").await;
    let deciding = bed.model.router().await;
    let wishes = ["wish 1", "wish 2", "wish 3", "wish 4"];
    join_all(wishes[..2].iter().map(|wish| bed.comment(number, "maintainer", wish))).await;
    let call = json!({"triggers": deciding.to_decide(), "title": "Fix", "task": "Fix it."});
    deciding.answer(Answer::call("dispatch", call.clone()).and("dispatch", call));
    join_all(wishes[2..].iter().map(|wish| bed.comment(number, "maintainer", wish))).await;

    loop {
        let prompt = bed.model.worker().await;
        let seen_all = wishes.iter().all(|wish| prompt.transcript().matches(wish).count() == 1);
        prompt.rest("Reading.");
        if seen_all {
            break;
        }
    }
    bed.settles().await;
    assert_eq!(bed.column("select id from workers").await.len(), 1);
    assert_eq!(
        bed.model.calls().0,
        1,
        "the Router needs no closing call, and none for the rest of the burst"
    );
}

#[tokio::test]
async fn plain_text_and_a_malformed_call_are_corrected() {
    let bed = Bed::start().await;
    bed.open_issue("maintainer", "@agent fix it").await;
    bed.model.router().await.answer(Answer::text("Sure, I will dispatch a Worker."));
    bed.model
        .router()
        .await
        .saying("Nobody reads plain text")
        .answer(Answer::raw_call("dispatch", "{\"triggers\": ["));
    bed.model.router().await.saying("arguments are not valid").dispatch("Fix");
    drop(bed.model.worker().await.saying("@agent fix it"));
    assert_eq!(bed.dispositions().await, ["dispatched"]);
}

#[tokio::test]
async fn three_failed_decisions_park_a_trigger_and_say_so_once() {
    let bed = Bed::start().await;
    let number = bed.open_issue("maintainer", "@agent fix it").await;
    for answer in [Answer::text(""), Answer::call("teleport", json!({})), Answer::refusal()] {
        bed.model.router().await.answer(answer);
    }
    bed.settles().await;
    assert_eq!((bed.dispositions().await, bed.model.calls()), (vec!["parked".to_owned()], (3, 0)));
    assert!(matches!(&bed.said(number)[..], [notice] if notice.contains("set it aside")));

    bed.comment(number, "maintainer", "@agent again").await;
    bed.model.router().await.dispatch("Fix");
    drop(bed.model.worker().await.saying("@agent fix it"));
}

#[tokio::test]
async fn a_model_that_only_looks_is_parked_too() {
    let bed = Bed::start().await;
    bed.open_issue("maintainer", "@agent fix it").await;
    for _ in 0..7 {
        let prompt = bed.model.router().await;
        let id = prompt.to_decide().remove(0);
        prompt.call("recall", json!({"id": id}));
    }
    bed.settles().await;
    assert_eq!(bed.dispositions().await, ["parked"]);
}

#[tokio::test]
async fn a_reply_answers_but_an_acknowledgement_beside_a_dispatch_is_dropped() {
    let bed = Bed::start().await;
    let question = bed.open_issue("maintainer", "@agent are you there?").await;
    let prompt = bed.model.router().await;
    let thread = prompt.ids("thr_").remove(0);
    prompt.call("reply", json!({"thread": thread, "text": "Yes."}));

    let request = bed.open_issue("maintainer", "@agent fix it").await;
    let prompt = bed.model.router().await;
    let answer = Answer::call("reply", json!({"thread": prompt.ids("thr_")[0], "text": "On it!"}))
        .and("dispatch", json!({"triggers": prompt.to_decide(), "title": "Fix", "task": "Fix it."}));
    prompt.answer(answer);
    bed.model.worker().await.rest("Thinking.");
    bed.settles().await;
    assert_eq!(bed.dispositions().await, ["answered", "dispatched"]);
    assert_eq!((bed.said(question).len(), bed.said(request).len()), (1, 0));
}

#[tokio::test]
async fn a_second_report_is_forwarded_and_its_thread_follows() {
    let bed = Bed::start().await;
    let (_, worker, prompt) = bed.dispatched().await;
    prompt.rest("Thinking.");
    bed.rests(&worker, Phase::Waiting).await;
    let second = bed.open_issue("maintainer", "@agent the same here").await;
    let prompt = bed.model.router().await;
    let triggers = prompt.to_decide();
    prompt.call("forward", json!({"triggers": triggers, "worker": worker.id}));
    bed.model.worker().await.saying("the same here").rest("Noted.");
    assert_eq!(bed.comment(second, "maintainer", "and one more thing").await, "delivered");
}

#[tokio::test]
async fn stop_cancels_the_model_call_and_returns_unread_messages() {
    let bed = Bed::start().await;
    let (first, worker, thinking) = bed.dispatched().await;
    bed.comment(first, "maintainer", "never read").await;
    bed.open_issue("maintainer", "@agent stop that").await;
    let prompt = bed.model.router().await;
    let triggers = prompt.to_decide();
    prompt.call("stop", json!({"worker": worker.id, "triggers": triggers}));
    thinking.abandoned().await;
    assert_eq!(bed.rests(&worker, Phase::Stopped).await.report, "Stopped at the request of maintainer.");

    let prompt = bed.model.router().await.saying("never read").saying("is Stopped");
    let triggers = prompt.to_decide();
    prompt.call("ignore", json!({"triggers": triggers, "reason": "stopped"}));
    bed.settles().await;
    assert_eq!(bed.dispositions().await, ["dispatched", "ignored", "answered"]);
    assert!(
        matches!(&bed.said(first + 1)[..], [said] if said.starts_with(&format!("Stopped {}.", worker.name)))
    );
}

#[tokio::test]
async fn one_trigger_can_stop_a_worker_and_start_another() {
    let bed = Bed::start().await;
    let (_, worker, _thinking) = bed.dispatched().await;
    let number = bed.open_issue("maintainer", "@agent stop that and do this instead").await;
    let prompt = bed.model.router().await;
    let call =
        json!({"triggers": prompt.to_decide(), "worker": worker.id, "title": "This", "task": "Do this."});
    prompt.answer(Answer::call("dispatch", call.clone()).and("stop", call));
    bed.model.worker().await.saying("do this instead").rest("On it.");
    bed.rests(&worker, Phase::Stopped).await;
    bed.settles().await;
    assert!(bed.said(number).is_empty());
}

#[tokio::test]
async fn the_router_hears_of_an_applied_worker_with_its_next_decision() {
    let bed = Bed::start().await;
    let (_, _, _thinking) = bed.dispatched().await;
    let applied = bed.apply_worker("fix-flaky").await;
    bed.open_issue("maintainer", "@agent stop fix-flaky").await;
    drop(bed.model.router().await.saying(&format!("{} fix-flaky", applied.id)));
}
