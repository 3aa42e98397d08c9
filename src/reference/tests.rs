//! Keeps the generated parts of `docs/` true.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::page::table;
use super::schema::{schema, setting_names};
use super::{entry, operator_reference, operators, parse};
use crate::config::{COMMON_KEYS, GROUP_KEYS, SEQUENCE_KEYS, TOP_KEYS};
use crate::ops::Operator;
use crate::{Config, Job, finish};

const WRITE: &str = "FEATGEN_WRITE_DOCS=1 cargo test --lib reference";
const START: &str = "<!-- generated: ";
const END: &str = "<!-- end -->";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap_or_else(|cause| panic!("{path}: {cause}"))
}

/// A page with what stands between each pair of markers made anew: a table of keys, or a source file.
fn refresh(page: &str) -> String {
    let mut parts = page.split(START);
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let ((name, _), (_, rest)) =
            (part.split_once(" -->").unwrap(), part.split_once(END).unwrap());
        let body = match name {
            "top keys" => table(TOP_KEYS),
            "common keys" => table(COMMON_KEYS),
            "finishing keys" => table(finish::KEYS),
            "sequence keys" => table(SEQUENCE_KEYS),
            "group keys" => table(GROUP_KEYS),
            path => format!("```{}\n{}```\n", path.rsplit('.').next().unwrap(), read(path)),
        };
        text += &format!("{START}{name} -->\n{body}\n{END}{rest}");
    }
    text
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
    let refreshed = |path| (path, refresh(&read(path)));
    let note = format!("Generated from src/ops. To write it again: {WRITE}");
    let files = [
        ("docs/operators.md", format!("<!-- {note} -->\n{}", operator_reference())),
        ("docs/fg.schema.json", format!("{:#}\n", schema())),
        refreshed("docs/fg-json.md"),
        refreshed("docs/custom-operators.md"),
    ];
    for (path, text) in files {
        if std::env::var_os("FEATGEN_WRITE_DOCS").is_some() {
            fs::write(root().join(path), &text).unwrap();
        }
        assert!(read(path) == text, "{path} is stale; run: {WRITE}");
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
