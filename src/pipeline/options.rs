//! What a caller chooses about a pipeline.

use serde::{Deserialize, Serialize};

/// How a config is run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Whether features are binned.
    pub binning: Binning,
    /// Writes all features as one string, for EasyRec's `RTPInput`.
    pub merged: bool,
    /// Settings that win over those of the file and the environment.
    pub settings: Vec<(String, String)>,
    /// The features to write, as names or globs; all if this is empty.
    pub features: Vec<String>,
    /// How many threads compute. 0 means all cores, and 1 the caller's thread alone.
    pub threads: usize,
}

impl Options {
    /// How many threads compute, at least 1.
    pub fn thread_count(&self) -> usize {
        match self.threads {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads,
        }
    }
}

/// Whether features are binned.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Binning {
    /// As the config says.
    #[default]
    On,
    /// Values are written as they are before binning. Features that read others still see buckets.
    Off,
    /// The input is the output of a run without binning, and is only binned.
    Only,
}
