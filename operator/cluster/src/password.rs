use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use rand::distr::{Alphanumeric, SampleString};

use crate::{Result, unless};

/// Makes the bundled database's password in the client's namespace, unless it is there already.
/// Nothing owns the Secret, so it outlives the Helm release as the data does.
pub async fn ensure_password(client: Client, name: &str) -> Result<()> {
    let secret = Secret {
        metadata: ObjectMeta {
            name: Some(name.to_owned()),
            labels: Some([("app.kubernetes.io/part-of".into(), "superagent".into())].into()),
            ..ObjectMeta::default()
        },
        string_data: Some([("password".into(), Alphanumeric.sample_string(&mut rand::rng(), 40))].into()),
        ..Secret::default()
    };
    unless(409, Api::default_namespaced(client).create(&PostParams::default(), &secret).await)?;
    Ok(())
}
