//! A feature's array as the NumPy arrays that PyFG's callers read.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray, ListArray, PrimitiveArray};
use arrow_buffer::{ArrowNativeType, OffsetBuffer, ToByteSlice};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field};
use pyo3::exceptions::PyAttributeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyString};

use crate::errors::refusal;
use crate::to_values::{self, spanned};

/// One feature's result. Each attribute is a new, writable array.
#[pyclass(frozen, module = "featgen._native")]
pub struct Tensors {
    pub array: ArrayRef,
    pub pipeline: Arc<featgen::Pipeline>,
    /// Its position among the pipeline's.
    pub feature: usize,
}

#[pymethods]
impl Tensors {
    /// All values in a row: int64, float32, or objects for text.
    #[getter]
    fn np_values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let values = contents(&self.cells())?;
        match values.data_type() {
            kind if kind.is_integer() => {
                numpy(self.cast::<Int64Type>(&values)?.values(), intern!(py, "int64"))
            }
            kind if kind.is_floating() => floats(py, self.cast::<Float32Type>(&values)?.values()),
            _ => {
                let texts = to_values::column(py, &values)?;
                py.import("numpy")?.call_method1("array", (texts, "object"))
            }
        }
    }

    /// The values in each row, or for a sequence its steps.
    #[getter]
    fn np_lengths<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        numpy(&lengths(&self.array), intern!(py, "int32"))
    }

    /// The values in each step of a sequence.
    #[getter]
    fn np_key_lengths<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        numpy(&lengths(&self.cells()), intern!(py, "int32"))
    }

    /// A weight for each of `np_values`.
    #[getter]
    fn np_weights<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let unweighted =
            || PyAttributeError::new_err(format!("feature `{}` has no weights", self.name()));
        let cells = self.cells();
        let maps = cells.as_map_opt().ok_or_else(unweighted)?;
        let weights = spanned(maps.values(), maps.offsets());
        floats(py, weights.as_primitive::<Float32Type>().values())
    }

    /// A vector for each row, or for each step of a sequence. One with no value is NaN.
    #[getter]
    fn dense_values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let cells = self.cells();
        let (lengths, values) = (lengths(&cells), self.cast::<Float32Type>(&contents(&cells)?)?);
        let width = lengths.iter().max().filter(|&&longest| longest > 0);
        let width = width.map_or_else(|| self.declared_width(), |&longest| longest as usize);
        let shape = (lengths.len(), width);
        let dense = if values.len() == lengths.len() * width && values.null_count() == 0 {
            floats(py, values.values())
        } else {
            floats(py, &self.spread(&values, &lengths, width)?)
        };
        dense?.call_method1(intern!(py, "reshape"), shape)
    }

    /// Python's values for each row, less any weights.
    fn to_list<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        to_values::column(py, &unweighted(&self.array))
    }
}

impl Tensors {
    fn name(&self) -> &str {
        &self.pipeline.features()[self.feature].name
    }

    /// The rows, or the steps of a sequence.
    fn cells(&self) -> ArrayRef {
        match self.pipeline.features()[self.feature].is_sequence() {
            true => items(self.array.as_list()),
            false => self.array.clone(),
        }
    }

    fn declared_width(&self) -> usize {
        let keys = &self.pipeline.features()[self.feature].json;
        let declared = keys["value_dim"].as_u64().or(keys["value_dimension"].as_u64());
        declared.unwrap_or(1).max(1) as usize
    }

    fn cast<T: ArrowPrimitiveType>(&self, values: &ArrayRef) -> PyResult<PrimitiveArray<T>> {
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let values = cast_with_options(values, &T::DATA_TYPE, &strict)
            .map_err(|cause| refusal(format!("feature `{}`: {cause}", self.name())))?;
        Ok(values.as_primitive().clone())
    }

    fn spread(
        &self,
        values: &PrimitiveArray<Float32Type>,
        lengths: &[i32],
        width: usize,
    ) -> PyResult<Vec<f32>> {
        let (mut dense, mut values) = (vec![f32::NAN; lengths.len() * width], values.iter());
        for (vector, &length) in dense.chunks_mut(width).zip(lengths) {
            if length != 0 && length as usize != width {
                return Err(refusal(format!(
                    "feature `{}` has vectors of {length} and of {width} values, so it is not \
                     dense; read `np_values` and `np_lengths`",
                    self.name()
                )));
            }
            for (slot, value) in vector[..length as usize].iter_mut().zip(&mut values) {
                *slot = value.unwrap_or(f32::NAN);
            }
        }
        Ok(dense)
    }
}

/// How many things each row holds. A scalar holds one, or none if it is null.
fn lengths(array: &ArrayRef) -> Vec<i32> {
    let between = |ends: &OffsetBuffer<i32>| ends.windows(2).map(|two| two[1] - two[0]).collect();
    match (array.data_type(), array.nulls()) {
        (DataType::List(_), _) => between(array.as_list::<i32>().offsets()),
        (DataType::Map(..), _) => between(array.as_map().offsets()),
        (_, Some(nulls)) => nulls.iter().map(i32::from).collect(),
        (_, None) => vec![1; array.len()],
    }
}

/// The things that [`lengths`] counts.
fn contents(array: &ArrayRef) -> PyResult<ArrayRef> {
    match (array.data_type(), array.nulls()) {
        (DataType::List(_), _) => Ok(items(array.as_list())),
        (DataType::Map(..), _) => Ok(spanned(array.as_map().keys(), array.as_map().offsets())),
        (_, Some(nulls)) => {
            let present = BooleanArray::new(nulls.inner().clone(), None);
            arrow_select::filter::filter(array, &present).map_err(refusal)
        }
        (_, None) => Ok(array.clone()),
    }
}

fn items(lists: &ListArray) -> ArrayRef {
    spanned(lists.values(), lists.offsets())
}

fn unweighted(array: &ArrayRef) -> ArrayRef {
    let (ends, items) = match array.data_type() {
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            (lists.offsets(), unweighted(lists.values()))
        }
        DataType::Map(..) => (array.as_map().offsets(), array.as_map().keys().clone()),
        _ => return array.clone(),
    };
    let item = Field::new_list_field(items.data_type().clone(), true);
    Arc::new(ListArray::new(item.into(), ends.clone(), items, None))
}

fn floats<'py>(py: Python<'py>, values: &[f32]) -> PyResult<Bound<'py, PyAny>> {
    numpy(values, intern!(py, "float32"))
}

/// A copy, as torch takes the memory over and may write to it.
fn numpy<'py, T: ArrowNativeType>(
    values: &[T],
    dtype: &Bound<'py, PyString>,
) -> PyResult<Bound<'py, PyAny>> {
    static FROM_BUFFER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let bytes = PyByteArray::new(dtype.py(), values.to_byte_slice());
    FROM_BUFFER.import(dtype.py(), "numpy", "frombuffer")?.call1((bytes, dtype))
}
