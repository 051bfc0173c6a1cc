//! The certificate with which the web UI and the Spark Connect server speak TLS.
//!
//! Their clients are browsers and other people's libraries, so they cannot derive a key from a
//! secret as the cluster's own processes do.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::hosts::secret::home;
use crate::{because, make_private_folder};

const KEY_START: &str = "-----BEGIN PRIVATE KEY-----";

/// A certificate chain and its private key.
pub struct Certificate {
    config: ServerConfig,
    /// The file that a client must be told to trust, if Firesteel signed it and could save it.
    pub file_to_trust: Option<PathBuf>,
}

impl Certificate {
    /// Reads PEM files. They may be the same file.
    pub fn from_files(chain: &Path, key: &Path) -> io::Result<Self> {
        let read = |file: &Path| fs::read(file).map_err(because(file.display()));
        Self::from_pem(&read(chain)?, &read(key)?)
    }

    /// One for these host names and addresses that vouches for itself.
    ///
    /// It is kept in the user's home, so that a client need only be told once to trust it. Without
    /// a home that can be written, as in many containers, it lasts as long as the process.
    pub fn self_signed(names: &[String]) -> io::Result<Self> {
        let fresh = generate(names)?;
        let (pem, file_to_trust) = match save_unless_known(names, &fresh) {
            Ok((pem, file)) => (pem, Some(file)),
            Err(_) => (fresh, None),
        };
        Ok(Self { file_to_trust, ..Self::from_pem(pem.as_bytes(), pem.as_bytes())? })
    }

    /// For a server that speaks this protocol, by its ALPN name.
    pub fn server_config(&self, protocol: &str) -> Arc<ServerConfig> {
        let mut config = self.config.clone();
        config.alpn_protocols = vec![protocol.into()];
        Arc::new(config)
    }

    fn from_pem(chain: &[u8], key: &[u8]) -> io::Result<Self> {
        let chain: Vec<_> =
            CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().unwrap_or_default();
        if chain.is_empty() {
            return Err(io::Error::other("there is no certificate in PEM format"));
        }
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| io::Error::other("there is no unencrypted private key in PEM format"))?;
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(io::Error::other)?;
        Ok(Self { config, file_to_trust: None })
    }
}

/// A certificate and then its key, as PEM.
fn generate(names: &[String]) -> io::Result<String> {
    let key = rcgen::KeyPair::generate().map_err(io::Error::other)?;
    let mut request = rcgen::CertificateParams::new(names).map_err(io::Error::other)?;
    // A client finds a trusted certificate by its subject, so no two may share one.
    let subject = format!("Firesteel {}", short_digest(key.public_key_raw()));
    request.distinguished_name.push(rcgen::DnType::CommonName, subject);
    request.extended_key_usages.push(rcgen::ExtendedKeyUsagePurpose::ServerAuth);
    let certificate = request.self_signed(&key).map_err(io::Error::other)?;
    Ok(certificate.pem() + &key.serialize_pem())
}

/// Gives the PEM that was saved first for these names, and a file with just its certificate.
fn save_unless_known(names: &[String], fresh: &str) -> io::Result<(String, PathBuf)> {
    let folder = home()?.join("certificates");
    make_private_folder(&folder)?;
    let stem = short_digest(names.join(" ").as_bytes());
    let private_file = folder.join(format!("{stem}.key"));
    let public_file = folder.join(format!("{stem}.crt"));
    let draft = |text: &str| {
        let mut draft = NamedTempFile::new_in(&folder)?;
        draft.write_all(text.as_bytes())?;
        io::Result::Ok(draft)
    };
    if let Err(taken) = draft(fresh)?.persist_noclobber(&private_file)
        && taken.error.kind() != ErrorKind::AlreadyExists
    {
        return Err(taken.error);
    }
    let pem = fs::read_to_string(private_file)?;
    let (certificate, _) = pem.split_once(KEY_START).ok_or(ErrorKind::InvalidData)?;
    draft(certificate)?.persist(&public_file)?;
    Ok((pem, public_file))
}

fn short_digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}
