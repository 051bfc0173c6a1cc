//! What a process must hold to join an application: its secret, and the same compiled code.

use std::os::unix::fs::MetadataExt;
use std::{fmt, fs, io};

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use crate::process::Program;

/// A secret, a nonce, a build id or a signature: all have 256 bits.
pub(crate) type Token = [u8; 32];

/// An application's secret, and the identity of the code that this process runs.
#[derive(Clone)]
pub struct Credentials {
    pub(crate) secret: Token,
    pub(crate) build: Token,
}

impl Credentials {
    /// Makes a fresh random secret, for a new application.
    pub fn generate() -> io::Result<Self> {
        Self::with_secret(random_token()?)
    }

    pub(crate) fn with_secret(secret: Token) -> io::Result<Self> {
        Ok(Self { secret, build: this_build()? })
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
    // Some linkers write no build id. Then the very same file counts as the same build.
    let file = fs::metadata(Program::this_program()?.path)?;
    let identity = (file.dev(), file.ino(), file.len(), file.mtime(), file.mtime_nsec());
    Ok(Sha256::digest(format!("{identity:?}")).into())
}
