//! `featgen check`.

use std::path::PathBuf;

use clap::Args;

use super::FAILED;
use super::args::{FeatureArgs, ReadArgs};
use super::terminal::{count, present, say, some_of};
use crate::inspect::check::{Verdict, check};
use crate::{Problem, Result};

const EXAMPLES: &str = "\
Examples:
  featgen check --config fg.json
  featgen check --config fg.json --input clicks.csv";

/// Find every mistake in a config, alone or against an input's columns
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// Also check the features against this table's columns; no rows are processed
    #[arg(long, value_name = "IN")]
    input: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    features: FeatureArgs,
    #[command(flatten)]
    read: ReadArgs,
}

impl Check {
    pub fn execute(self) -> Result<u8> {
        let config = self.features.load()?;
        let table = self.input.map(|input| self.read.reading(input).open()).transpose()?;
        let verdict = check(&config, &self.features.options(), table.as_ref());
        if !self.json {
            grouped(&verdict.checked.errors).for_each(|line| say(format_args!("error: {line}")));
            grouped(&verdict.checked.warnings)
                .for_each(|line| say(format_args!("warning: {line}")));
        }
        present(&verdict, self.json, text)?;
        Ok(if verdict.checked.errors.is_empty() { 0 } else { FAILED })
    }
}

/// One line for all the features that have the same problem.
fn grouped(problems: &[Problem]) -> impl Iterator<Item = String> {
    let mut groups: Vec<(&Problem, Vec<String>)> = Vec::new();
    for problem in problems {
        let name = problem.feature.as_ref().map(|name| format!("`{name}`"));
        let is_same =
            |first: &Problem| first.key == problem.key && first.message == problem.message;
        match groups.iter_mut().find(|(first, _)| is_same(first)) {
            Some((_, names)) => names.extend(name),
            None => groups.push((problem, Vec::from_iter(name))),
        }
    }
    groups.into_iter().map(|(first, names)| match names.len() {
        0 | 1 => first.to_string(),
        _ => {
            format!("features {}: {}", some_of(&names), Problem { feature: None, ..first.clone() })
        }
    })
}

fn text(verdict: &Verdict) -> Vec<String> {
    let tally = |problems: &[Problem], noun| match problems.len() {
        0 => format!("no {noun}s"),
        many => count(many as u64, noun),
    };
    let mut lines = vec![format!(
        "{}: {}, {}",
        count(verdict.features as u64, "feature"),
        tally(&verdict.checked.errors, "error"),
        tally(&verdict.checked.warnings, "warning"),
    )];
    // Errors come first: this would only push them off the screen.
    if verdict.older_dialect.is_empty() || !verdict.checked.errors.is_empty() {
        return lines;
    }
    lines.push(String::new());
    lines.push("Only if the file was written for the older RTP FG, and not for PyFG:".into());
    for difference in &verdict.older_dialect {
        lines.push(format!("  {}: {}", difference.topic, some_of(&difference.features)));
        lines.push(format!("    That FG {}. Remedy: {}.", difference.older, difference.remedy));
    }
    lines
}
