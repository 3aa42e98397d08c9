//! JSON Lines as a source.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use jiter::{Jiter, Peek};

use super::column::Column;
use super::lines::{Fault, Names, Visitor, visit};
use super::survey::Survey;
use crate::table::text::blocks::{Block, Cost, whole_lines};
use crate::table::text::options::typed_batch;
use crate::table::text::{ColumnType, TextFile, TextOptions};
use crate::table::{Effort, Request, Source, Splits};
use crate::{Error, Result};

pub struct JsonSource {
    file: TextFile,
    rows: u64,
    table: Arc<Table>,
}

/// What the files that were opened together have in common.
struct Table {
    names: Names,
    given_types: Vec<Option<ColumnType>>,
    schema: SchemaRef,
    row_bytes: usize,
}

impl JsonSource {
    /// Opens files under one schema, so that how rows are spread over them makes no difference.
    pub fn open_all(
        files: Vec<TextFile>,
        options: &TextOptions,
        effort: &Effort,
    ) -> Result<Vec<Self>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(effort.threads).build();
        let pool = pool.map_err(|error| {
            Error::Refused(format!("cannot start {} threads: {error}", effort.threads))
        })?;
        let mut survey = Survey::default();
        let rows: Vec<u64> =
            files.iter().map(|file| survey.add_file(file, &pool, effort)).collect::<Result<_>>()?;

        let given_types: Vec<_> =
            survey.names.list.iter().map(|name| options.type_of(name)).collect();
        let types = survey.shapes.iter().zip(&given_types);
        let types = types
            .map(|(shape, given)| given.map_or_else(|| shape.data_type(), ColumnType::data_type));
        let fields: Vec<_> = survey
            .names
            .list
            .iter()
            .zip(types)
            .map(|(name, kind)| Field::new(name, kind, true))
            .collect();
        let (schema, row_bytes) =
            (Arc::new(Schema::new(fields)), (survey.bytes / survey.rows) as usize);
        let table = Arc::new(Table { names: survey.names, given_types, schema, row_bytes });
        Ok(files
            .into_iter()
            .zip(rows)
            .map(|(file, rows)| Self { file, rows, table: table.clone() })
            .collect())
    }
}

impl Source for JsonSource {
    fn place(&self) -> String {
        self.file.place()
    }

    fn schema(&self) -> SchemaRef {
        self.table.schema.clone()
    }

    fn rows(&self) -> Option<u64> {
        Some(self.rows)
    }

    fn splits(&self, request: &Request) -> Result<Splits<'_>> {
        let table = self.table.clone();
        let mut slots = vec![None; table.given_types.len()];
        let (mut columns, mut types) = (Vec::new(), Vec::new());
        for (slot, &column) in request.columns.iter().enumerate() {
            let (field, given) = (table.schema.field(column), table.given_types[column]);
            slots[column] = Some(slot);
            columns.push((field.name().clone(), given));
            types.push(if given.is_some() { DataType::Utf8 } else { field.data_type().clone() });
        }
        // A one-digit number in a list takes two bytes in the file, and eight once decoded.
        let per_byte = if types.iter().any(DataType::is_nested) { 5 } else { 2 };
        let cost = Cost { per_byte, per_row: size_of::<u64>() * (columns.len() + 1) };
        let decoder = Decoder { table, slots, columns, types };
        Ok(self.file.blocks(whole_lines)?.splits(
            request,
            cost,
            self.table.row_bytes,
            move |block| decoder.decode(&block),
        ))
    }
}

struct Decoder {
    table: Arc<Table>,
    /// For each column of the table, its place among those that are wanted.
    slots: Vec<Option<usize>>,
    columns: Vec<(String, Option<ColumnType>)>,
    types: Vec<DataType>,
}

impl Decoder {
    fn decode(&self, block: &Block) -> Result<RecordBatch> {
        let columns = self.types.iter().map(|kind| Column::new(kind, block.lines)).collect();
        let (seen, starts) = (vec![0; self.types.len()], Vec::with_capacity(block.lines));
        let mut rows = Rows { names: &self.table.names, slots: &self.slots, columns, seen, starts };
        visit(block, &mut rows)?;
        typed_batch(
            block,
            &rows.starts,
            &self.columns,
            rows.columns.into_iter().map(Column::finish),
        )
    }
}

/// The rows of a block, as far as they are read.
struct Rows<'d> {
    names: &'d Names,
    slots: &'d [Option<usize>],
    columns: Vec<Column>,
    /// For each wanted column, the last row that had it, counted from 1.
    seen: Vec<usize>,
    starts: Vec<usize>,
}

impl Visitor for Rows<'_> {
    fn column(&mut self, key: &str) -> Result<usize, Fault> {
        self.names.find(key).ok_or_else(|| "the file changed while it was read".to_owned().into())
    }

    #[inline]
    fn value(&mut self, column: usize, parser: &mut Jiter, peek: Peek) -> Result<(), Fault> {
        let Some(slot) = self.slots[column] else { return Ok(parser.known_skip(peek)?) };
        let (row, name) = (self.starts.len() + 1, || &self.names.list[column]);
        if std::mem::replace(&mut self.seen[slot], row) == row {
            return Err(format!("the key `{}` is there twice", name()).into());
        }
        self.columns[slot].push(parser, peek).map_err(|fault| fault.in_column(name()))
    }

    fn end_row(&mut self, start: usize) {
        self.starts.push(start);
        for (column, &seen) in self.columns.iter_mut().zip(&self.seen) {
            if seen != self.starts.len() {
                column.push_null();
            }
        }
    }
}
