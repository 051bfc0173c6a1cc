//! Finds the files that a scan needs, and deals them to tasks.

use std::path::PathBuf;

use arrow::array::ArrayRef;
use firesteel_files::{InputFile, Split, preferred_hosts};
use firesteel_scalar::{Attr, Expr, Frame, Kind, Place, build, repeat, value_at};
use firesteel_syntax::{Result, Value, analysis};

use super::source::{conflict, gone};
use super::{Format, Part, Scanning, Source, listings, parquet, partitions};
use crate::Session;
use crate::plan::Scan;

const FOOTERS_SAMPLED: usize = 4;
/// About what a value takes in a file.
const BYTES_IN_A_CELL: f64 = 6.0;

/// A part of a file, with its partition's values.
pub(crate) type Piece = (Split, Vec<Value>);
/// Each column's least and greatest value.
pub(super) type Ranges = Vec<(Attr, Value, Value)>;

/// The folders of the last level that some conditions allow, each with its partition's values.
struct Walk<'a> {
    source: &'a Source,
    columns: Vec<Attr>,
    conditions: Vec<Expr>,
    found: Vec<(PathBuf, Vec<Value>)>,
    skipped: usize,
}

/// What `condition` demands of `columns` alone, if anything.
fn demand(condition: &Expr, columns: &[Attr]) -> Option<Expr> {
    match condition.kind {
        _ if !condition.reads(|attr| !columns.contains(attr)) => Some(condition.clone()),
        Kind::And => Some(Expr::all(condition.args.iter().filter_map(|it| demand(it, columns)))),
        Kind::Or => condition
            .args
            .iter()
            .map(|it| demand(it, columns))
            .collect::<Option<Vec<_>>>()
            .map(Expr::any),
        _ => None,
    }
}

impl Walk<'_> {
    fn run(mut self) -> Result<Self> {
        for root in &self.source.roots {
            if self.source.unregistered.is_some() && !self.source.listings.exists(root)? {
                continue;
            }
            let mut values = Vec::new();
            for ((name, text), field) in
                self.source.leading(root).iter().zip(&self.source.partitions)
            {
                (name.eq_ignore_ascii_case(&field.name))
                    .then_some(())
                    .ok_or_else(|| conflict(root))?;
                values.push(value_at(
                    &partitions::typed(
                        [text.as_deref()].into_iter(),
                        &field.ty,
                        &self.source.reading.env,
                    )?,
                    0,
                ));
            }
            if self.allowed(&values, None)? == [0] {
                self.descend(root.clone(), values)?;
            }
        }
        Ok(self)
    }

    /// Which of the next level's values pass. A condition that fails is left for the rows to meet.
    fn allowed(&self, values: &[Value], next: Option<&ArrayRef>) -> Result<Vec<usize>> {
        let (rows, known) = (
            next.map_or(1, |it| it.len()),
            &self.columns[..values.len() + usize::from(next.is_some())],
        );
        let outer = values
            .iter()
            .zip(known)
            .map(|(value, attr)| repeat(&build(&attr.ty, vec![value.clone()])?, rows));
        let (columns, place) =
            (outer.chain(next.cloned().map(Ok)).collect::<Result<Vec<_>>>()?, Place::default());
        let frame = Frame::new(known, &columns, rows, &place);
        let masks = self.conditions.iter().filter_map(|it| frame.matches(&demand(it, known)?).ok());
        Ok(masks
            .reduce(|a, b| &a & &b)
            .map_or_else(|| (0..rows).collect(), |mask| mask.set_indices().collect()))
    }

    fn descend(&mut self, path: PathBuf, values: Vec<Value>) -> Result<()> {
        let Some(field) = self.source.partitions.get(values.len()) else {
            self.found.extend(
                self.source
                    .unregistered
                    .as_ref()
                    .is_none_or(|all| !all.contains(&path))
                    .then_some((path, values)),
            );
            return Ok(());
        };
        let folder = if self.source.listings.is_folder(&path)? {
            self.source.list(&path)?
        } else {
            return Err(if self.source.listings.exists(&path)? {
                conflict(&path)
            } else {
                gone(&path)
            });
        };
        let is_misnamed = !folder.has_one_column
            || folder.partitions.first().is_some_and(|it| !it.1.eq_ignore_ascii_case(&field.name));
        if let Some(stray) = folder.files.first().or(Some(&path).filter(|_| is_misnamed)) {
            return Err(conflict(stray));
        }
        let level = folder.values(&field.ty, &self.source.reading.env)?;
        let allowed = self.allowed(&values, Some(&level))?;
        self.skipped += level.len() - allowed.len();
        allowed.into_iter().try_for_each(|at| {
            self.descend(
                folder.partitions[at].0.clone(),
                [&values[..], &[value_at(&level, at)]].concat(),
            )
        })
    }
}

