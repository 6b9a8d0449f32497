use serde_json::json;
use superagent_in_process::{Bed, LOOPBACK, Operator, until};
use superagent_test_forges::http_client;
use superagent_test_models::Answer;

use crate::commands::WAITS;

async fn second_replica(bed: &Bed) -> Operator {
    let second = Operator::start(&bed.database_url, &bed.configs, LOOPBACK).await;
    until("they know each other", async || {
        [&bed.operator, &second].iter().all(|one| one.replica.peers().len() == 1).then_some(())
    })
    .await;
    second
}

#[tokio::test]
async fn a_daemon_on_one_replica_serves_a_session_on_another() {
    let bed = Bed::start().await;
    let worker = bed.apply_worker("apart").await;
    let prompt = bed.model.worker().await;
    let second = second_replica(&bed).await;
    let pod = superagent_daemon::Options {
        url: format!("http://{}", second.address),
        ..bed.assign_pod(&worker).await
    };
    let _daemon = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(superagent_daemon::run(pod)));

    prompt.answer(
        Answer::call("write", json!({"path": "a", "content": "relayed"})).and("read", json!({"path": "a"})),
    );
    bed.model.worker().await.saying("relayed").run(WAITS);
    let thinking = bed.model.worker().await.saying("Still running").saying("started");
    second.store.delete_worker(&worker).await.unwrap();
    thinking.abandoned().await;
}

#[tokio::test]
async fn a_replica_that_is_told_to_stop_gives_up_its_sessions_and_the_lead() {
    let bed = Bed::start().await;
    bed.apply_worker("moving").await;
    let thinking = bed.model.worker().await;
    let second = second_replica(&bed).await;
    assert!(bed.operator.replica.standing().leads && !second.replica.standing().leads);
    // With heartbeats that never grow old, only a handover can move anything.
    let never_old = "create function ahead() returns trigger language plpgsql as
                     $$ begin new.heartbeat_at = now() + interval '1 day'; return new; end $$;
                     create trigger ahead before update on replicas for each row execute function ahead();
                     update replicas set secret = secret";
    sqlx::raw_sql(never_old).execute(&bed.sql).await.unwrap();

    bed.operator.shutdown.cancel();
    thinking.abandoned().await;
    drop(bed.model.worker().await.saying("moving"));
    until("the other leads", async || second.replica.standing().leads.then_some(())).await;
}

#[tokio::test]
async fn only_a_replica_may_speak_as_one() {
    let bed = Bed::start().await;
    for path in ["signals", "ask"] {
        let post = || http_client().post(format!("http://{}/peer/1/{path}", bed.operator.address));
        for (request, status) in [
            (post(), 401),
            (post().bearer_auth("guess"), 401),
            (post().bearer_auth(bed.operator.replica.itself.secret.expose()), 400),
        ] {
            assert_eq!(request.send().await.unwrap().status(), status);
        }
    }
}

#[tokio::test]
async fn a_cap_on_calls_holds_across_replicas() {
    let bed = Bed::with(|spec| spec["models"]["default"]["maxConcurrentCalls"] = json!(2)).await;
    let second = second_replica(&bed).await;
    for n in 0..6 {
        bed.apply_worker_through(
            if n % 2 == 0 { bed.store() } else { &second.store },
            &format!("caller-{n}"),
        )
        .await;
    }
    let in_line = async |count| {
        until("the rest are in line", async || {
            (bed.column("select id from sessions where calling is not null").await.len() == count)
                .then_some(())
        })
        .await
    };
    let mut calling = vec![bed.model.worker().await];
    for ended in 0..5 {
        calling.push(bed.model.worker().await);
        in_line(6 - ended).await;
        assert_eq!(bed.model.calls().1, ended + 2);
        calling.remove(0).report("done", "Called.");
    }
}
