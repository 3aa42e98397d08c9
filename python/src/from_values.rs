//! From Python's own values to Arrow, a column at a time.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, ListArray, MapArray, NullArray, PrimitiveArray,
    StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, TimeUnit};
use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyList, PyString, PyTuple};

use crate::errors::refusal;

/// `date.toordinal()` of 1970-01-01.
const EPOCH_ORDINAL: i32 = 719_163;
/// No feature reads a column that is nested deeper, and a list may hold itself.
const MOST_DEPTH: usize = 4;

pub type Values<'py> = [Bound<'py, PyAny>];

/// A value that its column's type cannot hold.
struct Misfit {
    at: usize,
    cause: PyErr,
}

pub fn column(values: &Values, field: &Field) -> PyResult<ArrayRef> {
    array(values, field.data_type()).map_err(|Misfit { at, cause }| {
        let kind = featgen::sql_type(field.data_type()).unwrap_or_default();
        let (row, name, cause) = (at + 1, field.name(), cause.value(values[at].py()));
        refusal(format!("row {row}, column `{name}`: the value does not fit {kind}: {cause}"))
    })
}

/// The type that the values show: that of the first one, or DOUBLE if any is a float.
pub fn inferred_type(values: &Values) -> DataType {
    infer(values, MOST_DEPTH)
}

fn infer(values: &Values, depth: usize) -> DataType {
    let present = || values.iter().filter(|value| !value.is_none());
    let Some(first) = present().next().filter(|_| depth > 0) else { return DataType::Null };
    let has = |name| first.hasattr(name).unwrap_or(false);
    if first.is_instance_of::<PyString>() {
        DataType::Utf8
    } else if first.is_instance_of::<PyBytes>() {
        DataType::Binary
    } else if first.is_instance_of::<PyDict>() {
        let (mut keys, mut items) = (Vec::new(), Vec::new());
        present().for_each(|map| drop(push_entries(map, &mut keys, &mut items)));
        let [key, item] = [keys, items].map(|values| infer(&values, depth - 1));
        let key = Field::new("key", if key.is_null() { DataType::Utf8 } else { key }, false);
        let map = Field::new_map("", "entries", key, Field::new("value", item, true), false, true);
        map.data_type().clone()
    } else if first.is_instance_of::<PyList>() || first.is_instance_of::<PyTuple>() {
        let mut items = Vec::new();
        present().for_each(|list| drop(push_items(list, &mut items)));
        DataType::new_list(infer(&items, depth - 1), true)
    } else if present().all(|value| value.is_instance_of::<PyBool>()) {
        DataType::Boolean
    } else if present().any(|value| value.is_instance_of::<PyFloat>())
        && !present().any(would_round)
    {
        DataType::Float64
    } else if has("timestamp") {
        DataType::Timestamp(TimeUnit::Second, None)
    } else if has("toordinal") {
        DataType::Date32
    } else {
        DataType::Int64
    }
}

/// An id that a double cannot hold stays an integer, and a float beside it is refused.
fn would_round(value: &Bound<PyAny>) -> bool {
    value.extract::<i64>().is_ok_and(|integer| integer.unsigned_abs() > 1 << f64::MANTISSA_DIGITS)
}

