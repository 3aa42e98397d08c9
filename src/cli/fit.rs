//! `featgen fit`.

use std::path::PathBuf;

use clap::Args;
use indicatif::HumanCount;

use super::args::{ReadArgs, positive, setting};
use super::terminal::{count, percent, present, say, table};
use crate::inspect::fit::{Fit, Fitted, Lesson};
use crate::{Job, Options, Result};

const EXAMPLES: &str = r#"What a feature may carry:
  "fit": {"quantiles": 32}                       boundaries for equally full buckets
  "fit": {"vocabulary": 100000, "min_count": 5}  the commonest words
  "fit": {"normalizer": "zscore"}                or "minmax"
  "fit": {"bm25": true}                          a bm25_feature's statistics

Examples:
  featgen fit --config unfitted.json --input clicks.csv --output fitted"#;

/// How many features the summary lists.
const MOST_LINES: usize = 40;

/// Learn boundaries, vocabularies, normalizers and BM25 statistics from data
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct FitArgs {
    /// A configuration in which some features have a `fit` key
    #[arg(long, value_name = "fg.json")]
    config: PathBuf,
    /// The table to learn from
    #[arg(long, value_name = "IN")]
    input: PathBuf,
    /// The directory for the fitted fg.json and its files
    #[arg(long, value_name = "DIR")]
    output: PathBuf,
    /// A setting, such as ON_BAD_VALUE=default (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    fg_setting: Vec<(String, String)>,
    /// The memory to stay within
    #[arg(long, value_name = "MB", default_value_t = Job::DEFAULT_MEMORY_MB, value_parser = positive)]
    memory: usize,
    /// Worker threads [default: the cores available]
    #[arg(long, value_name = "N", value_parser = positive)]
    threads: Option<usize>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
}

impl FitArgs {
    pub fn execute(self) -> Result<u8> {
        let threads = self.threads.unwrap_or(0);
        let fit = Fit {
            config: &self.config,
            input: &self.read.reading_until(super::interruption(), self.input),
            output: &self.output,
            options: Options { settings: self.fg_setting, threads, ..Options::default() },
            memory: self.memory.saturating_mul(1 << 20),
        };
        let fitted = fit.run()?;
        present(&fitted, self.json, text)?;
        let (config, rows) = (self.output.join("fg.json"), count(fitted.rows, "row"));
        let passes =
            if fitted.passes > 1 { format!(" in {} passes", fitted.passes) } else { String::new() };
        say(format_args!("Wrote {}, learned from {rows}{passes}", config.display()));
        Ok(0)
    }
}

fn text(fitted: &Fitted) -> Vec<String> {
    let listed = fitted.features.iter().take(MOST_LINES);
    let mut lines = table("ll", listed.map(|one| [one.name.clone(), described(&one.lesson)]));
    if let Some(more @ 1..) = fitted.features.len().checked_sub(MOST_LINES) {
        lines.push(format!("  and {} more, which _fit.json lists", HumanCount(more as u64)));
    }
    lines
}

fn described(lesson: &Lesson) -> String {
    match *lesson {
        Lesson::Quantiles { values, buckets, rank_error } => {
            let error = match rank_error {
                0.0 => "exact".into(),
                _ => format!("ranks within {}%", 100.0 * rank_error),
            };
            format!("{buckets} buckets from {}, {error}", count(values, "value"))
        }
        Lesson::Normalizer { ref normalizer, .. } => normalizer.clone(),
        Lesson::Vocabulary { values, covered, words, distinct } => format!(
            "{} of {}, which cover {} of {}",
            HumanCount(words as u64),
            count(distinct, "word"),
            percent(covered, values),
            count(values, "value")
        ),
        Lesson::Bm25 { documents, avg_doc_length, terms } => format!(
            "{} in {} of mean length {avg_doc_length:.2}",
            count(terms as u64, "term"),
            count(documents, "document")
        ),
    }
}
