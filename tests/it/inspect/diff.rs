use serde_json::{Value, json};

use super::{feature, lines, printed};
use crate::support::Sandbox;

/// Writes rows as the file `name`, with an id and a feature of each shape.
fn table(sandbox: &Sandbox, name: &str, rows: impl IntoIterator<Item = Value>) {
    let features = [
        feature("number", "raw", "user:x", json!({})),
        feature("words", "id", "user:words", json!({})),
        feature("weights", "id", "user:words", json!({"weighted": true})),
        feature("steps", "sequence_raw", "user:steps", json!({"value_dimension": 0})),
    ];
    sandbox.write("fg.json", json!({"reserves": ["id"], "features": features}).to_string());
    sandbox.write("in.jsonl", lines(rows));
    sandbox.ok(&format!("run --config fg.json --input in.jsonl --output {name}"));
}

fn row(id: usize) -> Value {
    let (x, words) = ((id % 7 != 3).then_some(id as f64 / 10.0), &["上海", "a b", "007"][..id % 4]);
    json!({"id": id, "x": x, "words": words, "steps": (["1\u{1d}2;3.5", "", "4;;5"][id % 3])})
}

#[test]
fn one_changed_cell_is_found_in_any_format() {
    let sandbox = Sandbox::new();
    let changed = |id| {
        if id == 8999 {
            json!({"id": id, "x": 1, "words": row(id)["words"], "steps": row(id)["steps"]})
        } else {
            row(id)
        }
    };
    table(&sandbox, "changed.parquet", (0..9100).map(changed));
    table(&sandbox, "same.csv", (0..9100).map(row));
    for name in ["a.parquet", "a.arrow", "a.jsonl", "a.csv"] {
        table(&sandbox, name, (0..9100).map(row));
        assert_eq!(
            sandbox.ok(&format!("diff {name} same.csv")).stdout,
            "The same: 9,100 rows of 5 columns\n"
        );
        let diff = printed(&sandbox.fails(&format!("diff {name} changed.parquet --json"), &[]));
        assert_eq!(
            (&diff["differing_rows"], &diff["columns"][0]["name"]),
            (&json!(1), &json!("number"))
        );
        assert_eq!(diff["columns"][0]["examples"][0]["row"], 9000, "{name}");
    }
    let expected = "Values differ in 1 of 9,100 rows, and in 1 of 5 columns\n\n\
                    number: 1 row (<0.1%)\n  row 9000  expected 899.9  actual 1.0\n";
    assert_eq!(sandbox.fails("diff a.parquet changed.parquet", &[]).stdout, expected);
}

#[test]
fn keys_pair_shuffled_rows_in_any_memory() {
    let sandbox = Sandbox::new();
    table(&sandbox, "a.parquet", (0..30_000).chain([5, 5]).map(row));
    let mut rows: Vec<Value> = (2..30_003).chain([5]).map(row).collect();
    rows[100]["steps"] = "1;2\u{1d}3.5".into();
    fastrand::Rng::with_seed(1).shuffle(&mut rows);
    table(&sandbox, "b.parquet", rows);
    for memory in [1, 1024] {
        let command = format!("diff a.parquet b.parquet --key ID --memory {memory} --json");
        let diff = printed(&sandbox.fails(&command, &[]));
        let counts = [
            &diff["only_expected"]["rows"],
            &diff["only_actual"]["rows"],
            &diff["compared_rows"],
            &diff["differing_rows"],
        ];
        assert_eq!(counts, [3, 3, 29_999, 1]);
        let example = json!({"row": {"id": 102}, "expected": [[1.0, 2.0], [3.5]], "actual": [[1.0], [2.0, 3.5]]});
        assert_eq!(diff["columns"][0]["examples"], json!([example]));
    }
}