impl Source {
    fn walk(&self, columns: Vec<Attr>, conditions: Vec<Expr>) -> Result<Walk<'_>> {
        Walk { source: self, columns, conditions, found: Vec::new(), skipped: 0 }.run()
    }

    /// The folders of the last level, each with its partition's values.
    pub(crate) fn folders(&self) -> Result<Vec<(PathBuf, Vec<Value>)>> {
        Ok(self
            .walk(
                self.partitions.iter().map(|it| Attr::new(&it.name, it.ty.clone())).collect(),
                Vec::new(),
            )?
            .found)
    }

    pub(crate) fn files(&self) -> Result<Vec<InputFile>> {
        Ok(self.files_in_each(&self.folders()?)?.concat())
    }

    fn files_in_each(&self, folders: &[(PathBuf, Vec<Value>)]) -> Result<Vec<Vec<InputFile>>> {
        listings::for_each(&Vec::from_iter(folders.iter().map(|it| &*it.0)), |it| self.files_in(it))
    }

    /// It lists no more folders than it must.
    pub(super) fn first_file(&self) -> Result<Option<InputFile>> {
        self.roots.iter().find_map(|root| self.first_file_under(root).transpose()).transpose()
    }

    fn first_file_under(&self, path: &std::path::Path) -> Result<Option<InputFile>> {
        match self
            .listings
            .is_folder(path)?
            .then(|| self.list(path))
            .transpose()?
            .filter(|it| !it.partitions.is_empty() && !self.is_recursive())
        {
            Some(folder) => folder
                .partitions
                .iter()
                .find_map(|(inner, ..)| self.first_file_under(inner).transpose())
                .transpose(),
            None => Ok(self.files_in(path)?.into_iter().find(|file| file.len > 0)),
        }
    }
}

/// Into even splits of at most `size`. None crosses the end of a block.
fn cut(file: &InputFile, size: u64) -> Vec<Split> {
    let block = file.block_size().filter(|_| size < u64::MAX).unwrap_or(file.len).max(1);
    let in_block = |first: u64| {
        let len = block.min(file.len - first);
        let parts = len.div_ceil(size).max(1);
        let offset =
            move |at: u64| first + (u128::from(len) * u128::from(at) / u128::from(parts)) as u64;
        (0..parts).map(move |at| Split {
            file: file.clone(),
            start: offset(at),
            end: offset(at + 1),
        })
    };
    (0..file.len.div_ceil(block).max(1)).flat_map(|at| in_block(at * block)).collect()
}

impl Scan {
    fn partition_columns(&self) -> Vec<Attr> {
        let column = |(field, at): (&firesteel_syntax::Field, usize)| {
            let read = self.columns.iter().find(|(_, part)| *part == Part::Partition(at));
            read.map_or_else(|| Attr::new(&field.name, field.ty.clone()), |(attr, _)| attr.clone())
        };
        self.source.partitions.iter().zip(0..).map(column).collect()
    }

    pub(crate) fn partition_filters(&self) -> Vec<Expr> {
        let columns = self.partition_columns();
        self.filters
            .iter()
            .filter_map(|it| demand(it, &columns))
            .flat_map(Expr::conjuncts)
            .collect()
    }