fn array(values: &Values, data_type: &DataType) -> Result<ArrayRef, Misfit> {
    match data_type {
        DataType::Null => {
            scalars(values, |value| Err::<(), _>(wrong_type(value)))?;
            Ok(Arc::new(NullArray::new(values.len())))
        }
        DataType::Boolean => {
            let (flags, nulls) = scalars(values, |value| value.extract::<bool>())?;
            Ok(Arc::new(BooleanArray::new(flags.into(), nulls)))
        }
        DataType::Int8 => numbers::<Int8Type>(values),
        DataType::Int16 => numbers::<Int16Type>(values),
        DataType::Int32 => numbers::<Int32Type>(values),
        DataType::Int64 => numbers::<Int64Type>(values),
        DataType::Float32 => numbers::<Float32Type>(values),
        DataType::Float64 => numbers::<Float64Type>(values),
        DataType::Date32 => primitives::<Date32Type>(values, data_type, |date| {
            let ordinal: i32 = date.call_method0(intern!(date.py(), "toordinal"))?.extract()?;
            Ok(ordinal - EPOCH_ORDINAL)
        }),
        DataType::Timestamp(TimeUnit::Second, _) => {
            times::<TimestampSecondType>(values, data_type, 1)
        }
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            times::<TimestampMillisecondType>(values, data_type, 1_000)
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            times::<TimestampNanosecondType>(values, data_type, 1_000_000_000)
        }
        &DataType::Decimal128(digits, scale) => {
            primitives::<Decimal128Type>(values, data_type, |number| {
                let text = number.str()?;
                arrow_cast::parse::parse_decimal::<Decimal128Type>(&text.to_cow()?, digits, scale)
                    .map_err(refusal)
            })
        }
        DataType::Utf8 => {
            let mut text = Vec::new();
            let (ends, nulls) = groups(values, |value| {
                text.extend_from_slice(cast::<PyString>(value)?.encode_utf8()?.as_bytes());
                Ok(text.len())
            })?;
            // SAFETY: Python encoded each piece, and `groups` counted them.
            Ok(Arc::new(unsafe { StringArray::new_unchecked(ends, text.into(), nulls) }))
        }
        DataType::Binary => {
            let mut bytes = Vec::new();
            let (ends, nulls) = groups(values, |value| {
                bytes.extend_from_slice(cast::<PyBytes>(value)?.as_bytes());
                Ok(bytes.len())
            })?;
            Ok(Arc::new(BinaryArray::new(ends, bytes.into(), nulls)))
        }
        DataType::List(item) => {
            let mut items = Vec::new();
            let (ends, nulls) = groups(values, |list| push_items(list, &mut items))?;
            let items = child(&items, item, &ends)?;
            Ok(Arc::new(ListArray::new(item.clone(), ends, items, nulls)))
        }
        DataType::Map(entries, _) => {
            let DataType::Struct(pair) = entries.data_type() else { unreachable!("it is a map") };
            let (mut keys, mut items) = (Vec::new(), Vec::new());
            let (ends, nulls) = groups(values, |map| push_entries(map, &mut keys, &mut items))?;
            let columns = vec![child(&keys, &pair[0], &ends)?, child(&items, &pair[1], &ends)?];
            let pairs = StructArray::new(pair.clone(), columns, None);
            Ok(Arc::new(MapArray::new(entries.clone(), ends, pairs, nulls, false)))
        }
        other => unreachable!("no feature reads {other}, or no type name gives it"),
    }
}

fn cast<'a, 'py, T: pyo3::PyTypeInfo>(value: &'a Bound<'py, PyAny>) -> PyResult<&'a Bound<'py, T>> {
    value.cast().map_err(|_| wrong_type(value))
}

fn wrong_type(value: &Bound<PyAny>) -> PyErr {
    let name = value.get_type().name();
    name.map_or_else(|error| error, |name| PyTypeError::new_err(format!("found {name}")))
}

/// Gives how many items there are afterwards.
fn push_items<'py>(
    list: &Bound<'py, PyAny>,
    items: &mut Vec<Bound<'py, PyAny>>,
) -> PyResult<usize> {
    match list.cast::<PyList>() {
        Ok(list) => items.extend(list),
        Err(_) => items.extend(cast::<PyTuple>(list)?),
    }
    Ok(items.len())
}

/// Takes a dict, or a list of pairs as pyarrow gives.
fn push_entries<'py>(
    map: &Bound<'py, PyAny>,
    keys: &mut Vec<Bound<'py, PyAny>>,
    items: &mut Vec<Bound<'py, PyAny>>,
) -> PyResult<usize> {
    let mut push = |(key, item): (Bound<'py, PyAny>, _)| {
        if key.is_none() {
            return Err(PyTypeError::new_err("a key is None"));
        }
        keys.push(key);
        items.push(item);
        Ok(())
    };
    match map.cast::<PyDict>() {
        Ok(dict) => dict.iter().try_for_each(push)?,
        Err(_) => cast::<PyList>(map)?.iter().try_for_each(|pair| push(pair.extract()?))?,
    }
    Ok(keys.len())
}

