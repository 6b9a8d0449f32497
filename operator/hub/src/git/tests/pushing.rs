use superagent_test_forges::http_client;

use super::bench::Bench;
use super::on_both_forges;

on_both_forges!(
    a_worker_makes_and_advances_its_branch,
    other_refs_are_refused_and_take_the_whole_push_with_them,
    nobodys_commits_are_discarded,
    a_shallow_clone_pushes_more_than_gits_buffer,
);

async fn a_worker_makes_and_advances_its_branch(bench: Bench) {
    bench.push().await;
    // Large directories that differ little are sent as deltas.
    bench.worker("change $(seq 80); for n in $(seq 10); do change $n; done").await;
    bench.push().await;
    bench.worker("change 1").await;
    bench.push().await;
    bench.worker("change 2; git push --atomic origin HEAD HEAD:refs/heads/$BRANCH-second").await;
}

async fn other_refs_are_refused_and_take_the_whole_push_with_them(bench: Bench) {
    bench.worker("change a").await;
    for target in ["heads/main", "heads/superagent/wrk_other/work", "tags/$BRANCH", "for/main/topic"] {
        let script = format!("git push origin HEAD HEAD:refs/{target}");
        let printed = bench.refused(&script, "(you may push only to branches named superagent/wrk_").await;
        assert!(printed.contains("(nothing was pushed, because another ref"), "{printed}");
    }
    bench.refused("git push -o repo.private=false origin HEAD", "push options").await;
}

async fn nobodys_commits_are_discarded(bench: Bench) {
    bench.worker("change a").await;
    bench.push().await;
    bench.person("git fetch -q; git switch -q $BRANCH; change b; git push -q").await;
    bench.refused("change c; git push --force origin HEAD", "would discard commits").await;
    bench.refused("git push --force origin main:$BRANCH", "would discard commits").await;
    bench.refused("git push origin :$BRANCH", "cannot be deleted").await;
    bench.worker("git fetch -q; git merge -q origin/$BRANCH").await;
    bench.push().await;

    // Here only the forge can tell that the new tip contains the old one.
    bench
        .person("git fetch -q; git switch -q main; git merge -q origin/$BRANCH; change d; git push -q")
        .await;
    bench.worker("git fetch -q; git merge -q origin/main; change e").await;
    bench.push().await;
}

async fn a_shallow_clone_pushes_more_than_gits_buffer(bench: Bench) {
    bench.person("change a; change a; git push -q").await;
    bench.worker("rm -rf .git; git clone -q --depth 1 $PROXY other; mv other/.git .; rm -r other").await;
    bench.worker("git reset -q --hard; head -c 2000000 /dev/urandom > large; change b").await;
    bench.refused("git push origin HEAD:main", "you may push only").await;
    bench.push().await;
}

#[tokio::test]
async fn a_push_that_cannot_be_checked_is_refused() {
    let bench = Bench::github().await;
    bench.worker("change a; change b").await;
    let command =
        r#"printf '%s %s refs/heads/%s\0report-status' $(printf %040d 0) $(git rev-parse HEAD) $BRANCH"#;
    let command = bench.worker(command).await;
    let tip_only = bench.worker("git rev-parse HEAD | git pack-objects -q --stdout | od -An -v -tx1").await;
    let tip_only = hex::decode(tip_only.split_whitespace().collect::<String>()).unwrap();
    for (pack, reason) in [(&tip_only[..], "the forge did not supply"), (&tip_only[..40], "malformed pack")] {
        let body = [format!("{:04x}{command}0000", command.len() + 4).as_bytes(), pack].concat();
        let response =
            http_client().post(format!("{}/git-receive-pack", bench.proxy)).body(body).send().await;
        let report = response.unwrap().text().await.unwrap();
        assert!(report.contains("ng refs/heads/superagent/") && report.contains(reason), "{report}");
    }
}

#[tokio::test]
async fn a_forge_without_filters_or_offset_deltas_works_too() {
    let bench = Bench::github().await;
    for setting in ["uploadpack.allowFilter", "repack.useDeltaBaseOffset"] {
        bench.github.as_ref().unwrap().git("acme/shop", &["config", setting, "false"]).unwrap();
    }
    a_worker_makes_and_advances_its_branch(bench).await;
}
