//! A column that is being filled with JSON values.

use std::sync::Arc;

use arrow_array::builder::{
    ArrayBuilder, BooleanBuilder, Float64Builder, Int64Builder, StringBuilder, UInt64Builder,
};
use arrow_array::{ArrayRef, ListArray, MapArray, NullArray, StructArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::{DataType, FieldRef, Fields};
use jiter::{Jiter, Peek};

use super::lines::Fault;

pub enum Column {
    Null(usize),
    Boolean(BooleanBuilder),
    Signed(Int64Builder),
    Unsigned(UInt64Builder),
    Float(Float64Builder),
    Text(StringBuilder),
    List(Box<Nested>),
    Map(Box<Nested>, StringBuilder, Fields),
}

/// The cells of a list or map, and the values in them.
pub struct Nested {
    field: FieldRef,
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
    values: Column,
}

impl Nested {
    fn new(field: &FieldRef, values: &DataType, rows: usize) -> Box<Self> {
        let (nulls, values) = (NullBufferBuilder::new(rows), Column::new(values, rows));
        Box::new(Self { field: field.clone(), offsets: vec![0], nulls, values })
    }

    fn end_cell(&mut self, present: bool) {
        self.offsets.push(self.values.len() as i32);
        self.nulls.append(present);
    }
}

impl Column {
    /// For any type that a `Shape` can have.
    pub fn new(data_type: &DataType, rows: usize) -> Self {
        let text = || StringBuilder::with_capacity(rows, 0);
        match data_type {
            DataType::Null => Self::Null(0),
            DataType::Boolean => Self::Boolean(BooleanBuilder::with_capacity(rows)),
            DataType::Int64 => Self::Signed(Int64Builder::with_capacity(rows)),
            DataType::UInt64 => Self::Unsigned(UInt64Builder::with_capacity(rows)),
            DataType::Float64 => Self::Float(Float64Builder::with_capacity(rows)),
            DataType::List(item) => Self::List(Nested::new(item, item.data_type(), rows)),
            DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
                Self::Map(Nested::new(entries, pair[1].data_type(), rows), text(), pair.clone())
            }
            _ => Self::Text(text()),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Null(len) => *len,
            Self::Boolean(values) => values.len(),
            Self::Signed(values) => values.len(),
            Self::Unsigned(values) => values.len(),
            Self::Float(values) => values.len(),
            Self::Text(values) => values.len(),
            Self::List(nested) | Self::Map(nested, ..) => nested.offsets.len() - 1,
        }
    }

    pub fn push_null(&mut self) {
        match self {
            Self::Null(len) => *len += 1,
            Self::Boolean(values) => values.append_null(),
            Self::Signed(values) => values.append_null(),
            Self::Unsigned(values) => values.append_null(),
            Self::Float(values) => values.append_null(),
            Self::Text(values) => values.append_null(),
            Self::List(nested) | Self::Map(nested, ..) => nested.end_cell(false),
        }
    }

    /// Appends the value that starts with `peek`.
    pub fn push(&mut self, parser: &mut Jiter, peek: Peek) -> Result<(), Fault> {
        match (self, peek) {
            (column, Peek::Null) => parser.known_null().map(|()| column.push_null())?,
            (Self::Text(values), Peek::String) => values.append_value(parser.known_str()?),
            (Self::Text(values), Peek::True | Peek::False) => {
                values.append_value(if parser.known_bool(peek)? { "true" } else { "false" });
            }
            (Self::Text(values), _) if peek.is_num() => {
                values.append_value(String::from_utf8_lossy(parser.known_number_bytes(peek)?));
            }
            (Self::Boolean(values), _) => values.append_value(parser.known_bool(peek)?),
            (Self::Signed(values), _) => values.append_value(match integer(parser, peek)? {
                (true, size) => 0_i64.wrapping_sub_unsigned(size),
                (false, size) => size.cast_signed(),
            }),
            (Self::Unsigned(values), _) => values.append_value(integer(parser, peek)?.1),
            (Self::Float(values), _) => values.append_value(parser.known_float(peek)?),
            (Self::List(list), Peek::Array) => {
                let mut next = parser.known_array()?;
                while let Some(peek) = next {
                    list.values.push(parser, peek)?;
                    next = parser.array_step()?;
                }
                list.end_cell(true);
            }
            (Self::Map(map, keys, _), Peek::Object) => {
                let mut next = parser.known_object()?;
                while let Some(key) = next {
                    keys.append_value(key);
                    let peek = parser.peek()?;
                    map.values.push(parser, peek)?;
                    next = parser.next_key()?;
                }
                map.end_cell(true);
            }
            _ => {
                let kind = if peek == Peek::Array { "a list" } else { "an object" };
                return Err(format!(
                    "{kind} stands where other rows or entries have another kind of value"
                )
                .into());
            }
        }
        Ok(())
    }

    pub fn finish(self) -> ArrayRef {
        match self {
            Self::Null(len) => Arc::new(NullArray::new(len)),
            Self::Boolean(mut values) => Arc::new(values.finish()),
            Self::Signed(mut values) => Arc::new(values.finish()),
            Self::Unsigned(mut values) => Arc::new(values.finish()),
            Self::Float(mut values) => Arc::new(values.finish()),
            Self::Text(mut values) => Arc::new(values.finish()),
            Self::List(list) => {
                let Nested { field, offsets, nulls, values } = *list;
                Arc::new(ListArray::new(
                    field,
                    OffsetBuffer::new(offsets.into()),
                    values.finish(),
                    nulls.build(),
                ))
            }
            Self::Map(map, mut keys, pair) => {
                let Nested { field, offsets, nulls, values } = *map;
                let entries =
                    StructArray::new(pair, vec![Arc::new(keys.finish()), values.finish()], None);
                Arc::new(MapArray::new(
                    field,
                    OffsetBuffer::new(offsets.into()),
                    entries,
                    nulls.build(),
                    false,
                ))
            }
        }
    }
}

/// Whether an integer is negative, and its size. The parser's own integers stop at 18 digits.
#[inline]
fn integer(parser: &mut Jiter, peek: Peek) -> Result<(bool, u64), Fault> {
    let negative = peek == Peek::Minus;
    let digits = &parser.known_number_bytes(peek)?[usize::from(negative)..];
    let step = |size: u64, &digit: &u8| {
        size.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into())
    };
    let size = digits
        .iter()
        .try_fold(0, step)
        .ok_or_else(|| "the file changed while it was read".to_owned())?;
    Ok((negative, size))
}
