use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use kube::api::PostParams;
use kube::{Api, Client};

use crate::Result;

/// A token for this audience is worth nothing at the API server.
pub(crate) const AUDIENCE: &str = "superagent.dev/hub";
const POD_UID: &str = "authentication.kubernetes.io/pod-uid";

/// Asks the API server which pod a token was issued to.
#[derive(Clone)]
pub struct PodIdentity(pub Client);

impl PodIdentity {
    /// The pod's UID, or none if the token is not a living pod's token for the hub.
    pub async fn pod_uid(&self, token: String) -> Result<Option<String>> {
        let spec = TokenReviewSpec { token: token.into(), audiences: Some(vec![AUDIENCE.into()]) };
        let review = TokenReview { spec, ..TokenReview::default() };
        let status = Api::all(self.0.clone())
            .create(&PostParams::default(), &review)
            .await?
            .status
            .unwrap_or_default();
        let for_us = status.audiences.iter().flatten().any(|audience| audience == AUDIENCE);
        let user = status.user.filter(|_| for_us && status.authenticated == Some(true));
        Ok(user.and_then(|user| user.extra?.remove(POD_UID)?.pop()))
    }
}
