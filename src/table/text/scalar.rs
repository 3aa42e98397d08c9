//! Single values on their way into a text file, each with all of its digits.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, BooleanArray, Float32Array, Float64Array, Int64Array, StringArray, StringViewArray,
    UInt64Array,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_data::{ByteView, MAX_INLINE_VIEW_LEN};
use arrow_schema::{ArrowError, DataType};

use super::append::{Text, append_integer};
use crate::Error;

/// Arrow's scalar types, reduced to those that text tells apart.
pub enum Scalars {
    Signed(Int64Array),
    Unsigned(UInt64Array),
    Single(Float32Array),
    Double(Float64Array),
    Boolean(BooleanArray),
    Text(StringArray),
    Views(StringViewArray),
}

/// What [`Scalars::write`] did.
pub enum Written<'a> {
    /// It appended a number or a boolean.
    Literal,
    /// It left this for the caller, who knows how to quote it.
    Text(Text<'a>),
    /// Nothing, as the value is null.
    Null,
}

impl Scalars {
    pub fn new(array: &dyn Array) -> Result<Self, ArrowError> {
        let cast = |to: &DataType| {
            cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
        };
        Ok(match array.data_type() {
            DataType::Dictionary(_, values) if !values.is_string() => Self::new(&cast(values)?)?,
            DataType::UInt64 => Self::Unsigned(array.as_primitive().clone()),
            integer if integer.is_integer() => {
                Self::Signed(cast(&DataType::Int64)?.as_primitive().clone())
            }
            DataType::Float16 | DataType::Float32 => {
                Self::Single(cast(&DataType::Float32)?.as_primitive().clone())
            }
            DataType::Float64 => Self::Double(array.as_primitive().clone()),
            DataType::Boolean => Self::Boolean(array.as_boolean().clone()),
            DataType::FixedSizeBinary(_) => Self::new(&cast(&DataType::Binary)?)?,
            // The same instant in UTC, which needs no table of time zones.
            DataType::Timestamp(unit, Some(zone)) if &**zone != "+00:00" => {
                Self::new(&cast(&DataType::Timestamp(*unit, Some(Arc::from("+00:00"))))?)?
            }
            DataType::Utf8 => Self::Text(array.as_string().clone()),
            _ => Self::Views(cast(&DataType::Utf8View)?.as_string_view().clone()),
        })
    }

    #[inline(always)]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Written<'_> {
        let mut literal = |text: &str| {
            out.extend_from_slice(text.as_bytes());
            Written::Literal
        };
        match self {
            Self::Signed(values) if values.is_valid(row) => {
                append_integer(values.value(row), out);
                Written::Literal
            }
            Self::Unsigned(values) if values.is_valid(row) => {
                literal(itoa::Buffer::new().format(values.value(row)))
            }
            Self::Single(values) if values.is_valid(row) => match values.value(row) {
                value if value.is_finite() => literal(zmij::Buffer::new().format_finite(value)),
                value => not_finite(value.into()),
            },
            Self::Double(values) if values.is_valid(row) => match values.value(row) {
                value if value.is_finite() => literal(zmij::Buffer::new().format_finite(value)),
                value => not_finite(value),
            },
            Self::Boolean(values) if values.is_valid(row) => {
                literal(if values.value(row) { "true" } else { "false" })
            }
            Self::Text(values) if values.is_valid(row) => {
                let [start, end] = [row, row + 1].map(|at| values.value_offsets()[at] as usize);
                Written::Text(Text::first(end - start, &values.value_data()[start..]))
            }
            Self::Views(values) if values.is_valid(row) => Written::Text(viewed(values, row)),
            _ => Written::Null,
        }
    }
}

#[inline]
fn viewed(values: &StringViewArray, row: usize) -> Text<'_> {
    let view = ByteView::from(values.views()[row]);
    let ahead = match view.length {
        ..=MAX_INLINE_VIEW_LEN => {
            &values.views().inner()[size_of::<u128>() * row + size_of_val(&view.length)..]
        }
        _ => &values.data_buffers()[view.buffer_index as usize][view.offset as usize..],
    };
    Text::first(view.length as usize, ahead)
}

/// As text, because JSON has no such numbers and a null would lose them.
fn not_finite(value: f64) -> Written<'static> {
    Written::Text(Text::from(match value {
        f64::INFINITY => "inf",
        f64::NEG_INFINITY => "-inf",
        _ => "NaN",
    }))
}

pub fn unwritable(column: &str, cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!(
        "the column `{column}` cannot be written as text ({cause}); write Parquet or Arrow"
    ))
}
