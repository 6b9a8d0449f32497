use serde_json::{Value, json};
use superagent_in_process::{Bed, until};
use superagent_test_models::Answer;

const CALL_TOKENS: u64 = 1000;

fn step() -> Answer {
    Answer::call("report", json!({"state": "progress", "text": "Going."})).usage(CALL_TOKENS, 0, 0)
}

/// Fifty Workers take steps until all are held. Gives the tokens that they spent past the limit, and the calls that
/// were in flight when it was reached.
async fn overshoot(cap: Value) -> (i64, usize) {
    const LIMIT: i64 = 200_000;
    let configure = |suspend: bool| {
        let cap = cap.clone();
        move |spec: &mut Value| {
            spec["models"]["default"]["maxConcurrentCalls"] = cap;
            (spec["budget"], spec["workers"], spec["suspend"]) =
                (json!({"tokensPerDay": LIMIT}), json!({"maxActive": 50}), json!(suspend));
        }
    };
    let bed = Bed::with(configure(true)).await;
    for n in 0..50 {
        bed.apply_worker(&format!("spender-{n}")).await;
    }
    bed.configure(configure(false)).await;
    let at_once = cap.as_u64().unwrap_or(50) as usize;
    let mut in_flight = std::collections::VecDeque::new();
    // With every possible call under way, one is answered at a time, so what is in flight is known exactly.
    for _ in 0..LIMIT / 1001 + 1 {
        while in_flight.len() < at_once {
            in_flight.push_back(bed.model.worker().await);
        }
        in_flight.pop_front().unwrap().answer(step().usage(CALL_TOKENS, 0, 1));
    }
    let spent = async || bed.store().router_health(&bed.router).await.unwrap().today.tokens;
    until("the limit is reached", async || (spent().await >= LIMIT).then_some(())).await;
    let calls = in_flight.len();
    in_flight.into_iter().for_each(|prompt| prompt.answer(step().usage(CALL_TOKENS, 0, 1)));
    let held = "select id from sessions where hold like '%DailyBudgetExhausted%' and owner is null";
    until("all are held", async || (bed.column(held).await.len() == 50).then_some(())).await;
    (spent().await - LIMIT, calls + 1)
}

#[tokio::test]
async fn fifty_workers_overshoot_by_no_more_than_their_calls_in_flight() {
    for cap in [Value::Null, json!(10)] {
        let (tokens, calls) = overshoot(cap).await;
        println!("{tokens} tokens over, with {calls} calls of 1,001 in flight");
        assert!(tokens <= calls as i64 * 1001);
    }
}

#[tokio::test]
async fn each_limit_in_money_pauses_with_one_notice_and_raising_it_resumes() {
    let priced = |budget: Value| {
        move |spec: &mut Value| {
            (spec["models"]["default"]["prices"], spec["budget"]) =
                (json!({"input": 10, "output": 10}), budget);
        }
    };
    let bed = Bed::with(priced(json!({"costPerWorker": 0.5}))).await;
    let (first, _, prompt) = bed.dispatched().await;
    let (second, _, other) = bed.dispatched().await;
    prompt.answer(step().usage(50_000, 0, 1));
    assert!(bed.held("WorkerBudgetExhausted").await.contains("costPerWorker"));

    // Any edit makes a held Worker look again, and it must not say so again.
    let claims = "select sum(fence)::text from sessions where desk is null";
    let before = bed.column(claims).await;
    bed.configure(priced(json!({"costPerWorker": 0.5}))).await;
    until("it has looked again", async || (bed.column(claims).await != before).then_some(())).await;
    bed.held("WorkerBudgetExhausted").await;
    bed.configure(priced(json!({"costPerWorker": 5, "costPerDay": 1}))).await;
    let resumed = bed.model.worker().await;
    resumed.answer(step().usage(50_000, 0, 1));
    bed.held("DailyBudgetExhausted").await;
    other.answer(step());
    let held = "select id from sessions where hold like '%costPerDay%' and owner is null";
    until("both are held", async || (bed.column(held).await.len() == 2).then_some(())).await;

    bed.configure(priced(json!({"costPerDay": 9}))).await;
    bed.model.worker().await.rest("Resting.");
    bed.model.worker().await.rest("Resting.");
    bed.settles().await;
    let said = bed.said(first);
    assert!(
        said.len() == 2 && said[0].starts_with("This task has reached") && said[1].contains("today's budget"),
        "{said:?}"
    );
    assert_eq!(bed.said(second), [""; 0]);
}

#[tokio::test]
async fn a_limit_in_money_needs_prices() {
    let bed = Bed::with(|spec| spec["budget"] = json!({"costPerDay": 5})).await;
    bed.apply_worker("unpriced").await;
    assert!(bed.held("InvalidSpec").await.contains("models.default.prices is needed"));
}
