//! The owner's policy file. Nothing that the hub sends has any part in it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// What is left out is not allowed.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Policy {
    #[serde(default)]
    pub read: Vec<String>,
    #[serde(default)]
    pub write: Vec<String>,
    #[serde(default)]
    pub ports: Vec<Ports>,
    pub max_workers: Option<usize>,
    pub sandbox: Option<bool>,
    #[serde(default)]
    pub environment: Environment,
    #[serde(default)]
    pub credentials: Vec<Credential>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Credential {
    pub host: String,
    /// Holds the secret.
    pub file: String,
    pub methods: Option<Vec<String>>,
    pub header: Option<String>,
    pub scheme: Option<String>,
    pub ca_file: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Environment {
    #[serde(default)]
    pub pass: Vec<String>,
    #[serde(default)]
    set: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Ports(pub RangeInclusive<u16>);

impl TryFrom<toml::Value> for Ports {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let (first, last) = match text.trim() {
            all if all.eq_ignore_ascii_case("all") => ("1", "65535"),
            text => text.split_once('-').unwrap_or((text, text)),
        };
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(Self(first..=last)),
            _ => Err(format!("{value} is not a port; write 443, \"8000-8100\" or \"all\"")),
        }
    }
}

impl Policy {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || Ok::<_, anyhow::Error>(toml::from_str(&std::fs::read_to_string(path)?)?);
        read().with_context(|| format!("cannot read the policy {}", path.display()))
    }
}

impl Environment {
    pub fn variables(&self) -> Vec<(String, OsString)> {
        let passed = self.pass.iter().filter_map(|name| Some((name.clone(), std::env::var_os(name)?)));
        passed.chain(self.set.iter().map(|(name, value)| (name.clone(), value.into()))).collect()
    }
}

/// A path of the policy, as a shell would read it.
pub(super) fn expand(given: &str, home: &Path) -> Result<PathBuf> {
    let path = Path::new(given.trim());
    let in_home = ["~", "$HOME", "${HOME}"].into_iter().find_map(|prefix| path.strip_prefix(prefix).ok());
    let path = in_home.map_or_else(|| path.to_owned(), |rest| home.join(rest));
    ensure!(path.is_absolute(), "{given:?} must start with / or ~/");
    ensure!(
        !given.contains('*'),
        "{given:?} has a wildcard; name the folder, which covers all that is in it"
    );
    Ok(path)
}
