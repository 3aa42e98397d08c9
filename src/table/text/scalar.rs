//! Single values on their way into a text file, each with all of its digits.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, BooleanArray, Float32Array, Float64Array, Int64Array, StringViewArray, UInt64Array,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType};

use crate::Error;

/// Arrow's scalar types, reduced to those that text tells apart.
pub enum Scalars {
    Signed(Int64Array),
    Unsigned(UInt64Array),
    Single(Float32Array),
    Double(Float64Array),
    Boolean(BooleanArray),
    Text(StringViewArray),
}

/// What [`Scalars::write`] did.
pub enum Written<'a> {
    /// It appended a number or a boolean.
    Literal,
    /// It left this for the caller, who knows how to quote it.
    Text(&'a str),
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
            _ => Self::Text(cast(&DataType::Utf8View)?.as_string_view().clone()),
        })
    }

    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Written<'_> {
        let mut literal = |text: &str| {
            out.extend_from_slice(text.as_bytes());
            Written::Literal
        };
        match self {
            Self::Signed(values) if values.is_valid(row) => {
                literal(itoa::Buffer::new().format(values.value(row)))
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
            Self::Text(values) if values.is_valid(row) => Written::Text(values.value(row)),
            _ => Written::Null,
        }
    }
}

/// As text, because JSON has no such numbers and a null would lose them.
fn not_finite(value: f64) -> Written<'static> {
    Written::Text(match value {
        f64::INFINITY => "inf",
        f64::NEG_INFINITY => "-inf",
        _ => "NaN",
    })
}

pub fn unwritable(column: &str, cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!(
        "the column `{column}` cannot be written as text ({cause}); write Parquet or Arrow"
    ))
}
