//! The parts of `docs/` that are made from the code, and the tests that keep them true.
//!
//! `FEATGEN_WRITE_DOCS=1 cargo test --lib reference` writes them again.

mod pages;
mod schema;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::config::{Problems, Settings};
use crate::ops::{CUSTOM, Example, OFFICIAL, OPERATORS, Operator};
use crate::{Config, Job};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap_or_else(|cause| panic!("{path}: {cause}"))
}

/// Every operator, with how its library's name starts if it is one of PyFG's custom operators.
fn operators() -> impl Iterator<Item = (&'static Operator, Option<&'static str>)> {
    let official = OFFICIAL.iter().map(|&(operator, library)| (operator, Some(library)));
    OPERATORS.iter().map(|&operator| (operator, None)).chain(official)
}

fn setting_names() -> Vec<String> {
    let settings = Settings::resolve(&[], &[], &Problems::default());
    settings.pairs().into_iter().map(|(name, _)| name).collect()
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|cause| panic!("{text}: {cause}"))
}

/// An example's whole entry in `features`.
fn entry(operator: &Operator, is_official: bool, example: &Example) -> Value {
    let mut entry = json!({"feature_name": "f", "feature_type": operator.name});
    if is_official {
        (entry["feature_type"], entry["operator_name"]) = (CUSTOM.into(), operator.name.into());
    }
    for (key, value) in parse(example.keys).as_object().unwrap() {
        entry[key] = value.clone();
    }
    entry
}

#[test]
fn every_example_gives_its_result() {
    let scratch = tempfile::tempdir().unwrap();
    let [input, output] = ["in.jsonl", "out.jsonl"].map(|name| scratch.path().join(name));
    // Cargo builds the sample library beside the tests.
    let libraries = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    for (operator, library) in operators() {
        assert!(!operator.examples.is_empty(), "{} has no example", operator.name);
        for example in operator.examples {
            let config = json!({
                "features": [entry(operator, library.is_some(), example)],
                "settings": {"FEATURE_OPERATOR_DIR": libraries},
            });
            fs::write(&input, example.row).unwrap();
            let job = Job::new(Config::from_json(config).with_directory(root()), &input, &output);
            let report = job.run().unwrap_or_else(|error| panic!("{}: {error}", example.keys));
            assert_eq!(report.warnings, []);
            let row = parse(&fs::read_to_string(&output).unwrap());
            assert_eq!(row["f"], parse(example.result), "{}", example.keys);
        }
    }
}

#[test]
fn the_generated_docs_are_up_to_date() {
    let refreshed = |path| (path, pages::refresh(&read(path)));
    let files = [
        ("docs/operators.md", pages::operators_page()),
        ("docs/fg.schema.json", format!("{:#}\n", schema::schema())),
        refreshed("docs/fg-json.md"),
        refreshed("docs/custom-operators.md"),
    ];
    for (path, text) in files {
        if std::env::var_os("FEATGEN_WRITE_DOCS").is_some() {
            fs::write(root().join(path), &text).unwrap();
        }
        let advice = "FEATGEN_WRITE_DOCS=1 cargo test --lib reference";
        assert!(read(path) == text, "{path} is stale; run: {advice}");
    }
}

#[test]
fn every_setting_is_documented_and_every_operator_has_a_bench() {
    let (manual, benches) = (read("docs/fg-json.md"), read("benches/operators.rs"));
    for name in setting_names() {
        assert!(manual.contains(&format!("`{name}`")), "docs/fg-json.md lacks {name}");
    }
    for (Operator { name, .. }, _) in operators() {
        assert!(benches.contains(&format!("\"{name}\"")), "benches/operators.rs lacks {name}");
    }
}