fn child(values: &Values, field: &Field, ends: &OffsetBuffer<i32>) -> Result<ArrayRef, Misfit> {
    array(values, field.data_type()).map_err(|Misfit { at, cause }| Misfit {
        at: ends.partition_point(|&end| end as usize <= at) - 1,
        cause,
    })
}

/// `push` takes in one value's contents, and gives where they end.
fn groups<'py>(
    values: &Values<'py>,
    mut push: impl FnMut(&Bound<'py, PyAny>) -> PyResult<usize>,
) -> Result<(OffsetBuffer<i32>, Option<NullBuffer>), Misfit> {
    let too_long = |_| PyOverflowError::new_err("the column passes 2 GiB; give fewer rows at once");
    let (ends, nulls) = scalars(values, |value| i32::try_from(push(value)?).map_err(too_long))?;
    let carried = ends.into_iter().scan(0, |last, end| {
        *last = end.max(*last);
        Some(*last)
    });
    let mut ends = Vec::with_capacity(values.len() + 1);
    ends.extend(std::iter::once(0).chain(carried));
    Ok((OffsetBuffer::new(ends.into()), nulls))
}

/// A `None` takes the type's default.
fn scalars<'py, T: Default>(
    values: &Values<'py>,
    mut convert: impl FnMut(&Bound<'py, PyAny>) -> PyResult<T>,
) -> Result<(Vec<T>, Option<NullBuffer>), Misfit> {
    let mut converted = Vec::with_capacity(values.len());
    let mut nulls = arrow_buffer::NullBufferBuilder::new(values.len());
    for (at, value) in values.iter().enumerate() {
        nulls.append(!value.is_none());
        converted.push(match value.is_none() {
            true => T::default(),
            false => convert(value).map_err(|cause| Misfit { at, cause })?,
        });
    }
    Ok((converted, nulls.finish()))
}

fn primitives<'py, T: ArrowPrimitiveType>(
    values: &Values<'py>,
    data_type: &DataType,
    convert: impl FnMut(&Bound<'py, PyAny>) -> PyResult<T::Native>,
) -> Result<ArrayRef, Misfit> {
    let (numbers, nulls) = scalars(values, convert)?;
    Ok(Arc::new(PrimitiveArray::<T>::new(numbers.into(), nulls).with_data_type(data_type.clone())))
}

fn numbers<'py, T>(values: &Values<'py>) -> Result<ArrayRef, Misfit>
where
    T: ArrowPrimitiveType<Native: FromPyObjectOwned<'py>>,
{
    primitives::<T>(values, &T::DATA_TYPE, |value| value.extract().map_err(Into::into))
}

/// Whole seconds, as features read no more. A naive time is local if the type is an instant.
fn times<T: ArrowPrimitiveType<Native = i64>>(
    values: &Values,
    data_type: &DataType,
    ticks_a_second: i64,
) -> Result<ArrayRef, Misfit> {
    let is_wall_clock = matches!(data_type, DataType::Timestamp(_, None));
    primitives::<T>(values, data_type, |time| {
        let py = time.py();
        let seconds = if is_wall_clock {
            let fields = time.call_method0(intern!(py, "utctimetuple"))?;
            py.import(intern!(py, "calendar"))?.call_method1(intern!(py, "timegm"), (fields,))?
        } else {
            time.call_method0(intern!(py, "timestamp"))?
        };
        let ticks = (seconds.extract::<f64>()?.floor() as i64).checked_mul(ticks_a_second);
        ticks.ok_or_else(|| PyOverflowError::new_err("it is too far from 1970"))
    })
}
