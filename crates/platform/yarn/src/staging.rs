//! An application's private folder on the default file system, from which nodes copy its files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use firesteel_cluster::because;
use firesteel_files::{InputFile, Storage, uri};

use crate::client::Yarn;
use crate::messages::{self, ApplicationId, Launch, LocalResource, NamedResource, Url};

pub(crate) struct Staging {
    storage: Storage,
    folder: PathBuf,
    resources: Vec<NamedResource>,
}

impl Staging {
    pub(crate) fn of(yarn: &Yarn, id: ApplicationId) -> io::Result<Self> {
        let parent = yarn.settings.get("spark.yarn.stagingDir").map_or(".", String::as_str);
        let folder = yarn.storage.resolve(Path::new(parent))?.join(format!(".firesteel/{id}"));
        Ok(Self { storage: yarn.storage.clone(), folder, resources: Vec::new() })
    }

    /// Makes the folder, and adds what `spark.yarn.dist.*` name.
    pub(crate) fn begin(yarn: &Yarn, id: ApplicationId) -> io::Result<Self> {
        let mut staging = Self::of(yarn, id)?;
        staging.storage.make_private_folder(&staging.folder).map_err(|error| {
            let message = format!("{error}\nhint: set spark.yarn.stagingDir to a folder of yours");
            io::Error::other(message)
        })?;
        for (key, kind) in [("files", messages::FILE), ("archives", messages::ARCHIVE)] {
            let list = yarn.settings.get(&format!("spark.yarn.dist.{key}"));
            for item in list.into_iter().flat_map(|list| list.split(',')).map(str::trim) {
                let own_name = || (item, item.rsplit('/').next().unwrap_or(item));
                let (source, name) = item.rsplit_once('#').unwrap_or_else(own_name);
                staging.add(
                    name,
                    Path::new(source.strip_prefix("file://").unwrap_or(source)),
                    kind,
                )?;
            }
        }
        Ok(staging)
    }

    /// In cluster mode the submitter has sent it already, and `source` may not be here.
    pub(crate) fn add_file(&mut self, name: &str, source: &Path) -> io::Result<()> {
        self.add(name, source, messages::FILE)
    }

    pub(crate) fn add_text(&mut self, name: &str, text: &str) -> io::Result<()> {
        // An earlier attempt at the application had another secret.
        let file = self.put(&self.folder.join(name), text.as_bytes())?;
        self.name(name, &file, messages::FILE)
    }

    /// Adds a script that sets `environment` and runs `lines`, and gives what launches it.
    pub(crate) fn launch(
        mut self,
        script: &str,
        environment: &BTreeMap<String, String>,
        lines: &str,
    ) -> io::Result<Launch> {
        let export =
            |(name, value)| Ok(format!("export {}\n", quoted([format!("{name}={value}")])?));
        let exports = environment.iter().map(export).collect::<io::Result<String>>()?;
        self.add_text(script, &(exports + lines))?;
        let command = format!("exec /bin/sh {script} >'<LOG_DIR>/stdout' 2>'<LOG_DIR>/stderr'");
        Ok(Launch { resources: self.resources, command: vec![command] })
    }

    pub(crate) fn remove(&self) -> io::Result<()> {
        Ok(self.storage.remove_tree(&self.folder)?)
    }

    fn add(&mut self, name: &str, source: &Path, kind: i32) -> io::Result<()> {
        // A node tells an archive's format by its extension.
        let own_name = source.file_name().unwrap_or_default();
        let staged = self.folder.join(format!("{name}.sent"));
        let staged = staged.join(if kind == messages::FILE { name.as_ref() } else { own_name });
        let is_remote = source.to_string_lossy().contains("://");
        let file = match self.storage.inspect(if is_remote { source } else { &staged }) {
            Ok(Some(file)) => file,
            Err(error) if is_remote => return Err(error.into()),
            _ => {
                let context = format!("cannot send {}", source.display());
                self.put(&staged, File::open(source).map_err(because(context))?)?
            }
        };
        self.name(name, &file, kind)
    }

    fn put(&self, path: &Path, content: impl Read) -> io::Result<InputFile> {
        self.storage.write(path, content)?;
        self.storage.inspect(path)?.ok_or(io::ErrorKind::IsADirectory.into())
    }

    fn name(&mut self, name: &str, file: &InputFile, kind: i32) -> io::Result<()> {
        // A node writes the name into a shell script without quoting it.
        if name.is_empty() || !name.chars().all(|it| it.is_alphanumeric() || " +-=@._".contains(it))
        {
            return Err(io::Error::other(format!(
                "YARN cannot link a file as {name:?}\nhint: use letters, digits, dots and dashes"
            )));
        }
        let uri = uri(&file.path);
        let (scheme, rest) = uri.split_once(':').expect("it is a URI");
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        let with_port =
            authority.rsplit_once(':').and_then(|(host, it)| Some((host, it.parse().ok()?)));
        let host = with_port.map_or(authority, |(host, _)| host);
        let url = Url {
            scheme: scheme.into(),
            host: (!host.is_empty()).then(|| host.into()),
            port: Some(with_port.map_or(-1, |(_, port)| port)),
            file: path.into(),
        };
        let (size, timestamp) = (file.len as i64, file.modified_micros() / 1000);
        let visibility = messages::VISIBLE_TO_APPLICATION;
        let resource = LocalResource { url, size, timestamp, kind, visibility };
        self.resources.push(NamedResource { name: name.into(), resource });
        Ok(())
    }
}

/// Words for a shell, each of which stays one word whatever it holds.
pub(crate) fn quoted(words: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<String> {
    let words = Vec::from_iter(words);
    shlex::try_join(words.iter().map(AsRef::as_ref)).map_err(io::Error::other)
}
