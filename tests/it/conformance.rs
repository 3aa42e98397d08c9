//! The cases of `tests/conformance`, in every layout and at several batch sizes and thread counts.

use std::fs;

use arrow_array::RecordBatch;
use featgen::{Binning, Config, Options, Pipeline};
use serde_json::{Value, json};

use crate::arrays::{batch, cells, layouts, rows};

fn cases() -> Vec<Value> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance")).unwrap();
    let files =
        files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "jsonl");
    let text: String = files.map(|path| fs::read_to_string(path).unwrap()).collect();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn load(case: &Value, threads: usize) -> featgen::Result<Pipeline> {
    let pairs = |key: &str| {
        let pair = |(name, value): (&String, &Value)| {
            (name.clone(), value.as_str().map_or(value.to_string(), str::to_owned))
        };
        case[key].as_object().into_iter().flatten().map(pair).collect::<Vec<_>>()
    };
    let binning = match (&case["bucketize"], &case["bucketize_only"]) {
        (Value::Bool(false), _) => Binning::Off,
        (_, Value::Bool(true)) => Binning::Only,
        _ => Binning::On,
    };
    let files = pairs("files").into_iter().map(|(name, text)| (name, text.into()));
    let config = Config::from_json(case["config"].clone()).with_files(files);
    Pipeline::new(
        &config,
        Options { binning, settings: pairs("settings"), threads, ..Options::default() },
    )
}

fn same(expected: &Value, found: &Value) -> bool {
    let listed = |cell: &Value| match cell {
        Value::Null => Vec::new(),
        Value::Array(items) => items.clone(),
        one => vec![one.clone()],
    };
    match (expected, found) {
        (Value::Array(_) | Value::Null, _) | (_, Value::Array(_) | Value::Null) => {
            let (expected, found) = (listed(expected), listed(found));
            expected.len() == found.len() && expected.iter().zip(&found).all(|(a, b)| same(a, b))
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= 1e-5 * a.abs().max(1.0)
        }
        _ => expected == found,
    }
}

/// `source` has the case's row for each row of the outputs.
#[track_caller]
fn check(case: &Value, outputs: &[RecordBatch], source: &[usize], how: &str) {
    for (name, expected) in case["expect"].as_object().unwrap() {
        let column = |output: &RecordBatch| cells(&output[name.as_str()]);
        let found: Vec<Value> = outputs.iter().flat_map(column).collect();
        let expected: Vec<&Value> = source.iter().map(|&row| &expected[row]).collect();
        assert!(
            same(&json!(expected), &json!(found)),
            "{} ({how}): `{name}` is {}, not {}",
            case["name"],
            json!(found),
            json!(expected)
        );
    }
}

#[test]
fn every_layout_gives_the_expected_values() {
    let cases: Vec<Value> =
        cases().into_iter().filter(|case| case.get("expect").is_some()).collect();
    assert!(cases.len() > 300);
    for case in &cases {
        let pipeline = load(case, 1).unwrap_or_else(|error| panic!("{}: {error}", case["name"]));
        let input = batch(&case["input"]);
        let once: Vec<usize> = (0..input.num_rows()).collect();
        let in_runs: Vec<usize> =
            once.iter().flat_map(|&row| [row; 3]).chain(once.clone()).collect();
        for source in [once, in_runs] {
            for (layout, input) in layouts(&rows(&input, source.clone())) {
                let run = |input: &RecordBatch| {
                    pipeline
                        .transform(input)
                        .unwrap_or_else(|error| panic!("{} ({layout}): {error}", case["name"]))
                };
                // Reserves keep their layout, and so are compared in the plain one alone.
                if layout == "plain" || case["config"].get("reserves").is_none() {
                    check(case, &[run(&input)], &source, layout);
                    check(
                        case,
                        &Vec::from_iter((0..source.len()).map(|row| run(&input.slice(row, 1)))),
                        &source,
                        layout,
                    );
                }
                assert_eq!(run(&input.slice(0, 0)).num_rows(), 0);
            }
        }
    }
}

#[test]
fn long_batches_on_several_threads_give_the_same() {
    for case in cases().iter().filter(|case| case.get("expect").is_some()).step_by(9) {
        let input = batch(&case["input"]);
        let source: Vec<usize> = (0..9000).map(|row| row * row / 7 % input.num_rows()).collect();
        let output = load(case, 3).unwrap().transform(&rows(&input, source.clone())).unwrap();
        let once = load(case, 1).unwrap().transform(&input).unwrap();
        assert!(output.columns() == rows(&once, source).columns(), "{}", case["name"]);
    }
}

#[test]
fn mistakes_name_their_cause() {
    for case in cases().iter().filter(|case| case.get("error").is_some()) {
        let outcome = load(case, 1).and_then(|pipeline| pipeline.transform(&batch(&case["input"])));
        let message =
            outcome.err().unwrap_or_else(|| panic!("{} gave no error", case["name"])).to_string();
        for word in case["error"].as_array().unwrap() {
            assert!(
                message.contains(word.as_str().unwrap()),
                "{}: no {word} in: {message}",
                case["name"]
            );
        }
    }
}
