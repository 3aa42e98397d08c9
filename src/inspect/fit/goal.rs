//! What a `fit` key asks for, and the stand-ins with which its feature runs until that is known.

use serde_json::{Value, json};

use crate::config::{parse, suggestion};
use crate::inspect::entries::Entry;

const KEYS: [&str; 5] = ["quantiles", "vocabulary", "min_count", "normalizer", "bm25"];
/// More buckets than this would be narrower than the sketch's error.
const MOST_QUANTILES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Goal {
    Bm25,
    Zscore,
    Minmax,
    /// Boundaries for this many equally full buckets.
    Quantiles(usize),
    Vocabulary {
        size: usize,
        min_count: u64,
    },
}

impl Goal {
    /// Takes the entry's `fit` key. The goals are in the order in which they act on a value.
    pub fn take(entry: &mut Entry) -> Result<Vec<Self>, String> {
        let Some(fit) = entry.keys.shift_remove("fit") else { return Ok(Vec::new()) };
        let wanted = fit.as_object().filter(|keys| !keys.is_empty());
        let wanted =
            wanted.ok_or_else(|| parse::expected(r#"an object like {"quantiles": 32}"#, &fit))?;
        if let Some(key) = wanted.keys().find(|key| !KEYS.contains(&key.as_str())) {
            let hint = suggestion(key, KEYS).unwrap_or(format!("; use {}", KEYS.join(", ")));
            return Err(format!("unknown key `{key}`{hint}"));
        }
        let count = |key: &str, range: std::ops::RangeInclusive<usize>| {
            let within = |value| parse::count(value).ok().filter(|count| range.contains(count));
            let rule =
                || format!("`{key}` is a whole number from {} to {}", range.start(), range.end());
            wanted.get(key).map(|value| within(value).ok_or_else(rule)).transpose()
        };
        let mut goals = Vec::new();
        match wanted.get("bm25").map(parse::flag).transpose()? {
            Some(true) if entry.kind() == "bm25_feature" => goals.push(Self::Bm25),
            Some(true) => return Err("`bm25` is for a `bm25_feature`".into()),
            _ => {}
        }
        goals.extend(match wanted.get("normalizer").map(Value::as_str) {
            None => None,
            Some(Some("zscore")) => Some(Self::Zscore),
            Some(Some("minmax")) => Some(Self::Minmax),
            Some(_) => return Err("`normalizer` is \"zscore\" or \"minmax\"".into()),
        });
        let (any, min_count) = (1..=u32::MAX as usize, count("min_count", 0..=u32::MAX as usize)?);
        match (count("quantiles", 2..=MOST_QUANTILES)?, count("vocabulary", any)?) {
            (Some(_), Some(_)) => return Err("choose `quantiles` or `vocabulary`, not both".into()),
            (_, None) if min_count.is_some() => return Err("`min_count` needs `vocabulary`".into()),
            (buckets, None) => goals.extend(buckets.map(Self::Quantiles)),
            (_, Some(size)) => {
                goals.push(Self::Vocabulary { size, min_count: min_count.unwrap_or(1) as u64 })
            }
        }
        match goals.iter().flat_map(|goal| goal.rivals()).find(|key| entry.has_of_its_own(key)) {
            Some(key) => Err(format!("the feature already has `{key}`; delete one or the other")),
            None => Ok(goals),
        }
    }

    /// The keys that say what the goal is to find out.
    pub fn rivals(self) -> &'static [&'static str] {
        match self {
            Self::Bm25 => &[
                "document_number",
                "avg_doc_length",
                "average_doc_length",
                "term_doc_freq_dict",
                "term_doc_freq_file",
            ],
            Self::Zscore | Self::Minmax => &["normalizer"],
            Self::Quantiles(_) | Self::Vocabulary { .. } => &[
                "boundaries",
                "bucketize_boundaries",
                "hash_bucket_size",
                "num_buckets",
                "vocab_dict",
                "vocab_file",
                "vocab_list",
            ],
        }
    }

    /// Keys with which the feature loads, and has the type that it will have once it is fitted.
    pub fn stand_in(self, entry: &mut Entry) {
        match self {
            Self::Bm25 => {
                entry.set("document_number", 1);
                entry.set("avg_doc_length", 1);
                entry.set("term_doc_freq_dict", json!({}));
            }
            Self::Zscore | Self::Minmax => {}
            Self::Quantiles(_) => entry.set("boundaries", json!([0])),
            Self::Vocabulary { .. } => entry.set("vocab_list", json!(["word"])),
        }
    }

    /// Changes the feature for the pass in which this is learned.
    pub fn expose(self, entry: &mut Entry, is_sequence: bool) {
        match self {
            // A table of documents need have no queries.
            Self::Bm25 if !is_sequence => entry.set("query", "const:"),
            Self::Bm25 | Self::Vocabulary { .. } => {}
            // Defaults and padding are no data, and NaN is passed over.
            Self::Quantiles(_) => entry.set("default_value", "nan"),
            Self::Zscore | Self::Minmax => {
                entry.set("default_value", "nan");
                entry.set("value_type", "double");
            }
        }
    }
}

impl Entry<'_> {
    /// A tokenizer's `vocab_file` is its model, and no kind of binning.
    pub fn is_model(&self, key: &str) -> bool {
        key == "vocab_file" && self.kind() == "tokenize_feature"
    }

    fn has_of_its_own(&self, key: &str) -> bool {
        self.has(key) && !self.is_model(key)
    }
}
