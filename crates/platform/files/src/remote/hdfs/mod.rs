//! HDFS. A save is staged in a hidden folder, and published by renaming.

mod blocks;
mod volume;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_cluster::blocking::{runtime, wait};
use firesteel_hadoop::{Rpc, Site};
use hdfs_native::client::FileStatus;
use hdfs_native::file::{FileReader, FileWriter};
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};

use super::{Access, Block, Fetch, FileSystem, Hadoop, Ranges, Status, Upload, begin, join};

/// The settings that a client reads. The rest of a cluster's would make every split large.
const CLIENT_PREFIXES: [&str; 13] = [
    "dfs.block",
    "dfs.client.",
    "dfs.data.transfer.",
    "dfs.encrypt.",
    "dfs.ha.namenodes.",
    "dfs.namenode.kerberos.principal",
    "dfs.namenode.rpc-address",
    "dfs.replication",
    "fs.permissions.",
    "hadoop.rpc.protection",
    "hadoop.security.authentication",
    "ipc.client.",
    "user.name",
];

pub(super) fn settings(hadoop: &Hadoop) -> BTreeMap<String, String> {
    let is_wanted = |key: &String| CLIENT_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
    hadoop.clone().into_iter().filter(|(key, _)| is_wanted(key)).collect()
}

pub(super) struct Hdfs {
    client: Client,
    /// The client keeps block locations to itself.
    name_node: Rpc,
}

impl Hdfs {
    pub(super) fn new(access: &Access) -> io::Result<Self> {
        let mut site = Site(access.settings.clone());
        let name = access.root.trim_start_matches("hdfs://");
        let standbys = site.list(&format!("dfs.ha.namenodes.{name}")).into_iter();
        let address = |id| site.get(&format!("dfs.namenode.rpc-address.{name}.{id}"));
        let mut addresses = Vec::from_iter(standbys.filter_map(address).map(str::to_owned));
        let mut url = access.root.clone();
        if addresses.is_empty() {
            addresses.push(if name.contains(':') {
                name.to_owned()
            } else {
                format!("{name}:8020")
            });
            url = format!("hdfs://{}", addresses[0]);
            // The usual fifteen take three minutes, and are meant for waiting out a failover.
            site.0.entry("dfs.client.failover.max.attempts".into()).or_insert("4".into());
        }
        let mut builder = ClientBuilder::new().with_url(url).with_config(site.0.clone());
        if let Some(user) = site.user() {
            builder = builder.with_user(user);
        }
        let client = builder.with_io_runtime(runtime().clone()).build().map_err(convert)?;
        let protocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
        Ok(Self { client, name_node: Rpc::new(&site, protocol, addresses)? })
    }

    fn create(&self, key: &str, options: WriteOptions) -> io::Result<Box<Writer>> {
        wait(self.client.create(&path(key), options))
            .map(|it| Box::new(Writer(it)))
            .map_err(convert)
    }
}

impl FileSystem for Hdfs {
    fn status(&self, key: &str) -> io::Result<Option<Status>> {
        unless_absent(wait(self.client.get_file_info(&path(key))).map(|found| status(&found)))
    }

    fn list(&self, key: &str) -> io::Result<Vec<(String, Status)>> {
        let folder = path(key);
        let listed = unless_absent(wait(self.client.list_status(&folder, false)))?;
        let inside = listed.into_iter().flatten().filter(|found| found.path != folder);
        let name =
            |found: &FileStatus| found.path.rsplit('/').next().unwrap_or_default().to_owned();
        Ok(inside.map(|found| (name(&found), status(&found))).collect())
    }

    /// An open file holds the ids of its blocks, which no rewrite reuses.
    fn open(&self, key: &str, version: &Status) -> io::Result<Box<dyn Ranges>> {
        let reader = wait(self.client.read(&path(key))).map_err(convert)?;
        let now = self.status(key)?.ok_or(ErrorKind::NotFound)?;
        let is_same = (now.len, now.modified_millis) == (version.len, version.modified_millis);
        if !is_same || (reader.file_length() as u64) < version.len {
            return Err(ErrorKind::InvalidData.into());
        }
        Ok(Box::new(Reader(Arc::new(reader))))
    }

    fn blocks(&self, keys: &[&str]) -> Vec<Vec<Block>> {
        super::for_all(keys, |key| blocks::of(&self.name_node, path(key))).unwrap_or_default()
    }

    fn begin(&self, target: &str, name: &str) -> io::Result<String> {
        let is_inside = self.status(target)?.is_some_and(|it| it.is_folder);
        let parent = target.rsplit_once('/').map_or("", |(parent, _)| parent);
        let staging = join(if is_inside { target } else { parent }, name);
        self.make_folder(&staging, 0o777).map(|()| staging)
    }

    /// A task that outlives its save must not bring the staging folder back.
    fn stage(&self, staged: &str, _: &str) -> io::Result<Box<dyn Upload>> {
        Ok(self.create(staged, WriteOptions::default().create_parent(false))?)
    }

    fn write(&self, key: &str, content: &mut dyn Read) -> io::Result<()> {
        super::send_all(content, self.create(key, WriteOptions::default().overwrite(true))?)
            .map(drop)
    }

    fn remove_tree(&self, key: &str) -> io::Result<()> {
        wait(self.client.delete(&path(key), true)).map(drop).map_err(convert)
    }

    fn make_folder(&self, key: &str, mode: u32) -> io::Result<()> {
        wait(self.client.mkdirs(&path(key), mode, true)).map_err(convert)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        wait(self.client.rename(&path(from), &path(to), false)).map_err(convert)
    }
}

struct Reader(Arc<FileReader>);

impl Ranges for Reader {
    fn fetch(&self, Range { start, end }: Range<u64>) -> Fetch {
        let (reader, len) = (self.0.clone(), (end - start) as usize);
        begin(async move { reader.read_range(start as usize, len).await.map_err(convert) })
    }
}

struct Writer(FileWriter);

impl Upload for Writer {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        wait(self.0.write_bytes(Bytes::copy_from_slice(bytes))).map(drop).map_err(convert)
    }

    fn finish(mut self: Box<Self>) -> io::Result<Vec<String>> {
        wait(self.0.close()).map(|()| Vec::new()).map_err(convert)
    }
}

fn path(key: &str) -> String {
    format!("/{key}")
}

fn status(found: &FileStatus) -> Status {
    Status {
        is_folder: found.isdir,
        len: found.length as u64,
        modified_millis: found.modification_time as i64,
        tag: None,
        block_size: found.blocksize.filter(|size| *size > 0),
    }
}

fn unless_absent<T>(outcome: Result<T, HdfsError>) -> io::Result<Option<T>> {
    match outcome.map_err(convert) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

fn convert(error: HdfsError) -> io::Error {
    let text = error.to_string();
    let kind = match &error {
        HdfsError::FileNotFound(_) => ErrorKind::NotFound,
        HdfsError::AlreadyExists(_) => ErrorKind::AlreadyExists,
        HdfsError::PermissionDenied(_) => ErrorKind::PermissionDenied,
        HdfsError::RPCError(class, _) if class.ends_with("ParentNotDirectoryException") => {
            ErrorKind::NotADirectory
        }
        HdfsError::IOError(_) => {
            let hint = "check the NameNode's host and port, and that HDFS is running";
            return io::Error::other(format!("{text}\nhint: {hint}"));
        }
        _ => ErrorKind::Other,
    };
    // The rest is Java's stack.
    io::Error::new(kind, text.lines().next().unwrap_or_default())
}
