//! Where datasets come from.

mod collection;
mod custom;
mod files;

use std::sync::Arc;

pub use custom::Source;
use firesteel_engine::{Code, NodeBuilder, Scope, Site};
use firesteel_files::{InputFile, Split, preferred_hosts, whole};

use crate::rdd::ship;
use crate::stream::Stream;
use crate::{Context, Rdd, Record, Result, Shared};

/// Reads the partition that a slice describes.
type Read<S, P, T> = fn(&Arc<S>, P, &Scope) -> Result<Stream<T>>;

/// A node with a partition for each of `slices`.
fn sliced<S: Shared, P: Shared, T: Record>(
    site: Site,
    state: S,
    slices: &[P],
    read: Read<S, P, T>,
) -> Result<NodeBuilder> {
    let operator = ship((Arc::new(state), Code(read)), |shipped, scope| {
        let (state, Code(read)) = &**shipped;
        read(state, firesteel_codec::decode(&scope.slice()?)?, scope)
    });
    let builder = NodeBuilder::source(site, slices.len(), operator);
    let slices = slices.iter().map(|slice| Ok(firesteel_codec::encode(slice)?.into()));
    Ok(NodeBuilder { slices: slices.collect::<Result<_>>()?, ..builder })
}

impl Context {
    fn define_splits<S: Shared, T: Record>(
        &self,
        site: Site,
        state: S,
        splits: &[Split],
        read: Read<S, Split, T>,
    ) -> Result<Rdd<T>> {
        let hosts = splits.iter().map(|split| preferred_hosts([split])).collect();
        let sizes = splits.iter().map(|split| split.end - split.start).collect();
        Ok(Rdd::define(
            self,
            NodeBuilder { sizes, ..sliced(site, state, splits, read)?.near(hosts) },
        ))
    }

    fn define_groups<T: Record>(
        &self,
        site: Site,
        groups: &[Vec<InputFile>],
        read: Read<(), Vec<InputFile>, T>,
    ) -> Result<Rdd<T>> {
        let hosts =
            |files: &Vec<_>| preferred_hosts(&Vec::from_iter(files.iter().cloned().map(whole)));
        let sizes = groups.iter().map(|files| files.iter().map(|file| file.len).sum()).collect();
        let builder = sliced(site, (), groups, read)?.near(groups.iter().map(hosts).collect());
        Ok(Rdd::define(self, NodeBuilder { sizes, ..builder }))
    }
}
