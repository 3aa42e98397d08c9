//! The one way in which these commands open an input.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::table::{Effort, Format, Input, Link, Selector, Source, TextOptions, Union};
use crate::{Options, Pipeline, Plan, Result};

/// Which rows to read, and how.
pub struct Reading {
    pub path: PathBuf,
    pub partitions: Vec<Selector>,
    pub text: TextOptions,
    pub link: Link,
    /// Stops the work soon after it is set.
    pub cancel: Arc<AtomicBool>,
}

/// An open input.
pub struct Table {
    pub rows: Union,
    pub partition_keys: Vec<String>,
    /// False for CSV and JSON Lines, which do not record the types that were written to them.
    pub is_typed: bool,
    /// CSV does not even tell a number from text, or null from empty.
    pub is_csv: bool,
}

impl Reading {
    pub fn open(&self) -> Result<Table> {
        self.open_on(Options::default().thread_count())
    }

    pub fn open_on(&self, threads: usize) -> Result<Table> {
        let effort = &Effort { threads, cancel: Some(&self.cancel) };
        let input = Input::find_over(&self.link, &self.path, &self.partitions)?;
        let files = input.partitions.iter().flat_map(|partition| &partition.files);
        let formats: Vec<_> = files.flat_map(|file| Format::to_read(file)).collect();
        Ok(Table {
            rows: input.open(&self.text, effort)?.whole,
            partition_keys: input.partitions.first().map(|one| one.name.keys()).unwrap_or_default(),
            is_typed: formats
                .iter()
                .all(|format| matches!(format, Format::Parquet | Format::Arrow)),
            is_csv: formats.iter().any(|format| matches!(format, Format::Csv(..))),
        })
    }
}

impl Table {
    /// The pipeline's plan, if every file has the columns that it reads.
    pub fn plan(&self, pipeline: &Pipeline) -> Result<Arc<Plan>> {
        let plan = pipeline.bind(&self.rows.schema())?;
        self.rows.check(plan.inputs()).map(|()| plan)
    }
}
