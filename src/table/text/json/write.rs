//! Rows as JSON objects. Unlike arrow-json, this keeps NaN, and maps whose keys are numbers.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Fields};

use crate::Result;
use crate::table::text::scalar::{Scalars, Written, unwritable};
use crate::table::text::sink::Layout;

pub fn json_layout() -> Layout {
    Layout { header: Vec::new(), rows: Arc::new(encode) }
}

fn encode(batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
    let fields = batch.schema_ref().fields();
    let values = fields.iter().zip(batch.columns());
    let values = values
        .map(|(field, array)| Values::new(array).map_err(|error| unwritable(field.name(), error)));
    let rows =
        Values { nulls: None, kind: Kind::Object(keys(fields), values.collect::<Result<_>>()?) };
    for row in 0..batch.num_rows() {
        rows.write(row, out);
        out.push(b'\n');
    }
    Ok(())
}

struct Values {
    /// Scalars know their own.
    nulls: Option<NullBuffer>,
    kind: Kind,
}

enum Kind {
    Scalar(Scalars),
    List(OffsetBuffer<i32>, Box<Values>),
    Map(OffsetBuffer<i32>, Scalars, Box<Values>),
    Object(Vec<Vec<u8>>, Vec<Values>),
}

/// What goes before each field's value.
fn keys(fields: &Fields) -> Vec<Vec<u8>> {
    let key = |(index, field): (usize, &arrow_schema::FieldRef)| {
        let mut key = if index == 0 { Vec::new() } else { vec![b','] };
        write_string(field.name(), &mut key);
        key.push(b':');
        key
    };
    fields.iter().enumerate().map(key).collect()
}

impl Values {
    fn new(array: &ArrayRef) -> Result<Self, ArrowError> {
        let kind = match array.data_type() {
            DataType::List(_) => {
                let list = array.as_list();
                Kind::List(list.offsets().clone(), Box::new(Self::new(list.values())?))
            }
            DataType::LargeList(item)
            | DataType::FixedSizeList(item, _)
            | DataType::ListView(item)
            | DataType::LargeListView(item) => {
                return Self::new(&arrow_cast::cast(array, &DataType::List(item.clone()))?);
            }
            DataType::Map(..) => {
                let map = array.as_map();
                Kind::Map(
                    map.offsets().clone(),
                    Scalars::new(map.keys())?,
                    Box::new(Self::new(map.values())?),
                )
            }
            DataType::Struct(fields) => Kind::Object(
                keys(fields),
                array.as_struct().columns().iter().map(Self::new).collect::<Result<_, _>>()?,
            ),
            _ => return Ok(Self { nulls: None, kind: Kind::Scalar(Scalars::new(array)?) }),
        };
        Ok(Self { nulls: array.nulls().cloned(), kind })
    }

    #[inline]
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        let Kind::Scalar(scalars) = &self.kind else { return self.write_nested(row, out) };
        match scalars.write(row, out) {
            Written::Literal => {}
            Written::Text(text) => write_string(text, out),
            Written::Null => out.extend_from_slice(b"null"),
        }
    }

    fn write_nested(&self, row: usize, out: &mut Vec<u8>) {
        let span = |offsets: &OffsetBuffer<i32>| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.kind {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => {
                out.extend_from_slice(b"null")
            }
            Kind::Scalar(_) => self.write(row, out),
            Kind::List(offsets, items) => {
                enclose(*b"[]", span(offsets), out, |item, out| items.write(item, out))
            }
            Kind::Map(offsets, keys, values) => {
                enclose(*b"{}", span(offsets), out, |entry, out| {
                    out.push(b'"');
                    if let Written::Text(key) = keys.write(entry, out) {
                        out.pop();
                        write_string(key, out);
                    } else {
                        out.push(b'"');
                    }
                    out.push(b':');
                    values.write(entry, out);
                })
            }
            Kind::Object(keys, fields) => {
                out.push(b'{');
                for (key, field) in keys.iter().zip(fields) {
                    out.extend_from_slice(key);
                    field.write(row, out);
                }
                out.push(b'}');
            }
        }
    }
}

#[inline]
fn enclose(
    [open, close]: [u8; 2],
    items: Range<usize>,
    out: &mut Vec<u8>,
    write: impl Fn(usize, &mut Vec<u8>),
) {
    out.push(open);
    for item in items.clone() {
        if item > items.start {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(close);
}

fn write_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a Vec takes any bytes");
}
