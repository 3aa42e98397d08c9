//! What each feature's values look like, gathered in little memory from batches in any order.

use std::hash::Hash;
use std::sync::Mutex;

use arrow_array::ArrayRef;
use bumpalo::Bump;
use datasketches::frequencies::{ErrorType, FrequentItemsSketch};
use serde::Serialize;

use super::Quantiles;
use crate::column::{Content, Door, Values};
use crate::config::parse;
use crate::finish::Bins;
use crate::{Feature, Planned};

/// Distinct values are counted exactly below this, and beyond it with a standard error of 3%.
const DISTINCT_SAMPLE: usize = 1024;
/// Frequencies are exact for up to three quarters as many distinct values.
const FREQUENT_SLOTS: usize = 512;
const QUANTILE_SIZE: u16 = 400;
const HISTOGRAM_BARS: usize = 32;
const MOST_BUCKET_BARS: u64 = 256;
const TOP_VALUES: usize = 12;
/// Texts that are alike for this many bytes are one among the commonest values.
const LABEL_BYTES: usize = 80;

/// A summary of a feature's values, with lists and sequences flattened. NaN is left out.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Distribution {
    /// How many values there are.
    pub values: u64,
    /// How many differ; from 1,024 on, an estimate.
    pub distinct: u64,
    /// How many buckets there are, unless it is a vocabulary that bins.
    pub buckets: Option<u64>,
    /// Of numbers: the least, the 1st, 25th, 50th, 75th and 99th percentiles, and the greatest.
    pub percentiles: Vec<f64>,
    /// Of numbers, equal ranges, of which the outer two take the tails; of few buckets, each one.
    pub histogram: Vec<Bar>,
    /// Of buckets and text, the commonest, each with the count that it has at least.
    pub top: Vec<Bar>,
}

/// A value or a range, and how many values it has.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Bar {
    /// The value, or where the range starts.
    pub label: String,
    /// The count.
    pub count: u64,
}

/// A tally for each of a pipeline's features. The memory budget allows each one 64 KB.
pub struct Distributions(Vec<Mutex<Option<Tally>>>);

impl Distributions {
    pub fn new(features: usize) -> Self {
        Self((0..features).map(|_| Mutex::default()).collect())
    }

    pub fn add(&self, planned: &Planned, array: &ArrayRef) {
        let Planned { feature: Some(feature), content, .. } = *planned else { return };
        let arena = Bump::new();
        let column = Door { gbk: true, ..Door::default() }.read(array, &arena).dense();
        let values = column.cells.without_missing().values;
        if let Ok(mut tally) = self.0[feature].lock() {
            tally.get_or_insert_with(|| Tally::new(content)).add(&values);
        }
    }

    pub(super) fn of(&self, at: usize, feature: &Feature) -> Option<Distribution> {
        Some(self.0[at].lock().ok()?.as_ref()?.summary(feature))
    }
}

struct Tally {
    values: u64,
    /// The least hashes seen, in order. How close they lie tells how many values are distinct.
    hashes: Vec<u64>,
    sketch: Sketch,
}

enum Sketch {
    Numbers(Quantiles),
    Buckets(FrequentItemsSketch<i64>),
    Texts(FrequentItemsSketch<String>),
}

impl Tally {
    fn new(content: Content) -> Self {
        let sketch = match content {
            Content::Numbers => Sketch::Numbers(Quantiles::new(QUANTILE_SIZE)),
            Content::Buckets | Content::Hashes => Sketch::Buckets(frequent()),
            Content::Text | Content::Reserve => Sketch::Texts(frequent()),
        };
        Self { values: 0, hashes: Vec::new(), sketch }
    }

    fn add(&mut self, values: &Values) {
        self.values += values.len() as u64;
        match values {
            Values::Text(texts) => texts.iter().for_each(|text| self.see(text.as_bytes())),
            Values::Int(numbers) => numbers.iter().for_each(|n| self.see(&n.to_le_bytes())),
            floats => floats.doubles().iter().for_each(|n| self.see(&(n + 0.0).to_le_bytes())),
        }
        match (&mut self.sketch, values) {
            (Sketch::Texts(top), Values::Text(texts)) => texts.iter().for_each(|text| {
                top.update_ref(&text[..text.floor_char_boundary(LABEL_BYTES)]);
            }),
            (Sketch::Buckets(top), Values::Int(buckets)) => {
                buckets.iter().for_each(|&bucket| top.update(bucket));
            }
            (Sketch::Numbers(quantiles), numbers) if !numbers.is_text() => {
                numbers.doubles().iter().for_each(|&number| quantiles.add(number));
            }
            _ => unreachable!("a column's content tells its type"),
        }
    }

