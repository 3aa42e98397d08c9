//! `featgen bench`.

use std::path::PathBuf;

use clap::Args;
use indicatif::HumanCount;

use super::args::{FeatureArgs, ReadArgs, positive};
use super::terminal::{count, present, say, table};
use crate::inspect::bench::{Bench, Cost, Measured, Spread};
use crate::table::Effort;
use crate::{Job, Pipeline, Result};

const EXAMPLES: &str = "\
Examples:
  featgen bench --config fg.json --input clicks
  featgen bench --config fg.json --input clicks --rows 1000000 --threads 1,4 --batch-size 512";

/// With fewer rows than this, what each batch costs outweighs what each row does.
const FEWEST_TELLING_ROWS: u64 = 1000;

/// Measure where the time goes, feature by feature
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct BenchArgs {
    /// The table whose first rows are the sample
    #[arg(long, value_name = "IN")]
    input: PathBuf,
    /// About how many rows to take [default: 200000, or fewer if there are many features]
    #[arg(long, value_name = "N", value_parser = positive)]
    rows: Option<usize>,
    /// How many passes to time, after one to warm up
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = positive)]
    repeat: usize,
    /// The thread counts to try [default: 1, half of the cores and all]
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = positive)]
    threads: Vec<usize>,
    /// The batch sizes to try, beside the one that a run chooses
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = positive, default_value = "256,4096")]
    batch_size: Vec<usize>,
    /// The memory for each run
    #[arg(long, value_name = "MB", default_value_t = Job::DEFAULT_MEMORY_MB, value_parser = positive)]
    memory: usize,
    /// How many features to list; --json has all
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    features: FeatureArgs,
    #[command(flatten)]
    read: ReadArgs,
}

impl BenchArgs {
    pub fn execute(self) -> Result<u8> {
        let pipeline = Pipeline::new(&self.features.load()?, self.features.options())?;
        let reading = self.read.reading_until(super::interruption(), self.input);
        let (cores, mut threads) = (pipeline.options().thread_count(), self.threads);
        if threads.is_empty() {
            threads = vec![1, cores.div_ceil(2), cores];
            threads.dedup();
        }
        let bench = Bench {
            pipeline: &pipeline,
            effort: Effort { threads: cores, cancel: Some(&reading.cancel) },
            memory: self.memory.saturating_mul(1 << 20),
            rows: self.rows,
            repeats: self.repeat,
            threads,
            batch_sizes: [None].into_iter().chain(self.batch_size.into_iter().map(Some)).collect(),
        };
        let measured = bench.run(&reading.open()?)?;
        if measured.rows < FEWEST_TELLING_ROWS {
            let rows = count(measured.rows, "row");
            say(format_args!(
                "warning: with {rows}, these are mostly the costs of starting a batch"
            ));
        }
        present(&measured, self.json, |measured| text(measured, self.top)).map(|()| 0)
    }
}

fn text(measured: &Measured, top: usize) -> Vec<String> {
    let section = |titles: [&str; 2], rows: Vec<(&Cost, String)>| {
        let head = [titles[0], "ns/row", "range", "share", titles[1]].map(String::from);
        let line = |(cost, more): (&Cost, String)| {
            let [median, range] = figures(&cost.ns_per_row);
            [cost.name.clone(), median, range, format!("{:.1}%", 100.0 * cost.share), more]
        };
        [vec![String::new()], table("lrrrl", [head].into_iter().chain(rows.into_iter().map(line)))]
    };
    let Measured { rows, repeats, stages, operators, features, throughput } = measured;
    let (rows, repeats) = (count(*rows, "row"), count(*repeats as u64, "run"));
    let mut lines = vec![format!("{rows} on one thread: the median and range of {repeats}")];
    let stages = stages.iter().map(|cost| (cost, String::new()));
    lines.extend(section(["Stage", ""], stages.collect()).concat());
    let operators = operators.iter().map(|one| (&one.cost, one.features.to_string()));
    lines.extend(section(["Operator", "features"], operators.collect()).concat());
    let worst = features.iter().take(top).map(|one| (&one.cost, one.operator.clone()));
    lines.extend(section(["Feature", "operator"], worst.collect()).concat());
    if let Some(rest) = features.get(top..).filter(|rest| !rest.is_empty()) {
        let share = 100.0 * rest.iter().map(|one| one.cost.share).sum::<f64>();
        lines.push(format!("  and {} more, with {share:.1}%", HumanCount(rest.len() as u64)));
    }
    lines.extend(["", "Whole runs into Parquet:", ""].map(String::from));
    let runs = throughput.iter().map(|run| {
        let [median, range] = figures(&run.rows_per_second);
        let size = run.batch_size.map_or("chosen".into(), |size| size.to_string());
        [run.threads.to_string(), size, median, range]
    });
    let head = ["Threads", "batch size", "rows/s", "range"].map(String::from);
    lines.extend(table("rrrr", [head].into_iter().chain(runs)));
    lines
}

fn figures(spread: &Spread) -> [String; 2] {
    let figure = |value: f64| match spread.median {
        ..100.0 => format!("{value:.1}"),
        _ => HumanCount(value.round() as u64).to_string(),
    };
    [figure(spread.median), format!("{}–{}", figure(spread.least), figure(spread.most))]
}