#[test]
fn the_tolerance_is_for_floats_and_never_for_ids() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "id,x,merged\n007,1000.0,a\u{2}0.5\n1000000,1,\n");
    sandbox.write("b.csv", "id,x,merged\n7,1000.5,a\u{2}0.5001\n1000001,1.0,\n");
    let differing = |flags: &str| {
        let diff = printed(&sandbox.fails(&format!("diff a.csv b.csv --json {flags}"), &[]));
        let columns = diff["columns"].as_array().unwrap().iter();
        Vec::from_iter(columns.map(|column| column["differing"].as_u64().unwrap()))
    };
    assert_eq!(differing(""), [2, 1, 1]);
    assert_eq!(differing("--tolerance 0.001"), [2, 0, 0]);
    assert_eq!(differing("--tolerance 0.001 --column-type id=int64,x=double"), [1, 0, 0]);
    sandbox.ok("diff a.csv b.csv --tolerance 0.001 --ignore id");
}

#[test]
fn columns_types_and_lengths_that_differ_are_differences() {
    let sandbox = Sandbox::new();
    for (name, own, value_type, rows) in [("a", "old", "float", 3), ("b", "new", "double", 2)] {
        let shared = if name == "a" { "price" } else { "Price" };
        let features =
            [own, shared].map(|f| feature(f, "raw", "user:x", json!({"value_type": value_type})));
        sandbox.write("fg.json", json!({"features": features}).to_string());
        sandbox.write("in.jsonl", lines(vec![json!({"x": 0.1}); rows]));
        sandbox.ok(&format!("run --config fg.json --input in.jsonl --output {name}.parquet"));
    }
    let expected = "\
Only in the expected table, 1 column: old
Only in the actual table, 1 column: new
Expected float, but found double: price
Only in the expected table, 1 row:
  row 3
No value differs in the 2 rows and 1 column that both have
";
    assert_eq!(sandbox.fails("diff a.parquet b.parquet", &[]).stdout, expected);
    sandbox.fails("diff a.parquet b.parquet --key prise", &["a.parquet", "did you mean `price`"]);
}

#[test]
fn only_what_a_format_cannot_tell_apart_is_the_same() {
    let sandbox = Sandbox::new();
    let write = |side: &str, (ending, value): (&str, &str)| {
        let name = format!("{side}.{ending}");
        match ending {
            "csv" => sandbox.write(&name, format!("v,w\n{value},1\n")),
            _ => sandbox.write(&name, format!("{{\"v\": {value}, \"w\": 1}}\n")),
        }
        name
    };
    let (id, rounded) = ("1234567890123456789", "1.2345678901234568e+18");
    for (a, b, same) in [
        (("csv", id), ("csv", rounded), false),
        (("jsonl", id), ("csv", rounded), false),
        (("csv", id), ("jsonl", rounded), false),
        (("csv", "18446744073709551615"), ("csv", "1.8446744073709552e+19"), false),
        (("csv", "-9223372036854775809"), ("jsonl", "-9223372036854775808"), false),
        (("csv", "007"), ("jsonl", "7"), false),
        (("csv", "1.1"), ("jsonl", "\"1.10\""), false),
        (("jsonl", "null"), ("jsonl", "\"\""), false),
        (("jsonl", "null"), ("jsonl", "[]"), false),
        (("csv", ""), ("jsonl", "[]"), true),
        (("csv", "1.1"), ("csv", "1.10"), true),
        (("csv", "0"), ("jsonl", "0.0"), true),
        (("csv", "1e3"), ("jsonl", "1000"), true),
    ] {
        let command = format!("diff {} {}", write("a", a), write("b", b));
        assert_eq!(
            sandbox.command(&command).output().unwrap().status.success(),
            same,
            "{a:?} {b:?}"
        );
    }
    let keyed = |a, b| format!("diff {} {} --key v", write("a", a), write("b", b));
    sandbox.fails(&keyed(("jsonl", "null"), ("jsonl", "\"\"")), &[]);
    sandbox.ok(&keyed(("csv", ""), ("jsonl", "\"\"")));
}
