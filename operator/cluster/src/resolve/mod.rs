//! From a Router's spec and its namespace's Secrets to the configuration that everything else reads. Pure.

mod automations;
mod secrets;
mod sources;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret as SecretObject;
use kube::ResourceExt;
use superagent_crds::{self as crds};
use superagent_domain::budget::{Budget, Limit};
use superagent_domain::config::{Model, Proactivity, Protocol, Watchdog};
use superagent_domain::config::{Retention, RouterConfig, Source};
use superagent_domain::{Cost, Prices, Problem, Reason, RouterId};
use url::Url;

pub(crate) use self::secrets::Keyring;
use self::secrets::{Secrets, secret};
pub(crate) use self::workers::workers;

const CONTEXT_TOKENS: u32 = 128_000;

/// A local model may read its prompt for minutes, and a hosted one may reason as long in silence.
const STALL_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Anything longer means "for ever", and would overflow a timestamp.
const LONGEST_SPAN: Duration = DAY.saturating_mul(100 * 365);
const BATCH_AFTER: Duration = Duration::from_secs(2 * 60);
const JUDGE_EVERY: u32 = 20;

pub fn resolve(
    id: RouterId,
    router: &crds::Router,
    find: &dyn Fn(&str) -> Option<Arc<SecretObject>>,
) -> RouterConfig {
    let secrets = &Keyring::new(find);
    let spec = &router.spec;
    let budget = budget(spec.budget.clone().unwrap_or_default());
    let model = |role: &str, spec: &crds::Model, secrets| match budget.counts_money() && spec.prices.is_none()
    {
        true => Err(Reason::InvalidSpec
            .because(format!("models.{role}.prices is needed, since budget has a limit in money"))),
        false => model(role, spec, secrets),
    };
    let model_for = |role: &str, own: &Option<crds::Model>| match own {
        Some(own) => model(role, own, secrets),
        None => model("default", &spec.models.default, secrets),
    };
    let forges: Vec<Source> = spec.sources.iter().filter_map(|spec| sources::forge(spec, secrets)).collect();
    let chats: Vec<_> =
        spec.sources.iter().filter_map(|spec| sources::chat(spec, &forges, secrets)).collect();
    let retention = spec.retention.clone().unwrap_or_default();
    let watchdog = spec.watchdog.clone().unwrap_or_default();
    RouterConfig {
        id,
        namespace: router.namespace().unwrap_or_default(),
        name: router.name_any(),
        generation: router.metadata.generation.unwrap_or_default(),
        router_model: model_for("router", &spec.models.router),
        worker_model: model_for("worker", &spec.models.worker),
        watchdog_model: model_for("watchdog", &spec.models.watchdog),
        watchdog: Watchdog {
            acts: watchdog.mode != Some(crds::WatchdogMode::Report),
            judge_every: Some(watchdog.judge_every.map_or(JUDGE_EVERY, i32::unsigned_abs))
                .filter(|steps| *steps > 0),
        },
        fallback_model: spec
            .models
            .fallback
            .as_ref()
            .map(|spec| model("fallback", spec, secrets))
            .transpose(),
        instructions: spec.instructions.clone().unwrap_or_default(),
        proactivity: match spec.proactivity {
            Some(crds::Proactivity::Never) => Proactivity::Never,
            Some(crds::Proactivity::Auto) => Proactivity::Auto,
            Some(crds::Proactivity::Observe) | None => Proactivity::Observe,
        },
        batch_after: span(&spec.batch_after, BATCH_AFTER),
        automations: spec
            .sources
            .iter()
            .filter_map(|spec| automations::automation(spec, &forges, &chats, secrets))
            .collect(),
        chats,
        workers: workers(spec.workers.clone().unwrap_or_default(), &forges, secrets),
        sources: forges,
        budget,
        retention: Retention {
            workers: span(&retention.workers, 7 * DAY),
            volumes: span(&retention.volumes, 7 * DAY),
            transcripts: span(&retention.transcripts, 90 * DAY),
        },
        suspended: spec.suspend.unwrap_or(false),
        redactor: secrets.redactor(),
    }
}

fn budget(spec: crds::Budget) -> Budget {
    let limit = |tokens: Option<i64>, default: i64, cost: Option<f64>, fields| Limit {
        tokens: tokens.unwrap_or(default),
        cost: cost.map(|cost| Cost((cost * 1e6).round() as i64)),
        fields,
    };
    Budget {
        day: limit(spec.tokens_per_day, 50_000_000, spec.cost_per_day, ("tokensPerDay", "costPerDay")),
        worker: limit(
            spec.tokens_per_worker,
            5_000_000,
            spec.cost_per_worker,
            ("tokensPerWorker", "costPerWorker"),
        ),
        speculative_day: limit(
            spec.speculative_tokens_per_day,
            5_000_000,
            spec.speculative_cost_per_day,
            ("speculativeTokensPerDay", "speculativeCostPerDay"),
        ),
        speculation: limit(
            spec.tokens_per_speculation,
            1_000_000,
            spec.cost_per_speculation,
            ("tokensPerSpeculation", "costPerSpeculation"),
        ),
    }
}

