//! The files that a driver hands out, each under the SHA-256 of its content.
//!
//! A courier sends a digest. The answer is the content in frames, then an empty frame.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use sha2::digest::Digest as _;

use crate::connection::Connection;

const FRAME_BYTES: usize = 256 * 1024;

/// Names a file by its content: 64 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    /// Copies `input` to `output`, and names what passed.
    pub(crate) fn copying(mut input: impl Read, mut output: impl Write) -> io::Result<Self> {
        let (mut hasher, mut buffer) = (Sha256::new(), vec![0; FRAME_BYTES]);
        loop {
            match input.read(&mut buffer)? {
                0 => return Ok(Self(hex::encode(hasher.finalize()))),
                count => {
                    hasher.update(&buffer[..count]);
                    output.write_all(&buffer[..count])?;
                }
            }
        }
    }

    /// Its digits, which are safe as a file's name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Digest {
    type Error = io::Error;

    fn try_from(text: String) -> io::Result<Self> {
        let is_valid = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_valid.then_some(Self(text)).ok_or_else(|| io::Error::other("not a SHA-256 digest"))
    }
}

#[derive(Clone)]
enum Content {
    File(PathBuf),
    Memory(Bytes),
}

/// What a driver has offered. A [`Listener`](crate::Listener) serves it to holders of the secret.
#[derive(Default)]
pub struct Depot(Mutex<HashMap<Digest, Content>>);

impl Depot {
    /// Offers a file, which must then stay as it is.
    pub fn offer_file(&self, path: &Path) -> io::Result<Digest> {
        let digest = File::open(path).and_then(|file| Digest::copying(file, io::sink()));
        let digest =
            digest.map_err(crate::because(format_args!("cannot send {}", path.display())))?;
        self.0.lock().insert(digest.clone(), Content::File(path.to_owned()));
        Ok(digest)
    }

    /// Offers bytes.
    pub fn offer(&self, bytes: Bytes) -> Digest {
        let digest = Digest(hex::encode(Sha256::digest(&bytes)));
        self.0.lock().insert(digest.clone(), Content::Memory(bytes));
        digest
    }

    pub(crate) fn serve(&self, connection: Connection) -> io::Result<()> {
        let (mut sender, mut receiver) = connection.split();
        let mut buffer = vec![0; FRAME_BYTES];
        loop {
            let asked = String::from_utf8_lossy(&receiver.receive(None)?).into_owned();
            let content = self.0.lock().get(&asked.try_into()?).cloned();
            let mut input: Box<dyn Read> = match content.ok_or(io::ErrorKind::NotFound)? {
                Content::File(path) => Box::new(File::open(path)?),
                Content::Memory(bytes) => Box::new(io::Cursor::new(bytes)),
            };
            loop {
                let count = input.read(&mut buffer)?;
                sender.send(&[&buffer[..count]], None)?;
                if count == 0 {
                    break;
                }
            }
            sender.flush(None)?;
        }
    }
}
