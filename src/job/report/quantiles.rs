//! Quantiles of a stream of numbers, from Apache DataSketches' KLL sketch.

use datasketches::common::SearchCriteria;
use datasketches::kll::KllSketch;

/// The same numbers in the same order always give the same answers.
pub struct Quantiles(KllSketch<i64>);

impl Quantiles {
    /// It keeps about `3 * size` numbers, and is exact up to `size`.
    pub fn new(size: u16) -> Self {
        Self(KllSketch::new(size).expect("the sizes are constants").with_random_seed(1))
    }

    /// NaN and the infinities are passed over.
    pub fn add(&mut self, number: f64) {
        if number.is_finite() {
            self.0.update(key(number));
        }
    }

    pub fn count(&self) -> u64 {
        self.0.total_weight()
    }

    /// For each rank from 0 to 1, the least number with more than that share at or below it.
    pub fn at(&self, ranks: &[f64]) -> Option<Vec<f64>> {
        let keys = self.0.quantiles(ranks, SearchCriteria::Exclusive).ok()??;
        Some(keys.into_iter().map(|key| f64::from_bits(flip(key) as u64)).collect())
    }

    /// The share of the numbers that are below this one.
    pub fn share_below(&self, number: f64) -> f64 {
        self.0.rank(&key(number), SearchCriteria::Exclusive).unwrap_or(0.0)
    }
}

/// An integer that sorts as the number does. Adding zero makes -0 into 0.
fn key(number: f64) -> i64 {
    flip((number + 0.0).to_bits() as i64)
}

fn flip(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