    fn walk(&self) -> Result<Walk<'_>> {
        self.source.walk(self.partition_columns(), self.partition_filters())
    }

    /// Guesses its rows before any filter of the data. It opens no partition's files, since a join
    /// may yet rule those out.
    pub(crate) fn measure(&self) -> (f64, Ranges) {
        let found = self.walk().map(|walk| walk.found).unwrap_or_default();
        let sampled = &found[..found.len().min(if self.source.partitions.is_empty() {
            FOOTERS_SAMPLED
        } else {
            1
        })];
        let files = Vec::from_iter(
            sampled.iter().flat_map(|(path, _)| self.source.files_in(path).unwrap_or_default()),
        );
        let bytes = files.iter().map(|it| it.len as f64).sum::<f64>() * found.len() as f64
            / sampled.len().max(1) as f64;
        let has_footers =
            self.source.reading.format == Format::Parquet && self.source.partitions.is_empty();
        let sample = files
            .iter()
            .step_by(files.len().div_ceil(FOOTERS_SAMPLED).max(1))
            .chain(files.last().filter(|_| files.len() > FOOTERS_SAMPLED));
        let measured = Vec::from_iter(
            sample
                .filter(|_| has_footers)
                .filter_map(|file| Some((file.len, parquet::measure(file, self).ok()?))),
        );
        if measured.is_empty() {
            return (
                (bytes / BYTES_IN_A_CELL / self.source.reading.schema.fields().len().max(1) as f64)
                    .max(1.0),
                Vec::new(),
            );
        }
        let (rows, len) = measured
            .iter()
            .fold((0.0, 0.0), |(rows, bytes), (len, (more, _))| (rows + more, bytes + *len as f64));
        let mut ranges = Ranges::new();
        for (attr, low, high) in measured.into_iter().flat_map(|(_, (_, ranges))| ranges) {
            match ranges.iter_mut().find(|known| known.0 == attr) {
                Some(known) => *known = (attr, low.min(known.1.clone()), high.max(known.2.clone())),
                None => ranges.push((attr, low, high)),
            }
        }
        ((rows * bytes / len).max(1.0), ranges)
    }

    /// A record is corrupt only as far as the columns that are read, so with no others none would be.
    fn check_for_only_corrupt_records(&self) -> Result<()> {
        let reading = &self.source.reading;
        if let [(_, only)] = &self.work(Vec::new(), 0).stored()[..]
            && matches!(reading.format, Format::Csv | Format::Json | Format::Xml)
            && reading.options.get("columnnameofcorruptrecord") == Some(&only.name)
        {
            return Err(analysis!(
                "UNSUPPORTED_FEATURE.QUERY_ONLY_CORRUPT_RECORD_COLUMN",
                "A query reads only `{}` from its files. Cache them first. If that is their only \
                 column, no record could be parsed: JSON that spans lines needs multiLine=true.",
                only.name
            ));
        }
        Ok(())
    }

    /// At least one task, and a note on what was skipped. Files stay in order.
    pub(crate) fn tasks(
        &self,
        session: &Session,
        slots: usize,
    ) -> Result<(Vec<Vec<Piece>>, [usize; 2])> {
        self.check_for_only_corrupt_records()?;
        let (walk, mut files) = (self.walk()?, Vec::new());
        for (found, (_, values)) in
            self.source.files_in_each(&walk.found)?.into_iter().zip(&walk.found)
        {
            let has_rows =
                |file: &InputFile| file.len > 0 || self.source.reading.format == Format::BinaryFile;
            files.extend(found.into_iter().filter(has_rows).map(|file| (file, values)));
        }
        self.source.listings.storage.locate(files.iter_mut().map(|(file, _)| file));
        let (opening, most) = (
            session.bytes("spark.sql.files.openCostInBytes")?.unwrap_or(0),
            session.bytes("spark.sql.files.maxPartitionBytes")?.unwrap_or(0),
        );
        let total: u64 = files.iter().map(|(file, _)| file.len + opening).sum();
        let size = total
            .div_ceil(total.div_ceil(most.max(1) * slots as u64).max(1) * slots as u64)
            .max(opening)
            .min(most)
            .max(1);
        let (mut tasks, mut held) = (vec![Vec::new()], 0);
        for (file, values) in &files {
            for split in
                cut(file, if self.source.reading.can_split(file)? { size } else { u64::MAX })
            {
                // A large piece of a block is worth a task on its own hosts.
                let is_apart =
                    file.block_size().is_some_and(|block| (split.end - split.start) * 2 >= block)
                        && tasks.last().and_then(|task: &Vec<Piece>| task.last()).is_some_and(
                            |(last, _)| preferred_hosts([last]) != preferred_hosts([&split]),
                        );
                if held > 0 && (is_apart || held + split.end - split.start > size) {
                    tasks.push(Vec::new());
                    held = 0;
                }
                held += split.end - split.start + opening;
                tasks.last_mut().expect("there is one").push((split, (*values).clone()));
            }
        }
        Ok((tasks, [files.len(), walk.skipped]))
    }

    pub(crate) fn work(&self, kept: Vec<Attr>, notes: u64) -> Scanning {
        Scanning {
            reading: self.source.reading.clone(),
            columns: self.columns.clone(),
            filters: self.filters.clone(),
            kept,
            notes,
        }
    }
}
