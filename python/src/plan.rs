//! A pipeline bound to one schema, with a door for each form that rows come in.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{Schema, SchemaRef};
use featgen::Pipeline;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PySequence, PyTuple};

use crate::c_data::{self, Reader, Stream};
use crate::errors::{OrRaise, refusal};
use crate::tensors::Tensors;
use crate::{compute, from_values, to_values};

type Column<'py> = Vec<Bound<'py, PyAny>>;

/// Its callers pass only the columns at `inputs`, and vouch that they have the types that were bound.
#[pyclass(frozen, module = "featgen._native")]
pub struct Plan {
    pipeline: Arc<Pipeline>,
    threads: usize,
    /// How many columns were bound.
    width: usize,
    /// The positions among them of those that are read.
    #[pyo3(get)]
    inputs: Vec<usize>,
    /// Of those alone, as is `plan`.
    schema: SchemaRef,
    plan: Arc<featgen::Plan>,
    /// The positions in `schema` of those that features read, in order. The rest are only reserves.
    read: Vec<usize>,
    pyarrow_output: PyOnceLock<Py<PyAny>>,
}

#[pymethods]
impl Plan {
    fn output_schema<'py>(&self, py: Python<'py>) -> PyResult<&Bound<'py, PyAny>> {
        let convert =
            || c_data::schema_to_pyarrow(py, self.plan.output_schema()).map(Bound::unbind);
        Ok(self.pyarrow_output.get_or_try_init(py, convert)?.bind(py))
    }

    fn output_names(&self) -> Vec<&String> {
        self.plan.output_schema().fields().iter().map(|field| field.name()).collect()
    }

    /// The names and SQL types of the output's columns after the reserves.
    fn feature_types(&self) -> Vec<(&String, Option<String>)> {
        let fields = self.plan.output_schema().fields().iter().skip(self.copied().count());
        fields.map(|field| (field.name(), featgen::sql_type(field.data_type()))).collect()
    }

    /// For each of the output's first columns, the position of the column that it copies.
    fn reserves(&self) -> Vec<usize> {
        self.copied().map(|input| self.inputs[input]).collect()
    }

    /// From pyarrow batches to pyarrow batches; with `join`, to one.
    fn batches<'py>(
        &self,
        batches: &Bound<'py, PyList>,
        join: bool,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let py = batches.py();
        // SAFETY: the caller vouches for the types.
        let import = |batch| unsafe { c_data::batch_from_pyarrow(&batch, &self.schema) };
        let batches: Vec<_> = batches.iter().map(import).collect();
        let mut results = self.transform(py, batches.into_iter())?;
        if join {
            results = vec![self.joined(py, results)?];
        }
        let schema = self.output_schema(py)?;
        results.into_iter().map(|batch| c_data::batch_to_pyarrow(batch, schema)).collect()
    }

    /// From lists of `rows` values to lists. Reserves are the objects that came in.
    fn columns<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<Column<'py>>,
        rows: usize,
    ) -> PyResult<Vec<Column<'py>>> {
        let fields = columns.iter().zip(self.schema.fields()).enumerate();
        let arrays = fields.map(|(at, (values, field))| match self.read.binary_search(&at) {
            Ok(_) => from_values::column(values, field),
            Err(_) => Ok(new_null_array(field.data_type(), rows)),
        });
        let results = self.even(py, arrays.collect::<PyResult<_>>()?, rows)?;
        let features = &results[self.copied().count()..];
        let features = features.iter().map(|array| to_values::column(py, array));
        let reserves = self.copied().map(|input| Ok(columns[input].clone()));
        to_values::uncollected(py, || reserves.chain(features).collect())
    }

    /// From rows that hold every column that was bound, to tuples.
    fn rows<'py>(
        &self,
        py: Python<'py>,
        rows: Vec<Bound<'py, PySequence>>,
    ) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let mut columns: Vec<Column> =
            self.inputs.iter().map(|_| Vec::with_capacity(rows.len())).collect();
        for (number, row) in (1..).zip(&rows) {
            let (row, width) = (row.to_tuple()?, self.width);
            if row.len() != width {
                let found = row.len();
                return Err(refusal(format!(
                    "row {number} has {found} values for {width} columns"
                )));
            }
            for (column, &position) in columns.iter_mut().zip(&self.inputs) {
                column.push(row.get_item(position)?);
            }
        }
        let results = self.columns(py, columns, rows.len())?;
        let row = |row: usize| PyTuple::new(py, results.iter().map(|cells| &cells[row]));
        to_values::uncollected(py, || (0..rows.len()).map(row).collect())
    }

    /// From pyarrow arrays, or lists, of any lengths. With no inputs the result has `rows` rows.
    fn tensors(&self, py: Python, columns: Column, rows: usize) -> PyResult<Vec<Tensors>> {
        let arrays = columns.iter().zip(self.schema.fields()).map(|(column, field)| {
            match column.cast::<PyList>() {
                Ok(values) => from_values::column(&Vec::from_iter(values), field),
                // SAFETY: the caller vouches for the types.
                Err(_) => unsafe { c_data::array_from_pyarrow(column, field.data_type()) },
            }
        });
        let arrays = arrays.collect::<PyResult<Vec<_>>>()?;
        let rows = arrays.first().map_or(rows, |array| array.len());
        let results = if arrays.iter().all(|array| array.len() == rows) {
            self.even(py, arrays, rows)?
        } else {
            py.detach(|| compute::uneven(&self.plan, &self.schema, &arrays)).or_raise(py)?
        };
        let tensors = results.into_iter().zip(self.plan.columns()).filter_map(|(array, column)| {
            Some(Tensors { array, pipeline: self.pipeline.clone(), feature: column.feature? })
        });
        Ok(tensors.collect())
    }
}

