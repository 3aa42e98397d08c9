//! One feature of a loaded config.

use std::sync::Arc;

use crate::config::{Sequence, Source};
use crate::finish::Recipe;
use crate::ops::{Built, Scope};

/// One feature of a config.
pub struct Feature {
    /// Its output name, which in a group starts with the group's.
    pub name: String,
    /// Its `feature_type`, less any `sequence_` before it; for an official custom operator, that name.
    pub operator: &'static str,
    /// In the order in which its operator gets them.
    pub inputs: Vec<FeatureInput>,
    /// Whether the config says not to write it.
    pub stub: bool,
    /// Whether it is a column of the output.
    pub written: bool,
    /// Whether it is written, or read by a feature that is needed.
    pub needed: bool,
    /// Its entry in the config.
    pub json: serde_json::Value,
    pub(crate) sequence: Option<Sequence>,
    pub(crate) scope: Scope,
    /// Absent if the feature is not needed, or has a mistake.
    pub(crate) logic: Option<Arc<Logic>>,
}

impl Feature {
    /// Whether its result is a sequence.
    pub fn is_sequence(&self) -> bool {
        self.sequence.is_some()
    }

    /// How many tokens its tokenizer knows, if it has one and is needed.
    pub fn vocabulary_size(&self) -> Option<usize> {
        self.logic.as_ref()?.built.kernel.vocabulary_size()
    }
}

/// One input of a feature.
#[derive(Debug, Clone)]
pub struct FeatureInput {
    /// The input as it is written.
    pub source: Source,
    /// The feature that it reads, as a position among all.
    pub feature: Option<usize>,
    /// Whether it has a value for each element of a sequence.
    pub is_sequence: bool,
    /// The name of the column that it reads otherwise, before aliases; in a group, `SEQ__NAME`.
    pub column: String,
}

/// What computes a feature.
pub struct Logic {
    pub built: Built,
    pub recipe: Recipe,
}
