//! What a process must hold to join an application: its secret, and the same compiled code.

use std::sync::Arc;
use std::{fmt, fs, io};

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use crate::process::Program;
use crate::tls::Keys;

/// A secret, a nonce, a build id or a signature: all have 256 bits.
pub(crate) type Token = [u8; 32];

/// Stands for a build id where no code offsets are exchanged. It is the version of all that passes
/// between builds: a worker's messages, the depot's, and invitations.
pub(crate) const ANY_BUILD: Token = *b"Firesteel worker and courier v1\n";

/// An application's secret, and the identity of the code that this process runs.
#[derive(Clone)]
pub struct Credentials {
    pub(crate) secret: Token,
    pub(crate) build: Token,
    pub(crate) tls: Option<Arc<Keys>>,
}

impl Credentials {
    /// Makes a fresh random secret, for an application that stays on this machine.
    pub fn generate() -> io::Result<Self> {
        Self::with_secret(random_token()?, false)
    }

    /// The same, for one that crosses a network. Its connections use TLS.
    pub fn generate_encrypted() -> io::Result<Self> {
        Self::with_secret(random_token()?, true)
    }

    /// What a manager puts in the file that [`Invitation::role`](crate::Invitation::role) names.
    pub fn secret_text(&self) -> String {
        hex::encode(self.secret)
    }

    pub(crate) fn with_secret(secret: Token, is_encrypted: bool) -> io::Result<Self> {
        let plain = Self { secret, build: this_build()?, tls: None };
        let keys = is_encrypted.then(|| Keys::new(&plain.sign(&[b"the seed of the TLS key"])));
        Ok(Self { tls: keys.transpose().map_err(io::Error::other)?.map(Arc::new), ..plain })
    }

    pub(crate) fn for_any_build(&self) -> Self {
        Self { build: ANY_BUILD, ..self.clone() }
    }

    pub(crate) fn sign(&self, message: &[&[u8]]) -> Token {
        self.mac(message).finalize().into_bytes().into()
    }

    /// Compares in constant time.
    pub(crate) fn verify(&self, message: &[&[u8]], signature: &[u8]) -> bool {
        self.mac(message).verify_slice(signature).is_ok()
    }

    fn mac(&self, message: &[&[u8]]) -> Hmac<Sha256> {
        let mut mac = Hmac::new_from_slice(&self.secret).expect("HMAC takes a key of any length");
        message.iter().for_each(|part| Mac::update(&mut mac, part));
        mac
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Credentials").finish_non_exhaustive()
    }
}

pub(crate) fn random_token() -> io::Result<Token> {
    let mut token = Token::default();
    getrandom::fill(&mut token)?;
    Ok(token)
}

fn this_build() -> io::Result<Token> {
    if let Some(id) = buildid::build_id() {
        return Ok(Sha256::digest(id).into());
    }
    // Some linkers write no build id.
    Ok(Sha256::digest(fs::read(Program::this_program()?.path)?).into())
}
