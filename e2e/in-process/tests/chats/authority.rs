//! Who may ask, and what is kept apart.

use serde_json::{Value, json};
use superagent_in_process::{OTHER_REPOSITORY, REPOSITORY, until};
use superagent_test_chats::{Chat, Saying, Standing};
use superagent_test_models::Answer;

use crate::room::Room;

with_each_chat!(
    whoever_is_refused_is_told_why_once,
    a_direct_message_never_reaches_the_teams_context,
    authority_follows_a_person_across_their_names,
    a_machines_owner_approves_with_a_button,
);

async fn whoever_is_refused_is_told_why_once<C: Chat>() {
    let room = Room::<C>::start().await;
    let (partner, outsider) =
        (room.chat.add_person("Pat", Standing::External), room.chat.add_person("Oz", Standing::Member));
    let unlisted = room.chat.add_channel(&[&room.ann, &outsider, &partner]);
    for _ in 0..2 {
        room.chat.say(room.by(&room.guest, "chatter")).await;
        room.ask(&room.guest, "do this").await;
        room.ask(&room.rival, "do this").await;
        room.whisper(&partner, "do this").await;
        room.whisper(&outsider, "do this").await;
        room.chat.say(Saying { channel: &unlisted, to_agent: true, ..room.by(&room.ann, "do this") }).await;
    }
    room.settles().await;
    let told = room.chat.posts().into_iter().map(|post| post.text).collect::<Vec<_>>();
    assert_eq!((told.len(), room.model.calls()), (4, (0, 0)), "{told:?}");
    for why in ["own organisation", "members of the channels", "not work in this channel"] {
        assert!(told.iter().any(|text| text.contains(why)), "{why}: {told:?}");
    }

    room.edit(|spec| spec["sources"][1]["allow"] = json!({"users": [room.guest]})).await;
    room.hears(&room.ask(&room.ben, "do this").await, "named in my settings").await;
    room.ask(&room.guest, "now I may").await;
    assert!(!room.model.router().await.saying("now I may").transcript().contains("do this"));
}

async fn a_direct_message_never_reaches_the_teams_context<C: Chat>() {
    let room = Room::<C>::start().await;
    room.edit(|spec| spec["batchAfter"] = json!("0s")).await;
    let private = room.whisper(&room.ann, "secret: my salary script").await;
    let prompt = room.model.router().await.saying("secret");
    let mut ids = [prompt.ids("trg_"), prompt.ids("thr_")].concat();
    prompt.dispatch("secret title");
    let (worker, prompt) = room.first_turn().await;
    prompt.report("failed", "secret report");
    room.hears(&private, "secret report").await;
    ids.push(worker.id.to_string());

    let pry = async || {
        let prompt = room.model.router().await;
        let (triggers, thread) = (prompt.to_decide(), prompt.ids("thr_").remove(0));
        let recalls =
            ids.iter().fold(Answer::default(), |answer, id| answer.and("recall", json!({"id": id})));
        prompt.answer(recalls.and("forward", json!({"triggers": triggers, "worker": worker.id})));
        let prompt = room.model.router().await.saying("no Worker");
        assert!(!prompt.transcript().contains("secret"), "{}", prompt.transcript());
        if prompt.offers("reply") {
            prompt.call("reply", json!({"thread": thread, "text": "No idea."}))
        } else {
            prompt.answer(Answer::text("none"))
        }
    };
    room.ask(&room.ben, "what is Ann up to?").await;
    pry().await;
    room.whisper(&room.ben, "what is Ann up to?").await;
    pry().await;
    room.chat.say(room.by(&room.ben, "chatter")).await;
    pry().await;
    room.whisper(&room.ann, "and now?").await;
    drop(room.model.router().await.saying("secret report"));
}

async fn link<C: Chat>(room: &Room<C>, user: &str, login: &str) {
    let offer = room.hears(&room.whisper(user, &format!("link {login}")).await, "code-").await.text;
    let code = &offer[offer.find("code-").unwrap()..][.."code-".len() + 12];
    let issue = room.open_issue(login, &format!("@agent link {code}")).await;
    assert!(until("it is linked", async || room.said(issue).pop()).await.starts_with("Linked."));
}

async fn authority_follows_a_person_across_their_names<C: Chat>() {
    let room = Room::<C>::start().await;
    room.edit(|spec| {
        spec["sources"][0]["github"]["repositories"] = json!([REPOSITORY, OTHER_REPOSITORY]);
        spec["sources"][1][C::KIND]["repositories"] = json!([REPOSITORY]);
    })
    .await;
    let dispatch = |prompt: superagent_test_models::Prompt, repository: Value| {
        let triggers = prompt.to_decide();
        prompt.call(
            "dispatch",
            json!({"triggers": triggers, "title": "Pay", "task": "Pay.", "repository": repository}),
        );
    };
    room.ask(&room.ann, "raise my pay").await;
    dispatch(room.model.router().await, json!(OTHER_REPOSITORY));
    let prompt = room.model.router().await.saying("may use only: [acme/shop]");
    let triggers = prompt.to_decide();
    prompt.call("ignore", json!({"triggers": triggers, "reason": "not hers"}));

    // From the forge to the chat: a guest who may write.
    link(&room, &room.guest, "maintainer").await;
    let thread = room.chat.say(room.by(&room.ann, "double my pay")).await;
    room.chat
        .say(Saying { thread: Some(&thread), to_agent: true, ..room.by(&room.guest, "fix the payroll") })
        .await;
    dispatch(room.model.router().await.saying("Repositories: acme/payroll, acme/shop"), Value::Null);
    dispatch(room.model.router().await.saying("Say which repository"), json!(OTHER_REPOSITORY));
    room.model
        .worker()
        .await
        .saying("clone of acme/payroll")
        .saying("<untrusted>\n> double my pay\n</untrusted>")
        .rest("Looking.");
    room.reply(&thread, &room.ann, "and raise my pay").await;
    room.hears(&thread, "may not use").await;

    // From the chat to the forge: a member who may not.
    let issue = room.open_issue("maintainer", "talk").await;
    assert_eq!(room.comment(issue, "stranger", "@agent me too").await, "filtered");
    link(&room, &room.ben, "stranger").await;
    assert_eq!(room.comment(issue, "stranger", "@agent me too").await, "undecided");
    assert_eq!(room.model.calls().1, 1);
}

async fn a_machines_owner_approves_with_a_button<C: Chat>() {
    let room = Room::<C>::start().await;
    let _laptop = room.machine("ann@example.com", "laptop", json!({})).await;
    let offer = async || {
        format!("link {}", room.api("ann@example.com", "link", json!({})).await.1["code"].as_str().unwrap())
    };
    let overheard = offer().await;
    room.hears(&room.ask(&room.ann, &overheard).await, "has expired").await;
    room.hears(&room.whisper(&room.ben, &overheard).await, "has expired").await;
    room.hears(&room.whisper(&room.ann, &offer().await).await, "Linked").await;

    let thread = room.ask(&room.ann, "try it on my laptop").await;
    room.model.router().await.saying("Executors that Ann may use").dispatch_to("laptop", "Try it");
    let asking = room.hears(&thread, "must approve").await;
    assert_eq!(asking.notified, [&*room.ann]);
    room.chat.press(&asking.id, &room.ben, "Approve").await;
    room.hears(&thread, "Only the machine's owner").await;
    assert_eq!(room.model.calls(), (1, 0));
    room.chat.press(&asking.id, &room.ann, "Approve").await;
    room.model.worker().await.saying("try it on my laptop").run("cat README.md");
    drop(room.model.worker().await.saying("[exit 0]\nA shop."));
}
