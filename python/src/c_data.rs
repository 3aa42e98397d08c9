//! Crossing Arrow's C interfaces, with no copy.
//!
//! pyarrow's objects cross by `_export_to_c` and `_import_from_c`. Every version has those, and
//! they let a batch cross without its schema, which for a wide table costs as much as the batch.

use std::ffi::{CStr, c_int, c_void};
use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{
    Array, ArrayRef, NullArray, RecordBatch, RecordBatchIterator, RecordBatchOptions, StructArray,
    make_array,
};
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::refusal;

const STREAM: &CStr = c"arrow_array_stream";

/// Has a pyarrow object fill in one of the C structs.
fn exported<T>(object: &Bound<PyAny>, mut empty: T) -> PyResult<T> {
    object.call_method1(intern!(object.py(), "_export_to_c"), (&raw mut empty as usize,))?;
    Ok(empty)
}

pub fn schema_from_pyarrow(schema: &Bound<PyAny>) -> PyResult<Schema> {
    Schema::try_from(&exported(schema, FFI_ArrowSchema::empty())?).map_err(refusal)
}

pub fn schema_to_pyarrow<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyAny>> {
    let mut schema = FFI_ArrowSchema::try_from(schema).map_err(refusal)?;
    let class = py.import("pyarrow")?.getattr("Schema")?;
    class.call_method1("_import_from_c", (&raw mut schema as usize,))
}

/// # Safety
///
/// `array` is a pyarrow array of this type.
pub unsafe fn array_from_pyarrow(array: &Bound<PyAny>, data_type: &DataType) -> PyResult<ArrayRef> {
    unsafe { import(exported(array, FFI_ArrowArray::empty())?, data_type) }.map_err(refusal)
}

/// # Safety
///
/// `batch` is a pyarrow batch of this schema.
pub unsafe fn batch_from_pyarrow(
    batch: &Bound<PyAny>,
    schema: &SchemaRef,
) -> PyResult<RecordBatch> {
    let batch = exported(batch, FFI_ArrowArray::empty())?;
    unsafe { import_columns(batch, 0..schema.fields().len(), schema) }.map_err(refusal)
}

/// `schema` is the batch's own, from [`schema_to_pyarrow`].
pub fn batch_to_pyarrow<'py>(
    batch: RecordBatch,
    schema: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = schema.py();
    let mut batch = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
    let class = py.import(intern!(py, "pyarrow"))?.getattr(intern!(py, "RecordBatch"))?;
    class.call_method1(intern!(py, "_import_from_c"), (&raw mut batch as usize, schema))
}

/// # Safety
///
/// The array has this type.
unsafe fn import(array: FFI_ArrowArray, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    Ok(match data_type {
        // Polars gives such an array a buffer, which arrow-rs refuses.
        DataType::Null => Arc::new(NullArray::new(array.len())),
        _ => make_array(unsafe { from_ffi_and_data_type(array, data_type.clone()) }?),
    })
}

/// The start of the interface's `ArrowArray`, whose children arrow-rs lends but does not give.
#[repr(C)]
struct Parent {
    counts: [i64; 5],
    buffers: *mut c_void,
    children: *mut *mut FFI_ArrowArray,
}

/// Moves columns out one by one, so that a reserve in a result does not keep all its input alive.
///
/// # Safety
///
/// `schema` describes the batch's columns at `positions`, of which no two are equal.
unsafe fn import_columns(
    batch: FFI_ArrowArray,
    positions: impl Iterator<Item = usize>,
    schema: &SchemaRef,
) -> Result<RecordBatch, ArrowError> {
    let (start, rows) = (batch.offset(), batch.len());
    let columns = positions.zip(schema.fields()).map(|(position, field)| {
        assert!(position < batch.num_children(), "a batch lacks a column of its schema");
        let column = unsafe {
            let child = *(*(&raw const batch).cast::<Parent>()).children.add(position);
            import(FFI_ArrowArray::from_raw(child), field.data_type())?
        };
        Ok(if column.len() == rows { column } else { column.slice(start, rows) })
    });
    let columns = columns.collect::<Result<_, ArrowError>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options)
}

/// Another library's stream of batches.
pub struct Reader {
    stream: FFI_ArrowArrayStream,
    schema: Schema,
}

impl Reader {
    pub fn open(source: &Bound<PyAny>) -> PyResult<Self> {
        let capsule = source.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
        let pointer = capsule.pointer_checked(Some(STREAM))?.cast().as_ptr();
        // SAFETY: a capsule of this name holds a stream, which its consumer moves out.
        let mut stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer) };
        let get_schema = stream.get_schema();
        let schema = fetch(&mut stream, get_schema, FFI_ArrowSchema::empty())?;
        Ok(Self { stream, schema: Schema::try_from(&schema).map_err(refusal)? })
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The columns at `positions`, which are in order and each there once.
    pub fn batches(
        mut self,
        positions: &[usize],
    ) -> PyResult<impl Iterator<Item = PyResult<RecordBatch>> + Send> {
        let schema = Arc::new(self.schema.project(positions).map_err(refusal)?);
        Ok(std::iter::from_fn(move || {
            let get_next = self.stream.get_next();
            match fetch(&mut self.stream, get_next, FFI_ArrowArray::empty()) {
                Ok(batch) if batch.is_released() => None,
                // SAFETY: a stream's batches have its schema.
                batch => Some(batch.and_then(|batch| {
                    unsafe { import_columns(batch, positions.iter().copied(), &schema) }
                        .map_err(refusal)
                })),
            }
        }))
    }
}

/// Has one of a stream's own callbacks fill in a C struct.
fn fetch<T>(
    stream: &mut FFI_ArrowArrayStream,
    callback: Option<unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut T) -> c_int>,
    mut empty: T,
) -> PyResult<T> {
    let callback = callback.filter(|_| stream.release().is_some());
    let callback = callback.ok_or_else(|| refusal("the input stream has been read already"))?;
    // SAFETY: the stream is live, and its message is a C string that lasts until its next call.
    unsafe {
        let code = callback(stream, &raw mut empty);
        if code == 0 {
            return Ok(empty);
        }
        let message = stream.get_last_error().map(|get| get(stream)).filter(|m| !m.is_null());
        let cause = message.map_or_else(
            || std::io::Error::from_raw_os_error(code).to_string(),
            |message| CStr::from_ptr(message).to_string_lossy().into_owned(),
        );
        Err(refusal(format!("the input stream failed: {cause}")))
    }
}

/// A result that any library can take.
#[pyclass(frozen, module = "featgen._native")]
pub struct Stream {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

#[pymethods]
impl Stream {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a producer pass over the request.
        drop(requested_schema);
        let batches = self.batches.clone().into_iter().map(Ok);
        let reader = RecordBatchIterator::new(batches, self.schema.clone());
        PyCapsule::new(py, FFI_ArrowArrayStream::new(Box::new(reader)), Some(STREAM.into()))
    }
}
