//! From a feature's array to Python's own values.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyList};
use pyo3::{IntoPyObjectExt, intern};

type Values<'py> = Vec<Bound<'py, PyAny>>;

/// Builds objects with the cycle collector paused. It would walk the growing result again and
/// again, to find no cycle. `build` keeps the GIL, so no other thread sees the pause.
pub fn uncollected<T>(py: Python, build: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    let collector = py.import(intern!(py, "gc"))?;
    if !collector.call_method0(intern!(py, "isenabled"))?.is_truthy()? {
        return build();
    }
    collector.call_method0(intern!(py, "disable"))?;
    let built = build();
    collector.call_method0(intern!(py, "enable"))?;
    built
}

/// A list is a `list`, a map a `dict`, and a null `None`.
pub fn column<'py>(py: Python<'py>, array: &dyn Array) -> PyResult<Values<'py>> {
    match array.data_type() {
        DataType::Int32 => scalars(py, array.as_primitive::<Int32Type>().iter()),
        DataType::Int64 => scalars(py, array.as_primitive::<Int64Type>().iter()),
        DataType::Float32 => scalars(py, array.as_primitive::<Float32Type>().iter()),
        DataType::Float64 => scalars(py, array.as_primitive::<Float64Type>().iter()),
        DataType::Utf8 => scalars(py, array.as_string::<i32>().iter()),
        DataType::Binary => scalars(py, array.as_binary::<i32>().iter()),
        // A feature's lists and maps are never null.
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            let mut items = column(py, &spanned(lists.values(), lists.offsets()))?.into_iter();
            let list = |length| Ok(PyList::new(py, items.by_ref().take(length))?.into_any());
            lists.offsets().lengths().map(list).collect()
        }
        DataType::Map(..) => {
            let maps = array.as_map();
            let half = |child| column(py, &spanned(child, maps.offsets()));
            let mut entries = half(maps.keys())?.into_iter().zip(half(maps.values())?);
            let map = |length| Ok(entries.by_ref().take(length).into_py_dict(py)?.into_any());
            maps.offsets().lengths().map(map).collect()
        }
        other => unreachable!("no feature gives {other}"),
    }
}

/// The part of a list's or a map's child that its rows hold.
pub fn spanned(child: &ArrayRef, ends: &[i32]) -> ArrayRef {
    let [start, end] = [ends[0], ends[ends.len() - 1]].map(|at| at as usize);
    child.slice(start, end - start)
}

fn scalars<'py>(
    py: Python<'py>,
    values: impl ExactSizeIterator<Item = impl IntoPyObject<'py>>,
) -> PyResult<Values<'py>> {
    let mut objects = Vec::with_capacity(values.len());
    for value in values {
        objects.push(value.into_bound_py_any(py)?);
    }
    Ok(objects)
}