impl Plan {
    pub fn new(
        py: Python,
        pipeline: &Arc<Pipeline>,
        threads: usize,
        whole: &Schema,
    ) -> PyResult<Self> {
        let inputs = py.detach(|| pipeline.bind(whole)).or_raise(py)?.inputs().to_vec();
        let schema = Arc::new(whole.project(&inputs).map_err(refusal)?);
        let plan = py.detach(|| pipeline.bind(&schema)).or_raise(py)?;
        let features = plan.columns().iter().filter(|column| column.feature.is_some());
        let read: BTreeSet<usize> = features.flat_map(|column| column.inputs.clone()).collect();
        Ok(Self {
            pipeline: pipeline.clone(),
            threads,
            width: whole.fields().len(),
            inputs,
            schema,
            plan,
            read: read.into_iter().collect(),
            pyarrow_output: PyOnceLock::new(),
        })
    }

    /// The reserves, as positions among `inputs`.
    fn copied(&self) -> impl Iterator<Item = usize> {
        let reserves = self.plan.columns().iter().take_while(|column| column.feature.is_none());
        reserves.map(|column| column.inputs[0])
    }

    /// The positions of the columns that features read.
    pub fn computed_from(&self) -> impl Iterator<Item = usize> {
        self.read.iter().map(|&at| self.inputs[at])
    }

    /// `reader` has the schema that was bound.
    pub fn stream(&self, py: Python, reader: Reader) -> PyResult<Stream> {
        let batches = self.transform(py, reader.batches(&self.inputs)?)?;
        Ok(Stream { schema: self.plan.output_schema().clone(), batches })
    }

    fn transform(
        &self,
        py: Python,
        batches: impl Iterator<Item = PyResult<RecordBatch>> + Send,
    ) -> PyResult<Vec<RecordBatch>> {
        compute::batches(py, &self.pipeline, self.threads, &self.schema, &self.read, batches)
    }

    /// The output's columns from arrays of one length.
    fn even(&self, py: Python, arrays: Vec<ArrayRef>, rows: usize) -> PyResult<Vec<ArrayRef>> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options);
        let results = self.transform(py, std::iter::once(batch.map_err(refusal)))?;
        Ok(self.joined(py, results)?.into_parts().1)
    }

    fn joined(&self, py: Python, batches: Vec<RecordBatch>) -> PyResult<RecordBatch> {
        <[RecordBatch; 1]>::try_from(batches).map(|[only]| only).or_else(|batches| {
            py.detach(|| arrow_select::concat::concat_batches(self.plan.output_schema(), &batches))
                .map_err(|cause| refusal(format!("the result does not fit one batch: {cause}")))
        })
    }
}
