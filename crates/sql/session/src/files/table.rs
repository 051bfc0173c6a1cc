//! A set of files as a [`Table`].

use std::path::PathBuf;
use std::sync::Arc;

use firesteel_functions::Attribute;
use firesteel_plan::Operator;
use firesteel_tables::batches::Batches;
use firesteel_tables::{
    ColumnRole, ColumnStatistics, Portable, RecordParser, ScanRequest, Split, SplitReader,
    Statistics, Table, TableColumn, TableContext, TableScan, abbreviated_list, counts,
};
use firesteel_types::{Field, OrFail, Result, Type};

use super::scan::{Piece, Scan};
use super::{Part, Reading, Source, metadata_type};

struct FileTable {
    source: Arc<Source>,
    columns: Vec<TableColumn>,
    parts: Vec<Part>,
}

impl Source {
    pub(crate) fn into_table(self) -> Arc<dyn Table> {
        // A partition column that is in the files too keeps its place, but has its folder's value.
        let stored = self.reading.schema.fields();
        let mut parts: Vec<Part> = (0..stored.len())
            .map(|at| self.partition_named(&stored[at]).map_or(Part::Data(at), Part::Partition))
            .collect();
        for part in (0..self.partitions.len()).map(Part::Partition) {
            if !parts.contains(&part) {
                parts.push(part);
            }
        }
        parts.push(Part::Metadata);
        self.with_parts(parts)
    }

    /// A table with a row for what each split shows of the schema.
    pub(super) fn into_findings_table(self) -> Arc<dyn Table> {
        self.with_parts(vec![Part::Record])
    }

    fn with_parts(self, parts: Vec<Part>) -> Arc<dyn Table> {
        let column = |part: &Part| match *part {
            Part::Data(at) => TableColumn::data(self.reading.schema.fields()[at].clone()),
            Part::Partition(at) => {
                TableColumn { field: self.partitions[at].clone(), role: ColumnRole::Partition }
            }
            Part::Metadata => TableColumn {
                field: Field::new("_metadata", metadata_type(), false),
                role: ColumnRole::Metadata,
            },
            Part::Record => TableColumn::data(Field::new("findings", Type::Binary, true)),
        };
        let columns = parts.iter().map(column).collect();
        Arc::new(FileTable { source: Arc::new(self), columns, parts })
    }
}

impl FileTable {
    fn scan_for(&self, request: &ScanRequest) -> Scan {
        let columns =
            request.columns.iter().map(|column| (column.attr.clone(), self.parts[column.position]));
        Scan {
            source: self.source.clone(),
            columns: columns.collect(),
            filters: request.filters.clone(),
        }
    }
}

impl Table for FileTable {
    fn name(&self) -> String {
        let roots = abbreviated_list(self.locations().iter().map(|root| root.display()));
        format!("{} {roots}", self.source.reading.format.name())
    }

    fn columns(&self) -> &[TableColumn] {
        &self.columns
    }

    fn scan(&self, context: &dyn TableContext, request: &ScanRequest) -> Result<TableScan> {
        let mut scan = self.scan_for(request);
        scan.take_settings_of(context.settings())?;
        let (tasks, [files, pruned]) = scan.tasks(context.settings(), context.slots())?;
        let split = |pieces: &Vec<Piece>| {
            Ok(Split {
                description: firesteel_codec::encode(pieces).or_fail()?.into(),
                size_bytes: pieces.iter().map(|(range, _)| range.end - range.start).sum(),
                preferred_hosts: firesteel_files::preferred_hosts(
                    pieces.iter().map(|(range, _)| range),
                ),
            })
        };
        Ok(TableScan {
            splits: tasks.iter().map(split).collect::<Result<_>>()?,
            reader: Portable::<dyn SplitReader>::new(scan.work(), |scanning| Arc::new(scanning))?,
            residual_filters: request.filters.clone(),
            counts: vec![
                (counts::FILES_READ, files as u64),
                (counts::PARTITIONS_PRUNED, pruned as u64),
            ],
        })
    }

    fn statistics(&self, request: &ScanRequest) -> Statistics {
        let scan = self.scan_for(request);
        let (rows, ranges) = scan.measure();
        let columns = request.columns.iter().map(|column| {
            let range = ranges.iter().find(|(attr, ..)| *attr == column.attr);
            ColumnStatistics {
                min: range.map(|(_, min, _)| min.clone()),
                max: range.map(|(.., max)| max.clone()),
                ..ColumnStatistics::default()
            }
        });
        Statistics {
            rows: Some(rows),
            bytes: None,
            columns: columns.collect(),
            applied_filters: scan.partition_filters(),
        }
    }

    fn identify(&self, mut hasher: &mut dyn std::hash::Hasher) {
        use std::hash::Hash;
        let source = &self.source;
        firesteel_codec::encode(&(
            source.reading.clone(),
            source.partitions.clone(),
            self.parts.clone(),
        ))
        .ok()
        .hash(&mut hasher);
        (&source.roots, source.is_a_table()).hash(&mut hasher);
    }

    fn locations(&self) -> &[PathBuf] {
        &self.source.roots
    }

    fn input_files(&self) -> Result<Vec<PathBuf>> {
        Ok(self.source.files()?.into_iter().map(|file| file.path).collect())
    }

    fn refresh(&self) {
        self.source.forget_listings();
    }

    fn describe_scan(&self, request: &ScanRequest) -> String {
        let partitioning = request.partition_columns(self);
        let pushed = request
            .filters
            .iter()
            .filter(|filter| filter.reads(|attr| !partitioning.contains(attr)));
        format!(
            "FileScan {} {} Location: {}, PartitionFilters: {}, PushedFilters: {}",
            self.source.reading.format.name(),
            abbreviated_list(request.columns.iter().map(|column| &column.attr)),
            abbreviated_list(self.locations().iter().map(|root| root.display())),
            abbreviated_list(request.filters_on(&partitioning)),
            abbreviated_list(pushed)
        )
    }
}

struct TextParser {
    reading: Reading,
    infers: bool,
}

impl RecordParser for TextParser {
    fn parse(&self, input: Batches, position: usize) -> Result<Batches> {
        self.reading.parse_column(input, position, self.infers)
    }
}

impl Reading {
    pub(crate) fn parse_operator(
        self,
        text: Attribute,
        output: Vec<Attribute>,
        infers: bool,
    ) -> Result<Operator> {
        let format = self.format.name();
        let parser = Portable::<dyn RecordParser>::new((self, infers), |(reading, infers)| {
            Arc::new(TextParser { reading, infers })
        })?;
        Ok(Operator::Parse { format, parser, text, output })
    }
}
