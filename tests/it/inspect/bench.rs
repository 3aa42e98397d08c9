use serde_json::{Value, json};

use super::{feature, printed, sandbox};

#[test]
fn all_of_the_time_is_charged_to_something_worst_first() {
    let features = [
        feature("a", "raw", "user:n", json!({"stub_type": true})),
        feature("b", "raw", "feature:a", json!({})),
        feature("c", "id", "user:n", json!({})),
    ];
    let sandbox = sandbox(&features, (0..3000).map(|n| json!({"n": n})));
    sandbox.write("copy.json", json!({"reserves": ["n"], "features": [features[2]]}).to_string());
    sandbox.ok("run --config copy.json --input in.jsonl --output in.parquet");
    let bench = "bench --config fg.json --input in.parquet --rows 2000 --repeat 2 --threads 1,2 --batch-size 500";
    let measured = printed(&sandbox.ok(&format!("{bench} --json")));
    assert_eq!(measured["rows"], 2000);
    let list = |name: &str| measured[name].as_array().unwrap();
    let share =
        |costs: &[Value]| costs.iter().map(|cost| cost["share"].as_f64().unwrap()).sum::<f64>();
    assert!((share(list("stages")) - 1.0).abs() < 1e-9);
    assert!((share(list("operators")) - share(list("features"))).abs() < 1e-9);
    let medians =
        list("features").iter().map(|cost| cost["ns_per_row"]["median"].as_f64().unwrap());
    assert!(medians.clone().rev().is_sorted() && medians.clone().all(|median| median > 0.0));
    assert_eq!(["operators", "features", "throughput"].map(|name| list(name).len()), [2, 3, 4]);

    // Figures and the order of lines vary, so the snapshot is of each line's words.
    let text = sandbox.ok(&format!("{bench} --features c")).stdout;
    let words = |line: &str| {
        let words = line.split_whitespace().filter(|word| word.contains(char::is_alphabetic));
        Vec::from_iter(words).join(" ")
    };
    let mut lines: Vec<String> = text.lines().map(words).filter(|line| !line.is_empty()).collect();
    lines[2..5].sort();
    let expected = [
        "rows on one thread: the median and range of runs",
        "Stage ns/row range share",
        "decoding",
        "encoding",
        "features",
        "Operator ns/row range share features",
        "id_feature",
        "Feature ns/row range share operator",
        "c id_feature",
        "Whole runs into Parquet:",
        "Threads batch size rows/s range",
        "chosen",
        "chosen",
    ];
    assert_eq!(lines, expected);
}
