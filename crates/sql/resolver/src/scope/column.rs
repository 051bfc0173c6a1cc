//! A column as a user sees it.

use std::sync::Arc;

use firesteel_functions::{Attribute, ColumnId, Expr, Settings};
use firesteel_parser::ast::PlanId;
use firesteel_types::{Field, Result, analysis, quote_all};

use crate::frames::FormerIdentity;

/// The hidden column that says which file a row came from.
const METADATA_COLUMN: &str = "_metadata";
/// A catalog, a database, a table and a column.
const MOST_NAME_PARTS: usize = 4;

/// A name for one of a plan's columns. Several may stand for one, as in `SELECT a, a AS b`.
#[derive(Clone)]
pub struct Column {
    /// What it is called.
    pub name: Arc<str>,
    /// What may be written before its name, such as a database and a table.
    pub qualifier: Arc<[String]>,
    /// The plan's column that has its values.
    pub attr: Attribute,
    /// Whether its schema allows nulls.
    pub nullable: bool,
    /// The user's notes on it, as a JSON object.
    pub metadata: Option<Arc<str>>,
    /// What `df.c` goes by. An alias has a new identity, although it moves no data.
    pub(crate) identity: ColumnId,
    /// The first DataFrame that had this identity.
    pub(crate) first_frame: Option<PlanId>,
    pub(crate) former_identities: Vec<FormerIdentity>,
}

/// The column that a dotted name starts with. The rest of the name picks fields of it.
pub(crate) struct Match<'a> {
    pub(crate) column: &'a Column,
    pub(crate) parts_used: usize,
}

impl Column {
    /// A new name for `attr`, without a qualifier.
    pub fn new(name: &str, attr: Attribute, nullable: bool) -> Self {
        Self {
            name: name.into(),
            qualifier: Arc::default(),
            attr,
            nullable,
            metadata: None,
            identity: Attribute::new_id(),
            first_frame: None,
            former_identities: Vec::new(),
        }
    }

    /// A column like `field`, with a new attribute that the caller must have an operator make.
    pub fn of(field: &Field) -> Self {
        let attr = Attribute::new(&field.name, field.ty.clone());
        Self { metadata: field.metadata.clone(), ..Self::new(&field.name, attr, field.nullable) }
    }

    /// An alias of it.
    pub fn renamed(&self, name: &str) -> Self {
        Self {
            metadata: self.metadata.clone(),
            ..Self::new(name, self.attr.clone(), self.nullable)
        }
    }

    /// The expression that reads it.
    pub fn expr(&self) -> Expr {
        self.attr.expr().nullable(self.nullable)
    }

    /// What a schema says of it.
    pub fn field(&self) -> Field {
        let field = Field::new(&*self.name, self.attr.ty.clone(), self.nullable);
        Field { metadata: self.metadata.clone(), ..field }
    }

    /// From here on, `df.c` of an earlier DataFrame does not mean it.
    pub(crate) fn renew_identity(&mut self) {
        self.identity = Attribute::new_id();
        self.first_frame = None;
        self.former_identities.clear();
    }

    pub(crate) fn is_file_metadata(&self) -> bool {
        &*self.name == METADATA_COLUMN
    }

    /// Whether its qualifier ends with `qualifier`.
    pub(crate) fn is_in(&self, qualifier: &[String], settings: &Settings) -> bool {
        let mut pairs = qualifier.iter().rev().zip(self.qualifier.iter().rev());
        qualifier.len() <= self.qualifier.len()
            && pairs.all(|(written, own)| settings.same_name(own, written))
    }
}

/// The plan's columns behind these.
pub(crate) fn attrs(columns: &[Column]) -> Vec<Attribute> {
    columns.iter().map(|column| column.attr.clone()).collect()
}

/// Finds the one column that a dotted name starts with. The longest qualifier wins, so `a.b` is
/// the column `b` of the table `a` before it is a field of the column `a`.
pub(crate) fn find_among<'a>(
    columns: impl Iterator<Item = &'a Column> + Clone,
    parts: &[String],
    settings: &Settings,
) -> Result<Option<Match<'a>>> {
    for parts_used in (1..=parts.len().min(MOST_NAME_PARTS)).rev() {
        let name = &parts[parts_used - 1];
        let qualifier = &parts[..parts_used - 1];
        let mut found = columns.clone().filter(|column| {
            settings.same_name(&column.name, name) && column.is_in(qualifier, settings)
        });
        let Some(column) = found.next() else { continue };
        if found.any(|other| other.identity != column.identity) {
            let name = quote_all(&parts[..parts_used]);
            return Err(analysis!(
                "AMBIGUOUS_REFERENCE",
                "Several columns are called {name}. Give each table an alias, and name the one \
                 that you mean."
            )
            .with("name", name));
        }
        return Ok(Some(Match { column, parts_used }));
    }
    Ok(None)
}
