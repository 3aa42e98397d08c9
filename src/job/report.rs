//! What a job tells: events while it runs, and a report when it is done.

use serde::Serialize;

use crate::{Counts, Problem};

/// Something that happens during a [`Job`](super::Job), in this order.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The config loaded, with this warning.
    Warning(&'a Problem),
    /// The input is being listed and its schemas read.
    Opening,
    /// Every check has passed, and computing begins.
    Started {
        /// How many rows will be written in all, if the input tells.
        rows: Option<u64>,
    },
    /// Work begins on the partition with this name.
    Partition(&'a str),
    /// MaxCompute is busy or failing, and will be tried again. This can come at any time.
    Waiting(&'a str),
    /// This many more rows were written.
    Rows(u64),
}

/// What a [`Job`](super::Job) did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The rows written, not counting those of skipped partitions.
    pub rows: u64,
    /// The time from start to finish.
    pub seconds: f64,
    /// For a directory output, each chosen partition in order.
    pub partitions: Vec<PartitionReport>,
    /// Each feature that was written.
    pub features: Vec<FeatureReport>,
    /// The config's warnings.
    pub warnings: Vec<Problem>,
}

/// One partition of a directory output.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PartitionReport {
    /// Its path in the table, such as `ds=1/hh=02`; empty if the table has no partitions.
    pub name: String,
    /// The rows that it holds.
    pub rows: u64,
    /// Whether it was up to date, and so left as it was.
    pub skipped: bool,
}

/// What happened to one feature's values, over all the rows written.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct FeatureReport {
    /// Its output name.
    pub name: String,
    /// The counts.
    #[serde(flatten)]
    pub counts: Counts,
}
