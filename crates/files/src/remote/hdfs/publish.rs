//! Publishes a save on HDFS, which can rename in one step but cannot exchange two paths.
//!
//! Old data waits beside the staging folder until the new is in place, so a crash loses neither.

use std::collections::BTreeMap;
use std::io;

use super::{Hdfs, convert, path};
use crate::output::Publication;
use crate::remote::{FileSystem, Save, for_all, join, split};

pub(super) fn publish(hdfs: &Hdfs, save: &Save) -> io::Result<()> {
    let Save { target, staging, publication, files } = *save;
    let staged = BTreeMap::from_iter(
        hdfs.list(staging)?.into_iter().map(|(it, status)| (join(staging, it), status.len)),
    );
    if let Some(file) = files.iter().find(|it| staged.get(split(&it.staged).1) != Some(&it.len)) {
        return Err(io::Error::other(format!(
            "{} is not as its task left it",
            file.name.display()
        )));
    }
    let (complete, aside) = (join(staging, "complete"), format!("{staging}.old"));
    for_all(publication.folders(files), async |folder| {
        hdfs.client.mkdirs(&path(&join(&complete, folder)), 0o777, true).await.map_err(convert)
    })?;
    for_all(files, async |file| {
        let (from, to) = (path(split(&file.staged).1), path(&join(&complete, &file.name)));
        hdfs.client.rename(&from, &to, false).await.map_err(convert)
    })?;
    hdfs.write(&join(&complete, "_SUCCESS"), &mut io::empty())?;

    let moves = publication.moves(files, hdfs.status(target)?.is_some());
    let mut done = Vec::new();
    let mut rename = |from: String, to: String| {
        hdfs.make_folder(to.rsplit_once('/').map_or("", |(parent, _)| parent), 0o777)?;
        hdfs.rename(&from, &to).map(|()| done.push((from, to)))
    };
    let outcome = moves.iter().enumerate().try_for_each(|(number, name)| {
        let published = join(target, name);
        let replaces = matches!(publication, Publication::Replace(_) | Publication::ReplaceWritten);
        if replaces && hdfs.status(&published)?.is_some() {
            rename(published.clone(), join(&aside, number.to_string()))?;
        }
        rename(join(&complete, name), published)
    });
    if outcome.is_err() {
        done.iter().rev().try_for_each(|(from, to)| hdfs.rename(to, from))?;
    } else if moves != [std::path::Path::new("")] {
        // Another save may be writing it too.
        let _ = hdfs.write(&join(target, "_SUCCESS"), &mut io::empty());
    }
    let _ = hdfs.remove_tree(&aside);
    outcome
}
