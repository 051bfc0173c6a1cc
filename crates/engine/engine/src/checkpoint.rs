//! Checkpoints: a dataset is computed once into files or the cache, and its lineage is cut.
//!
//! The checkpoint's job runs before the first job that needs the dataset, which then reads the
//! checkpoint. So the files hold exactly what every action saw.
//!
//! A file is the magic, the version as a `u32`, the number of partitions as a `u64`, then frames of
//! a `u64` length, a `u64` XXH3 checksum and that many bytes. Sixteen zero bytes end it. Numbers
//! are little-endian.

use std::io::{self, BufReader, Read, Write};
use std::iter;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use firesteel_files::{Compression, InputFile, Output, Staging, preferred_hosts, uri, whole};
use firesteel_store::checksum;

use crate::{
    Computed, Driver, Error, ErrorKind, Format, Job, Node, NodeBuilder, Operator, Part, Result,
    Scope, Shipped, Site, StorageLevel,
};

/// The version of the checkpoint files that this release writes.
pub const CHECKPOINT_VERSION: u32 = 1;
const MAGIC: &[u8; 8] = b"FSTLCKPT";

pub(crate) enum Checkpoint {
    None,
    Wanted { local: bool },
    Local,
    Reliable(PathBuf),
}

impl Node {
    /// Whether its lineage has been cut.
    pub fn is_checkpointed(&self) -> bool {
        matches!(self.state.lock().checkpoint, Checkpoint::Local | Checkpoint::Reliable(_))
    }

    /// Whether it has been, or will be, checkpointed into the cache.
    pub fn is_locally_checkpointed(&self) -> bool {
        matches!(
            self.state.lock().checkpoint,
            Checkpoint::Local | Checkpoint::Wanted { local: true }
        )
    }

    /// The folder of its reliable checkpoint, once that is written.
    pub fn checkpoint_path(&self) -> Option<PathBuf> {
        match &self.state.lock().checkpoint {
            Checkpoint::Reliable(path) => Some(path.clone()),
            _ => None,
        }
    }

    /// False if a checkpoint was asked for already.
    fn want_checkpoint(&self, local: bool) -> bool {
        let mut state = self.state.lock();
        let first = matches!(state.checkpoint, Checkpoint::None);
        if first {
            state.checkpoint = Checkpoint::Wanted { local };
        }
        first
    }
}

impl Driver {
    /// Has `node` written under `directory` when a job first needs it.
    pub fn checkpoint(
        &self,
        node: &Arc<Node>,
        site: Site,
        format: Shipped<dyn Format>,
        directory: &Path,
    ) {
        if !node.want_checkpoint(false) {
            return;
        }
        let target = directory.join(self.application_id()).join(format!("rdd-{}", node.id));
        self.before_first_job(node, move |driver, node| {
            let folder = write(driver, node, &site, &format, &target).map_err(|error| {
                let hint = match error.kind() {
                    ErrorKind::Io => "\nhint: choose another folder with spark.checkpoint.dir",
                    _ => "",
                };
                Error::new(error.kind(), format_args!("{error}{hint}"))
            })?;
            let reader =
                open_checkpoint(driver, Path::new(&uri(&folder)), site.clone(), format.clone())?;
            driver.cut(node, reader.operator, reader.slices, Checkpoint::Reliable(folder));
            Ok(())
        });
    }

    /// Has `node` cached, on disk if need be, when a job first needs it, and then cuts its lineage.
    pub fn checkpoint_locally(&self, node: &Arc<Node>, site: Site, format: Shipped<dyn Format>) {
        if !node.want_checkpoint(true) {
            return;
        }
        let level = node.storage_level().unwrap_or(StorageLevel::MEMORY_ONLY);
        self.persist(node, level, format);
        self.before_first_job(node, move |driver, node| {
            let fill = Shipped::<dyn Operator>::new((), |()| Arc::new(FillCache));
            driver.run_prepared(Job::all(driver.define(NodeBuilder::after(
                node,
                site.clone(),
                fill,
            ))))?;
            let lost = Shipped::<dyn Operator>::new(node.id(), |id| Arc::new(LostBlock(id)));
            driver.cut(node, lost, Vec::new(), Checkpoint::Local);
            Ok(())
        });
    }
}

fn write(
    driver: &Driver,
    node: &Arc<Node>,
    site: &Site,
    format: &Shipped<dyn Format>,
    target: &Path,
) -> Result<PathBuf> {
    let output = Output::begin(driver.storage(), target)?;
    let writer = Shipped::<dyn Operator>::new((output.staging(), format.clone()), |(s, f)| {
        Arc::new(Writer { staging: s, format: f })
    });
    let root = driver.define(NodeBuilder::after(node, site.clone(), writer));
    let results = driver.run_prepared(Job::all(root))?.partitions;
    let parts = results.iter().map(|bytes| firesteel_codec::decode(bytes));
    Ok(output.commit(parts.collect::<Result<_, _>>()?)?)
}

