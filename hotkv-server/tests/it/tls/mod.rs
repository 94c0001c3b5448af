//! TLS, with certificates that are made for each test.

mod clients;
#[cfg(feature = "cluster")]
mod cluster;
mod links;

use std::fs;
use std::io::{self, BufReader, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion,
};
use tempfile::TempDir;

use crate::support::{Client, Embedded, PATIENCE, Value};

/// A certificate authority. Every one has the same name, and a key of its own.
struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
    /// The path of its certificate.
    file: String,
}

/// The paths of a certificate and its key.
struct Identity {
    cert: String,
    key: String,
}

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "authority");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let mut authority = Self { issuer, folder: TempDir::new().unwrap(), file: String::new() };
        authority.file = authority.save(&authority.issuer.pem());
        authority
    }

    fn issue(&self) -> Identity {
        self.issue_with("127.0.0.1", |_| ())
    }

    fn issue_expired(&self) -> Identity {
        self.issue_with("127.0.0.1", |params| params.not_after = rcgen::date_time_ymd(2001, 1, 1))
    }

    fn issue_with(&self, host: &str, change: impl FnOnce(&mut CertificateParams)) -> Identity {
        let (mut params, key) =
            (CertificateParams::new([host.into()]).unwrap(), KeyPair::generate().unwrap());
        change(&mut params);
        let cert = params.signed_by(&key, &self.issuer).unwrap().pem();
        Identity { cert: self.save(&cert), key: self.save(&key.serialize_pem()) }
    }

    fn save(&self, text: &str) -> String {
        let count = fs::read_dir(&self.folder).unwrap().count();
        let path = self.folder.path().join(format!("{count}.pem"));
        fs::write(&path, text).unwrap();
        path.to_str().unwrap().into()
    }

    /// The settings of a server that trusts this authority, followed by `others`.
    fn settings<'a>(
        &'a self,
        own: &'a Identity,
        others: &[(&'a str, &'a str)],
    ) -> Vec<(&'a str, &'a str)> {
        let files = [
            ("tls-ca-cert-file", &*self.file),
            ("tls-cert-file", &own.cert),
            ("tls-key-file", &own.key),
        ];
        [&files, others].concat()
    }

    /// Starts such a server, and returns it with its port for TLS.
    fn serve(&self, own: &Identity, others: &[(&str, &str)]) -> (Embedded, u16) {
        Embedded::with_second_port("tls-port", &self.settings(own, others))
    }

    /// A client that trusts this authority. Its handshake is part of its first request.
    fn connect(&self, port: u16, own: Option<&Identity>) -> SecureClient {
        self.connect_with(port, own, rustls::ALL_VERSIONS)
    }

    fn connect_with(
        &self,
        port: u16,
        own: Option<&Identity>,
        versions: &[&'static SupportedProtocolVersion],
    ) -> SecureClient {
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).unwrap();
        #[expect(deprecated, reason = "the provider that the server has")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder =
            ClientConfig::builder_with_provider(provider).with_protocol_versions(versions);
        let builder = builder.unwrap().with_root_certificates(roots);
        let config = match own {
            None => builder.with_no_client_auth(),
            Some(Identity { cert, key }) => {
                let chain = vec![CertificateDer::from_pem_file(cert).unwrap()];
                builder
                    .with_client_auth_cert(chain, PrivateKeyDer::from_pem_file(key).unwrap())
                    .unwrap()
            }
        };
        let session = ClientConnection::new(Arc::new(config), "127.0.0.1".try_into().unwrap());
        let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        SecureClient(BufReader::new(StreamOwned::new(session.unwrap(), socket)))
    }
}

struct SecureClient(BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl SecureClient {
    fn send(&mut self, line: &str) -> io::Result<()> {
        self.0.get_mut().write_all(&Client::encode(&line.split(' ').collect::<Vec<_>>()))?;
        self.0.get_mut().flush()
    }

    fn read(&mut self) -> io::Result<Value> {
        Value::read(&mut self.0)
    }

    fn run(&mut self, line: &str) -> io::Result<Value> {
        self.send(line).and_then(|()| self.read())
    }

    fn gets_in(mut self) -> bool {
        self.run("PING").is_ok_and(|reply| reply == "+PONG")
    }
}
