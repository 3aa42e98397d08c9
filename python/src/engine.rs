//! Loading a config, telling what it holds, and binding it to the schemas that Python has.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use featgen::{Options, Pipeline};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::json;

use crate::c_data::{self, Reader, Stream};
use crate::errors::{OrRaise, plain, refusal};
use crate::from_values;
use crate::plan::Plan;

#[pyclass(frozen, module = "featgen._native")]
pub struct Config(pub featgen::Config);

#[pymethods]
impl Config {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let json = serde_json::from_str(json)
            .map_err(|cause| refusal(format!("the config is not valid JSON: {cause}")))?;
        Ok(Self(featgen::Config::from_json(json)))
    }

    #[staticmethod]
    fn from_file(py: Python, path: PathBuf) -> PyResult<Self> {
        featgen::Config::from_file(path).map(Self).or_raise(py)
    }

    fn json(&self) -> String {
        self.0.json().to_string()
    }

    fn with_directory(&self, directory: PathBuf) -> Self {
        Self(self.0.clone().with_directory(directory))
    }

    fn with_files(&self, files: BTreeMap<String, Bound<PyBytes>>) -> Self {
        let files = files.into_iter().map(|(name, file)| (name, file.as_bytes().to_vec().into()));
        Self(self.0.clone().with_files(files))
    }
}

#[pyclass(frozen, module = "featgen._native")]
pub struct Engine {
    pipeline: Arc<Pipeline>,
    /// Counting the cores reads files, so it is done once.
    threads: usize,
}

#[pymethods]
impl Engine {
    /// `options` is an [`Options`] in JSON.
    #[new]
    fn new(py: Python, config: &Config, options: &str) -> PyResult<Self> {
        let options: Options = serde_json::from_str(options).map_err(refusal)?;
        let threads = options.thread_count();
        let pipeline = py.detach(|| Pipeline::new(&config.0, options)).or_raise(py)?;
        Ok(Self { pipeline: Arc::new(pipeline), threads })
    }

    fn config(&self) -> String {
        self.pipeline.config().json().to_string()
    }

    /// In JSON, with every setting resolved.
    fn options(&self) -> String {
        let settings = self.pipeline.settings().pairs();
        json!(Options { settings, ..self.pipeline.options().clone() }).to_string()
    }

    fn files<'py>(&self, py: Python<'py>) -> BTreeMap<String, Bound<'py, PyBytes>> {
        let files = self.pipeline.resources().files().into_iter();
        files.map(|(name, file)| (name, PyBytes::new(py, &file))).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.pipeline.warnings().iter().map(ToString::to_string).collect()
    }

    fn features<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let features = self.pipeline.features().iter().map(|feature| {
            let inputs = feature.inputs.iter().map(|input| {
                json!({
                    "side": input.source.domain.name(),
                    "column": input.column,
                    "feature": input.feature,
                    "is_sequence": input.is_sequence,
                })
            });
            json!({
                "name": feature.name,
                "inputs": Vec::from_iter(inputs),
                "vocabulary_size": feature.vocabulary_size(),
            })
        });
        plain(py, &Vec::from_iter(features))
    }

    /// The positions of the columns that are read, whatever their types.
    fn inputs(&self, py: Python, names: Vec<String>) -> PyResult<Vec<usize>> {
        let schema = nullable(names.into_iter().map(|name| (name, DataType::Null)));
        Ok(self.pipeline.bind(&schema).or_raise(py)?.inputs().to_vec())
    }

    fn bind_pyarrow(&self, schema: &Bound<PyAny>) -> PyResult<Plan> {
        self.bind(schema.py(), &c_data::schema_from_pyarrow(schema)?)
    }

    /// Takes names, and types as SQL writes them.
    fn bind_types(&self, py: Python, types: Vec<(String, String)>) -> PyResult<Plan> {
        let known = |kind| featgen::arrow_type(kind).unwrap_or(DataType::Null);
        let schema = nullable(types.iter().map(|(name, kind)| (name.clone(), known(kind))));
        let plan = self.bind(py, &schema)?;
        // A reserve may have any type, since its values are not looked at.
        if let Some(at) = plan.computed_from().find(|&at| schema.field(at).data_type().is_null()) {
            let (name, kind) = &types[at];
            return Err(refusal(format!(
                "column `{name}`: `{kind}` is no type like bigint, array<string> or decimal(9,2)"
            )));
        }
        Ok(plan)
    }

    /// Takes names, and the values that show their types.
    fn bind_values(&self, py: Python, columns: Vec<(String, Vec<Bound<PyAny>>)>) -> PyResult<Plan> {
        let typed = |(name, values): (_, Vec<_>)| (name, from_values::inferred_type(&values));
        self.bind(py, &nullable(columns.into_iter().map(typed)))
    }

    /// Takes anything with `__arrow_c_stream__`.
    fn transform_stream(&self, source: &Bound<PyAny>) -> PyResult<Stream> {
        let reader = Reader::open(source)?;
        self.bind(source.py(), reader.schema())?.stream(source.py(), reader)
    }
}

impl Engine {
    fn bind(&self, py: Python, schema: &Schema) -> PyResult<Plan> {
        Plan::new(py, &self.pipeline, self.threads, schema)
    }
}

fn nullable(columns: impl IntoIterator<Item = (String, DataType)>) -> Schema {
    Schema::new(Vec::from_iter(
        columns.into_iter().map(|(name, kind)| Field::new(name, kind, true)),
    ))
}
