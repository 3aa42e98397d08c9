//! Custom operators, as real shared libraries.

mod failures;
mod host;
mod samples;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::Sandbox;

const RUN: &str = "run --config fg.json --input in.jsonl --output out.jsonl";

/// Where Cargo has put the Rust libraries, which are dependencies of the tests.
fn built() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().to_owned()
}

fn operators() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("operators")
}

/// Builds a C file, in the strictest form that the header allows.
fn compile(source: &Path, library: &Path, flags: &[&str]) {
    let mut cc = Command::new("cc");
    cc.args(["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-shared", "-fPIC"]);
    cc.args(flags).arg("-I").arg(operators()).arg(source).arg("-o").arg(library);
    assert!(cc.status().unwrap().success());
}

/// The feature `f`, which by default reads the column `x`.
fn feature(operator: &str, keys: Value) -> Value {
    let library = match operator {
        "Geohash" => "libgeohash.so".into(),
        "Faulty" => "libfaulty.so".into(),
        "Distinct" => built().join("libdistinct.so"),
        _ => built().join("libprobes.so"),
    };
    let mut feature = json!({
        "feature_name": "f", "feature_type": "custom_feature", "expression": "item:x",
        "operator_name": operator, "operator_lib_file": library,
    });
    feature.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    feature
}

/// With one entry in `fg.json` and these rows in `in.jsonl`.
fn sandbox(entry: Value, rows: Value) -> Sandbox {
    let sandbox = Sandbox::with_config(&json!({"features": [entry]}));
    let lines: String = rows.as_array().unwrap().iter().map(|row| format!("{row}\n")).collect();
    sandbox.write("in.jsonl", lines);
    for (name, source) in [("geohash", "geohash/geohash.c"), ("faulty", "probes/faulty.c")] {
        let library = format!("lib{name}.so");
        if entry.to_string().contains(&library) {
            compile(&operators().join(source), &sandbox.path(&library), &[]);
        }
    }
    sandbox
}

/// Rows with these values of `x`.
fn xs(values: Value) -> Value {
    values.as_array().unwrap().iter().map(|x| json!({"x": x})).collect()
}

/// Runs the binary, and gives the one column that it writes.
#[track_caller]
fn results(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.ok(&format!("{RUN} {flags}"));
    let only = |line| {
        let row: serde_json::Map<String, Value> = serde_json::from_str(line).unwrap();
        row.into_values().next().unwrap_or_default()
    };
    sandbox.read("out.jsonl").lines().map(only).collect()
}
