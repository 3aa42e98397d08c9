//! Which features look broken.

use serde::Serialize;

use super::Distribution;
use crate::{Counts, Feature};

/// A sign that a feature does not compute what was meant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Concern {
    /// The gravest kind that applies.
    pub kind: ConcernKind,
    /// The same for people, with its figures.
    pub message: String,
}

/// The kinds of [`Concern`], gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConcernKind {
    /// A lookup or match found nothing in any row.
    NeverHit,
    /// Every row took the default.
    AlwaysDefault,
    /// No row has a value.
    AlwaysEmpty,
    /// Text that is no number was let pass.
    BadValues,
    /// Most rows have a value that the vocabulary or `num_buckets` lacks.
    MostlyUnknown,
    /// Most rows took the default or have no value. Lookups are exempt, as most are sparse.
    MostlyMissing,
    /// A lookup or match found something in under one row of a thousand, as wrong keys do by chance.
    RarelyHit,
    /// A NaN was computed.
    Nan,
    /// All values are the same.
    Constant,
}

impl Concern {
    pub(super) fn of(
        feature: &Feature,
        counts: &Counts,
        distribution: Option<&Distribution>,
    ) -> Option<Self> {
        use ConcernKind::*;
        let Counts { rows, defaulted, empty, unknown, bad, nan, .. } = *counts;
        let (missing, is_lookup) = (defaulted + empty, feature.looks_up());
        let share = |part: u64| match 100.0 * part as f64 / rows as f64 {
            _ if part == rows => "every row".to_owned(),
            percent if percent < 0.1 => format!("{part} of {rows} rows"),
            percent => format!("{:.1}% of rows", percent.min(99.9)),
        };
        let fate = if defaulted >= empty { "the default" } else { "empty" };
        let is_constant = |values: &Distribution| values.distinct == 1 && rows > 1 && empty == 0;
        let (kind, message) = match () {
            _ if rows == 0 => return None,
            _ if bad > 0 => {
                let example = counts.bad_example.as_deref().unwrap_or_default();
                (BadValues, format!("a bad value in {}: {example}", share(bad)))
            }
            _ if nan > 0 && (2 * missing <= rows || 2 * nan > missing) => {
                (Nan, format!("NaN was computed in {}", share(nan)))
            }
            _ if missing == rows && is_lookup => (NeverHit, format!("never a hit; always {fate}")),
            _ if missing == rows && defaulted > 0 => (AlwaysDefault, "always the default".into()),
            _ if missing == rows => (AlwaysEmpty, "always empty".into()),
            _ if 2 * missing > rows && !is_lookup => {
                (MostlyMissing, format!("{fate} in {}", share(missing)))
            }
            _ if is_lookup && 1000 * (rows - missing) < rows => {
                (RarelyHit, format!("a hit in only {}", share(rows - missing)))
            }
            _ if 2 * unknown > rows => {
                (MostlyUnknown, format!("an unknown value in {}", share(unknown)))
            }
            _ if distribution.is_some_and(is_constant) => (Constant, "always one value".into()),
            _ => return None,
        };
        Some(Self { kind, message })
    }
}

impl Feature {
    /// Whether having no result means that a key was not found.
    pub(crate) fn looks_up(&self) -> bool {
        matches!(self.operator, "lookup_feature" | "match_feature")
    }
}
