//! `featgen run`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::args::{FeatureArgs, LimitArgs, ReadArgs};
use super::terminal::{count, present, say, table, visible};
use crate::{Compression, Event, Job, Options, Report, Result};

const EXAMPLES: &str = "\
Examples:
  featgen run --config fg.json --input clicks.csv --output features.parquet --column-type clicked=int32
  featgen run --config fg.json --input clicks --output features --partition ds=20240901..20240930 --resume
  featgen run --config fg.json --input clicks.csv --output features.parquet --report report.html";

/// How many features that look broken the summary names.
const MOST_CONCERNS: usize = 10;

/// Generate features for a file or for partitions of a table
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// A .parquet, .arrow, .csv, .tsv or .jsonl file, a directory of them, or odps://PROJECT/tables/TABLE
    #[arg(long, value_name = "IN")]
    input: PathBuf,
    /// A file with one of those endings, a directory for Parquet in the input's partitions, or an odps:// table
    #[arg(long, value_name = "OUT")]
    output: PathBuf,
    /// The codec of Parquet output
    #[arg(long, value_enum, value_name = "CODEC", default_value_t)]
    compression: Compression,
    /// Skip partitions already made from the same config, resources, options and input files
    #[arg(long, conflicts_with = "force_delete_output_table")]
    resume: bool,
    /// Drop all of a directory OUT's partitions, once the new ones are ready; or an odps:// table, after a trial of every row
    #[arg(long)]
    force_delete_output_table: bool,
    /// Write each feature's counts to a .json file, or with its distribution to an .html page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    features: FeatureArgs,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

impl Run {
    pub fn execute(self) -> Result<u8> {
        let job = Job {
            options: Options {
                threads: self.limits.threads.unwrap_or(0),
                ..self.features.options()
            },
            text: self.read.text(),
            partitions: self.read.partitions,
            compression: self.compression,
            resume: self.resume,
            force_delete_output_table: self.force_delete_output_table,
            memory_mb: self.limits.memory,
            connections: self.read.connections,
            batch_size: self.limits.batch_size,
            report: self.report,
            cancel: super::interruption(),
            ..Job::new(self.features.load()?, self.input, self.output)
        };
        // It draws only on a terminal.
        let bar = ProgressBar::no_length().with_style(style("{spinner} {msg}"));
        let outcome = job.run_observed(&|event| show(event, &bar));
        bar.finish_and_clear();
        let report = outcome?;
        say(summary(&report, &job));
        concerns(&report).iter().for_each(say);
        present(&report, self.json, |_| Vec::new()).map(|()| 0)
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .expect("the templates are constants")
        .progress_chars("=> ")
}

fn show(event: Event, bar: &ProgressBar) {
    match event {
        Event::Warning(problem) => bar.suspend(|| say(format_args!("warning: {problem}"))),
        Event::Waiting(why) => bar.suspend(|| say(why)),
        Event::Opening => {
            bar.set_message("opening the input");
            if !bar.is_hidden() {
                bar.enable_steady_tick(Duration::from_millis(120));
            }
        }
        Event::Started { rows } => {
            bar.reset();
            bar.set_message("");
            match rows {
                Some(rows) => {
                    bar.set_length(rows);
                    bar.set_style(style(
                        "[{wide_bar}] {human_pos}/{human_len} rows, {eta} left {msg}",
                    ));
                }
                None => bar.set_style(style("{spinner} {human_pos} rows in {elapsed} {msg}")),
            }
        }
        Event::Partition(name) => bar.set_message(visible(name)),
        Event::Rows(rows) => bar.inc(rows),
    }
}

fn summary(report: &Report, job: &Job) -> String {
    let skipped = report.partitions.iter().filter(|partition| partition.skipped).count() as u64;
    let written: Vec<_> = report.partitions.iter().filter(|partition| !partition.skipped).collect();
    let output = job.output.display();
    if written.is_empty() && skipped > 0 {
        return format!(
            "Nothing to do: {} of {output} already up to date",
            count(skipped, "partition")
        );
    }
    let place = match written[..] {
        [only] if !only.name.is_empty() => job.output.join(&only.name).display().to_string(),
        [] | [_] => output.to_string(),
        _ => format!("{} of {output}", count(written.len() as u64, "partition")),
    };
    let features = report.features.iter().filter(|feature| !feature.stub).count();
    let (rows, features) = (count(report.rows, "row"), count(features as u64, "feature"));
    let rate = HumanCount((report.rows as f64 / report.seconds) as u64);
    let skipped = if skipped > 0 {
        format!("; {} already up to date", count(skipped, "partition"))
    } else {
        String::new()
    };
    format!(
        "Wrote {rows} of {features} to {place} in {:.2} s ({rate} rows/s){skipped}",
        report.seconds
    )
}

fn concerns(report: &Report) -> Vec<String> {
    let features = report.features.iter();
    let mut found: Vec<_> = features.filter_map(|f| Some((f, f.concern.as_ref()?))).collect();
    found.sort_by_key(|(_, concern)| concern.kind);
    let heading = match found.len() as u64 {
        0 => return Vec::new(),
        1 => "1 feature looks broken; `featgen debug` shows why:".to_owned(),
        many => format!("{} look broken; `featgen debug` shows why:", count(many, "feature")),
    };
    let named = found.iter().take(MOST_CONCERNS);
    let mut lines = vec![heading];
    lines.extend(table("ll", named.map(|(f, concern)| [f.name.clone(), concern.message.clone()])));
    if found.len() > MOST_CONCERNS {
        let more = HumanCount((found.len() - MOST_CONCERNS) as u64);
        lines.push(format!("  and {more} more, which --report lists"));
    }
    lines
}
