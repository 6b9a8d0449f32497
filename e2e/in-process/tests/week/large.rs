//! Large repositories, on real Gitea.

use reqwest::Method;
use serde_json::json;
use superagent_test_forges::{Access, Gitea};

use crate::desk::Desk;

#[tokio::test]
async fn a_clone_is_partial_and_has_lfs_files_and_only_granted_submodules() {
    let (desk, gitea) = (Desk::gitea().await, Gitea::shared());
    let (people, team) = (desk.people.as_ref().unwrap(), desk.repository.split('/').next().unwrap());
    let [library, vault] = ["library", "vault"].map(|name| format!("{team}/{name}"));
    for repository in [&library, &vault] {
        gitea.create_repository(repository, &[("inside.txt", repository)]).await.unwrap();
        gitea.grant_team(repository, &[&people.agent, &people.maintainer], Access::Write).await.unwrap();
    }
    for repository in [&library, &vault, &desk.repository] {
        gitea
            .administrator()
            .api(Method::PATCH, &format!("repos/{repository}"), json!({"private": true}))
            .await
            .unwrap();
    }
    let site =
        gitea.url().replace("://", &format!("://{}:{}@", people.maintainer.login, people.maintainer.token));
    let prepare = format!(
        "git config --global user.name a; git config --global user.email a@b; git lfs install; git clone -q {site}/{team}/shop; cd shop
         head -c 3000000 /dev/urandom > old.bin; git add -A; git commit -qm Old; git rm -q old.bin
         git lfs track '*.dat'; seq 200000 > model.dat; git submodule add ../library; git submodule add ../vault
         git config -f .gitmodules submodule.library.url git@forge.invalid:{team}/Library.git
         git add -A; git commit -qm Large; git push -q"
    );
    let home = tempfile::tempdir().unwrap();
    let mut shell = tokio::process::Command::new("sh");
    let prepared =
        shell.args(["-ec", &prepare]).env("HOME", home.path()).current_dir(&home).output().await.unwrap();
    assert!(prepared.status.success(), "{}", String::from_utf8_lossy(&prepared.stderr));
    desk.edit(|spec, forge| {
        spec["sources"][0][forge]["repositories"] = json!([desk.repository, library, vault]);
        spec["workers"] = json!({"repositories": [{"name": desk.repository, "reads": [library]}]});
    })
    .await;

    desk.ask("retrain").await;
    let (worker, prompt) = desk.taken().await;
    let look = "tail -n1 model.dat; cat library/inside.txt; echo; ls vault | wc -l; git rev-list --all --objects --missing=print | grep -c '^?'
                git show HEAD~:old.bin | wc -c";
    let prompt = desk
        .ran(prompt, look)
        .await
        .saying(&format!("200000\n{library}\n0\n1\n3000000"))
        .saying("submodule vault, which is not granted");
    let prompt =
        desk.ran(prompt, "git submodule update --init vault").await.saying("not granted that repository");
    let prompt = desk
        .ran(prompt, "cd library && git push origin HEAD:refs/heads/$SUPERAGENT_BRANCH")
        .await
        .saying("may only read");
    let prompt = desk.ran(prompt, "seq 300000 > model.dat && git commit -qam Retrain && GIT_CURL_VERBOSE=1 git push 2>trace; echo $?").await.saying("\n0");
    let trace = desk.file(&worker, "trace").await;
    assert!(
        trace.contains("href") && !trace.contains(&format!("{}/{}.git", gitea.address(), desk.repository)),
        "{trace}"
    );
    assert!(!(trace + &prompt.transcript()).contains(&desk.token));
    let save = format!(
        "cat > ~/save <<'END'\n{}END\nsh ~/save",
        include_str!("../../../../operator/hub/src/save.sh")
    );
    let mut prompt = desk.ran(prompt, &save).await.saying("[exit 0]");
    for (change, why_kept) in [
        ("seq 9 > model.dat", "LFS files that were not pushed"),
        ("date > library/new", "repository of its own"),
    ] {
        prompt = desk.ran(prompt, &format!("{change}; sh ~/save")).await.saying(why_kept);
    }
    let stored = format!(
        "{}/api/v1/repos/{}/media/model.dat?ref=superagent/{}/work",
        gitea.url(),
        desk.repository,
        worker.id
    );
    let stored = superagent_test_forges::http_client()
        .get(stored)
        .bearer_auth(&people.maintainer.token)
        .send()
        .await
        .unwrap();
    assert!(stored.text().await.unwrap().ends_with("\n300000\n"));
}
