//! The certificate authority that commands trust. It lives as long as the daemon, and its key is never written.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
/// Most of these replace a tool's own list, so the file holds the system's certificates too.
pub(super) const BUNDLE_VARIABLES: [&str; 9] = [
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
    "npm_config_cafile",
];

pub(super) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new(bundle: &Path) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Superagent credential proxy");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        let mut candidates =
            std::env::var("SSL_CERT_FILE").into_iter().chain(SYSTEM_BUNDLES.map(String::from));
        let system = candidates.find_map(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
        std::fs::write(bundle, issuer.pem() + &system)
            .with_context(|| format!("cannot write {}", bundle.display()))?;
        Ok(Self(issuer))
    }

    pub fn posing_as(&self, host: &str) -> Result<TlsAcceptor> {
        let (mut params, key) =
            (CertificateParams::new([host.trim_matches(['[', ']']).to_owned()])?, KeyPair::generate()?);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python demands the first, and macOS a short life.
        params.use_authority_key_identifier_extension = true;
        (params.not_before, params.not_after) =
            ((SystemTime::now() - DAY).into(), (SystemTime::now() + DAY).into());
        let chain = vec![params.signed_by(&key, &self.0)?.der().clone()];
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let provider = CryptoProvider::get_default().context("TLS is not set up")?.clone();
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        Ok(Arc::new(config.with_no_client_auth().with_single_cert(chain, key)?).into())
    }
}
