//! What Workers' pods may reach. Nothing may reach them. Pure.

use k8s_openapi::api::networking::v1::NetworkPolicy;
use serde_json::{Value, json};

use super::pod::SPECULATIVE_LABEL;
use crate::Platform;

/// Private, shared, loopback and link-local ranges, multicast, and Azure's host agent, whose address looks public.
const NOT_PUBLIC: [&str; 11] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "168.63.129.16/32",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "224.0.0.0/3",
];
const PUBLIC_IPV6: &str = "2000::/3";
/// NodeLocal DNSCache answers on the node, at this address.
const NODE_LOCAL_DNS: &str = "169.254.20.10/32";

/// A speculative Worker reaches only the operator, and the DNS that finds it.
pub(super) fn policy(platform: &Platform, speculative: bool) -> serde_json::Result<NetworkPolicy> {
    let operator = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": platform.namespace}},
        "podSelector": {"matchLabels": {"app.kubernetes.io/name": "superagent", "app.kubernetes.io/component": "operator"}},
    });
    let dns = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}});
    let mut egress: Vec<Value> = vec![
        json!({"to": [operator], "ports": [{"port": 8080}]}),
        json!({"to": [dns, {"ipBlock": {"cidr": NODE_LOCAL_DNS}}], "ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}]}),
    ];
    if !speculative {
        egress.push(json!({"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": NOT_PUBLIC}}, {"ipBlock": {"cidr": PUBLIC_IPV6}}]}));
        egress.extend(platform.worker_egress.iter().map(|rule| json!(rule)));
    }
    serde_json::from_value(json!({
        "metadata": {
            "name": if speculative { "superagent-speculative" } else { "superagent-workers" },
            "labels": {"app.kubernetes.io/managed-by": "superagent"},
        },
        "spec": {
            "podSelector": {"matchLabels": {SPECULATIVE_LABEL: speculative.to_string()}},
            "policyTypes": ["Ingress", "Egress"],
            "egress": egress,
        },
    }))
}
