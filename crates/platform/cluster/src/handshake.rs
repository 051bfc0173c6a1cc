//! The three fixed-size messages by which two processes prove that they belong together.
//!
//! ```text
//! listener -> caller   challenge: protocol, listener's nonce
//! caller -> listener   response:  caller's nonce, build id, signature
//! listener -> caller   verdict:   one byte, signature
//! ```
//!
//! Each signature is an HMAC-SHA256 over the signer's role, both nonces and the rest of its
//! message, so none can be replayed or reflected. The listener signs nothing for a caller without
//! the secret. TLS, where it is used, starts after the verdict. Nothing here touches a socket.

use std::io::{self, ErrorKind};

use crate::credentials::{ANY_BUILD, Credentials, Token, random_token};

const PROTOCOL: Token = *b"Firesteel cluster handshake v1\r\n";
const CALLER: &[u8] = b"caller";
const LISTENER: &[u8] = b"listener";

const WELCOME: u8 = 0;
const WRONG_SECRET: u8 = 1;
const OTHER_BUILD: u8 = 2;

pub(crate) type Challenge = [Token; 2];
pub(crate) type Response = [Token; 3];
pub(crate) type Verdict = [u8; 1 + size_of::<Token>()];

pub(crate) fn challenge() -> io::Result<Challenge> {
    Ok([PROTOCOL, random_token()?])
}

pub(crate) fn respond(credentials: &Credentials, challenge: &Challenge) -> io::Result<Response> {
    let [protocol, their_nonce] = challenge;
    if *protocol != PROTOCOL {
        let message = "the peer is not a Firesteel process of this version";
        return Err(io::Error::new(ErrorKind::InvalidData, message));
    }
    let (nonce, build) = (random_token()?, credentials.build);
    Ok([nonce, build, credentials.sign(&[CALLER, their_nonce, &nonce, &build])])
}

pub(crate) fn judge(
    credentials: &Credentials,
    challenge: &Challenge,
    answer: &Response,
) -> Verdict {
    let ([_, nonce], [their_nonce, build, signature]) = (challenge, answer);
    let mut verdict: Verdict = [WRONG_SECRET; _];
    if credentials.verify(&[CALLER, nonce, their_nonce, build], signature) {
        let is_known = [credentials.build, ANY_BUILD].contains(build);
        let decision = if is_known { WELCOME } else { OTHER_BUILD };
        verdict[0] = decision;
        verdict[1..].copy_from_slice(&credentials.sign(&[
            LISTENER,
            nonce,
            their_nonce,
            &[decision],
        ]));
    }
    verdict
}

/// Whether a welcome caller may only fetch from the depot.
pub(crate) fn is_courier(credentials: &Credentials, [_, build, _]: &Response) -> bool {
    *build != credentials.build
}

pub(crate) fn is_welcome(verdict: &Verdict) -> bool {
    verdict[0] == WELCOME
}

/// The caller's check that it is welcome, and that the listener knows the secret too.
pub(crate) fn confirm(
    credentials: &Credentials,
    [_, their_nonce]: &Challenge,
    [nonce, ..]: &Response,
    verdict: &Verdict,
) -> io::Result<()> {
    let (decision, signature) = verdict.split_at(1);
    if !credentials.verify(&[LISTENER, their_nonce, nonce, decision], signature) {
        let message = "the peer has a different secret";
        Err(io::Error::new(ErrorKind::PermissionDenied, message))
    } else if is_welcome(verdict) {
        Ok(())
    } else {
        let message = "the peer runs a different build of Firesteel";
        Err(io::Error::new(ErrorKind::Unsupported, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_different_build_is_refused_and_named() {
        let ours = Credentials::generate().unwrap();
        let theirs = Credentials { build: [7; _], ..ours.clone() };
        let challenge = challenge().unwrap();
        let response = respond(&theirs, &challenge).unwrap();
        let verdict = judge(&ours, &challenge, &response);
        assert!(!is_welcome(&verdict));
        let error = confirm(&theirs, &challenge, &response, &verdict).unwrap_err();
        assert!(error.to_string().contains("different build"), "{error}");
    }

    #[test]
    fn a_response_or_verdict_from_an_earlier_handshake_is_refused() {
        let credentials = Credentials::generate().unwrap();
        let first = challenge().unwrap();
        let response = respond(&credentials, &first).unwrap();
        let verdict = judge(&credentials, &first, &response);
        confirm(&credentials, &first, &response, &verdict).unwrap();

        assert!(!is_welcome(&judge(&credentials, &challenge().unwrap(), &response)));
        let later = respond(&credentials, &first).unwrap();
        confirm(&credentials, &first, &later, &verdict).unwrap_err();
    }
}
