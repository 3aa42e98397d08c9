//! Rows as JSON objects. Unlike arrow-json, this keeps NaN, and maps whose keys are numbers.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Fields};
use wide::u8x16;

use crate::Result;
use crate::table::text::append::{Constant, Text, append_lines};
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
    append_lines(batch.num_rows(), out, |row, out| {
        rows.write_nested(row, out);
        Ok(())
    })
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
    Object(Vec<Constant>, Vec<Values>),
}

/// What goes before each field's value.
fn keys(fields: &Fields) -> Vec<Constant> {
    let key = |(index, field): (usize, &arrow_schema::FieldRef)| {
        let mut key = if index == 0 { Vec::new() } else { vec![b','] };
        write_string(field.name().as_str().into(), &mut key);
        key.push(b':');
        Constant::new(&key)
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

    #[inline(always)]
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
                    key.append(out);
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

#[inline(always)]
fn write_string(mut text: Text, out: &mut Vec<u8>) {
    let needs_escape = |lanes: u8x16| {
        let is = |byte| lanes.simd_eq(u8x16::splat(byte));
        is(b'"') | is(b'\\') | lanes.min(u8x16::splat(0x1F)).simd_eq(lanes)
    };
    out.push(b'"');
    while let Some((byte, rest)) = text.append_until(out, needs_escape) {
        let hex = |digit: u8| b"0123456789abcdef"[usize::from(digit & 15)];
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\t' => out.extend_from_slice(b"\\t"),
            _ => out.extend_from_slice(&[b'\\', b'u', b'0', b'0', hex(byte >> 4), hex(byte)]),
        }
        text = rest;
    }
    out.push(b'"');
}
