use super::bench::Bench;
use super::on_both_forges;

const PUSH: &str = "git push origin HEAD";
const REASON: &str = "only people may change CI workflows";

on_both_forges!(
    every_way_of_changing_a_workflow_is_refused,
    merging_the_base_brings_its_workflows_along,
    a_stale_clone_may_send_the_bases_own_commits_again,
    a_commit_that_is_on_no_branch_is_checked_like_a_new_one,
);

async fn every_way_of_changing_a_workflow_is_refused(bench: Bench) {
    for change in [
        "change .github/workflows/ci.yml",
        "change .gitea/workflows/deep/new.yml",
        "change .forgejo/workflows/new.yml",
        "change .GitHub/Workflows/new.yml",
        "git rm -qr .github; change a",
        "ln -s elsewhere .gitea; change elsewhere/workflows/new.yml",
        "change .github/workflows/ci.yml; git revert --no-edit HEAD",
        "git reset -q $(git commit-tree -m Orphan HEAD^{tree})",
    ] {
        bench.worker(&format!("git reset -q --hard origin/main; {change}")).await;
        bench.refused(PUSH, REASON).await;
    }
    bench
        .worker("git reset -q --hard origin/main; change .github/CODEOWNERS .gitea/a docs/workflows/a")
        .await;
    bench.push().await;
}

async fn merging_the_base_brings_its_workflows_along(bench: Bench) {
    bench.worker("change a").await;
    bench.push().await;
    bench.person("change .github/workflows/ci.yml; change .gitea/workflows/new.yml; git push -q").await;
    bench.worker("git fetch -q; git merge -q --no-commit origin/main; change .github/workflows/ci.yml").await;
    bench.refused(PUSH, REASON).await;

    bench.worker("git reset -q --hard HEAD^; git merge -q origin/main; change b").await;
    bench.push().await;
    bench.person("change .github/workflows/ci.yml; git push -q").await;
    bench.worker("change c").await;
    bench.push().await;
}

async fn a_stale_clone_may_send_the_bases_own_commits_again(bench: Bench) {
    bench.worker("change a").await;
    bench.person("change .github/workflows/ci.yml; git push -q").await;
    bench.push().await;
}

async fn a_commit_that_is_on_no_branch_is_checked_like_a_new_one(bench: Bench) {
    // A tag stands in for a stranger's pull request, whose ref only the forge can make.
    bench.person("change a; git tag harmless; change .github/workflows/ci.yml; git tag risky").await;
    bench.person("git push -q --tags").await;
    bench.refused(&format!("git fetch -q --tags; git reset -q --hard risky; {PUSH}"), REASON).await;
    bench.refused(&format!("change b; {PUSH}"), REASON).await;
    bench.worker("git reset -q --hard harmless; change b").await;
    bench.push().await;
}
