//! What a workspace gets before its first job: git settings that point at the proxy, and a clone,
//! followed by the repository's guidance and its set-up command.
//! A pod that is only there to save an expired volume's work gets that instead.

use superagent_daemon::protocol::{GIT_URL_HEADER, OUTPUT_BYTES, Operation, Outcome};
use superagent_domain::Repository;
use superagent_domain::authority::first_branch;
use superagent_domain::config::RouterConfig;
use superagent_domain::text::tail;
use superagent_store::{JobResult, Tenancy};

use crate::guidance::{self, record};
use crate::outcome::job_result;

/// The set-up is never committed, so a daemon that reconnects answers with the result that it holds.
pub(crate) const ID: &str = "set-up";
pub(crate) const SAVE_ID: &str = "save";
const KEY_HELPER: &str =
    r#"!f() { printf 'username=worker\npassword='; cat "$SUPERAGENT_KEY_FILE"; echo; }; f"#;
const CLONE_AND_PREPARE: &str = concat!(
    "(\n",
    include_str!("set_up.sh"),
    ")\ncloned=$?\n[ $cloned = 0 ] || exit $cloned\n",
    include_str!("prepare.sh")
);
const TIMEOUT_SECONDS: u64 = 30 * 60;
const LISTED_LACKS: usize = 10;
const EXCERPT_BYTES: usize = 2000;

/// Git reads the key from the daemon's file when the proxy asks, so no listing of settings shows it.
pub(crate) fn environment(
    url: &str,
    tenancy: &Tenancy,
    config: Option<&RouterConfig>,
) -> Vec<(String, String)> {
    let settings = [
        // An empty value drops the image's own helpers, which might store the key.
        (format!("credential.{url}.helper"), String::new()),
        (format!("credential.{url}.helper"), KEY_HELPER.into()),
        ("user.name".into(), "Superagent".into()),
        ("user.email".into(), "superagent@noreply.invalid".into()),
        ("push.default".into(), "current".into()),
        // Without this, git sends the whole history again once the default branch has moved.
        ("push.negotiate".into(), "true".into()),
        // Submodules are stored under this name, since the address changes on an Executor.
        (format!("url.{url}/git/.insteadOf"), "superagent:".into()),
        (format!("http.{url}.extraHeader"), format!("{GIT_URL_HEADER}: {url}")),
        (format!("lfs.{url}.locksverify"), "false".into()),
        ("alias.attach".into(), format!("!{}", include_str!("attach.sh"))),
    ];
    let take_checkout = tenancy
        .on_executor
        .then(|| ("alias.take-checkout".into(), format!("!{}", include_str!("take_checkout.sh"))));
    let settings: Vec<_> = settings.into_iter().chain(take_checkout).collect();
    let mut environment = vec![("GIT_CONFIG_COUNT".to_owned(), settings.len().to_string())];
    for (n, (name, value)) in settings.into_iter().enumerate() {
        environment.extend([(format!("GIT_CONFIG_KEY_{n}"), name), (format!("GIT_CONFIG_VALUE_{n}"), value)]);
    }
    if let Some(grant) = tenancy.grant() {
        environment.push(("SUPERAGENT_REMOTE".into(), format!("{url}/git/{}.git", grant.repository)));
        environment.push(("SUPERAGENT_REPOSITORY".into(), grant.repository.to_string()));
        environment.push(("SUPERAGENT_BRANCH".into(), first_branch(&tenancy.worker)));
        let own = config.and_then(|config| config.workers.environment(Some(&grant.repository)));
        let reads: Vec<&str> = own.iter().flat_map(|own| &own.reads).map(Repository::as_str).collect();
        environment.push(("SUPERAGENT_READS".into(), reads.join(" ")));
        let filter = if own.is_some_and(|own| own.blobless) { "blob:none" } else { "blob:limit=256k" };
        environment.push(("SUPERAGENT_FILTER".into(), filter.into()));
        // It was written for the pod's image, and not for someone's machine.
        let own = own.filter(|_| !tenancy.on_executor);
        environment.extend(own.and_then(|own| Some(("SUPERAGENT_SETUP".into(), own.setup.clone()?))));
    }
    environment
}

pub(crate) fn id(tenancy: &Tenancy) -> &'static str {
    if tenancy.saving { SAVE_ID } else { ID }
}

pub(crate) fn operation(tenancy: &Tenancy) -> Operation {
    let (command, label) = match tenancy.grant() {
        _ if tenancy.saving => (include_str!("save.sh"), "save unpushed work".into()),
        Some(grant) => (CLONE_AND_PREPARE, format!("clone {}", grant.repository)),
        None => (include_str!("set_up.sh"), "start without a repository".into()),
    };
    Operation::Run { command: command.into(), timeout_seconds: TIMEOUT_SECONDS, label: Some(label) }
}

/// The whole diff that saving printed, or why there is none.
pub(crate) fn saved(outcome: Outcome) -> Result<Vec<u8>, String> {
    if matches!(&outcome, Outcome::Ran { output, .. } if output.omitted > 0) {
        return Err(format!("its diff is larger than {OUTPUT_BYTES} bytes"));
    }
    let result = job_result(outcome);
    if result.failed {
        return Err(format!(
            "{}: {}",
            result.status,
            tail(String::from_utf8_lossy(&result.output).trim(), EXCERPT_BYTES)
        ));
    }
    Ok(result.output)
}

pub(crate) fn guidance(result: &JobResult) -> Option<String> {
    guidance::read(&String::from_utf8_lossy(&result.output))
}

/// What the model must know of the set-up's outcome.
pub(crate) fn news(result: &JobResult, was_set_up: bool) -> Option<String> {
    let whole = String::from_utf8_lossy(&result.output);
    let (output, records) = whole.split_once('\u{1e}').unwrap_or((&whole, ""));
    let not_set_up = record(&whole, "setup").filter(|_| record(&whole, "setup done").is_none()).map(|said| {
        let said = if said.is_empty() { &result.status } else { said.trim() };
        format!("The team's set-up command, which is in $SUPERAGENT_SETUP, failed. Its output is in ../setup.log.\n{said}")
    });
    let lost = (was_set_up && output.contains("new volume")).then_some(
        "Your workspace was lost, and this one is new. Whatever you had not pushed is gone.".to_owned(),
    );
    let not_cloned = (result.failed && records.is_empty()).then(|| {
        format!(
            "The repository could not be cloned ({}):\n{}\nCommands still run. If the cause has passed, \
             `git fetch origin` and check out $SUPERAGENT_BRANCH from the default branch.",
            result.status,
            tail(output.trim(), EXCERPT_BYTES)
        )
    });
    let checkout = output.lines().find_map(|line| line.strip_prefix("checkout: ")).map(|path| {
format!("The machine's owner has a checkout of this repository at {path}, which you can read and not change. If the \
             task is about their local work, `git take-checkout` copies its commits and uncommitted changes over your \
             clean working directory. Those are private: push them only if you were asked to.")
});
    let lacks: Vec<&str> =
        output.lines().filter_map(|line| line.strip_prefix("lacks: ")).take(LISTED_LACKS).collect();
    let lacks = (!lacks.is_empty()).then(|| format!("The clone lacks {}.", lacks.join("; ")));
    [lost, not_cloned, lacks, not_set_up, checkout]
        .into_iter()
        .flatten()
        .reduce(|first, second| format!("{first}\n{second}"))
}
