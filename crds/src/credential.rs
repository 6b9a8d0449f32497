use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::SecretKeyRef;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    /// The one HTTPS host that gets the secret, with its port if that is not 443.
    #[schemars(length(min = 1, max = 512))]
    pub host: String,
    /// The secret.
    pub secret_ref: SecretKeyRef,
    /// The methods that commands may use on the host. The default is GET and HEAD.
    #[schemars(length(min = 1, max = 7), inner(length(max = 16)))]
    pub methods: Option<Vec<String>>,
    /// The header that carries the secret. The default is Authorization.
    #[schemars(length(min = 1, max = 128))]
    pub header: Option<String>,
    /// What comes before the secret in the header. The default is Bearer for Authorization, and otherwise nothing.
    #[schemars(length(max = 128))]
    pub scheme: Option<String>,
    /// PEM certificates of a private authority that signed the host's.
    #[schemars(length(max = 65536))]
    pub ca: Option<String>,
    /// Only Workers on these repositories may use it. The default is all of the Router's Workers.
    #[schemars(length(max = 500), inner(length(min = 3, max = 512)))]
    pub repositories: Option<Vec<String>>,
}
