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
}

impl Reading {
    pub fn open(&self) -> Result<Table> {
        self.open_on(Options::default().thread_count())
    }

    pub fn open_on(&self, threads: usize) -> Result<Table> {
        let effort = &Effort { threads, cancel: Some(&self.cancel) };
        let input = Input::find_over(&self.link, &self.path, &self.partitions)?;
        let mut files = input.partitions.iter().flat_map(|partition| &partition.files);
        let is_text = files.any(|file| {
            matches!(Format::to_read(file), Ok(Format::Csv(..) | Format::JsonLines(_)))
        });
        Ok(Table {
            rows: input.open(&self.text, effort)?.whole,
            partition_keys: input.partitions.first().map(|one| one.name.keys()).unwrap_or_default(),
            is_typed: !is_text,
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
