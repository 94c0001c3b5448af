//! From the settings to rustls's configurations.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::crypto::{CryptoProvider, ring};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, RootCertStore, ServerConfig, SupportedProtocolVersion, version};

use super::any_name::AnyName;
use super::pem;
use crate::config::ClientCertificates;
use crate::{Config, Error};

pub(super) struct Setup {
    /// For `tls-port`, if it is set.
    pub(super) accepting: Option<Arc<ServerConfig>>,
    /// For links to other servers, if they use TLS.
    pub(super) dialing: Option<Arc<ClientConfig>>,
}

impl Setup {
    pub(super) fn new(config: &Config) -> Result<Self, Error> {
        let provider = Arc::new(provider(&config.tls_ciphersuites)?);
        let parts = Parts { config, provider, versions: versions(&config.tls_protocols)? };
        Ok(Self {
            accepting: (config.tls_port != 0).then(|| parts.accepting()).transpose()?,
            dialing: config.links_use_tls().then(|| parts.dialing()).transpose()?,
        })
    }
}

/// What the two directions have in common.
struct Parts<'a> {
    config: &'a Config,
    provider: Arc<CryptoProvider>,
    versions: Vec<&'static SupportedProtocolVersion>,
}

impl Parts<'_> {
    fn accepting(&self) -> Result<Arc<ServerConfig>, Error> {
        let identity = self.own_identity()?;
        let identity = identity.ok_or_else(|| unfit("tls-port needs tls-cert-file"))?;
        let verifier = || {
            let roots = self.roots("tls-auth-clients, unless it is no,")?;
            Ok::<_, Error>(WebPkiClientVerifier::builder_with_provider(
                roots,
                self.provider.clone(),
            ))
        };
        let verifier = match self.config.tls_auth_clients {
            ClientCertificates::Required => verifier()?.build(),
            ClientCertificates::Optional => verifier()?.allow_unauthenticated().build(),
            ClientCertificates::Ignored => Ok(WebPkiClientVerifier::no_client_auth()),
        };
        let mut accepting = ServerConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&self.versions)
            .map_err(unfit)?
            .with_client_cert_verifier(verifier.map_err(unfit)?)
            .with_cert_resolver(identity);
        accepting.ignore_client_order = self.config.tls_prefer_server_ciphers;
        if !self.config.tls_session_caching {
            accepting.session_storage = Arc::new(NoServerSessionStorage {});
        }
        Ok(Arc::new(accepting))
    }

    fn dialing(&self) -> Result<Arc<ClientConfig>, Error> {
        let config = self.config;
        let roots = self.roots("a link over TLS")?;
        let verifier = WebPkiServerVerifier::builder_with_provider(roots, self.provider.clone());
        let verifier = verifier.build().map_err(unfit)?;
        let builder = ClientConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&self.versions)
            .map_err(unfit)?;
        let builder = match config.tls_check_hostname {
            true => builder.with_webpki_verifier(verifier),
            false => {
                builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyName(verifier)))
            }
        };
        let (chain, key) = (&config.tls_client_cert_file, &config.tls_client_key_file);
        let identity = match self.identity("tls-client", chain, key)? {
            None => self.own_identity()?,
            identity => identity,
        };
        Ok(Arc::new(match identity {
            Some(identity) => builder.with_client_cert_resolver(identity),
            None => builder.with_no_client_auth(),
        }))
    }

    fn own_identity(&self) -> Result<Option<Arc<SingleCertAndKey>>, Error> {
        self.identity("tls", &self.config.tls_cert_file, &self.config.tls_key_file)
    }

    fn identity(
        &self,
        prefix: &str,
        chain: &Option<PathBuf>,
        key: &Option<PathBuf>,
    ) -> Result<Option<Arc<SingleCertAndKey>>, Error> {
        match [chain, key].map(|path| path.as_ref().map(|path| self.config.dir.join(path))) {
            [Some(chain), Some(key)] => {
                Ok(Some(Arc::new(pem::identity(&chain, &key, &self.provider)?.into())))
            }
            [None, None] => Ok(None),
            _ => Err(unfit(format_args!("{prefix}-cert-file and {prefix}-key-file go together"))),
        }
    }

    fn roots(&self, purpose: &str) -> Result<Arc<RootCertStore>, Error> {
        let (config, mut roots) = (self.config, RootCertStore::empty());
        if let Some(file) = &config.tls_ca_cert_file {
            pem::trust_file(&mut roots, &config.dir.join(file))?;
        }
        if let Some(folder) = &config.tls_ca_cert_dir {
            pem::trust_folder(&mut roots, &config.dir.join(folder))?;
        }
        if roots.is_empty() {
            return Err(unfit(format_args!("{purpose} needs tls-ca-cert-file or tls-ca-cert-dir")));
        }
        Ok(Arc::new(roots))
    }
}

/// ring's cryptography, with only the suites of TLS 1.3 that are listed, if any are.
fn provider(listed: &str) -> Result<CryptoProvider, Error> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
    let mut provider = ring::default_provider();
    if listed.is_empty() {
        return Ok(provider);
    }
    let suites = std::mem::take(&mut provider.cipher_suites).into_iter();
    let (new, old): (Vec<_>, Vec<_>) = suites.partition(|suite| suite.tls13().is_some());
    for name in listed.split(':') {
        let own_name = name.to_ascii_uppercase().replacen("TLS_", "TLS13_", 1);
        let suite = new.iter().find(|suite| suite.suite().as_str() == Some(&own_name));
        let unknown = || unfit(format_args!("tls-ciphersuites: {name:?} is not supported"));
        provider.cipher_suites.push(*suite.ok_or_else(unknown)?);
    }
    provider.cipher_suites.extend(old);
    Ok(provider)
}

fn versions(listed: &str) -> Result<Vec<&'static SupportedProtocolVersion>, Error> {
    let named = |name: &str| match name.to_ascii_lowercase().as_str() {
        "tlsv1.2" => Ok(&version::TLS12),
        "tlsv1.3" => Ok(&version::TLS13),
        _ => Err(unfit(format_args!("tls-protocols: {name:?} is not TLSv1.2 or TLSv1.3"))),
    };
    match listed.trim() {
        "" => Ok(rustls::DEFAULT_VERSIONS.to_vec()),
        listed => listed.split_whitespace().map(named).collect(),
    }
}

fn unfit(reason: impl Display) -> Error {
    Error::Tls(reason.to_string())
}
