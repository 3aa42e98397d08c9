//! `featgen schema`.

use std::path::PathBuf;

use clap::Args;

use super::args::{FeatureArgs, ReadArgs};
use super::terminal::{count, emit, present, some_of, table};
use crate::inspect::schema::{Columns, OutputColumn, columns};
use crate::{Pipeline, Result};

const EXAMPLES: &str = "\
Examples:
  featgen schema --config fg.json --input clicks.csv
  featgen schema --config fg.json --input clicks --ddl my_project.features";

/// Show the output's columns and types, and the input columns that are needed
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Schema {
    /// The table whose columns the features read
    #[arg(long, value_name = "IN")]
    input: PathBuf,
    /// Print MaxCompute's CREATE TABLE for the output, with this name
    #[arg(long, value_name = "TABLE")]
    ddl: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    features: FeatureArgs,
    #[command(flatten)]
    read: ReadArgs,
}

impl Schema {
    pub fn execute(self) -> Result<u8> {
        let pipeline = Pipeline::new(&self.features.load()?, self.features.options())?;
        let table = self.read.reading(self.input).open()?;
        let columns = columns(&pipeline, &table, self.ddl.as_deref())?;
        match &columns.ddl {
            Some(ddl) if !self.json => emit(format!("{ddl}\n").as_bytes())?,
            _ => present(&columns, self.json, text)?,
        }
        Ok(0)
    }
}

fn text(columns: &Columns) -> Vec<String> {
    let output = columns.output.iter().map(|OutputColumn { column, kind, reads }| {
        [column.name.clone(), column.type_name.clone(), kind.to_string(), some_of(reads)]
    });
    let input = columns.input.iter().map(|column| [column.name.clone(), column.type_name.clone()]);
    let mut lines = vec![format!("Output: {}", count(output.len() as u64, "column"))];
    lines.extend(table("llll", output));
    lines.extend([String::new(), format!("Input needed: {}", count(input.len() as u64, "column"))]);
    lines.extend(table("ll", input));
    lines
}
