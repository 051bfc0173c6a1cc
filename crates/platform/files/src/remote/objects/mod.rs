//! Object stores. A folder is a prefix, and exists while it has an object other than a save's notes.

mod settings;
mod upload;
mod version_1;
mod volume;

use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use firesteel_cluster::blocking::wait;
use futures::{StreamExt, TryStreamExt, future, stream};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, resolve_bucket_region};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::multipart::MultipartStore;
use object_store::path::Path as Key;
use object_store::{
    ClientOptions, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig,
};

pub(super) use self::settings::settings;
use self::upload::Parts;
use super::{Access, Fetch, FileSystem, Ranges, Status, Upload, begin, join, send_all};
use crate::commit::{STAGING_PREFIX, is_bookkeeping};

trait Store: ObjectStore + MultipartStore {}
impl<S: ObjectStore + MultipartStore> Store for S {}

pub(super) struct Objects {
    store: Arc<dyn Store>,
    has_conditional_writes: bool,
}

impl Objects {
    pub(super) fn new(Access { root, settings }: &Access) -> io::Result<Self> {
        let has_conditional_writes =
            settings.get(settings::CONDITIONAL).is_none_or(|it| it != "false");
        let given = settings.iter().filter(|(key, _)| *key != settings::CONDITIONAL);
        let patience = [("timeout", "120s"), ("connect_timeout", "5s")];
        // Nothing then needs TLS, and a bare image has no certificates to load.
        let is_plain = settings.contains_key("access_key_id")
            && settings.get("allow_http").is_some_and(|it| it == "true");
        let plain = is_plain.then_some(("disable_system_certificates", "true"));
        let mut given = given.map(|(key, value)| (&**key, &**value)).chain(patience).chain(plain);
        // A task is tried again as a whole, so a request need not go on for minutes.
        let retry = RetryConfig {
            max_retries: 6,
            retry_timeout: Duration::from_secs(30),
            ..Default::default()
        };
        macro_rules! build {
            ($builder:expr) => {{
                let builder = given
                    .try_fold($builder.with_retry(retry), |builder, (key, value)| {
                        key.parse().map(|key| builder.with_config(key, value))
                    });
                Arc::new(builder.and_then(|builder| builder.build()).map_err(convert)?)
            }};
        }
        let store: Arc<dyn Store> = match root.split_once("://").expect("it is a root") {
            ("gs", bucket) => {
                build!(GoogleCloudStorageBuilder::from_env().with_bucket_name(bucket))
            }
            ("abfs" | "abfss", _) => build!(MicrosoftAzureBuilder::from_env().with_url(root)),
            (_, bucket) => {
                let has_keys = settings.contains_key("access_key_id");
                let mut builder =
                    if has_keys { AmazonS3Builder::new() } else { AmazonS3Builder::from_env() };
                let knows_where =
                    ["region", "aws_endpoint_url_s3"].iter().any(|it| settings.contains_key(*it));
                if !knows_where && builder.get_config_value(&AmazonS3ConfigKey::Endpoint).is_none()
                {
                    let region = wait(resolve_bucket_region(bucket, &ClientOptions::new()));
                    builder = builder.with_region(region.map_err(convert)?);
                }
                build!(builder.with_bucket_name(bucket))
            }
        };
        Ok(Self { store, has_conditional_writes })
    }

    /// Every object under a folder, at any depth.
    fn all_under(&self, folder: &str) -> io::Result<Vec<String>> {
        let keys =
            self.store.list(Some(&parse(folder)?)).map_ok(|found| found.location.to_string());
        wait(keys.try_collect()).map_err(convert)
    }

    fn delete(&self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        let keys =
            keys.into_iter().map(|key| parse(key.as_ref())).collect::<io::Result<Vec<_>>>()?;
        let deleted = self.store.delete_stream(stream::iter(keys.into_iter().map(Ok)).boxed());
        let is_failure = |outcome: &_| {
            future::ready(!matches!(outcome, Err(object_store::Error::NotFound { .. })))
        };
        wait(deleted.filter(is_failure).try_for_each(|_| future::ok(()))).map_err(convert)
    }

    async fn get(&self, key: &str) -> io::Result<Option<bytes::Bytes>> {
        match self.store.get(&parse(key)?).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => found.map_err(convert)?.bytes().await.map(Some).map_err(convert),
        }
    }

    fn put(&self, key: &str, bytes: Vec<u8>) -> io::Result<()> {
        wait(self.store.put(&parse(key)?, bytes.into())).map(drop).map_err(convert)
    }
}

impl FileSystem for Objects {
    fn status(&self, key: &str) -> io::Result<Option<Status>> {
        let location = parse(key)?;
        let refusal = match (!key.is_empty()).then(|| wait(self.store.head(&location))) {
            Some(Ok(found)) if found.size > 0 => return Ok(Some(status(&found))),
            // Some stores show a folder as an empty object.
            Some(Ok(empty)) => Ok(Some(status(&empty))),
            None | Some(Err(object_store::Error::NotFound { .. })) => Ok(None),
            // The answer to a listing has a body, which says why.
            Some(Err(error @ object_store::Error::PermissionDenied { .. })) => Err(convert(error)),
            Some(Err(error)) => return Err(convert(error)),
        };
        let is_data = |found: &ObjectMeta| {
            let mut names = found.location.prefix_match(&location).into_iter().flatten();
            future::ready(!names.any(|name| is_bookkeeping(name.as_ref().as_ref())))
        };
        let mut inside = self.store.list(Some(&location)).try_filter(is_data);
        match wait(inside.try_next()).map_err(convert)?.is_some() || key.is_empty() {
            true => Ok(Some(Status { is_folder: true, ..Status::default() })),
            false => refusal,
        }
    }

