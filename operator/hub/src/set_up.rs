//! What a workspace gets before its first job: git settings that point at the proxy, and a clone.

use superagent_daemon::protocol::{Operation, Outcome};
use superagent_domain::authority::first_branch;
use superagent_domain::text::tail;
use superagent_store::Tenancy;

use crate::outcome::job_result;

/// The set-up is never committed, so a daemon that reconnects answers with the result that it holds.
pub(crate) const ID: &str = "set-up";
const KEY_HELPER: &str =
    r#"!f() { printf 'username=worker\npassword='; cat "$SUPERAGENT_KEY_FILE"; echo; }; f"#;
const TIMEOUT_SECONDS: u64 = 30 * 60;
const EXCERPT_BYTES: usize = 2000;

/// Git reads the key from the daemon's file when the proxy asks, so no listing of settings shows it.
pub(crate) fn environment(url: &str, tenancy: &Tenancy) -> Vec<(String, String)> {
    let settings = [
        // An empty value drops the image's own helpers, which might store the key.
        (format!("credential.{url}.helper"), String::new()),
        (format!("credential.{url}.helper"), KEY_HELPER.into()),
        ("user.name".into(), "Superagent".into()),
        ("user.email".into(), "superagent@noreply.invalid".into()),
        ("push.default".into(), "current".into()),
        // Without this, git sends the whole history again once the default branch has moved.
        ("push.negotiate".into(), "true".into()),
    ];
    let mut environment = vec![("GIT_CONFIG_COUNT".to_owned(), settings.len().to_string())];
    for (n, (name, value)) in settings.into_iter().enumerate() {
        environment.extend([(format!("GIT_CONFIG_KEY_{n}"), name), (format!("GIT_CONFIG_VALUE_{n}"), value)]);
    }
    if let Some(grant) = tenancy.grant() {
        environment.push(("SUPERAGENT_REMOTE".into(), format!("{url}/git/{}.git", grant.repository)));
        environment.push(("SUPERAGENT_BRANCH".into(), first_branch(&tenancy.worker)));
    }
    environment
}

/// None for a Worker without a repository.
pub(crate) fn operation(tenancy: &Tenancy) -> Option<Operation> {
    tenancy.grant().map(|grant| Operation::Run {
        command: include_str!("set_up.sh").into(),
        timeout_seconds: TIMEOUT_SECONDS,
        label: Some(format!("clone {}", grant.repository)),
    })
}

/// What the model must know of the set-up's outcome.
pub(crate) fn news(outcome: Outcome, was_set_up: bool) -> Option<String> {
    let result = job_result(outcome);
    let output = String::from_utf8_lossy(&result.output);
    if result.failed {
        Some(format!(
            "The repository could not be cloned ({}):\n{}\nCommands still run. If the cause has passed, \
             `git fetch origin` and check out $SUPERAGENT_BRANCH from the default branch.",
            result.status,
            tail(output.trim(), EXCERPT_BYTES)
        ))
    } else if was_set_up && output.contains("cloned at") {
        Some("Your workspace had no checkout, so the repository was cloned again. Work that you had not pushed is gone.".into())
    } else {
        None
    }
}
