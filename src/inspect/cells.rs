//! The cells of any Arrow array, reduced to a few kinds so that they can be shown and compared.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{ArrowError, DataType};
use serde_json::Value;

use crate::table::{conform, logical_type};

pub struct Cells {
    nulls: Option<NullBuffer>,
    kind: Kind,
}

enum Kind {
    Int(ScalarBuffer<i64>),
    Float(ScalarBuffer<f32>),
    Double(ScalarBuffer<f64>),
    Text(BinaryArray),
    List(OffsetBuffer<i32>, Box<Cells>),
    Map(OffsetBuffer<i32>, Box<[Cells; 2]>),
    Struct(Vec<Cells>),
}

#[derive(Clone)]
pub enum Cell<'a> {
    Null,
    Int(i64),
    Float(f32),
    Double(f64),
    /// Also binary, and whatever is no plain number, such as a date.
    Text(&'a [u8]),
    List(&'a Cells, Range<usize>),
    /// The keys and the values.
    Map(&'a [Cells; 2], Range<usize>),
    /// The fields, and the row.
    Struct(&'a [Cells], usize),
}

impl Cells {
    pub fn new(array: &ArrayRef) -> Result<Self, ArrowError> {
        use DataType::*;
        let array = &conform(array, &logical_type(array.data_type()))?;
        let kind = match array.data_type() {
            Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | Boolean | Null => {
                Kind::Int(conform(array, &Int64)?.as_primitive::<Int64Type>().values().clone())
            }
            Float16 | Float32 => Kind::Float(
                conform(array, &Float32)?.as_primitive::<Float32Type>().values().clone(),
            ),
            Float64 => Kind::Double(array.as_primitive::<Float64Type>().values().clone()),
            Binary | FixedSizeBinary(_) => Kind::Text(conform(array, &Binary)?.as_binary().clone()),
            List(_) => {
                let list = array.as_list();
                Kind::List(list.offsets().clone(), Box::new(Self::new(list.values())?))
            }
            Map(..) => {
                let map = array.as_map();
                let pair = [Self::new(map.keys())?, Self::new(map.values())?];
                Kind::Map(map.offsets().clone(), Box::new(pair))
            }
            Struct(_) => Kind::Struct(
                array.as_struct().columns().iter().map(Self::new).collect::<Result<_, _>>()?,
            ),
            // Arrow cannot write a named zone's times without a table of zones.
            Timestamp(unit, Some(_)) => {
                let ticks = conform(array, &Int64)?;
                return Self::new(&conform(&ticks, &Timestamp(*unit, None))?);
            }
            _ => Kind::Text(conform(array, &Utf8)?.as_string::<i32>().clone().into()),
        };
        Ok(Self { nulls: array.logical_nulls(), kind })
    }

    pub fn is_nested(&self) -> bool {
        matches!(self.kind, Kind::List(..) | Kind::Map(..))
    }

    #[inline]
    pub fn get(&self, row: usize) -> Cell<'_> {
        let range = |ends: &OffsetBuffer<i32>| ends[row] as usize..ends[row + 1] as usize;
        match &self.kind {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Cell::Null,
            Kind::Int(values) => Cell::Int(values[row]),
            Kind::Float(values) => Cell::Float(values[row]),
            Kind::Double(values) => Cell::Double(values[row]),
            Kind::Text(values) => Cell::Text(values.value(row)),
            Kind::List(ends, items) => Cell::List(items, range(ends)),
            Kind::Map(ends, pair) => Cell::Map(pair, range(ends)),
            Kind::Struct(fields) => Cell::Struct(fields, row),
        }
    }
}

impl Cell<'_> {
    /// NaN and the infinities, which JSON lacks, become text.
    pub fn json(&self) -> Value {
        match self.clone() {
            Self::Null => Value::Null,
            Self::Int(value) => value.into(),
            Self::Float(value) => Self::Double(shortest(value)).json(),
            Self::Double(value) if value.is_finite() => value.into(),
            Self::Double(value) => value.to_string().into(),
            Self::Text(bytes) => match std::str::from_utf8(bytes) {
                Ok(text) => text.into(),
                Err(_) => bytes.escape_ascii().to_string().into(),
            },
            Self::List(items, range) => range.map(|at| items.get(at).json()).collect(),
            Self::Map([keys, values], range) => {
                range.map(|at| (key_text(keys.get(at).json()), values.get(at).json())).collect()
            }
            Self::Struct(fields, row) => fields.iter().map(|field| field.get(row).json()).collect(),
        }
    }
}

/// The double that has the float's shortest digits: 0.1, not 0.10000000149.
pub fn shortest(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(value.into())
}

/// A value as the key of a JSON object.
pub fn key_text(key: Value) -> String {
    match key {
        Value::String(text) => text,
        other => other.to_string(),
    }
}
