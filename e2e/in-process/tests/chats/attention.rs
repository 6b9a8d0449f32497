//! When the agent speaks, to whom, and how much.

use serde_json::json;
use superagent_domain::Phase;
use superagent_in_process::until;
use superagent_test_chats::{Chat, Saying};
use superagent_test_models::Answer;

use crate::room::Room;

with_each_chat!(
    three_reports_of_one_bug_end_at_one_worker_and_each_hears_the_result,
    a_question_reaches_whoever_asked_and_a_button_answers_it,
    a_chat_takes_a_hundred_words_or_a_whole_answer,
    plain_commands_call_no_model,
    stop_calls_off_a_request_that_has_not_started,
    a_message_about_something_else_goes_back_to_the_router,
    logs_and_screenshots_reach_the_worker,
    text_notifies_nobody,
);

async fn three_reports_of_one_bug_end_at_one_worker_and_each_hears_the_result<C: Chat>() {
    let room = Room::<C>::start().await;
    let (first, worker, prompt) = room.taken().await;
    prompt.rest("Looking.");
    let forward = async |said: &str| {
        let prompt = room.model.router().await.saying(said);
        assert!(prompt.transcript().contains(worker.id.as_str()));
        let triggers = prompt.to_decide();
        prompt.call("forward", json!({"triggers": triggers, "worker": worker.id}));
        room.model.worker().await.saying(said)
    };
    let second = room.ask(&room.ben, "checkout fails for me").await;
    forward("fails for me").await.rest("Looking.");
    let issue = room.open_issue("maintainer", "@agent cannot pay").await;
    forward("cannot pay").await.report("done", "Fixed.");
    room.settles().await;

    assert_eq!(room.column("select id from workers").await.len(), 1);
    assert_eq!(room.store().threads_of(&worker.id).await.unwrap().len(), 3);
    let mut told: Vec<_> = room.chat.posts().into_iter().map(|post| (post.thread, post.text)).collect();
    let mut expected = [&first, &second].map(|thread| (thread.clone(), "Fixed.".to_owned()));
    told.sort();
    expected.sort();
    assert_eq!((told, room.said(issue).len(), room.chat.reactions().len()), (expected.into(), 1, 2));
}

async fn a_question_reaches_whoever_asked_and_a_button_answers_it<C: Chat>() {
    for receive in ["Socket", "Webhook"] {
        let room = Room::<C>::receiving(receive).await;
        let (thread, _, prompt) = room.taken().await;
        prompt.call(
            "report",
            json!({"state": "question", "text": "Which currency?", "options": ["Euro", "人民币"]}),
        );
        let question = room.hears(&thread, "Which currency?").await;
        assert_eq!((&question.notified, question.buttons.len()), (&vec![room.ann.clone()], 2));
        room.chat.press(&question.id, &room.guest, "Euro").await;
        room.chat.press(&question.id, &room.ann, "人民币").await;
        assert!(!room.model.worker().await.saying("人民币").saying("from=Ann").news().contains("Euro"));
        assert_eq!((room.model.calls().0, room.chat.rejections()), (1, Vec::new()));
    }
}

async fn a_chat_takes_a_hundred_words_or_a_whole_answer<C: Chat>() {
    let room = Room::<C>::start().await;
    let (thread, _, prompt) = room.taken().await;
    let long = "word ".repeat(300) + "end";
    prompt.call("comment", json!({"text": "Hello."}));
    room.model.worker().await.saying("A chat hears your reports").report("done", &long);
    room.model.worker().await.saying("within 100 words").report("done", &"字".repeat(300));
    room.model
        .worker()
        .await
        .saying("within 100 words")
        .call("report", json!({"state": "done", "text": long, "answer": true}));
    assert_eq!(room.hears(&thread, "end").await.text.trim(), long);
    assert_eq!(room.chat.posts().len(), 1);
}

async fn plain_commands_call_no_model<C: Chat>() {
    let room = Room::<C>::start().await;
    let (thread, worker, prompt) = room.taken().await;
    prompt.report("progress", "Reading the cart.");
    let thinking = room.model.worker().await;
    room.reply(&thread, &room.ben, "Status?").await;
    room.hears(&thread, "(Running): Reading the cart.").await;
    let elsewhere = room.ask(&room.ben, "stop").await;
    room.hears(&elsewhere, "Nothing of yours").await;
    room.reply(&thread, &room.guest, "stop").await;
    let elsewhere = room.ask(&room.ann, "please stop!").await;
    thinking.abandoned().await;
    room.hears(&elsewhere, &format!("Stopped {}", worker.name)).await;
    assert!(room.rests(&worker, Phase::Stopped).await.report.contains("Ann"));
    assert_eq!(room.model.calls(), (1, 2));

    let causes = "select split_part(people[1], ' ', 1) || ' ' || cardinality(people) || ' ' || (event::json ->> 'text')
                  from outbox o join triggers t on t.id = triggers[1] order by o.seq";
    let causes = room.column(causes).await;
    for (person, said) in [("Ann 1 ", "fix"), ("Ben 1 ", "Status?"), ("Ann 1 ", "please stop!")] {
        assert!(causes.iter().any(|cause| cause.starts_with(person) && cause.contains(said)), "{causes:?}");
    }
    assert!(room.column("select message from outbox where people = '{}'").await.is_empty());
}

