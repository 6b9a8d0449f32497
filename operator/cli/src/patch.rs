//! From a proposal and the Router as it stands to a diff and a JSON patch. Pure.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use superagent_domain::proposal::{Field, Proposal};

pub(crate) struct Change {
    pub diff: String,
    /// Each fails unless the field is still as the diff shows it.
    pub guards: Vec<Value>,
    pub operation: Value,
}

/// None if it would change nothing.
pub(crate) fn change(router: &Value, Proposal { field, source, value }: &Proposal) -> Result<Option<Change>> {
    let mut guards = Vec::new();
    let (name, path) = match field {
        Field::Instructions => ("spec.instructions".to_owned(), "/spec/instructions".to_owned()),
        Field::WorkerInstructions => {
            ("spec.workers.instructions".into(), "/spec/workers/instructions".into())
        }
        Field::Filter => {
            let (name, sources) =
                (source.as_deref().unwrap_or_default(), router["spec"]["sources"].as_array());
            let at = sources.into_iter().flatten().position(|source| source["name"] == name);
            let at = at.with_context(|| format!("the Router no longer has the source {name}"))?;
            guards.push(json!({"op": "test", "path": format!("/spec/sources/{at}/name"), "value": name}));
            (format!("spec.sources[{name}].filter"), format!("/spec/sources/{at}/filter"))
        }
    };
    let [old, new] =
        [router.pointer(&path).and_then(Value::as_str).unwrap_or_default(), value].map(str::trim_end);
    if old == new {
        return Ok(None);
    }
    guards.push(
        json!({"op": "test", "path": "/metadata/generation", "value": router["metadata"]["generation"]}),
    );
    let operation = match field {
        _ if new.is_empty() => json!({"op": "remove", "path": path}),
        Field::WorkerInstructions if router["spec"]["workers"].is_null() => {
            json!({"op": "add", "path": "/spec/workers", "value": {"instructions": value}})
        }
        _ => json!({"op": "add", "path": path, "value": value}),
    };
    let [old, new] = [old, new].map(|text| if text.is_empty() { String::new() } else { format!("{text}\n") });
    let diff = similar::TextDiff::from_lines(&old, &new).unified_diff().header(&name, &name).to_string();
    Ok(Some(Change { diff, guards, operation }))
}

/// What keeps the Router in step with a source of its own, and would undo a change.
pub(crate) fn manager(router: &Value) -> Option<&'static str> {
    let metadata = &router["metadata"];
    let keys = ["labels", "annotations"]
        .into_iter()
        .filter_map(|list| metadata[list].as_object())
        .flat_map(|list| list.keys());
    let writers = metadata["managedFields"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|fields| fields["manager"].as_str());
    let marks: Vec<&str> = keys.map(String::as_str).chain(writers).collect();
    let tools = [
        ("Flux", ["toolkit.fluxcd.io/", "kustomize-controller"]),
        ("Argo CD", ["argocd.argoproj.io/", "argocd-controller"]),
        ("Helm", ["meta.helm.sh/", "helm.sh/chart"]),
    ];
    let is_marked = |signs: &[&str]| marks.iter().any(|mark| signs.iter().any(|sign| mark.contains(sign)));
    tools.into_iter().find(|(_, signs)| is_marked(signs)).map(|(tool, _)| tool)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_is_known_by_its_marks() {
        let of = |metadata: Value| manager(&json!({"metadata": metadata}));
        assert_eq!(
            of(
                json!({"labels": {"helm.toolkit.fluxcd.io/name": "a"}, "annotations": {"meta.helm.sh/release-name": "a"}})
            ),
            Some("Flux")
        );
        assert_eq!(of(json!({"managedFields": [{"manager": "argocd-controller"}]})), Some("Argo CD"));
        assert_eq!(of(json!({"annotations": {"meta.helm.sh/release-name": "a"}})), Some("Helm"));
        assert_eq!(of(json!({"managedFields": [{"manager": "kubectl"}]})), None);
    }
}
