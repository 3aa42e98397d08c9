//! `featgen diff`.

use std::path::PathBuf;

use clap::Args;
use indicatif::HumanCount;
use serde_json::Value;

use super::FAILED;
use super::args::{ReadArgs, positive};
use super::terminal::{count, percent, present, some_of, table, value};
use crate::inspect::diff::{Comparison, Diff};
use crate::{Job, Result};

const EXAMPLES: &str = "\
Examples:
  featgen diff expected.parquet actual.parquet
  featgen diff expected.csv actual.parquet --key request_id --tolerance 1e-6

The exit status is 0 if the tables are the same, and otherwise 1.";

/// Of the columns that differ, so many get examples, and so many more a line.
const COLUMNS_IN_DETAIL: usize = 10;
const COLUMNS_IN_BRIEF: usize = 30;

/// Compare two feature tables, column by column
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct DiffArgs {
    /// The table that is taken to be right, such as PyFG's output
    expected: PathBuf,
    /// The table to check
    actual: PathBuf,
    /// Pair rows by these columns and not by position (repeatable)
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    key: Vec<String>,
    /// How far floats may differ: absolutely up to 1, and relatively beyond
    #[arg(long, value_name = "X", default_value_t = 0.0, value_parser = tolerance)]
    tolerance: f64,
    /// Leave these columns out (repeatable)
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    ignore: Vec<String>,
    /// How many examples to give of each difference
    #[arg(long, value_name = "N", default_value_t = 3)]
    examples: usize,
    /// With --key, rows that wait for their partners go to disk beyond a third of this
    #[arg(long, value_name = "MB", default_value_t = Job::DEFAULT_MEMORY_MB, value_parser = positive)]
    memory: usize,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|x| (0.0..f64::INFINITY).contains(x))
        .ok_or("a number from 0 is needed")
}

impl DiffArgs {
    pub fn execute(self) -> Result<u8> {
        let comparison = Comparison {
            keys: self.key,
            ignored: self.ignore,
            tolerance: self.tolerance,
            examples: self.examples,
            memory: self.memory.saturating_mul(1 << 20),
        };
        let expected = self.read.reading(self.expected).open()?;
        let diff = comparison.run(&expected, &self.read.reading(self.actual).open()?)?;
        present(&diff, self.json, text)?;
        Ok(if diff.same { 0 } else { FAILED })
    }
}

fn text(diff: &Diff) -> Vec<String> {
    let (rows, columns) =
        (count(diff.compared_rows, "row"), count(diff.columns.len() as u64, "column"));
    if diff.same {
        return vec![format!("The same: {rows} of {columns}")];
    }
    let mut lines = Vec::new();
    let sides = [("expected", &diff.only_expected), ("actual", &diff.only_actual)];
    for (side, only) in sides.iter().filter(|(_, only)| !only.columns.is_empty()) {
        let many = count(only.columns.len() as u64, "column");
        lines.push(format!("Only in the {side} table, {many}: {}", some_of(&only.columns)));
    }
    let mut types: Vec<([&str; 2], Vec<&str>)> = Vec::new();
    for column in &diff.types {
        let pair = [column.expected.as_str(), &column.actual];
        match types.iter_mut().find(|(known, _)| *known == pair) {
            Some((_, names)) => names.push(&column.name),
            None => types.push((pair, vec![&column.name])),
        }
    }
    lines.extend(types.iter().map(|([expected, actual], names)| {
        format!("Expected {expected}, but found {actual}: {}", some_of(names))
    }));
    for (side, only) in sides.iter().filter(|(_, only)| only.rows > 0) {
        lines.push(format!("Only in the {side} table, {}:", count(only.rows, "row")));
        lines.extend(only.examples.iter().map(|row| format!("  {}", row_name(row))));
    }

    let differing: Vec<_> = diff.columns.iter().filter(|column| column.differing > 0).collect();
    if differing.is_empty() {
        lines.push(format!("No value differs in the {rows} and {columns} that both have"));
        return lines;
    }
    let (some_rows, some_columns) =
        (HumanCount(diff.differing_rows), HumanCount(differing.len() as u64));
    lines.push(format!(
        "Values differ in {some_rows} of {rows}, and in {some_columns} of {columns}"
    ));
    for (place, column) in differing.iter().enumerate().take(COLUMNS_IN_DETAIL + COLUMNS_IN_BRIEF) {
        lines.extend((place <= COLUMNS_IN_DETAIL).then(String::new));
        let share = percent(column.differing, diff.compared_rows);
        lines.push(format!("{}: {} ({share})", column.name, count(column.differing, "row")));
        let examples = column.examples.iter().filter(|_| place < COLUMNS_IN_DETAIL);
        lines.extend(table(
            "lll",
            examples.map(|example| {
                let [expected, actual] = [&example.expected, &example.actual].map(value);
                [row_name(&example.row), format!("expected {expected}"), format!("actual {actual}")]
            }),
        ));
    }
    if let Some(more @ 1..) = differing.len().checked_sub(COLUMNS_IN_DETAIL + COLUMNS_IN_BRIEF) {
        lines.push(format!("and {} more, which --json lists", HumanCount(more as u64)));
    }
    lines
}

fn row_name(row: &Value) -> String {
    let Value::Object(keys) = row else { return format!("row {row}") };
    Vec::from_iter(keys.iter().map(|(name, key)| format!("{name}={}", value(key)))).join(" ")
}
