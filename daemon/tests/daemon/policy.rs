use std::os::unix::fs::symlink;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::machine::{Home, complaint};

async fn check(home: &Home, policy: &str) -> std::process::Output {
    home.put(".superagent/policy.toml", policy);
    home.daemon(&["init"]).output().await.unwrap()
}

#[tokio::test]
async fn a_root_that_would_give_the_machine_away_is_refused() {
    let home = Home::new();
    home.put("dotfiles/aws/credentials", "secret");
    home.put("cache/tool/file", "");
    home.put(".bashrc", "");
    symlink(home.path("dotfiles/aws"), home.path(".aws")).unwrap();
    symlink(home.path(".ssh"), home.path("innocent")).unwrap();
    for (policy, cause) in [
        (r#"read = ["/"]"#, "identity and policy"),
        (r#"read = ["~"]"#, "identity and policy"),
        (r#"read = ["~/.superagent/workspaces"]"#, "identity and policy"),
        (r#"read = ["~/src/../.ssh/id_ed25519"]"#, "key store"),
        (r#"read = ["~/innocent"]"#, "key store"),
        (r#"read = ["~/dotfiles"]"#, ".aws"),
        (r#"read = ["~/.config"]"#, "key store"),
        (r#"write = ["~/src"]"#, "git repository"),
        (r#"write = ["~/src/shop/.git/hooks"]"#, "git repository"),
        (r#"write = ["~/.bashrc"]"#, "run outside the sandbox"),
        ("write = [\"~/cache\"]\nread = [\"~/cache/tool\"]", "inside the writable"),
        (r#"read = ["src"]"#, "must start with / or ~/"),
        (r#"read = ["~/src/*"]"#, "wildcard"),
        (r#"reed = []"#, "unknown field `reed`"),
        (r#"ports = ["https"]"#, "not a port"),
        ("[environment]\nsandbox = false", "unknown field `sandbox`"),
    ] {
        let said = complaint(check(&home, policy).await);
        assert!(said.contains(cause) && said.contains("policy.toml"), "{policy}: {said}");
    }
    let as_saved_on_windows = "\u{feff}read = [\"$HOME/src/\", \"~/missing\"]\r\nwrite = [\"~/cache\"]\r\nports = [\"443\", \"80 - 90\"]\r\n";
    assert!(check(&home, as_saved_on_windows).await.status.success());
}

#[test]
fn without_landlock_it_starts_only_if_its_owner_opts_out() {
    // The filter holds for this thread and its children, to which the kernel then seems to have no Landlock.
    let hide = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
    let missing = SeccompAction::Errno(libc::ENOSYS.cast_unsigned());
    let filter =
        SeccompFilter::new(hide, SeccompAction::Allow, missing, std::env::consts::ARCH.try_into().unwrap());
    let checks = std::thread::spawn(|| {
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        let home = Home::new();
        let check = |policy| {
            home.put(".superagent/policy.toml", policy);
            home.daemon(&["init"]).as_std_mut().output().unwrap()
        };
        let said = complaint(check(""));
        assert!(said.contains("no Landlock") && said.contains("sandbox = false"), "{said}");
        assert!(check("sandbox = false").status.success());
    });
    checks.join().unwrap();
}
