//! The secret that workers share with the drivers that may use them.

use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};

use crate::because;
use crate::credentials::{Credentials, random_token};

const FILE_VARIABLE: &str = "FIRESTEEL_SECRET_FILE";
/// Whoever overhears a handshake can test guesses at leisure, so a password will not do.
const LEAST_BYTES: usize = 32;
pub(crate) const HOW_TO_MAKE_ONE: &str =
    "make one with `(umask 077; openssl rand -hex 32 > FILE)`, and copy it to each machine";

pub(crate) struct Secret {
    pub credentials: Credentials,
    /// False for the one that is made unasked, which serves one user on one machine.
    pub is_set_up: bool,
}

impl Secret {
    /// From `file`, or else the file that the environment names, or else the user's own.
    pub(crate) fn find(file: Option<&Path>) -> io::Result<Self> {
        let named = env::var_os(FILE_VARIABLE).filter(|name| !name.is_empty()).map(PathBuf::from);
        let chosen = file.map(Path::to_owned).or(named);
        let is_set_up = chosen.is_some();
        let file = chosen.map_or_else(loopback_secret, Ok)?;
        let context = format!("cannot use the secret in {}", file.display());
        Ok(Self { credentials: read(&file).map_err(because(context))?, is_set_up })
    }
}

fn read(file: &Path) -> io::Result<Credentials> {
    if fs::metadata(file)?.permissions().mode() & 0o007 != 0 {
        return Err(io::Error::other("every user can read it\nhint: restrict it with chmod 600"));
    }
    let bytes = fs::read(file)?;
    let secret = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    if secret.len() < LEAST_BYTES {
        let message = format!("it is shorter than {LEAST_BYTES} bytes\nhint: {HOW_TO_MAKE_ONE}");
        return Err(io::Error::other(message));
    }
    Ok(Credentials::with_secret(Sha256::digest(secret).into(), true)?.for_any_build())
}

/// The folder in which this user's Firesteel keeps things.
pub(crate) fn home() -> io::Result<PathBuf> {
    let home = env::home_dir().ok_or_else(|| io::Error::other("HOME is not set"))?;
    let folder = home.join(".firesteel");
    crate::make_private_folder(&folder)?;
    Ok(folder)
}

/// Keeps other users of this machine out of a worker on loopback.
fn loopback_secret() -> io::Result<PathBuf> {
    let folder = home()?;
    let (path, mut draft) =
        (folder.join("loopback-secret"), tempfile::NamedTempFile::new_in(folder)?);
    draft.write_all(hex::encode(random_token()?).as_bytes())?;
    match draft.persist_noclobber(&path) {
        Err(taken) if taken.error.kind() != ErrorKind::AlreadyExists => Err(taken.error),
        _ => Ok(path),
    }
}
