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

/// The root and the key of a remote path.
pub(crate) fn split(path: &Path) -> (&str, &str) {
    let text = path.to_str().unwrap_or_default();
    let key_at = text.match_indices('/').nth(2).map_or(text.len(), |(at, _)| at);
    (&text[..key_at], text[key_at..].trim_matches('/'))
}

/// The one spelling of a remote path. Nothing, for a local one.
pub(crate) fn normalise(path: &Path, hadoop: &Hadoop) -> Result<Option<PathBuf>, Problem> {
    let usual = hadoop.get("fs.defaultFS").map(|root| root.trim_end_matches('/'));
    let usual = usual.filter(|root| scheme(root).is_some());
    let Some(text) = path.to_str() else { return Ok(None) };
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
        (None, Some(root)) if !text.is_empty() && !text.contains(":/") => {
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