fn model(role: &str, spec: &crds::Model, secrets: Secrets<'_>) -> Result<Model, Problem> {
    let field = format!("models.{role}");
    let key =
        |key: &crds::SecretKeyRef| secret(&format!("{field}.apiKeySecretRef"), &key.name, &key.key, secrets);
    Ok(Model {
        protocol: match spec.protocol {
            Some(crds::Protocol::AnthropicMessages) => Protocol::AnthropicMessages,
            Some(crds::Protocol::ChatCompletions) | None => Protocol::ChatCompletions,
        },
        base_url: url(&format!("{field}.baseURL"), &spec.base_url)?,
        name: spec.model.trim().to_owned(),
        api_key: spec.api_key_secret_ref.as_ref().map(key).transpose()?,
        max_output_tokens: spec.max_output_tokens.map(i32::unsigned_abs),
        extra_body: spec.extra_body.clone().unwrap_or_default(),
        anthropic_version: spec.anthropic_version.clone(),
        stall_timeout: span(&spec.stall_timeout, STALL_TIMEOUT).max(Duration::from_secs(1)),
        max_concurrent_calls: spec.max_concurrent_calls.map(i32::unsigned_abs),
        sees_images: spec.images.unwrap_or(spec.protocol == Some(crds::Protocol::AnthropicMessages)),
        context_tokens: spec.context_tokens.map_or(CONTEXT_TOKENS, i32::unsigned_abs),
        prices: spec.prices.as_ref().map(|prices| Prices {
            input: prices.input,
            cached: prices.cached_input.unwrap_or(prices.input / 10.0),
            written: prices.cache_write.unwrap_or(prices.input * 1.25),
            output: prices.output,
        }),
    })
}

fn span(given: &Option<crds::Span>, default: Duration) -> Duration {
    // The schema has checked its form, so the only failure left is a span too long to count.
    given
        .as_ref()
        .map_or(default, |span| humantime::parse_duration(&span.0).unwrap_or(LONGEST_SPAN).min(LONGEST_SPAN))
}

fn url(field: &str, given: &str) -> Result<Url, Problem> {
    let invalid = |cause: &dyn std::fmt::Display| {
        Reason::InvalidSpec.because(format!("{field} is not usable: {cause}"))
    };
    let url = Url::parse(given).map_err(|error| invalid(&error))?;
    if url.password().is_some() || !url.username().is_empty() {
        return Err(invalid(&"it holds credentials, which belong in a Secret"));
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use superagent_domain::authority::Allow;

    use superagent_crds::USE_LABEL;
    use superagent_domain::config::{Identity, Secret};

    use super::*;

    fn resolved(source: Value, label: &str, token: &str) -> RouterConfig {
        let mut spec = json!({
            "name": "code",
            "github": {"connection": {"secretRef": {"name": "forge"}}, "repositories": ["Acme/Shop"]},
        });
        spec.as_object_mut().unwrap().extend(source.as_object().unwrap().clone());
        let router = serde_json::from_value(json!({
            "metadata": {"name": "shop", "namespace": "team"},
            "spec": {
                "models": {
                    "default": {"baseURL": "http://model/v1", "model": "light"},
                    "worker": {"baseURL": "http://model/v1", "model": "strong", "apiKeySecretRef": {"name": "llm", "key": "key"}},
                },
                "sources": [spec],
            },
        }));
        let mut secret = SecretObject::default();
        secret.labels_mut().insert(USE_LABEL.into(), label.into());
        let data = [("token", token), ("webhookSecret", "hook")];
        secret.data =
            Some(data.map(|(key, value)| (key.into(), k8s_openapi::ByteString(value.into()))).into());
        resolve(RouterId::generate(), &router.unwrap(), &|name| {
            (name == "forge").then(|| Arc::new(secret.clone()))
        })
    }

    #[test]
    fn a_broken_part_names_its_cause_and_the_rest_works() {
        let config = resolved(json!({"filter": "event.nope"}), "true", "\u{feff}token\r\n");
        assert_eq!(config.router_model.unwrap().name, "light");
        let problem = config.worker_model.unwrap_err();
        assert!(problem.message.starts_with("models.worker.apiKeySecretRef: Secret llm does not exist"));
        let source = &config.sources[0];
        assert_eq!(source.filter.as_ref().unwrap_err().reason, Reason::InvalidFilter);
        assert_eq!(source.connection.as_ref().unwrap().identity, Identity::Token(Secret::new("token")));
        assert!(source.repositories.contains(&"acme/shop".parse().unwrap()));
    }

    #[test]
    fn an_unlabelled_secret_is_not_read() {
        let config = resolved(json!({}), "false", "token");
        assert_eq!(config.sources[0].webhook_secret.as_ref().unwrap_err().reason, Reason::SecretNotFound);
    }

    #[test]
    fn events_can_be_verified_while_the_token_is_missing() {
        let config = resolved(json!({}), "true", "\n");
        assert!(config.sources[0].webhook_secret.is_ok());
        assert!(
            config.sources[0]
                .connection
                .as_ref()
                .unwrap_err()
                .message
                .ends_with("token of Secret forge is empty")
        );
    }

    #[test]
    fn naming_users_replaces_writers_unless_both_are_asked_for() {
        let allow = |source| resolved(source, "true", "token").sources.remove(0).allow;
        assert!(allow(json!({})).regulars);
        assert_eq!(
            allow(json!({"allow": {"users": ["@designer"]}})),
            Allow { users: vec!["designer".into()], regulars: false }
        );
        assert!(allow(json!({"allow": {"users": ["designer"], "writers": true}})).regulars);
    }
}