    fn list(&self, key: &str) -> io::Result<Vec<(String, Status)>> {
        let folder = parse(key)?;
        let listed = wait(self.store.list_with_delimiter(Some(&folder))).map_err(convert)?;
        if listed.objects.iter().any(|it| it.location.filename() == Some(version_1::PLAN)) {
            version_1::settle(self, key)?;
            return self.list(key);
        }
        let is_folder = Status { is_folder: true, ..Status::default() };
        let folders = listed.common_prefixes.iter().map(|prefix| (prefix, is_folder.clone()));
        let files = listed.objects.iter().map(|found| (&found.location, status(found)));
        // The others are what consoles and older connectors leave to stand for folders.
        let is_real =
            |name: &&str| !name.starts_with(STAGING_PREFIX) && !name.ends_with("_$folder$");
        let inside = folders.chain(files).filter(|(location, _)| **location != folder);
        Ok(inside
            .filter_map(|(it, status)| Some((it.filename().filter(is_real)?.to_owned(), status)))
            .collect())
    }

    fn open(&self, key: &str, version: &Status) -> io::Result<Box<dyn Ranges>> {
        Ok(Box::new(Object {
            store: self.store.clone(),
            key: parse(key)?,
            tag: version.tag.clone(),
        }))
    }

    /// Inside the target, since credentials often reach no further.
    fn begin(&self, target: &str, name: &str) -> io::Result<String> {
        // A wrong key or bucket should show before the job runs.
        self.status(target).map(|_| join(target, name))
    }

    fn stage(&self, staged: &str, published: &str) -> io::Result<Box<dyn Upload>> {
        Ok(Box::new(Parts::begin(self, published)?.noted_at(self, staged)?))
    }

    fn write(&self, key: &str, content: &mut dyn Read) -> io::Result<()> {
        let receipt = send_all(content, Box::new(Parts::begin(self, key)?))?;
        wait(upload::complete(self, key, &receipt))
    }

    fn remove_tree(&self, key: &str) -> io::Result<()> {
        self.delete(self.all_under(key)?)
    }

    fn make_folder(&self, _: &str, _: u32) -> io::Result<()> {
        Ok(())
    }

    fn rename(&self, _: &str, _: &str) -> io::Result<()> {
        Err(io::Error::other("an object store cannot\nhint: save a copy under the new name"))
    }
}

struct Object {
    store: Arc<dyn Store>,
    key: Key,
    tag: Option<String>,
}

impl Ranges for Object {
    fn fetch(&self, range: Range<u64>) -> Fetch {
        let (store, key) = (self.store.clone(), self.key.clone());
        let options = GetOptions {
            range: Some(range.into()),
            if_match: self.tag.clone(),
            ..Default::default()
        };
        begin(async move {
            async { store.get_opts(&key, options).await?.bytes().await }.await.map_err(convert)
        })
    }
}

/// Takes a key as it is, with no escaping.
fn parse(key: &str) -> io::Result<Key> {
    Key::parse(key).map_err(io::Error::other)
}

fn status(found: &ObjectMeta) -> Status {
    let (len, modified_millis) = (found.size, found.last_modified.timestamp_millis());
    Status { len, modified_millis, tag: found.e_tag.clone(), ..Status::default() }
}

fn convert(error: object_store::Error) -> io::Error {
    use object_store::Error;
    let text = error.to_string();
    // The rest of a refusal repeats the request, with its key and token.
    let element = |name| text.split_once(&format!("<{name}>"))?.1.split_once('<').map(|it| it.0);
    let said =
        element("Code").map(|code| format!("{code}: {}", element("Message").unwrap_or_default()));
    let cause = said.as_deref().unwrap_or(&text);
    let (kind, hint) = match error {
        _ if cause.starts_with("NoSuchBucket") || cause.starts_with("ContainerNotFound") => {
            (ErrorKind::Other, "\nhint: check the bucket's name and the endpoint")
        }
        Error::NotFound { .. } => (ErrorKind::NotFound, ""),
        Error::AlreadyExists { .. } => (ErrorKind::AlreadyExists, ""),
        Error::Precondition { .. } => (ErrorKind::InvalidData, ""),
        _ if text.contains("403 Forbidden") || text.contains("401 Unauthorized") => (
            ErrorKind::PermissionDenied,
            "\nhint: check the credentials, such as fs.s3a.access.key and fs.s3a.secret.key, and \
             what the bucket allows them",
        ),
        _ if said.is_none() => {
            (ErrorKind::Other, "\nhint: check the endpoint, the region and the credentials")
        }
        _ => (ErrorKind::Other, ""),
    };
    io::Error::new(kind, format!("{cause}{hint}"))
}
