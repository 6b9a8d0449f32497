//! `ask`. A change that the watchdog proposes is made here, with the maintainer's own rights.

use anyhow::{Context, Result};
use clap::Args;
use http::{Request, header};
use serde_json::{Value, json};
use superagent_domain::proposal::Proposal;
use superagent_web::api::types::{Asked, Explanation, Question};

use crate::connection::{Connection, segment};
use crate::output::{Format, indented};
use crate::patch::{Change, change, manager};

#[derive(Args)]
pub struct Ask {
    /// Such as "why is fix-flaky stuck?"
    #[arg(required = true)]
    question: Vec<String>,
    /// Needed only if the namespace has several
    #[arg(long)]
    router: Option<String>,
}

pub(crate) async fn ask(watchdog: &mut Connection, format: Format, options: Ask) -> Result<()> {
    let asked: Asked =
        watchdog.post("ask", &Question { router: options.router, text: options.question.join(" ") }).await?;
    let explanation: Explanation = loop {
        if let Some(explanation) = watchdog.patiently("ask/answer", Some(json!(asked))).await? {
            break explanation;
        }
    };
    // With a margin, so that no answer can pass for a diff.
    format.print(&explanation, &indented("< ", &explanation.text))?;
    for proposal in explanation.proposals.iter().filter(|_| format == Format::Text) {
        offer(watchdog, &asked.router, proposal).await?;
    }
    Ok(())
}

async fn offer(cluster: &Connection, name: &str, proposal: &Proposal) -> Result<()> {
    let path =
        format!("/apis/superagent.dev/v1alpha1/namespaces/{}/routers/{}", cluster.namespace, segment(name)?);
    let router: Value =
        cluster.client.request(Request::get(&path).body(Vec::new())?).await.context("reading the Router")?;
    let Some(Change { diff, mut guards, operation }) = change(&router, proposal)? else { return Ok(()) };
    let say = |text: &str| Format::Text.print(&(), text);
    say(&format!("\n{diff}"))?;
    if let Some(tool) = manager(&router) {
        let patch = serde_saphyr::to_string(&[operation])?;
        return say(&format!(
            "{tool} manages the Router {name}, and would undo this. Make the change at its source. As a JSON patch:\n\n{patch}"
        ));
    }
    eprint!("Apply this to the Router {name}? [y/N] ");
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        return say("Not applied.");
    }
    guards.push(operation);
    let patch = Request::patch(format!("{path}?fieldManager=superagent-ask"))
        .header(header::CONTENT_TYPE, "application/json-patch+json");
    let applied = cluster.client.request::<Value>(patch.body(serde_json::to_vec(&guards)?)?).await;
    applied.context("not applied; the Router has changed since the diff, or you may not edit it")?;
    say("Applied.")
}
