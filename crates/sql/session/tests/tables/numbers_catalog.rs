//! A catalog that can only be read, with the one table `numbers.whole.small.primes`.

use std::sync::Arc;

use firesteel_parser::ast::{Options, Read};
use firesteel_tables::{
    Catalog, CatalogEntry, DataSource, Identifier, Namespace, Table, TableContext, TableDefinition,
};
use firesteel_types::{Field, Result, Type, analysis};

use crate::memory_source::MemorySource;

const NAMESPACE: [&str; 2] = ["whole", "small"];
const TABLE: &str = "primes";

pub struct NumbersCatalog;

impl Catalog for NumbersCatalog {
    fn name(&self) -> &str {
        "numbers"
    }

    fn namespaces(&self, _: &dyn TableContext) -> Result<Vec<Vec<String>>> {
        Ok(vec![NAMESPACE.map(str::to_owned).to_vec()])
    }

    fn namespace(&self, _: &dyn TableContext, name: &[String]) -> Result<Namespace> {
        if name != NAMESPACE {
            return Err(analysis!("SCHEMA_NOT_FOUND", "There is no namespace {name:?}."));
        }
        Ok(Namespace::default())
    }

    fn list(&self, context: &dyn TableContext, namespace: &[String]) -> Result<Vec<String>> {
        self.namespace(context, namespace)?;
        Ok(vec![TABLE.to_owned()])
    }

    fn entry(&self, _: &dyn TableContext, name: &Identifier) -> Result<Option<CatalogEntry>> {
        if name.namespace != NAMESPACE || name.name != TABLE {
            return Ok(None);
        }
        Ok(Some(CatalogEntry::Table(TableDefinition {
            fields: vec![Field::new("n", Type::Long, true)],
            partition_by: Vec::new(),
            source: "memory".to_owned(),
            options: Options::new(),
            location: None,
            is_managed: false,
            comment: None,
            properties: Options::new(),
        })))
    }

    fn open_table(&self, context: &dyn TableContext, _: &Identifier) -> Result<Arc<dyn Table>> {
        let source = MemorySource::default();
        source.replace(vec![2, 3, 5, 7]);
        source.open(context, &Read::default())
    }
}
