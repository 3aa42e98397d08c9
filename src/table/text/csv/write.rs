//! Rows as CSV. Lists and maps are joined with FG's separators, as featgen's input has them.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};
use wide::u8x16;

use super::dialect::Dialect;
use super::header::DELIMITERS;
use crate::column::{Joiner, Separators};
use crate::table::logical_type;
use crate::table::text::append::{Text, append_lines};
use crate::table::text::scalar::{Scalars, Written, unwritable};
use crate::table::text::sink::Layout;
use crate::{BadValue, Error, Result};

/// `sequence_delims` has, for each column that is a sequence, the text between its elements.
pub fn csv_layout(schema: &Schema, delimiter: u8, sequence_delims: &[Option<String>]) -> Layout {
    let mut header = Vec::new();
    for field in schema.fields() {
        // Any delimiter left bare would confuse a reader that takes its cue from the header.
        let name = field.name();
        match name.bytes().any(|byte| DELIMITERS.contains(&byte)) {
            true => write_quoted(name.as_bytes(), &mut header),
            false => write_cell(name.as_str().into(), delimiter, &mut header),
        }
        header.push(delimiter);
    }
    header.pop();
    header.push(b'\n');
    let columns = schema.fields().iter().enumerate();
    let separators = columns.map(|(column, field)| {
        separators(field.data_type(), sequence_delims.get(column).cloned().flatten())
    });
    let separators: Vec<_> = separators.collect();
    Layout {
        header,
        rows: Arc::new(move |batch: &RecordBatch, out: &mut Vec<u8>| {
            encode(batch, delimiter, &separators, out)
        }),
    }
}

/// A reserved list of lists is written as a sequence, with the default delimiter.
fn separators(data_type: &DataType, sequence_delim: Option<String>) -> Separators {
    let has_two_levels =
        matches!(logical_type(data_type), DataType::List(item) if item.data_type().is_nested());
    let sequence = sequence_delim.or_else(|| has_two_levels.then(|| ";".to_owned()));
    let value = "\u{1d}".to_owned();
    Separators {
        sequence,
        element: value.clone(),
        weight: ":".into(),
        reserved: vec![value.clone()],
        value,
    }
}

enum Cells<'a> {
    Scalar(Scalars),
    Joined(Joiner<'a>),
}

fn encode(
    batch: &RecordBatch,
    delimiter: u8,
    separators: &[Separators],
    out: &mut Vec<u8>,
) -> Result<()> {
    let name = |column: usize| batch.schema_ref().field(column).name();
    let columns =
        batch.columns().iter().zip(separators).enumerate().map(|(column, (array, separators))| {
            let cells = match array.data_type().is_nested() {
                true => Joiner::new(array, separators).map(Cells::Joined),
                false => Scalars::new(array).map(Cells::Scalar).map_err(|error| error.to_string()),
            };
            cells.map_err(|cause| unwritable(name(column), cause))
        });
    let columns: Vec<_> = columns.collect::<Result<_>>()?;
    let (dialect, mut joined) =
        (Dialect { delimiter, quoting: true, spaced: false }, String::new());
    append_lines(batch.num_rows(), out, |row, out| {
        let start = out.len();
        for (column, cells) in columns.iter().enumerate() {
            let written = match cells {
                Cells::Scalar(scalars) => scalars.write(row, out),
                Cells::Joined(joiner) => {
                    joined.clear();
                    if !joiner.write(row, &mut joined) {
                        return Err(holds_separator(name(column), row));
                    }
                    Written::Text(joined.as_str().into())
                }
            };
            if let Written::Text(text) = written {
                write_cell(text, delimiter, out);
            }
            out.push(delimiter);
        }
        if dialect.is_bare(out, start) {
            // Quotes around the first cell tell the row from a blank line.
            let length = out[start..].iter().take_while(|&&byte| byte != delimiter).count();
            out.insert(start + length, b'"');
            out.insert(start, b'"');
        }
        out.pop();
        Ok(())
    })
}

#[inline(always)]
fn write_cell(text: Text, delimiter: u8, out: &mut Vec<u8>) {
    let start = out.len();
    let needs_quotes = |lanes: u8x16| {
        let is = |byte| lanes.simd_eq(u8x16::splat(byte));
        is(delimiter) | is(b'"') | is(b'\n') | is(b'\r')
    };
    if text.append_until(out, needs_quotes).is_some() {
        out.truncate(start);
        write_quoted(text.bytes(), out);
    }
}

fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let mut from = 0;
    // Each quote ends one piece and starts the next.
    for quote in memchr::memchr_iter(b'"', text) {
        out.extend_from_slice(&text[from..=quote]);
        from = quote;
    }
    out.extend_from_slice(&text[from..]);
    out.push(b'"');
}

fn holds_separator(name: &str, row: usize) -> Error {
    let message = "a value holds the separator that CSV would put between values; write JSON Lines or Parquet".into();
    Error::Value(Box::new(BadValue {
        feature: name.into(),
        column: name.into(),
        message,
        file: None,
        row: row as u64,
    }))
}
