//! Tells whether two resolved paths lead to the same place, however each is spelt.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use crate::remote::{is_remote, split};

/// Whether `inner` is `outer`, or is inside it. Where that cannot be known, it says yes: one
/// NameNode can have many names.
pub fn may_contain(outer: &Path, inner: &Path) -> bool {
    match (is_remote(outer), is_remote(inner)) {
        (false, false) => {
            let (outer, inner) = (canonical(outer), canonical(inner));
            let is_outer =
                |folder: &Path| inode(folder).is_some_and(|it| Some(it) == inode(&outer));
            inner.starts_with(&outer) || inner.ancestors().any(is_outer)
        }
        (true, true) => {
            let ((outer_root, outer_key), (inner_root, inner_key)) = (split(outer), split(inner));
            store(outer_root) == store(inner_root) && Path::new(inner_key).starts_with(outer_key)
        }
        _ => false,
    }
}

/// Whether a change under one of the paths may be a change under the other.
pub fn may_overlap(one: &Path, other: &Path) -> bool {
    may_contain(one, other) || may_contain(other, one)
}

/// Whether both are known to be the same file or folder.
pub fn is_same_place(one: &Path, other: &Path) -> bool {
    let is_on_hdfs = one.to_str().is_some_and(|it| it.starts_with("hdfs:"));
    one == other || (!is_on_hdfs && may_contain(one, other) && may_contain(other, one))
}

/// A local path without links, as far as it exists. A remote path stays as it is.
pub(crate) fn canonical(path: &Path) -> PathBuf {
    if is_remote(path) {
        return path.to_owned();
    }
    for existing in path.ancestors() {
        if let (Ok(real), Ok(rest)) = (fs::canonicalize(existing), path.strip_prefix(existing)) {
            return simplify(&real.join(rest));
        }
    }
    path.to_owned()
}

/// An absolute path without `.`, and without each `..` that does not follow a link.
pub(crate) fn simplify(path: &Path) -> PathBuf {
    let mut simple = PathBuf::new();
    for component in path.components() {
        let goes_up = component == Component::ParentDir
            && simple.file_name().is_some()
            && !simple.is_symlink();
        if goes_up {
            simple.pop();
        } else {
            simple.push(component);
        }
    }
    simple
}

fn inode(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

/// The kind of store and the bucket that a root names. Every HDFS cluster counts as one.
fn store(root: &str) -> (&str, String) {
    let (scheme, authority) = root.split_once("://").unwrap_or((root, ""));
    match scheme {
        "hdfs" => (scheme, String::new()),
        "s3" | "s3a" | "s3n" => ("s3", authority.to_lowercase()),
        "abfs" | "abfss" => ("abfs", authority.to_lowercase()),
        _ => (scheme, authority.to_lowercase()),
    }
}
