//! The format of saved models.
//!
//! A model is a folder of JSON Lines. The first line is a [`Header`], and the rest are the model's
//! own: one for a linear or k-means model, and one for each user and item for ALS. The folder
//! appears whole or not at all, and the header counts the lines, so a part that is missing shows.

use std::path::Path;

use firesteel::{Context, Error, ErrorKind, Rdd, Record, Result};
use serde::{Deserialize, Serialize};

/// The version of the saved models that this release writes, and the newest that it reads.
const MODEL_VERSION: u64 = 1;
const FORMAT: &str = "firesteel-model";
const HEADER_START: &str = "{\"format\":";

/// What every version's header has.
#[derive(Serialize, Deserialize)]
struct Stamp {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    stamp: Stamp,
    kind: String,
    lines: u64,
}

/// A model that the driver holds, which is saved as one line.
pub(crate) trait Whole: Record {
    const KIND: &str;

    /// Whether its parts fit one another.
    fn is_sound(&self) -> bool;
}

pub(crate) fn save_whole<M: Whole>(model: &M, cx: &Context, folder: &Path) -> Result<()> {
    save(M::KIND, &cx.parallelize([model.clone()], 1), folder)
}

pub(crate) fn load_whole<M: Whole>(cx: &Context, folder: &Path) -> Result<M> {
    let model = load::<M>(M::KIND, cx, folder)?.first()?;
    model.filter(M::is_sound).ok_or_else(|| damaged(folder, "its parts do not fit one another"))
}

pub(crate) fn save<T: Record>(kind: &str, lines: &Rdd<T>, folder: &Path) -> Result<()> {
    let stamp = Stamp { format: FORMAT.into(), version: MODEL_VERSION };
    let header = Header { stamp, kind: kind.into(), lines: lines.count()? };
    let header =
        lines.context().parallelize([serde_json::to_string(&header).map_err(Error::other)?], 1);
    header.union(&lines.try_map_ref(serde_json::to_string)).save_as_text_file(folder)
}

pub(crate) fn load<T: Record>(kind: &str, cx: &Context, folder: &Path) -> Result<Rdd<T>> {
    let text = cx.text_file(folder)?;
    let first = text.first()?.unwrap_or_default();
    let stamp = serde_json::from_str::<Stamp>(&first).ok().filter(|stamp| stamp.format == FORMAT);
    let Some(Stamp { version, .. }) = stamp else {
        return Err(refuse(
            folder,
            "is not a saved model: it does not start with a model's header",
        ));
    };
    if version > MODEL_VERSION {
        let why = format!(
            "has model format version {version}, and this release reads up to {MODEL_VERSION}\n\
             hint: open it with a newer Firesteel"
        );
        return Err(refuse(folder, &why));
    }
    let header: Header = serde_json::from_str(&first).map_err(|error| damaged(folder, error))?;
    if header.kind != kind {
        return Err(refuse(folder, &format!("holds a model of kind {}, not {kind}", header.kind)));
    }
    let body = text.filter(|line| !line.starts_with(HEADER_START));
    let lines = body.with(folder.to_owned()).try_map_ref(|folder, line| {
        serde_json::from_str::<T>(line).map_err(|error| damaged(folder, error))
    });
    match body.count()? {
        found if found == header.lines => Ok(lines),
        found => Err(damaged(folder, format!("it has {found} of its {} lines", header.lines))),
    }
}

pub(crate) fn damaged(folder: &Path, why: impl std::fmt::Display) -> Error {
    refuse(folder, &format!("holds a damaged model: {why}"))
}

fn refuse(folder: &Path, why: &str) -> Error {
    Error::new(ErrorKind::Encoding, format_args!("{} {why}", folder.display()))
}

/// The public `save` and `load` of a [`Whole`] model.
macro_rules! save_and_load {
    ($Model:ty) => {
        impl $Model {
            /// Writes it as `folder`, which must not exist.
            pub fn save(
                &self,
                cx: &firesteel::Context,
                folder: impl AsRef<std::path::Path>,
            ) -> firesteel::Result<()> {
                $crate::saving::save_whole(self, cx, folder.as_ref())
            }

            /// Reads what [`save`](Self::save) wrote, in this release or an earlier one.
            pub fn load(
                cx: &firesteel::Context,
                folder: impl AsRef<std::path::Path>,
            ) -> firesteel::Result<Self> {
                $crate::saving::load_whole(cx, folder.as_ref())
            }
        }
    };
}

pub(crate) use save_and_load;
