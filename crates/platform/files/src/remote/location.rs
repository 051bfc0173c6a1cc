//! The URIs of remote files. They are kept in paths, so that joining and comparing work as usual.

use std::path::{Path, PathBuf};

use super::Hadoop;
use crate::error::Problem;

const SCHEMES: [&str; 7] = ["abfs", "abfss", "gs", "hdfs", "s3", "s3a", "s3n"];

/// Whether a resolved path is on another file system than this machine's.
pub fn is_remote(path: &Path) -> bool {
    !path.is_absolute() && path.to_str().and_then(scheme).is_some()
}

/// A resolved path as Spark shows it, which resolves to the same again.
pub fn uri(path: &Path) -> String {
    format!("{}{}", if is_remote(path) { "" } else { "file:" }, path.display())
}

/// The same as a proper URI, in which a space is `%20`. As in Java, letters of any script stay.
pub fn escaped_uri(path: &Path) -> String {
    let mut escaped = String::new();
    for character in uri(path).chars() {
        let is_plain = match character.is_ascii() {
            true => character.is_ascii_alphanumeric() || "_-!.~'()*,;:$&+=/@".contains(character),
            false => !character.is_control() && !character.is_whitespace(),
        };
        if is_plain {
            escaped.push(character);
        } else {
            for byte in character.to_string().bytes() {
                escaped += &format!("%{byte:02X}");
            }
        }
    }
    escaped
}

/// The root and the key of a remote path.
pub(crate) fn split(path: &Path) -> (&str, &str) {
    let text = path.to_str().unwrap_or_default();
    let key_at = text.match_indices('/').nth(2).map_or(text.len(), |(at, _)| at);
    (&text[..key_at], text[key_at..].trim_matches('/'))
}

/// The one spelling of a remote path. Nothing, for a local one.
pub(crate) fn normalise(path: &Path, hadoop: &Hadoop) -> Result<Option<PathBuf>, Problem> {
    // The second is its name in Hadoop 1, which later versions still honour.
    let usual = hadoop.get("fs.defaultFS").or_else(|| hadoop.get("fs.default.name"));
    let usual = usual.map(|root| root.trim_end_matches('/'));
    let text = path.to_string_lossy();
    if let Some(root) = usual.filter(|root| !names_a_scheme(&text) && !is_supported(root)) {
        return Err(Problem::new(
            format!("this path is on fs.defaultFS, which is {root}, and that is not supported"),
            "name the file system in the path, as in hdfs://namenode:8020/data or file:///data",
        ));
    }
    let usual = usual.filter(|root| scheme(root).is_some());
    if path.to_str().is_none() && (usual.is_some() || scheme(&text).is_some()) {
        if text.starts_with("file:") {
            return Ok(None);
        }
        return Err(Problem::new("a remote path must be UTF-8", "use file:// for a local path"));
    }
    let text = &*text;
    let whole = match (scheme(text), usual) {
        (Some((scheme, rest)), _) if rest.starts_with("//") && !rest.starts_with("///") => {
            format!("{scheme}:{rest}")
        }
        (Some((scheme, rest)), Some(root)) if root.starts_with(scheme) => format!("{root}{rest}"),
        (Some((scheme, _)), _) => {
            let (what, example) = match scheme {
                "hdfs" => ("NameNode", "hdfs://namenode:8020/data, or set HADOOP_CONF_DIR"),
                _ => ("bucket", "s3a://bucket/data"),
            };
            let cause = format!("this URI names no {what}");
            return Err(Problem::new(cause, format!("write it as in {example}")));
        }
        (None, Some(root)) if text.starts_with('/') => format!("{root}{text}"),
        (None, Some(root)) if !text.is_empty() && !names_a_scheme(text) => {
            format!("{root}/user/{}/{text}", hadoop.get("user.name").map_or("", String::as_str))
        }
        (None, _) => return Ok(None),
    };
    let (root, key) = split(Path::new(&whole));
    if root.contains('@') && !root.starts_with("abfs") {
        let hint = "give them in spark.hadoop.fs.s3a.access.key and .secret.key";
        return Err(Problem::new("a URI may not hold credentials", hint));
    }
    let mut names = vec![root];
    for name in key.split('/') {
        match name {
            "" | "." => {}
            ".." => names.truncate((names.len() - 1).max(1)),
            _ => names.push(name),
        }
    }
    Ok(Some(names.join("/").into()))
}

/// Whether `fs.defaultFS` names this machine, or a file system that we have.
fn is_supported(root: &str) -> bool {
    let is_local = ["", "file:", "file://localhost", "local"].contains(&&*root.to_lowercase());
    is_local || root.starts_with("file:///") || scheme(root).is_some()
}

fn names_a_scheme(text: &str) -> bool {
    text.split_once(":/").is_some_and(|(before, _)| !before.contains('/'))
}

/// A scheme that we have, and what follows its colon.
fn scheme(text: &str) -> Option<(&'static str, &str)> {
    let (given, rest) = text.split_once(':').filter(|(_, rest)| rest.starts_with('/'))?;
    SCHEMES.into_iter().find(|known| known.eq_ignore_ascii_case(given)).map(|known| (known, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_on_the_default_file_system_unless_it_names_another() {
        let hadoop = [("fs.defaultFS", "hdfs://nn:8020/"), ("user.name", "ada")];
        let hadoop = Hadoop::from(hadoop.map(|(key, value)| (key.into(), value.into())));
        for (given, meant) in [
            ("/data//a/", Some("hdfs://nn:8020/data/a")),
            ("logs/../x", Some("hdfs://nn:8020/user/ada/x")),
            ("hdfs:///data", Some("hdfs://nn:8020/data")),
            ("S3A://bucket/../k", Some("s3a://bucket/k")),
            ("file:///tmp", None),
        ] {
            let found = normalise(Path::new(given), &hadoop).unwrap();
            assert_eq!(found.as_deref().and_then(Path::to_str), meant);
        }
        assert!(normalise(Path::new("/data"), &Hadoop::new()).unwrap().is_none());
        assert!(normalise(Path::new("hdfs:///data"), &Hadoop::new()).is_err());
    }
}
