//! Finds the files that a scan needs, and deals them to tasks.

use arrow::array::ArrayRef;
use firesteel_files::{InputFile, Split, preferred_hosts};
use firesteel_functions::{Attribute, Expr, ExprKind, Frame, Place};
use firesteel_types::{Result, Value, analysis};

use super::source::Selection;
use super::{Format, Part, Scanning, Source, parquet};
use firesteel_tables::SessionSettings;

const FOOTERS_SAMPLED: usize = 4;
/// About what a value takes in a file.
const BYTES_IN_A_CELL: f64 = 6.0;

/// A part of a file, with its partition's values.
pub(crate) type Piece = (Split, Vec<Value>);
/// Each column's least and greatest value.
pub(super) type Ranges = Vec<(Attribute, Value, Value)>;

/// What `condition` demands of `columns` alone, if anything.
fn demand(condition: &Expr, columns: &[Attribute]) -> Option<Expr> {
    match condition.kind {
        _ if !condition.reads(|attr| !columns.contains(attr)) => Some(condition.clone()),
        ExprKind::And => {
            Some(Expr::all(condition.args.iter().filter_map(|it| demand(it, columns))))
        }
        ExprKind::Or => condition
            .args
            .iter()
            .map(|it| demand(it, columns))
            .collect::<Option<Vec<_>>>()
            .map(Expr::any),
        _ => None,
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

pub(super) struct Scan {
    pub(super) source: std::sync::Arc<Source>,
    pub(super) columns: Vec<(Attribute, Part)>,
    pub(super) filters: Vec<Expr>,
}

impl Scan {
    fn partition_columns(&self) -> Vec<Attribute> {
        let column = |(field, at): (&firesteel_types::Field, usize)| {
            let read = self.columns.iter().find(|(_, part)| *part == Part::Partition(at));
            read.map_or_else(
                || Attribute::new(&field.name, field.ty.clone()),
                |(attr, _)| attr.clone(),
            )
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

    /// The partitions that its filters allow, with the files of the first `most` of them.
    fn select(&self, most: usize) -> Result<Selection> {
        let (columns, conditions) = (self.partition_columns(), self.partition_filters());
        let prune = |values: &[ArrayRef], count: usize| {
            if count == 0 {
                return Vec::new();
            }
            let place = Place::default();
            let frame = Frame::new(&columns, values, count, &place);
            // A condition that fails is left for the rows to meet.
            let masks = conditions.iter().filter_map(|condition| frame.matches(condition).ok());
            match masks.reduce(|a, b| &a & &b) {
                Some(mask) => mask.set_indices().collect(),
                None => (0..count).collect(),
            }
        };
        self.source.select(&prune, most)
    }

    /// Guesses its rows before any filter of the data. It opens no partition's files, since a join
    /// may yet rule those out.
    pub(crate) fn measure(&self) -> (f64, Ranges) {
        let (files, partition_count) = match self.select(1) {
            Ok(Selection { mut partitions, count, .. }) => {
                (partitions.pop().map(|(files, _)| files).unwrap_or_default(), count)
            }
            Err(_) => Default::default(),
        };
        let bytes = files.iter().map(|it| it.len as f64).sum::<f64>() * partition_count as f64;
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
        if let [(_, only)] = &self.work().stored()[..]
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
        session: &dyn SessionSettings,
        slots: usize,
    ) -> Result<(Vec<Vec<Piece>>, [usize; 2])> {
        self.check_for_only_corrupt_records()?;
        let selection = self.select(usize::MAX)?;
        let listed_count: usize = selection.partitions.iter().map(|(files, _)| files.len()).sum();
        let has_others = listed_count > 1 || selection.skipped > 0;
        let mut files = Vec::new();
        for (listed, values) in &selection.partitions {
            for file in listed.iter() {
                let file = self.source.revalidate(file, has_others)?;
                if file.len > 0 {
                    files.push((file, values));
                }
            }
        }
        self.source.storage.locate(files.iter_mut().map(|(file, _)| file));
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
        Ok((tasks, [files.len(), selection.skipped]))
    }

    /// As in Spark, the settings that decide how files are read are those in force when a query runs.
    pub(crate) fn take_settings_of(&mut self, session: &dyn SessionSettings) -> Result<()> {
        let reading = self.source.reading.under_settings_of(session)?;
        if reading != *self.source.reading {
            std::sync::Arc::make_mut(&mut self.source).reading = reading.into();
        }
        Ok(())
    }

    pub(crate) fn work(&self) -> Scanning {
        Scanning {
            reading: self.source.reading.clone(),
            columns: self.columns.clone(),
            filters: self.filters.clone(),
        }
    }
}
