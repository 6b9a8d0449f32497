//! Asks the API server who is calling, and what RBAC lets them do.
//!
//! A caller proves themselves by making a CertificateSigningRequest, on which the API server stamps their identity.
//! That works for tokens, exec plugins and certificates alike, and the operator never sees their credential.

use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use superagent_domain::caller::{Caller, LOGIN_SIGNER, Permission};

use crate::{Result, only, unless};

/// Generous, since the API server's clock is not ours.
const FRESH: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone)]
pub struct Access(pub Client);

impl Access {
    /// Who made the request with this name. It is deleted, and so proves it only once.
    pub async fn redeem(&self, name: &str) -> Result<Option<Caller>> {
        let api: Api<CertificateSigningRequest> = Api::all(self.0.clone());
        let Some(request) =
            api.get_opt(name).await?.filter(|request| request.spec.signer_name == LOGIN_SIGNER)
        else {
            return Ok(None);
        };
        unless(409, unless(404, api.delete(name, &only(request.uid())).await))?;
        let is_fresh =
            request.creation_timestamp().is_some_and(|made| Timestamp::now().duration_since(made.0) < FRESH);
        let spec = request.spec;
        Ok(spec.username.filter(|_| is_fresh).map(|user| Caller {
            user,
            uid: spec.uid,
            groups: spec.groups.unwrap_or_default(),
            extra: spec.extra.unwrap_or_default(),
        }))
    }

    pub async fn allows(&self, caller: Caller, permission: Permission) -> Result<bool> {
        let attributes = ResourceAttributes {
            group: Some("superagent.dev".into()),
            verb: Some(permission.verb.into()),
            resource: Some(permission.resource.into()),
            subresource: Some(permission.subresource.into()),
            namespace: Some(permission.namespace),
            name: permission.name,
            ..ResourceAttributes::default()
        };
        let spec = SubjectAccessReviewSpec {
            user: Some(caller.user),
            uid: caller.uid,
            groups: Some(caller.groups),
            extra: Some(caller.extra),
            resource_attributes: Some(attributes),
            non_resource_attributes: None,
        };
        let review = SubjectAccessReview { metadata: ObjectMeta::default(), spec, status: None };
        let reviewed = Api::all(self.0.clone()).create(&PostParams::default(), &review).await?;
        Ok(reviewed.status.is_some_and(|status| status.allowed))
    }
}
