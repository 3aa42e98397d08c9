//! Where the time goes, on the user's own config and data.

mod head;
mod profile;

use std::collections::BTreeMap;
use std::time::Instant;

use serde::Serialize;

use super::Table;
use crate::job::flow::{self, Limits};
use crate::table::{Compression, Effort, Sink, Source};
use crate::{Error, Feature, Pipeline, Result};
use head::Head;
use profile::{DECODING, ENCODING, accounts, profile};

/// By default the sample has this many rows, or fewer if that would make too many cells.
const SAMPLE_ROWS: usize = 200_000;
const SAMPLE_CELLS: usize = 12_000_000;

/// What to measure.
pub struct Bench<'a> {
    pub pipeline: &'a Pipeline,
    pub effort: Effort<'a>,
    /// In bytes.
    pub memory: usize,
    pub rows: Option<usize>,
    /// How many passes are timed, after one that is not.
    pub repeats: usize,
    pub threads: Vec<usize>,
    /// `None` lets the run choose.
    pub batch_sizes: Vec<Option<usize>>,
}

/// The costs are those of one thread, and each list of them has the worst first.
#[derive(Debug, Serialize)]
pub struct Measured {
    pub rows: u64,
    pub repeats: usize,
    /// Decoding, the features together, and encoding as Parquet.
    pub stages: Vec<Cost>,
    pub operators: Vec<OperatorCost>,
    pub features: Vec<FeatureCost>,
    /// Whole runs into a Parquet file.
    pub throughput: Vec<Throughput>,
}

#[derive(Debug, Serialize)]
pub struct Cost {
    pub name: String,
    pub ns_per_row: Spread,
    /// Of the time of all stages, over all passes.
    pub share: f64,
}

#[derive(Debug, Serialize)]
pub struct OperatorCost {
    #[serde(flatten)]
    pub cost: Cost,
    pub features: usize,
}

#[derive(Debug, Serialize)]
pub struct FeatureCost {
    #[serde(flatten)]
    pub cost: Cost,
    pub operator: String,
    /// The part that goes on splitting and parsing inputs, which later features may share.
    pub reading_ns_per_row: f64,
}

#[derive(Debug, Serialize)]
pub struct Throughput {
    pub threads: usize,
    pub batch_size: Option<usize>,
    pub rows_per_second: Spread,
}

#[derive(Debug, Serialize)]
pub struct Spread {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

impl Spread {
    fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        let median = values[last / 2].midpoint(values[last.div_ceil(2)]);
        Self { median, least: values[0], most: values[last] }
    }
}

impl Bench<'_> {
    pub fn run(&self, table: &Table) -> Result<Measured> {
        let plan = table.plan(self.pipeline)?;
        let usual_rows = SAMPLE_ROWS.min(SAMPLE_CELLS.div_ceil(plan.columns().len().max(1)));
        let sample =
            Head::new(&table.rows, &profile::request(&plan), self.rows.unwrap_or(usual_rows))?;
        let (rows, _) = profile(self, &plan, &sample)?;
        if rows == 0 {
            return Err(Error::Table { place: sample.place(), message: "it has no rows".into() });
        }
        let pass = |_| profile(self, &plan, &sample).map(|(_, clock)| clock.nanoseconds);
        let passes: Vec<Vec<f64>> = (0..self.repeats).map(pass).collect::<Result<_>>()?;
        // Shares are of medians too, so that one disturbed pass cannot set them against the times.
        let median = |at: usize| Spread::of(passes.iter().map(|pass| pass[at]).collect()).median;
        let total: f64 = (0..passes[0].len()).map(median).sum();
        let cost = |name: &str, accounts: &[usize]| {
            let sums = passes.iter().map(|pass| accounts.iter().map(|&at| pass[at]).sum::<f64>());
            let ns_per_row = Spread::of(sums.map(|sum| sum / rows as f64).collect());
            Cost {
                name: name.to_owned(),
                ns_per_row,
                share: accounts.iter().copied().map(median).sum::<f64>() / total,
            }
        };

        let (mut features, mut by_operator) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (at, feature) in self.pipeline.features().iter().enumerate().filter(|(_, f)| f.needed) {
            by_operator.entry(operator(feature)).or_default().push(accounts(at));
            features.push(FeatureCost {
                cost: cost(&feature.name, &accounts(at)),
                operator: operator(feature),
                reading_ns_per_row: cost("", &accounts(at)[..1]).ns_per_row.median,
            });
        }
        let of_features: Vec<usize> = by_operator.values().flatten().flatten().copied().collect();
        let mut stages = vec![
            cost("decoding", &[DECODING]),
            cost("features", &of_features),
            cost("encoding", &[ENCODING]),
        ];
        let mut operators = Vec::from_iter(by_operator.iter().map(|(name, accounts)| {
            OperatorCost { cost: cost(name, accounts.as_flattened()), features: accounts.len() }
        }));
        let worst_first = |a: &Cost, b: &Cost| b.ns_per_row.median.total_cmp(&a.ns_per_row.median);
        stages.sort_by(worst_first);
        operators.sort_by(|a, b| worst_first(&a.cost, &b.cost));
        features.sort_by(|a, b| worst_first(&a.cost, &b.cost));
        let (repeats, throughput) = (self.repeats, self.throughput(&sample)?);
        Ok(Measured { rows, repeats, stages, operators, features, throughput })
    }

    /// The settings take turns, so that a busy moment does not fall on one of them alone.
    fn throughput(&self, sample: &dyn Source) -> Result<Vec<Throughput>> {
        let scratch = tempfile::tempdir().map_err(|e| Error::file(&std::env::temp_dir(), e))?;
        let output = scratch.path().join("features.parquet");
        let with_sizes = |&threads| self.batch_sizes.iter().map(move |&size| (threads, size));
        let settings: Vec<_> = self.threads.iter().flat_map(with_sizes).collect();
        let mut rates = vec![Vec::new(); settings.len()];
        for _ in 0..=self.repeats {
            for (&(threads, batch_rows), rates) in settings.iter().zip(&mut rates) {
                let (memory, cancel) = (self.memory, self.effort.cancel);
                let limits =
                    Limits { threads, memory, batch_rows, cancel, watch: None, progress: None };
                let (start, sink) =
                    (Instant::now(), Sink::ParquetFile(&output, Compression::default()));
                let rows = flow::run(self.pipeline, sample, sink, &limits)?.rows;
                rates.push(rows as f64 / start.elapsed().as_secs_f64());
            }
        }
        let throughput = |((threads, batch_size), mut rates): (_, Vec<f64>)| Throughput {
            threads,
            batch_size,
            rows_per_second: Spread::of(rates.split_off(1)),
        };
        Ok(settings.into_iter().zip(rates).map(throughput).collect())
    }
}

/// Each custom operator is a type of its own.
fn operator(feature: &Feature) -> String {
    let custom =
        feature.json["operator_name"].as_str().filter(|_| feature.operator == crate::ops::CUSTOM);
    custom.unwrap_or(feature.operator).to_owned()
}
