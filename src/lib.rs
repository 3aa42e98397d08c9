//! Feature generation for recommendation and search models, from PyFG's `fg.json`.
//!
//! A [`Config`] is loaded into a [`Pipeline`], which turns Arrow batches into features. A [`Job`]
//! runs one over files and tables, within a memory budget.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{RecordBatch, StringArray, cast::AsArray, types::Int64Type};
//! use featgen::{Config, Options, Pipeline};
//!
//! let config = Config::from_json(serde_json::json!({"features": [{
//!     "feature_name": "city", "feature_type": "id_feature", "expression": "user:city",
//!     "hash_bucket_size": 100, "value_dimension": 1,
//! }]}));
//! let pipeline = Pipeline::new(&config, Options::default())?;
//!
//! let cities = Arc::new(StringArray::from(vec!["abc", "1"]));
//! let features = pipeline.transform(&RecordBatch::try_from_iter([("city", cities as _)])?)?;
//! assert_eq!(features["city"].as_primitive::<Int64Type>().values(), &[33, 95]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

// A module imports only those above it.
mod error;

mod column;

mod expr;

mod resources;

mod config;

mod finish;

mod ops;

mod reference;

mod pipeline;

mod odps;

mod table;

mod job;

mod inspect;

pub mod cli;

pub use column::{Content, Counts};
pub use config::{Config, Domain, Settings, Source};
pub use error::{BadValue, Error, Problem, Result};
pub use job::{
    Bar, Concern, ConcernKind, Distribution, Event, FeatureReport, Job, PartitionReport, Report,
};
pub use odps::{arrow_type, create_table_sql, sql_type};
pub use pipeline::{
    Binning, Checked, Computed, Feature, FeatureInput, Options, Part, Pipeline, Plan, Planned,
};
pub use reference::operator_reference;
pub use resources::Resources;
pub use table::{ColumnType, Compression, EmptyRows, Link, Selector, TextOptions};
