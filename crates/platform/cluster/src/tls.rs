//! TLS 1.3 between the holders of one secret.
//!
//! Both ends derive the same Ed25519 key from the secret, and each accepts that key alone. So there
//! is no certificate to issue, and whoever merely relays the first handshake gets no further.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, DistinguishedName,
    Error, PeerIncompatible, ServerConfig, ServerConnection, SignatureScheme, version,
};

use crate::credentials::Token;
use crate::patience::{Patience, TICK, persist};

/// What precedes the seed in an Ed25519 key's PKCS #8 form.
const KEY_HEADER: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const READ_BYTES: usize = 128 * 1024;

pub(crate) struct Keys {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
}

impl Keys {
    pub(crate) fn new(seed: &Token) -> Result<Self, Error> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let private = PrivateKeyDer::Pkcs8([KEY_HEADER, seed].concat().into());
        let key = provider.key_provider.load_private_key(private)?;
        let public = key.public_key().expect("an Ed25519 key has one").to_vec();
        let identity = Arc::new(CertifiedKey::new(vec![public.clone().into()], key));
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Arc::new(SameKey { public, algorithms });

        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&version::TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone())
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(
                identity.clone(),
            )));
        client.resumption = Resumption::disabled();
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&version::TLS13])?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(identity)));
        server.send_tls13_tickets = 0;
        Ok(Self { client: client.into(), server: server.into() })
    }

    pub(crate) fn call(&self, stream: &TcpStream, patience: Patience) -> io::Result<Session> {
        let unchecked_name = ServerName::from(std::net::IpAddr::from(Ipv4Addr::UNSPECIFIED));
        let state = ClientConnection::new(self.client.clone(), unchecked_name);
        Session::begin(state.map_err(io::Error::other)?.into(), stream, patience)
    }

    pub(crate) fn answer(&self, stream: &TcpStream, patience: Patience) -> io::Result<Session> {
        let state = ServerConnection::new(self.server.clone());
        Session::begin(state.map_err(io::Error::other)?.into(), stream, patience)
    }
}

/// The cipher of one connection. Its lock is never held while a socket is waited for.
#[derive(Debug)]
pub(crate) struct Session(Mutex<rustls::Connection>);

/// Bytes that have been read and not yet decrypted.
#[derive(Debug, Default)]
pub(crate) struct Sealed {
    bytes: Vec<u8>,
    used: usize,
}

impl Session {
    fn begin(
        mut state: rustls::Connection,
        mut stream: &TcpStream,
        patience: Patience,
    ) -> io::Result<Self> {
        stream.set_read_timeout(Some(TICK))?;
        while state.is_handshaking() || state.wants_write() {
            persist(Some(patience), || state.complete_io(&mut stream))?;
        }
        stream.set_read_timeout(None)?;
        state.set_buffer_limit(None);
        Ok(Self(Mutex::new(state)))
    }

    /// Appends what to send in place of `plain`.
    pub(crate) fn seal(&self, plain: &[u8], sealed: &mut Vec<u8>) -> io::Result<()> {
        let mut state = self.0.lock();
        state.writer().write_all(plain)?;
        while state.wants_write() {
            state.write_tls(sealed)?;
        }
        Ok(())
    }

    /// Like [`Read::read`]. A timeout of the socket passes through, and loses nothing.
    pub(crate) fn read(
        &self,
        stream: &TcpStream,
        sealed: &mut Sealed,
        plain: &mut [u8],
    ) -> io::Result<usize> {
        loop {
            let mut state = self.0.lock();
            match state.reader().read(plain) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
            if sealed.used < sealed.bytes.len() {
                sealed.used += state.read_tls(&mut &sealed.bytes[sealed.used..])?;
                let processed = state.process_new_packets();
                processed.map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
                continue;
            }
            drop(state);
            sealed.bytes.clear();
            sealed.bytes.reserve(READ_BYTES);
            sealed.used = 0;
            if rustix::io::read(stream, rustix::buffer::spare_capacity(&mut sealed.bytes))? == 0 {
                return Ok(0);
            }
        }
    }
}

#[derive(Debug)]
struct SameKey {
    public: Vec<u8>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// The two verifier traits share these methods.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let key = self.public.as_slice().into();
            verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl SameKey {
    fn check(&self, shown: &CertificateDer<'_>) -> Result<(), Error> {
        (**shown == self.public).then_some(()).ok_or(CertificateError::UnknownIssuer.into())
    }
}

impl ServerCertVerifier for SameKey {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(shown).map(|()| ServerCertVerified::assertion())
    }

    signature_checks!();
}

impl ClientCertVerifier for SameKey {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(shown).map(|()| ClientCertVerified::assertion())
    }

    signature_checks!();
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::thread;
    use std::time::Duration;

    use super::*;

    const PATIENT: Patience = Patience { silence: Duration::from_secs(30), abort: &|| false };

    #[test]
    fn ends_with_different_keys_both_refuse() {
        let port = TcpListener::bind("127.0.0.1:0").unwrap();
        let caller = TcpStream::connect(port.local_addr().unwrap()).unwrap();
        let answering = thread::spawn(move || {
            Keys::new(&[1; _]).unwrap().answer(&port.accept().unwrap().0, PATIENT).is_ok()
        });
        assert!(Keys::new(&[2; _]).unwrap().call(&caller, PATIENT).is_err());
        drop(caller);
        assert!(!answering.join().unwrap());
    }

    #[test]
    fn a_listener_refuses_a_caller_that_accepts_its_key_but_holds_another() {
        let port = TcpListener::bind("127.0.0.1:0").unwrap();
        let caller = TcpStream::connect(port.local_addr().unwrap()).unwrap();
        let (ours, theirs) = (Keys::new(&[1; _]).unwrap(), Keys::new(&[2; _]).unwrap());
        let mut client = ClientConfig::clone(&ours.client);
        client.client_auth_cert_resolver = theirs.client.client_auth_cert_resolver.clone();
        let answering = thread::spawn(move || ours.answer(&port.accept().unwrap().0, PATIENT));
        let _ = Keys { client: client.into(), ..theirs }.call(&caller, PATIENT);
        assert!(answering.join().unwrap().is_err());
    }
}
