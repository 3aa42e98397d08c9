//! `featgen debug`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;

use super::args::{FeatureArgs, ReadArgs};
use super::terminal::{count, present, say, some_of, table, value};
use crate::Result;
use crate::inspect::graph::Graph;
use crate::inspect::trace::{FeatureTrace, RowTrace, Tracer};

const EXAMPLES: &str = "\
Examples:
  featgen debug --config fg.json --input clicks.csv --row 5 --feature 'age_*'
  featgen debug --config fg.json --row '{\"price\":89.5,\"list_price\":119}'
  featgen debug --config fg.json --graph";

/// Show how rows become features, step by step
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Debug {
    /// The table to take rows from
    #[arg(long, value_name = "IN", required_unless_present_any = ["row", "graph"])]
    input: Option<PathBuf>,
    /// Rows of the input, counted from 1, as in 5 or 2,10..12; or one row as a JSON object [default: 1]
    #[arg(long, value_name = "N|JSON", value_parser = rows)]
    row: Option<Rows>,
    /// Print the graph of columns and features, as Mermaid
    #[arg(long, conflicts_with = "row")]
    graph: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    features: FeatureArgs,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Clone)]
enum Rows {
    Numbers(BTreeSet<u64>),
    Json(String),
}

fn rows(text: &str) -> Result<Rows, String> {
    const MOST_ROWS: usize = 1000;
    if text.trim_start().starts_with('{') {
        let parsed = serde_json::from_str::<serde::de::IgnoredAny>(text);
        return parsed.map(|_| Rows::Json(text.into())).map_err(|e| format!("not valid JSON: {e}"));
    }
    let mut numbers = BTreeSet::new();
    for part in text.split(',') {
        let (first, last) = part.split_once("..").unwrap_or((part, part));
        match (first.trim().parse::<u64>(), last.trim().parse()) {
            (Ok(first @ 1..), Ok(last)) if first <= last => {
                numbers.extend((first..=last).take(MOST_ROWS + 1));
            }
            _ => return Err("write row numbers from 1, as in 2,10..12, or a JSON object".into()),
        }
    }
    match numbers.len() {
        ..=MOST_ROWS => Ok(Rows::Numbers(numbers)),
        _ => Err(format!("at most {MOST_ROWS} rows can be traced")),
    }
}

impl Debug {
    pub fn execute(self) -> Result<u8> {
        let tracer = Tracer::new(self.features.load()?, self.features.options())?;
        if self.graph {
            return present(&tracer.graph()?, self.json, Graph::mermaid).map(|()| 0);
        }
        let traces = match (self.row.unwrap_or(Rows::Numbers([1].into())), self.input) {
            (Rows::Numbers(rows), Some(input)) => {
                tracer.rows(&self.read.reading(input).open()?, &rows)?
            }
            (Rows::Json(row), None) => {
                let (trace, left_out) = tracer.json_row(&row, self.read.reading(PathBuf::new()))?;
                if !left_out.is_empty() {
                    let (many, names) =
                        (count(left_out.len() as u64, "feature"), some_of(&left_out));
                    say(format_args!("The row lacks the inputs of {many}: {names}"));
                }
                vec![trace]
            }
            _ => {
                let why =
                    "give --input with row numbers, or --row with a JSON object and no --input";
                say(format_args!("error: {why}"));
                return Ok(super::WRONG_USAGE);
            }
        };
        present(&traces, self.json, |traces| text(traces)).map(|()| 0)
    }
}

fn text(traces: &[RowTrace]) -> Vec<String> {
    let mut lines = Vec::new();
    for RowTrace { row, features } in traces {
        for feature in features {
            let stub = if feature.stub { ", a stub" } else { "" };
            lines.push(format!("row {row}: {} ({}{stub})", feature.name, feature.operator));
            lines.extend(table("ll", steps(feature)));
            lines.push(String::new());
        }
    }
    lines.pop();
    lines
}

fn steps(feature: &FeatureTrace) -> Vec<[String; 2]> {
    let inputs = feature.inputs.iter().map(|input| {
        let read = value(&input.read);
        let shown = match input.cell.as_ref().map(value) {
            Some(cell) if cell == "null" => cell,
            Some(cell) if cell != read => format!("{cell} → {read}"),
            _ => read,
        };
        [input.source.clone(), shown]
    });
    let steps = feature.steps.iter().map(|step| {
        let why = step.why.as_ref().map(|why| format!("  ({why})")).unwrap_or_default();
        [step.step.to_owned(), value(&step.value) + &why]
    });
    let output = feature.output.iter().map(|output| ["output".to_owned(), value(output)]);
    let error = feature.error.iter().map(|error| ["stops the run".to_owned(), error.clone()]);
    inputs.chain(steps).chain(output).chain(error).collect()
}