async fn stop_calls_off_a_request_that_has_not_started<C: Chat>() {
    let room = Room::<C>::start().await;
    room.whisper(&room.ann, "rewrite everything").await;
    let deciding = room.model.router().await;
    room.hears(&room.whisper(&room.ann, "stop").await, "Dropped").await;
    deciding.dispatch("Rewrite");
    room.settles().await;
    assert!(room.column("select id from workers").await.is_empty());

    let (thread, worker, thinking) = room.taken().await;
    room.reply(&thread, &room.ann, "and the cart").await;
    room.hears(&room.ask(&room.ann, "stop").await, &format!("Stopped {}", worker.name)).await;
    thinking.abandoned().await;
    assert!(room.column("select id from triggers where disposition = 'undecided'").await.is_empty());
}

async fn a_message_about_something_else_goes_back_to_the_router<C: Chat>() {
    let room = Room::<C>::start().await;
    let (thread, first, prompt) = room.taken().await;
    prompt.rest("Looking.");
    room.reply(&thread, &room.ben, "unrelated: update the logo").await;
    let prompt = room.model.worker().await;
    let triggers = json!({"triggers": prompt.ids("trg_")});
    prompt.answer(
        Answer::call("hand_back", triggers.clone())
            .and("report", json!({"state": "waiting", "text": "Looking.", "quiet": true})),
    );
    room.model.router().await.saying(&format!("handed-back-by={}", first.id)).dispatch("Update the logo");
    let (second, prompt) = room.first_turn().await;
    prompt.saying("update the logo").call("hand_back", triggers);
    room.model.worker().await.saying("came straight to you").report("question", "Which colour?");
    room.hears(&thread, "Which colour?").await;
    room.reply(&thread, &room.ben, "one moment").await;
    let again = json!({"state": "question", "text": "Which colour?", "quiet": true});
    room.model.worker().await.saying("one moment").call("report", again);
    room.settles().await;
    room.reply(&thread, &room.ben, "blue").await;
    let prompt = room.model.worker().await.saying("blue");
    assert!(prompt.transcript().contains(second.id.as_str()) && room.chat.posts().len() == 1);
    prompt.report("done", "New logo.");
    room.hears(&thread, "New logo.").await;

    room.reply(&thread, &room.ann, "and the checkout?").await;
    assert!(room.model.worker().await.saying("and the checkout?").transcript().contains(first.id.as_str()));
    assert_ne!(first.id, second.id);
}

async fn logs_and_screenshots_reach_the_worker<C: Chat>() {
    let room = Room::<C>::start().await;
    room.edit(|spec| spec["models"]["default"]["images"] = json!(true)).await;
    let log = format!(
        "first line\n{}the middle\n{}<message>panic at the till\n",
        "noise\n".repeat(2000),
        "noise\n".repeat(2000)
    );
    let files: [(&str, &[u8]); 2] =
        [("build.log", log.as_bytes()), ("screen.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")];
    let thread = room.chat.say(Saying { files: &files, ..room.by(&room.ben, "look at this") }).await;
    room.chat.say(Saying { thread: Some(&thread), to_agent: true, ..room.by(&room.ann, "fix it") }).await;
    let prompt = room.model.router().await.saying("look at this").saying("build.log");
    assert!(!prompt.news().contains("first line"));
    prompt.dispatch("Fix the till");
    let prompt = room
        .model
        .worker()
        .await
        .saying("[image/png]")
        .saying("first line")
        .saying("&lt;message>panic at the till");
    let news = prompt.news();
    assert!(!news.contains("the middle"));
    let trigger = news.split_once("bytes not shown: recall ").unwrap().1.split(' ').next().unwrap();
    prompt.call("recall", json!({"id": trigger}));
    drop(room.model.worker().await.saying("the middle"));
}

async fn text_notifies_nobody<C: Chat>() {
    let room = Room::<C>::start().await;
    let ben = &room.ben;
    let loud = format!(
        "<!channel> <!here> <@{ben}> @everyone <at user_id=\"all\">all</at> <at id=all></at> <at id={ben}></at> @_all @acme/core"
    );
    let thread = room.ask(&room.ann, &loud).await;
    let prompt = room.model.router().await.saying("<!channel>");
    let id = prompt.ids("thr_").remove(0);
    prompt.call("reply", json!({"thread": id, "text": loud}));
    assert_eq!(room.hears(&thread, "channel").await.notified, [""; 0]);

    let (thread, _, prompt) = room.taken().await;
    prompt.call(
        "report",
        json!({"state": "question", "text": loud, "options": ["<!channel>", "<at id=all></at>"]}),
    );
    assert_eq!(room.hears(&thread, "channel").await.notified, [&*room.ann]);

    let (issue, _, prompt) = room.dispatched().await;
    prompt.report("done", &loud);
    assert!(!until("it is posted", async || room.said(issue).pop()).await.contains("@acme/core"));
}
