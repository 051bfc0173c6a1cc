//! Turns a program's steps into sources. A step is a tuple of a name and its arguments.

mod narrow;
mod read;
mod save;
mod summary;
mod writables;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::Stream;
use super::deal::{Dealer, Route};
use super::keyed::combine::{Combining, Merger};
use super::keyed::join;
use super::order::SortKey;
use super::sort::Order;
use super::source::{Boxed, FirstTwo};
use crate::object::Obj;

struct Arguments<'a>(&'a Obj);

impl Arguments<'_> {
    /// Counted from 0, after the name.
    fn get<T: FromPyObjectOwned<'static>>(&self, at: usize) -> PyResult<T> {
        self.0.get_item(at + 1)?.extract().map_err(Into::into)
    }

    fn order(&self, at: usize) -> PyResult<Order> {
        Ok(Order { function: self.get(at)?, ascending: self.get(at + 1)? })
    }

    fn combining(&self) -> PyResult<Combining> {
        Ok(Combining {
            create: self.get(0)?,
            add: Merger::new(self.get(1)?)?,
            merge: Merger::new(self.get(2)?)?,
        })
    }
}

pub(super) fn start(program: &Obj, partition: usize, mut inputs: Vec<Boxed>) -> PyResult<Stream> {
    for step in program.try_iter()? {
        let step = step?;
        let (name, arguments) = (step.get_item(0)?, Arguments(&step));
        let name = name.cast::<PyString>()?.to_str()?;
        if let Some(route) = route(name, &arguments, partition)? {
            return Ok(Stream::Dealt(Dealer::new(inputs.remove(0), route, arguments.get(0)?)));
        }
        inputs = vec![apply(name, &arguments, partition, inputs)?];
    }
    Ok(Stream::Records(inputs.remove(0)))
}

/// For a step that ends a map task. Its first argument is the number of reducers.
fn route(name: &str, arguments: &Arguments<'_>, partition: usize) -> PyResult<Option<Route>> {
    Ok(Some(match name {
        "deal_by_hash" => Route::Hash,
        "deal_by_function" => Route::Function(arguments.get(1)?),
        "deal_by_range" => {
            let bounds =
                arguments.get::<Vec<Obj>>(1)?.into_iter().map(|bound| SortKey::new(bound, None));
            Route::Range(bounds.collect::<PyResult<_>>()?, arguments.order(2)?)
        }
        "deal_in_turns" => {
            Route::Turns(partition * arguments.get::<usize>(0)? / arguments.get::<usize>(1)?)
        }
        _ => return Ok(None),
    }))
}

fn apply(
    name: &str,
    arguments: &Arguments<'_>,
    partition: usize,
    mut inputs: Vec<Boxed>,
) -> PyResult<Boxed> {
    let mut input = || inputs.remove(0);
    Ok(match name {
        "map" => narrow::map(input(), arguments.get(0)?),
        "filter" => narrow::filter(input(), arguments.get(0)?),
        "flat_map" => narrow::flat_map(input(), arguments.get(0)?),
        "item" => narrow::pick_item(input(), arguments.get(0)?),
        "key_by" => narrow::key_by(input(), arguments.get(0)?),
        "as_keys" => narrow::as_keys(input()),
        "first_two" => Box::new(FirstTwo(input())),
        "map_values" => narrow::map_values(input(), arguments.get(0)?),
        "flat_map_values" => narrow::flat_map_values(input(), arguments.get(0)?),
        "partitions" => narrow::partitions(input(), &arguments.get(0)?, None, arguments.get(1)?)?,
        "indexed" => {
            narrow::partitions(input(), &arguments.get(0)?, Some(partition), arguments.get(1)?)?
        }
        "zip" => narrow::zip(input(), input()),
        "cartesian" => narrow::cartesian(input(), input())?,

        "combine" => arguments.combining()?.completely(input())?,
        "combine_partly" => arguments.combining()?.partly(input()),
        "group" => join::group(inputs, arguments.get(0)?)?,
        "join" => join::join(input(), input(), [arguments.get(0)?, arguments.get(1)?])?,
        "shared_keys" => join::shared_keys(inputs)?,
        "unmatched" => join::unmatched(inputs)?,
        "sort" => arguments.order(0)?.sort(input())?,

        "count" => summary::count(input())?,
        "for_each" => summary::for_each(input(), &arguments.get(0)?)?,
        "moments" => summary::moments(input())?,
        "reservoir" => summary::reservoir(input(), arguments.get(0)?, partition)?,
        "registers" => summary::registers(input(), arguments.get(0)?)?,

        "range" => read::range(input())?,
        "lines" => read::lines(input(), arguments.get(0)?)?,
        "whole_files" => read::whole_files(input(), arguments.get(0)?, arguments.get(1)?)?,
        "fixed_records" => read::fixed_records(input(), arguments.get(0)?)?,
        "sequence" => read::sequence(input())?,
        "save_lines" => save::lines(input(), &arguments.get(0)?, partition)?,
        "save_sequence" => {
            save::sequence(input(), &arguments.get(0)?, partition, &arguments.get(1)?)?
        }
        _ => return Err(PyValueError::new_err(format!("there is no step called {name}"))),
    })
}
