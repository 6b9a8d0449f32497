//! The secrets that the owner has bound to hosts. They stay in the daemon, outside every sandbox.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::extract::Request;
use axum::response::Response;

use super::policy::{Credential, Policy, expand};
use super::roots::{Owner, overlap};
use crate::bound::{Binding, Proxy, Route, Terms};
use crate::confine::Rules;

pub(super) struct Credentials {
    proxy: Proxy,
    bindings: Vec<Binding>,
    /// The proxy is outside the sandbox, and must not be a way round it.
    ports: Vec<RangeInclusive<u16>>,
}

impl Credentials {
    /// None if the policy binds nothing. Lets sandboxes read the certificates that they must trust.
    pub fn load(policy: &Policy, owner: &Owner, rules: &mut Rules) -> Result<Option<Self>> {
        if policy.credentials.is_empty() {
            return Ok(None);
        }
        ensure!(
            policy.sandbox != Some(false),
            "credentials need the sandbox, or commands could read their files"
        );
        let open: Vec<PathBuf> = rules.read.iter().chain(&rules.write).cloned().collect();
        let bind = |given: &Credential| {
            bind(given, &owner.home, &open).with_context(|| format!("the credential for {}", given.host))
        };
        let bindings = policy.credentials.iter().map(bind).collect::<Result<_>>()?;
        // A check that runs beside a serving daemon has no port, and must not replace its certificate.
        let bundle =
            owner.folder.join(if rules.git_port == 0 { "authorities.trial.pem" } else { "authorities.pem" });
        rules.read.push(bundle.clone());
        Ok(Some(Self { proxy: Proxy::new(bundle)?, bindings, ports: rules.ports.clone() }))
    }

    pub fn environment(&self, port: u16) -> Vec<(String, String)> {
        self.proxy
            .environment(port, &Vec::from_iter(self.bindings.iter().map(|binding| binding.target.clone())))
    }

    pub async fn connect(&self, request: Request) -> Response {
        let route =
            |target: &str, port| match self.bindings.iter().find(|binding| binding.target == target).cloned()
            {
                Some(binding) => Route::Bound(Arc::new(move |path, request| {
                    let binding = binding.clone();
                    Box::pin(async move { binding.forward(&path, request).await })
                })),
                None if self.ports.iter().any(|ports| ports.contains(&port)) => Route::Direct,
                None => Route::Refused("this machine's policy does not list that port"),
            };
        self.proxy.connect(request, route).await
    }
}

fn bind(given: &Credential, home: &Path, open: &[PathBuf]) -> Result<Binding> {
    let read = |file: &Path| {
        std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
    };
    let file = expand(&given.file, home)?;
    let secret = read(&file)?;
    ensure!(
        open.iter().all(|root| overlap(root, [file.clone()]).is_none()),
        "Workers could read {}; move it out of what read and write name",
        file.display()
    );
    let ca = given.ca_file.as_ref().map(|file| read(&expand(file, home)?)).transpose()?;
    let terms = Terms {
        host: &given.host,
        methods: given.methods.as_deref(),
        header: given.header.as_deref(),
        scheme: given.scheme.as_deref(),
        ca: ca.as_deref(),
    };
    Binding::new(&terms, secret.trim_start_matches('\u{feff}').trim())
}
