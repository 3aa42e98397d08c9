//! Comparing two feature tables.

mod join;
mod likeness;
mod tally;

use std::sync::Arc;

use arrow_schema::{Field, Schema};
use serde::Serialize;
use serde_json::Value;

use super::Table;
use super::schema::type_name;
use crate::config::suggestion;
use crate::table::{Batches, Source, batches, conformed, logical_type};
use crate::{Error, Result};
use join::Join;
use likeness::Likeness;
use tally::Tally;

const BATCH_ROWS: usize = 8192;

/// How to compare.
pub struct Comparison {
    /// The columns by which rows are paired; with none, they are paired by position.
    pub keys: Vec<String>,
    /// Columns to leave out.
    pub ignored: Vec<String>,
    pub tolerance: f64,
    /// The most examples of each difference.
    pub examples: usize,
    /// In bytes.
    pub memory: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Diff {
    pub same: bool,
    pub only_expected: Unmatched,
    pub only_actual: Unmatched,
    /// The columns whose types differ. A text file's types are not compared.
    pub types: Vec<TypeDiff>,
    pub compared_rows: u64,
    pub differing_rows: u64,
    /// Every column that was compared, with those that differ most first.
    pub columns: Vec<ColumnDiff>,
}

/// What one table has and the other lacks.
#[derive(Debug, Default, Serialize)]
pub struct Unmatched {
    pub columns: Vec<String>,
    pub rows: u64,
    /// Some of the rows, named as in [`Example::row`].
    pub examples: Vec<Value>,
}

#[derive(Debug, Serialize)]
pub struct TypeDiff {
    pub name: String,
    pub expected: String,
    pub actual: String,
}

#[derive(Debug, Serialize)]
pub struct ColumnDiff {
    pub name: String,
    /// In how many rows.
    pub differing: u64,
    pub examples: Vec<Example>,
}

#[derive(Debug, Serialize)]
pub struct Example {
    /// Its number from 1, or an object of its keys.
    pub row: Value,
    pub expected: Value,
    pub actual: Value,
}

impl Comparison {
    pub fn run(&self, expected: &Table, actual: &Table) -> Result<Diff> {
        let schemas = [expected.rows.schema(), actual.rows.schema()];
        let is_typed = expected.is_typed && actual.is_typed;
        let mut pairs = Vec::new();
        for key in &self.keys {
            pairs.push([key_column(expected, key)?, key_column(actual, key)?]);
        }
        let mut diff = self.pair_columns([&schemas[0], &schemas[1]], &mut pairs)?;
        for (place, &[a, b]) in pairs.iter().enumerate() {
            let name = schemas[0].field(a).name().clone();
            let [expected, actual] =
                [schemas[0].field(a), schemas[1].field(b)].map(|f| type_name(f.data_type()));
            if is_typed && expected != actual {
                diff.types.push(TypeDiff { name: name.clone(), expected, actual });
            }
            if place >= self.keys.len() {
                diff.columns.push(ColumnDiff { name, differing: 0, examples: Vec::new() });
            }
        }

        let likeness = Likeness {
            tolerance: self.tolerance,
            one_is_csv: expected.is_csv || actual.is_csv,
            both_are_csv: expected.is_csv && actual.is_csv,
        };
        let keys = self.keys.len();
        let mut tally =
            Tally { diff, keys, likeness, examples: self.examples, differs: Vec::new() };
        let read =
            |table, side: usize| columns(table, pairs.iter().map(|pair| pair[side]).collect());
        let tables = [read(expected, 0)?, read(actual, 1)?];
        Join { tally: &mut tally, room: self.memory / 3, deals: 0 }.run(tables)?;

        let mut diff = tally.diff;
        diff.columns.sort_by_key(|column| std::cmp::Reverse(column.differing));
        let is_matched = |only: &Unmatched| only.columns.is_empty() && only.rows == 0;
        diff.same = is_matched(&diff.only_expected)
            && is_matched(&diff.only_actual)
            && diff.types.is_empty()
            && diff.differing_rows == 0;
        Ok(diff)
    }

    /// Adds the columns that both tables have to `pairs`, and notes the others.
    fn pair_columns(&self, schemas: [&Schema; 2], pairs: &mut Vec<[usize; 2]>) -> Result<Diff> {
        let mut left = [0, 1].map(|side| {
            let unpaired = |at: &usize| pairs.iter().all(|pair| pair[side] != *at);
            Vec::from_iter((0..schemas[side].fields().len()).filter(unpaired))
        });
        let name = |side: usize, at: usize| schemas[side].field(at).name();
        for ignored in &self.ignored {
            if schemas.iter().all(|schema| position(schema, ignored).is_none()) {
                return Err(Error::Refused(format!(
                    "--ignore: neither table has a column `{ignored}`"
                )));
            }
            (0..2).for_each(|side| {
                left[side].retain(|&at| Some(at) != position(schemas[side], ignored))
            });
        }
        // MaxCompute puts names in lower case, so those that are left may differ in case alone.
        let [expected, actual] = &mut left;
        for same in [|a: &str, b: &str| a == b, str::eq_ignore_ascii_case] {
            expected.retain(|&a| {
                let found = actual.iter().position(|&b| same(name(0, a), name(1, b)));
                pairs.extend(found.map(|found| [a, actual.remove(found)]));
                found.is_none()
            });
        }
        let [only_expected, only_actual] = [0, 1].map(|side| Unmatched {
            columns: left[side].iter().map(|&at| name(side, at).clone()).collect(),
            ..Unmatched::default()
        });
        Ok(Diff { only_expected, only_actual, ..Diff::default() })
    }
}

fn position(schema: &Schema, name: &str) -> Option<usize> {
    let alike = || schema.fields().iter().position(|field| field.name().eq_ignore_ascii_case(name));
    schema.index_of(name).ok().or_else(alike)
}

fn key_column(table: &Table, key: &str) -> Result<usize> {
    let schema = table.rows.schema();
    position(&schema, key).ok_or_else(|| {
        let hint = suggestion(key, schema.fields().iter().map(|field| field.name().as_str()));
        let message = format!("--key: there is no column `{key}`{}", hint.unwrap_or_default());
        Error::Table { place: table.rows.place(), message }
    })
}

/// The rows of these columns in this order, each in the plain layout of its type.
fn columns(table: &Table, wanted: Vec<usize>) -> Result<Batches<'_>> {
    let mut read = wanted.clone();
    read.sort_unstable();
    read.dedup();
    table.rows.check(&read)?;
    let all = table.rows.schema();
    let plain = |&at: &usize| {
        Field::new(all.field(at).name(), logical_type(all.field(at).data_type()), true)
    };
    let schema = Arc::new(Schema::new(wanted.iter().map(plain).collect::<Vec<_>>()));
    Ok(Box::new(batches(&table.rows, &read, BATCH_ROWS)?.map(move |batch| {
        let batch = batch?;
        let array = |at| batch.column(read.partition_point(|other| other < at)).clone();
        conformed(&wanted.iter().map(array).collect::<Vec<_>>(), batch.num_rows(), &schema)
            .map_err(|cause| Error::Table { place: table.rows.place(), message: cause.to_string() })
    })))
}
