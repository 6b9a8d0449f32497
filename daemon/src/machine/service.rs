//! Installs the daemon as a service of its user: with systemd, or on macOS with launchd.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::folder::write_private;
use super::policy::Policy;
use super::{FINAL_EXIT_CODE, home};

const UNIT: &str = "superagent-daemon.service";
const LABEL: &str = "dev.superagent.daemon";
/// A service does not start from the owner's shell, and the daemon needs these to dial and to check its policy.
const CARRIED: [&str; 7] =
    ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR", "PATH"];

pub fn install(folder: &Path) -> Result<PathBuf> {
    let (program, file) = (env::current_exe()?, file()?);
    let folder =
        folder.canonicalize().with_context(|| format!("cannot find {}; join first", folder.display()))?;
    let command = [&*program.to_string_lossy(), "run", "--dir", &folder.to_string_lossy()].map(String::from);
    let passed = Policy::load(&folder.join("policy.toml"))?.environment.pass;
    let variables: Vec<_> = CARRIED
        .into_iter()
        .chain(passed.iter().map(String::as_str))
        .filter_map(|name| Some((name, env::var(name).ok()?)))
        .collect();
    fs::create_dir_all(file.parent().unwrap_or(&file))?;
    if cfg!(target_os = "macos") {
        write_private(&file, &property_list(&command, &variables))?;
        manage("launchctl", &["load", "-w", &file.to_string_lossy()])?;
    } else {
        write_private(&file, &unit(&command, &variables))?;
        for arguments in [&["daemon-reload"][..], &["enable", UNIT], &["restart", UNIT]] {
            manage("systemctl", &[&["--user"], arguments].concat())?;
        }
    }
    Ok(file)
}

pub fn uninstall() -> Result<()> {
    let file = file()?;
    ensure!(file.exists(), "no service is installed: there is no {}", file.display());
    if cfg!(target_os = "macos") {
        manage("launchctl", &["unload", &file.to_string_lossy()])?;
    } else {
        manage("systemctl", &["--user", "disable", "--now", UNIT])?;
    }
    Ok(fs::remove_file(file)?)
}

fn file() -> Result<PathBuf> {
    if cfg!(target_os = "macos") {
        return Ok(home()?.join(format!("Library/LaunchAgents/{LABEL}.plist")));
    }
    let settings = env::var_os("XDG_CONFIG_HOME").filter(|path| !path.is_empty());
    Ok(settings.map_or(home()?.join(".config"), PathBuf::from).join("systemd/user").join(UNIT))
}

fn manage(program: &str, arguments: &[&str]) -> Result<()> {
    let instead = "start `superagent-daemon run` some other way";
    let output = Command::new(program)
        .args(arguments)
        .output()
        .with_context(|| format!("cannot run {program}; {instead}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} {} failed: {}; {instead}", arguments.join(" "), said.trim());
    Ok(())
}

fn unit(command: &[String], variables: &[(&str, String)]) -> String {
    let quoted = |text: &str| {
        format!(
            "\"{}\"",
            text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('%', "%%")
        )
    };
    let command: Vec<String> = command.iter().map(|word| quoted(word).replace('$', "$$")).collect();
    let mut unit = format!(
        "[Unit]\nDescription=Superagent Executor\n\n[Install]\nWantedBy=default.target\n\n[Service]\nExecStart={}\n\
         Restart=always\nRestartSec=5\nRestartPreventExitStatus={FINAL_EXIT_CODE}\n\
         # A command that runs out of memory must not take the daemon with it.\nOOMPolicy=continue\n",
        command.join(" ")
    );
    for (name, value) in variables {
        let _ = writeln!(unit, "Environment={}", quoted(&format!("{name}={value}")));
    }
    unit
}

fn property_list(command: &[String], variables: &[(&str, String)]) -> String {
    let string = |text: &str| format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;"));
    let command: String = command.iter().map(|word| string(word)).collect();
    let variables: String =
        variables.iter().map(|(name, value)| format!("<key>{name}</key>{}", string(value))).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n<key>Label</key><string>{LABEL}</string>\n\
         <key>ProgramArguments</key><array>{command}</array>\n<key>EnvironmentVariables</key><dict>{variables}</dict>\n\
         <key>KeepAlive</key><true/>\n<key>ThrottleInterval</key><integer>60</integer>\n</dict></plist>\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_passwords_stay_text() {
        let (command, variables) =
            (["/a b/\"$x".to_owned()], [("HTTPS_PROXY", "http://u:%40&<\n@p".to_owned())]);
        let unit = unit(&command, &variables);
        assert!(unit.contains("ExecStart=\"/a b/\\\"$$x\"\n"), "{unit}");
        assert!(unit.ends_with("Environment=\"HTTPS_PROXY=http://u:%%40&<\\n@p\"\n"), "{unit}");
        assert!(property_list(&command, &variables).contains("%40&amp;&lt;"));
    }
}
