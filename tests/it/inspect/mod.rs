//! The commands that look into features: check, schema, debug, bench, diff, fit and the run report.

mod bench;
mod check;
mod debug;
mod diff;
mod fit;
mod pages;
mod report;

use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox};

/// A feature on one input, with more keys.
fn feature(name: &str, kind: &str, input: &str, mut keys: Value) -> Value {
    keys["feature_name"] = name.into();
    keys["feature_type"] = format!("{kind}_feature").into();
    keys["expression"] = input.into();
    keys
}

/// A sandbox with these features as `fg.json`, and these rows as `in.jsonl`.
fn sandbox(features: &[Value], rows: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::with_config(&json!({"features": features}));
    sandbox.write("in.jsonl", lines(rows));
    sandbox
}

fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

fn printed(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap()
}