/// A source that reads the checkpoint in `folder`.
pub fn open_checkpoint(
    driver: &Driver,
    folder: &Path,
    site: Site,
    format: Shipped<dyn Format>,
) -> Result<NodeBuilder> {
    let refuse = |why: String| {
        let message = format!("{} is not a whole checkpoint: {why}", folder.display());
        Err(Error::new(ErrorKind::MissingInput, message))
    };
    let mut files = driver.storage().list(folder)?;
    // Names widen after part-99999.
    files.sort_by_key(|file| file.path.as_os_str().len());
    if !driver.storage().exists(&driver.storage().resolve(folder)?.join("_SUCCESS"))? {
        return refuse("it has no _SUCCESS file".into());
    }
    let mut slices = Vec::new();
    for (partition, file) in files.iter().enumerate() {
        let name = format!("part-{partition:05}");
        if !file.path.ends_with(&name) {
            return refuse(format!("{name} is missing"));
        }
        slices.push(firesteel_codec::encode(&(file.clone(), files.len()))?.into());
    }
    let reader = Shipped::<dyn Operator>::new(format, |format| Arc::new(Reader { format }));
    let preferred_hosts = files.iter().map(|it| preferred_hosts([&whole(it.clone())])).collect();
    Ok(NodeBuilder { slices, ..NodeBuilder::source(site, files.len(), reader) }
        .near(preferred_hosts))
}

struct Writer {
    staging: Staging,
    format: Shipped<dyn Format>,
}

impl Operator for Writer {
    fn compute(&self, scope: &Scope) -> Result<Computed> {
        let format = self.format.open()?;
        let task = scope.task();
        let mut file = self.staging.create(scope.partition(), task.id(), "", Compression::None)?;
        file.write_all(MAGIC)?;
        file.write_all(&CHECKPOINT_VERSION.to_le_bytes())?;
        file.write_all(&(task.partitions() as u64).to_le_bytes())?;
        for piece in format.pieces(scope.open(0, scope.partition())?) {
            let bytes = format.encode_durably(&*piece?)?;
            if !bytes.is_empty() {
                file.write_all(&(bytes.len() as u64).to_le_bytes())?;
                file.write_all(&checksum(&bytes).to_le_bytes())?;
                file.write_all(&bytes)?;
            }
        }
        file.write_all(&[0; 16])?;
        Ok(Computed::Result(firesteel_codec::encode(&file.finish()?)?.into()))
    }
}

struct Reader {
    format: Shipped<dyn Format>,
}

impl Operator for Reader {
    fn compute(&self, scope: &Scope) -> Result<Computed> {
        let (listed, partitions): (InputFile, _) = firesteel_codec::decode(&scope.slice()?)?;
        let path = listed.path.clone();
        let mut file = open_file(&listed, partitions).map_err(|error| unreadable(&path, &error))?;
        let parts = iter::from_fn(move || {
            let frame = read_frame(&mut file).map_err(|error| unreadable(&path, &error));
            frame.map(|bytes| bytes.map(|bytes| Part::Encoded(bytes.into()))).transpose()
        });
        Ok(Computed::Records(self.format.open()?.records(scope, Box::new(parts.fuse()))))
    }
}

fn open_file(listed: &InputFile, partitions: usize) -> io::Result<impl Read + use<>> {
    let mut file = BufReader::new(listed.reader()?);
    if read_array(&mut file)? != *MAGIC {
        return Err(io::Error::other("it is not a Firesteel checkpoint"));
    }
    let version = u32::from_le_bytes(read_array(&mut file)?);
    if version != CHECKPOINT_VERSION {
        let message = format!("it has format version {version}; open it with a newer Firesteel");
        return Err(io::Error::other(message));
    }
    let written = u64::from_le_bytes(read_array(&mut file)?);
    if written != partitions as u64 {
        let message = format!("it is one of {written} files, but its folder has {partitions}");
        return Err(io::Error::other(message));
    }
    Ok(file)
}

fn read_frame(file: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let len = u64::from_le_bytes(read_array(file)?);
    let expected = u64::from_le_bytes(read_array(file)?);
    if len == 0 && expected == 0 {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    file.take(len).read_to_end(&mut bytes)?;
    if checksum(&bytes) != expected {
        return Err(io::Error::other("it is damaged (a checksum does not match)"));
    }
    Ok(Some(bytes))
}

fn read_array<const N: usize>(file: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact(&mut bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::other("it is cut short"),
        _ => error,
    })?;
    Ok(bytes)
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    let path = path.display();
    Error::new(ErrorKind::Io, format_args!("cannot read the checkpoint file {path}: {error}"))
}

/// Opening a cached partition stores the whole of it.
struct FillCache;

impl Operator for FillCache {
    fn compute(&self, scope: &Scope) -> Result<Computed> {
        scope.open(0, scope.partition())?;
        Ok(Computed::Result(bytes::Bytes::new()))
    }
}

/// Stands in for the lineage of a local checkpoint, so it runs only if a block is missing.
struct LostBlock(u64);

impl Operator for LostBlock {
    fn compute(&self, scope: &Scope) -> Result<Computed> {
        let message = format!(
            "block rdd_{}_{} of a local checkpoint is gone: its executor was lost or the dataset \
             was unpersisted, and its lineage has been cut\n\
             hint: use `checkpoint`, which writes to reliable storage, or a level with two replicas",
            self.0,
            scope.partition(),
        );
        Err(Error::new(ErrorKind::Aborted, message).permanent())
    }
}
