//! Drives an installed Superagent as its users do: through kubectl, helm and a forge. It runs on the
//! network of `e2e/cluster`.

pub mod people;
pub mod system;
mod team;
mod visit;

use std::net::{IpAddr, Ipv4Addr};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

pub use crate::team::{MODEL_KEY, Team, WEBHOOK_SECRET};
pub use crate::visit::Visit;

/// Where pods reach servers that run beside the cluster.
pub const NODE: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 200, 0, 1));
pub const SYSTEM: &str = "superagent-system";

/// Runs a program with `input`, and gives its output. A failure carries what it said on standard error.
pub async fn run(program: &str, arguments: &[&str], input: &str) -> Result<String> {
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn().with_context(|| format!("cannot start {program}"))?;
    child.stdin.take().context("no standard input")?.write_all(input.as_bytes()).await?;
    let output = child.wait_with_output().await?;
    ensure!(
        output.status.success(),
        "{program} {}: {}",
        arguments.join(" "),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub async fn kubectl(namespace: &str, arguments: &[&str]) -> Result<String> {
    run("kubectl", &[&["--namespace", namespace], arguments].concat(), "").await
}

pub async fn apply(namespace: &str, object: &Value) -> Result<String> {
    run("kubectl", &["--namespace", namespace, "apply", "--filename", "-"], &object.to_string()).await
}

/// A namespace that admits only pods of the restricted Pod Security level.
pub async fn create_namespace(name: &str) -> Result<()> {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    apply(
        name,
        &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}),
    )
    .await?;
    kubectl(name, &["wait", "--for=create", "serviceaccount/default", "--timeout=120s"]).await.map(drop)
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "superagent.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A Secret that Routers may use.
pub fn secret(name: &str, values: Value) -> Value {
    let metadata = json!({"name": name, "labels": {"superagent.dev/use": "true"}});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values})
}

/// The operator's Service, by address: the node does not use the cluster's DNS.
pub async fn operator_url() -> Result<String> {
    let address =
        kubectl(SYSTEM, &["get", "service", "superagent", "--output=jsonpath={.spec.clusterIP}"]).await?;
    Ok(format!("http://{address}:8080"))
}
