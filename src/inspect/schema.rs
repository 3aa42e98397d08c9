//! The columns that a config reads and writes.

use arrow_schema::{DataType, Field, Schema};
use serde::Serialize;

use super::Table;
use crate::table::{Source, logical_type};
use crate::{Pipeline, Result, create_table_sql};

#[derive(Debug, Serialize)]
pub struct Columns {
    pub output: Vec<OutputColumn>,
    /// Those that are needed.
    pub input: Vec<Column>,
    /// MaxCompute's `CREATE TABLE` for the output, if a table was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ddl: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
}

#[derive(Debug, Serialize)]
pub struct OutputColumn {
    #[serde(flatten)]
    pub column: Column,
    /// The feature's operator, or else `reserve` or `merged`.
    pub kind: &'static str,
    /// The input columns that it depends on.
    pub reads: Vec<String>,
}

impl Column {
    pub fn of(field: &Field) -> Self {
        Self { name: field.name().clone(), type_name: type_name(field.data_type()) }
    }
}

pub fn columns(pipeline: &Pipeline, table: &Table, ddl_table: Option<&str>) -> Result<Columns> {
    let (plan, input) = (table.plan(pipeline)?, table.rows.schema());
    let output =
        plan.output_schema().fields().iter().zip(plan.columns()).map(|(field, planned)| {
            let (kind, reads) = match planned.feature {
                None => ("reserve", &planned.inputs[..]),
                Some(_) if plan.is_merged() => ("merged", &[][..]),
                Some(at) => (pipeline.features()[at].operator, &planned.inputs[..]),
            };
            OutputColumn { column: Column::of(field), kind, reads: names(&input, reads) }
        });
    let ddl = |name| create_table_sql(name, plan.output_schema(), &table.partition_keys);
    Ok(Columns {
        output: output.collect(),
        input: plan.inputs().iter().map(|&at| Column::of(input.field(at))).collect(),
        ddl: ddl_table.map(ddl).transpose()?,
    })
}

fn names(schema: &Schema, positions: &[usize]) -> Vec<String> {
    positions.iter().map(|&at| schema.field(at).name().clone()).collect()
}

/// A type whatever its layout, in the words of `value_type` where it has them.
pub fn type_name(data_type: &DataType) -> String {
    match logical_type(data_type) {
        DataType::Utf8 => "string".into(),
        DataType::Float32 => "float".into(),
        DataType::Float64 => "double".into(),
        DataType::List(item) => format!("list<{}>", type_name(item.data_type())),
        DataType::Map(entries, _) => type_name(entries.data_type()).replacen("struct", "map", 1),
        DataType::Struct(fields) => {
            let types: Vec<_> = fields.iter().map(|field| type_name(field.data_type())).collect();
            format!("struct<{}>", types.join(", "))
        }
        DataType::Timestamp(..) => data_type.to_string().replacen('T', "t", 1),
        other => other.to_string().to_lowercase(),
    }
}
