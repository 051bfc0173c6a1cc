//! Reads LIBSVM files.

use std::path::Path;

use firesteel::{Context, Rdd, Result};
use serde::{Deserialize, Serialize};

use crate::features::{Features, SparseVector, USABLE, is_usable};
use crate::{MOST_PARAMETERS, invalid};

/// The first row must be among this many lines, not counting comments and empty ones.
const LINES_LOOKED_AT: usize = 10;

/// Reads text files with a row on each line: `label index:value index:value ...`.
///
/// Cells are separated by spaces, tabs or commas. Empty lines, comments after `#`, query ids and a
/// title or header are passed over.
///
/// ```
/// # let cx = firesteel::Context::local(2)?;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("train.svm");
/// use firesteel_ml::{Dataset, Libsvm};
///
/// std::fs::write(&path, "+1 1:0.5 3:2\n-1 2:1\n")?;
/// let data = Dataset::labelled(&Libsvm::new().read(&cx, &path)?)?;
/// assert_eq!((data.num_rows(), data.num_features()), (2, 3));
/// # Ok::<(), firesteel::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[must_use = "call `read` on it"]
pub struct Libsvm {
    features: Option<usize>,
    is_zero_based: bool,
}

impl Libsvm {
    /// For files whose indices count from 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the number of features. Otherwise a job reads the files for the greatest index, which
    /// may be less in a test file than in the training one.
    pub fn features(self, features: usize) -> Self {
        Self { features: Some(features), ..self }
    }

    /// For files whose indices count from 0, as scikit-learn writes them.
    pub fn zero_based(self) -> Self {
        Self { is_zero_based: true, ..self }
    }

    /// The labels and features in `paths`, which is as for [`Context::text_file`].
    #[track_caller]
    pub fn read(&self, cx: &Context, paths: impl AsRef<Path>) -> Result<Rdd<(f64, SparseVector)>> {
        let (lines, paths) = (cx.text_file(&paths)?, paths.as_ref().display().to_string());
        let mut preamble =
            lines.filter(|line| cells(line).next().is_some()).take(LINES_LOOKED_AT)?;
        let Some(first) = preamble.iter().position(|line| !is_heading(line)) else {
            let why = preamble.first().map_or("it is empty: it has no rows".into(), |top| {
                format!("it is not a LIBSVM file: it starts with {:?}", excerpt(top))
            });
            return Err(invalid(&paths, why));
        };
        preamble.truncate(first);
        if self.features.is_some_and(|features| features > MOST_PARAMETERS) {
            return Err(invalid(
                &paths,
                format!("there may be {MOST_PARAMETERS} features at most"),
            ));
        }
        let reader = Reader { options: *self, paths, preamble };
        let rows = lines
            .with(reader)
            .try_flat_map_ref(|reader, line, rows| reader.read(line).map(|row| rows.extend(row)));
        let width = match self.features {
            Some(features) => features,
            None => rows.map_ref(|(_, row)| row.width()).max()?.unwrap_or(0),
        };
        Ok(rows.with(width).map(|width, (label, mut row)| {
            row.width = *width;
            (label, row)
        }))
    }
}

#[derive(Serialize, Deserialize)]
struct Reader {
    options: Libsvm,
    paths: String,
    /// The title and header, which each file may repeat.
    preamble: Vec<String>,
}

impl Reader {
    /// The row is just as wide as its greatest index needs.
    fn read(&self, line: &str) -> Result<Option<(f64, SparseVector)>, String> {
        let mut cells = cells(line);
        let Some(label) = cells.next() else { return Ok(None) };
        let row = || {
            let label = number(label).map_err(|why| format!("its label {why}"))?;
            let entries = cells.filter(|cell| !cell.starts_with("qid:")).map(|it| self.entry(it));
            let mut row = SparseVector::new(0, entries.collect::<Result<Vec<_>, _>>()?);
            let indices = row.indices().unwrap_or_default();
            if let Some([index, _]) = indices.array_windows().find(|[a, b]| a == b) {
                let index = index + u32::from(!self.options.is_zero_based);
                return Err(format!("it has the index {index} twice"));
            }
            row.width = indices.last().map_or(0, |last| *last as usize + 1);
            Ok((label, row))
        };
        row().map(Some).or_else(|why: String| {
            if self.preamble.iter().any(|heading| heading == unmarked(line)) {
                return Ok(None);
            }
            Err(format!("{}: the line {:?} is not a row: {why}", self.paths, excerpt(line)))
        })
    }

    fn entry(&self, cell: &str) -> Result<(u32, f64), String> {
        let parts = cell.split_once(':');
        let Some((Ok(index), value)) = parts.map(|(index, value)| (index.parse::<u64>(), value))
        else {
            return Err(format!(
                "{:?} is not index:value\nhint: a row has one label, and 0,5 must be written 0.5",
                excerpt(cell),
            ));
        };
        let Some(from_zero) = index.checked_sub(u64::from(!self.options.is_zero_based)) else {
            return Err("it has the index 0, but indices count from 1\n\
                        hint: use `Libsvm::zero_based` if they count from 0"
                .into());
        };
        let most = self.options.features.unwrap_or(MOST_PARAMETERS);
        if from_zero >= most as u64 {
            return Err(format!(
                "it has the index {index}, but there may be {most} features at most"
            ));
        }
        Ok((from_zero as u32, number(value).map_err(|why| format!("feature {index} {why}"))?))
    }
}

/// Files that were joined end to end have byte-order marks in the middle.
fn unmarked(line: &str) -> &str {
    line.trim_start_matches('\u{feff}')
}

fn cells(line: &str) -> impl Iterator<Item = &str> {
    let line = unmarked(line);
    let line = line.split_once('#').map_or(line, |(before, _)| before);
    line.split([' ', '\t', ',']).filter(|cell| !cell.is_empty())
}

/// A line that could be a damaged row is not taken for one.
fn is_heading(line: &str) -> bool {
    let is_entry =
        |cell: &str| cell.split_once(':').is_some_and(|(at, _)| at.parse::<u64>().is_ok());
    cells(line).next().is_some_and(|label| label.parse::<f64>().is_err())
        && !cells(line).any(is_entry)
}

fn number(cell: &str) -> Result<f64, String> {
    match fast_float2::parse(cell) {
        Ok(number) if is_usable(number) => Ok(number),
        Ok(number) => Err(format!("is {number:e}; {USABLE}")),
        Err(_) => Err(format!("is {:?}, which is not a number", excerpt(cell))),
    }
}

fn excerpt(text: &str) -> String {
    text.chars().take(80).collect()
}
