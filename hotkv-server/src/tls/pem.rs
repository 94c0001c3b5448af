//! Reading certificates and keys.

use std::fs;
use std::path::Path;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{Error as TlsError, RootCertStore};

use crate::Error;

/// A chain of certificates, with the key of the first.
pub(super) fn identity(
    chain: &Path,
    key: &Path,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, Error> {
    let certificates = certificates(chain)?;
    // The parser's own message may quote a line of the key.
    let secret = PrivateKeyDer::from_pem_slice(&read(key)?)
        .map_err(|_| unusable(key, "it holds no unencrypted private key in PEM format"))?;
    CertifiedKey::from_der(certificates, secret, provider).map_err(|error| match error {
        TlsError::InconsistentKeys(_) => {
            unusable(key, format_args!("it is not the key of {}", chain.display()))
        }
        TlsError::InvalidCertificate(cause) => {
            unusable(chain, format_args!("it is not a valid X.509 v3 certificate: {cause}"))
        }
        other => unusable(key, other),
    })
}

/// Trusts every certificate in a file.
pub(super) fn trust_file(roots: &mut RootCertStore, file: &Path) -> Result<(), Error> {
    let mut certificates = certificates(file)?.into_iter();
    certificates.try_for_each(|it| roots.add(it)).map_err(|error| unusable(file, error))
}

/// Trusts every certificate in a folder, which may hold other things as well.
pub(super) fn trust_folder(roots: &mut RootCertStore, folder: &Path) -> Result<(), Error> {
    let entries = fs::read_dir(folder).map_err(Error::doing("read", folder.display()))?;
    let files = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file());
    match roots.add_parsable_certificates(files.flat_map(|file| certificates(&file)).flatten()) {
        (0, _) => Err(unusable(folder, NO_CERTIFICATE)),
        _ => Ok(()),
    }
}

const NO_CERTIFICATE: &str = "it holds no certificate in PEM format";

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_slice_iter(&read(file)?).collect::<Result<Vec<_>, pem::Error>>() {
        Ok(found) if found.is_empty() => Err(unusable(file, NO_CERTIFICATE)),
        Ok(found) => Ok(found),
        Err(_) => Err(unusable(file, "it is not well-formed PEM")),
    }
}

fn read(file: &Path) -> Result<Vec<u8>, Error> {
    let bytes = fs::read(file).map_err(Error::doing("read", file.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn unusable(path: &Path, reason: impl std::fmt::Display) -> Error {
    Error::Tls(format!("{}: {reason}", path.display()))
}
