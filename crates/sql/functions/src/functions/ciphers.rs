//! AES. An initialisation vector goes before the ciphertext.

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit};
use aes::{Aes128, Aes192, Aes256};
use aes_gcm::AesGcm;
use aes_gcm::aead::consts::U12;
use aes_gcm::aead::{Aead, Payload};
use firesteel_types::{Result, runtime};

use crate::registry::{Registry, Role};

pub(super) fn register(r: &mut Registry) {
    r.add(
        "aes_decrypt",
        "bytes, bytes, string='GCM', string='DEFAULT', bytes='' -> binary?",
        |c| {
            c.map(|input: &[u8], key: &[u8], mode: &str, padding: &str, context: &[u8]| {
                let (iv, input) = input
                    .split_at_checked(iv_length(mode, padding, context)?)
                    .ok_or_else(failed)?;
                transform(false, input, key, iv, context)
            })
        },
    );
    r.tries("try_aes_decrypt");
    r.role = Role::Volatile;
    r.add(
        "aes_encrypt",
        "bytes, bytes, string='GCM', string='DEFAULT', bytes='', bytes='' -> binary?",
        |c| {
            c.map(
                |input: &[u8],
                 key: &[u8],
                 mode: &str,
                 padding: &str,
                 given: &[u8],
                 context: &[u8]| {
                    let length = iv_length(mode, padding, context)?;
                    let iv = if given.is_empty() {
                        rand::random::<[u8; 16]>()[..length].to_vec()
                    } else {
                        given.to_vec()
                    };
                    if iv.len() != length {
                        return Err(runtime!(
                            "INVALID_PARAMETER_VALUE.AES_IV_LENGTH",
                            "{mode} takes an initialisation vector of {length} bytes."
                        ));
                    }
                    Ok([iv.clone(), transform(true, input, key, &iv, context)?].concat())
                },
            )
        },
    );
}

fn failed() -> firesteel_types::Error {
    runtime!(
        "INVALID_PARAMETER_VALUE.AES_CRYPTO_ERROR",
        "A value cannot be decrypted with this key and mode."
    )
}

/// Each mode has a length of its own.
fn iv_length(mode: &str, padding: &str, context: &[u8]) -> Result<usize> {
    let is = |name: &str, own_padding: &str| {
        mode.eq_ignore_ascii_case(name)
            && ["DEFAULT", own_padding].iter().any(|it| it.eq_ignore_ascii_case(padding))
    };
    match context {
        _ if is("GCM", "NONE") => Ok(12),
        [] if is("CBC", "PKCS") => Ok(16),
        [] if is("ECB", "PKCS") => Ok(0),
        _ => Err(runtime!(
            "UNSUPPORTED_FEATURE.AES_MODE",
            "AES has GCM without padding, and CBC and ECB with PKCS padding and no associated data."
        )),
    }
}

fn transform(encrypts: bool, msg: &[u8], key: &[u8], iv: &[u8], aad: &[u8]) -> Result<Vec<u8>> {
    macro_rules! with {
        ($cipher:ty) => {
            (|| match (iv.len(), encrypts) {
                (0, true) => Some(
                    ecb::Encryptor::<$cipher>::new_from_slice(key)
                        .ok()?
                        .encrypt_padded_vec::<Pkcs7>(msg),
                ),
                (0, false) => ecb::Decryptor::<$cipher>::new_from_slice(key)
                    .ok()?
                    .decrypt_padded_vec::<Pkcs7>(msg)
                    .ok(),
                (16, true) => Some(
                    cbc::Encryptor::<$cipher>::new_from_slices(key, iv)
                        .ok()?
                        .encrypt_padded_vec::<Pkcs7>(msg),
                ),
                (16, false) => cbc::Decryptor::<$cipher>::new_from_slices(key, iv)
                    .ok()?
                    .decrypt_padded_vec::<Pkcs7>(msg)
                    .ok(),
                (_, true) => AesGcm::<$cipher, U12>::new_from_slice(key)
                    .ok()?
                    .encrypt(iv.try_into().ok()?, Payload { msg, aad })
                    .ok(),
                (_, false) => AesGcm::<$cipher, U12>::new_from_slice(key)
                    .ok()?
                    .decrypt(iv.try_into().ok()?, Payload { msg, aad })
                    .ok(),
            })()
        };
    }
    match key.len() {
        16 => with!(Aes128),
        24 => with!(Aes192),
        32 => with!(Aes256),
        other => {
            return Err(runtime!(
                "INVALID_PARAMETER_VALUE.AES_KEY_LENGTH",
                "An AES key has 16, 24 or 32 bytes, not {other}."
            ));
        }
    }
    .ok_or_else(failed)
}
