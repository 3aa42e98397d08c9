//! What a job tells: events while it runs, and a report when it is done.

mod concern;
mod distribution;
mod file;
mod quantiles;

use serde::Serialize;

pub use concern::{Concern, ConcernKind};
pub use distribution::{Bar, Distribution, Distributions};
pub use file::ReportFile;
pub use quantiles::Quantiles;

use crate::{Counts, Pipeline, Problem};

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
    /// Why no rows are being written, as when MaxCompute is busy or failing. This can come at any time.
    Waiting(&'a str),
    /// This many more rows were written.
    Rows(u64),
}

/// What a [`Job`](super::Job) did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of featgen that ran.
    pub featgen: &'static str,
    /// The rows written, not counting those of skipped partitions.
    pub rows: u64,
    /// The time from start to finish.
    pub seconds: f64,
    /// For a directory output, each chosen partition in order.
    pub partitions: Vec<PartitionReport>,
    /// Each feature that was computed, in the config's order.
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
    /// Its `feature_type`.
    pub operator: &'static str,
    /// Its inputs, as the config writes them.
    pub inputs: Vec<String>,
    /// Whether it was computed only for other features to read.
    pub stub: bool,
    /// The counts.
    #[serde(flatten)]
    pub counts: Counts,
    /// Why it looks broken, if it does.
    pub concern: Option<Concern>,
    /// What its values look like. Only an HTML report gathers this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distribution: Option<Distribution>,
}

impl FeatureReport {
    /// `counts` are by position among the pipeline's features, and may end early.
    pub(super) fn all(
        pipeline: &Pipeline,
        counts: Vec<Counts>,
        distributions: Option<&Distributions>,
    ) -> Vec<Self> {
        let counts = counts.into_iter().chain(std::iter::repeat_with(Counts::default));
        let features = pipeline.features().iter().zip(counts).enumerate();
        let computed = features.filter(|(_, (feature, counts))| feature.written || counts.rows > 0);
        computed
            .map(|(at, (feature, counts))| {
                let distribution = distributions.and_then(|all| all.of(at, feature));
                Self {
                    name: feature.name.clone(),
                    operator: feature.operator,
                    inputs: feature.inputs.iter().map(|input| input.source.to_string()).collect(),
                    stub: !feature.written,
                    concern: Concern::of(feature, &counts, distribution.as_ref()),
                    counts,
                    distribution,
                }
            })
            .collect()
    }
}