    #[inline]
    fn see(&mut self, value: &[u8]) {
        let hash = murmur2::murmur64a(value, 1);
        if self.hashes.get(DISTINCT_SAMPLE - 1).is_none_or(|&greatest| hash < greatest)
            && let Err(place) = self.hashes.binary_search(&hash)
        {
            self.hashes.truncate(DISTINCT_SAMPLE - 1);
            self.hashes.insert(place, hash);
        }
    }

    fn summary(&self, feature: &Feature) -> Distribution {
        let distinct = match self.hashes.get(DISTINCT_SAMPLE - 1) {
            Some(&last) => ((DISTINCT_SAMPLE - 1) as f64 * (u64::MAX as f64 / last as f64)) as u64,
            None => self.hashes.len() as u64,
        };
        let (values, distinct) = (self.values, distinct.min(self.values));
        let mut summary = Distribution { values, distinct, ..Distribution::default() };
        match &self.sketch {
            Sketch::Numbers(quantiles) => {
                let ranks = [0.0, 0.01, 0.25, 0.5, 0.75, 0.99, 1.0];
                summary.percentiles = quantiles.at(&ranks).unwrap_or_default();
                if let [least, low, .., high, most] = summary.percentiles[..] {
                    let (low, high) = if low < high { (low, high) } else { (least, most) };
                    summary.histogram = histogram(quantiles, low, high);
                }
            }
            Sketch::Texts(sketch) => summary.top = top(sketch),
            Sketch::Buckets(sketch) => {
                summary.top = top(sketch);
                summary.buckets = bucket_count(feature);
                summary.distinct = distinct.min(summary.buckets.unwrap_or(u64::MAX));
                let few = summary.buckets.filter(|&count| count <= MOST_BUCKET_BARS).unwrap_or(0);
                let bar = |at: i64| Bar { label: at.to_string(), count: sketch.lower_bound(&at) };
                summary.histogram = (0..few as i64).map(bar).collect();
            }
        }
        summary
    }
}

fn frequent<T: Eq + Hash>() -> FrequentItemsSketch<T> {
    FrequentItemsSketch::new(FREQUENT_SLOTS).expect("the size is a power of two")
}

fn top<T: Clone + Ord + Hash + ToString>(sketch: &FrequentItemsSketch<T>) -> Vec<Bar> {
    let mut rows = sketch.frequent_items(ErrorType::NoFalsePositives);
    rows.sort_by(|a, b| b.lower_bound().cmp(&a.lower_bound()).then_with(|| a.item().cmp(b.item())));
    let commonest = rows.iter().take(TOP_VALUES);
    commonest.map(|row| Bar { label: row.item().to_string(), count: row.lower_bound() }).collect()
}

fn histogram(quantiles: &Quantiles, low: f64, high: f64) -> Vec<Bar> {
    let bars = if low < high { HISTOGRAM_BARS } else { 1 };
    let start = |bar: usize| low + (high / bars as f64 - low / bars as f64) * bar as f64;
    let before = |bar: usize| match bar {
        0 => 0,
        _ if bar == bars => quantiles.count(),
        _ => (quantiles.share_below(start(bar)) * quantiles.count() as f64).round() as u64,
    };
    let bar = |at| Bar { label: start(at).to_string(), count: before(at + 1) - before(at) };
    (0..bars).map(bar).collect()
}

fn bucket_count(feature: &Feature) -> Option<u64> {
    match feature.logic.as_ref()?.recipe.bins.as_deref()? {
        Bins::Hash(..) => parse::count(&feature.json["hash_bucket_size"]).ok().map(|n| n as u64),
        Bins::Boundaries { doubles, .. } => Some(doubles.len() as u64 + 1),
        Bins::Identity { count, .. } => Some(*count),
        Bins::Words { .. } => None,
    }
}
