use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{feature, printed, sandbox};
use crate::support::Sandbox;

const FIT: &str = "fit --config fg.json --input in.jsonl --output out";

fn fitted(sandbox: &Sandbox) -> Value {
    serde_json::from_str::<Value>(&sandbox.read("out/fg.json")).unwrap()["features"].take()
}

/// The rows that the fitted config gives.
fn run(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.ok("run --config out/fg.json --input in.jsonl --output rows.jsonl");
    sandbox.read("rows.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn what_is_learned_is_right_and_the_same_for_any_threads_memory_and_format() {
    let mut random = fastrand::Rng::with_seed(9);
    let mut row = |_| {
        let words = Vec::from_iter(
            (0..random.usize(..4)).map(|_| format!("w{}", random.u32(..40) * random.u32(..40))),
        );
        (random.bool().then(|| 1e9 + random.f64().powi(3)), words)
    };
    let rows: Vec<(Option<f64>, Vec<String>)> = (0..30_000).map(&mut row).collect();
    let number = |name, fit| {
        feature(
            name,
            "raw",
            "user:x",
            json!({"value_type": "double", "default_value": "0", "fit": fit}),
        )
    };
    let features = [
        number("band", json!({"quantiles": 32})),
        number("score", json!({"normalizer": "zscore"})),
        feature("word", "id", "user:words", json!({"fit": {"vocabulary": 100, "min_count": 5}})),
        feature(
            "bm25",
            "bm25",
            "",
            json!({"query": "user:absent", "document": "item:words", "fit": {"bm25": true}}),
        ),
    ];
    let sandbox = sandbox(&features, rows.iter().map(|(x, words)| json!({"x": x, "words": words})));
    let files = |flags: &str| {
        sandbox.ok(&format!("fit --config fg.json --output out {flags}"));
        ["fg.json", "word.vocab.txt", "bm25.terms.txt"]
            .map(|name| sandbox.read(&format!("out/{name}")))
    };
    let copy =
        json!({"reserves": ["x", "words"], "features": [feature("c", "id", "const:c", json!({}))]});
    sandbox.write("copy.json", copy.to_string());
    sandbox.ok("run --config copy.json --input in.jsonl --output in.parquet");
    let first = files("--input in.jsonl --threads 1");
    assert!(first == files("--input in.jsonl --threads 3 --memory 64"));
    assert!(first == files("--input in.parquet --threads 4"));

    let (learned, [_, vocabulary, terms]) = (fitted(&sandbox), first);
    let numbers: Vec<f64> = rows.iter().filter_map(|row| row.0).collect();
    let (count, boundaries) = (numbers.len() as f64, learned[0]["boundaries"].as_array().unwrap());
    assert_eq!(boundaries.len(), 31);
    for (at, boundary) in (1..).zip(boundaries) {
        let below = numbers.iter().filter(|&&x| x < boundary.as_f64().unwrap()).count();
        assert!((below as f64 / count - f64::from(at) / 32.0).abs() <= 0.002, "boundary {at}");
    }
    let mean = numbers.iter().map(|x| x - 1e9).sum::<f64>() / count;
    let deviation = (numbers.iter().map(|x| (x - 1e9 - mean).powi(2)).sum::<f64>() / count).sqrt();
    let written: Vec<&str> = learned[1]["normalizer"].as_str().unwrap().split([',', '=']).collect();
    assert!((written[3].parse::<f64>().unwrap() - 1e9 - mean).abs() < 1e-4);
    assert!((written[5].parse::<f64>().unwrap() - deviation).abs() < 1e-4);

    let commonest = |words: Vec<&String>| {
        let mut counts = BTreeMap::new();
        words.into_iter().for_each(|word| *counts.entry(word.clone()).or_insert(0) += 1);
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|&(_, count)| -count);
        counts.into_iter()
    };
    let words = commonest(rows.iter().flat_map(|row| &row.1).collect()).zip(0..100);
    assert_eq!(
        vocabulary,
        String::from_iter(words.map(|((word, _), at)| format!("{word} {at}\n")))
    );
    let documents = commonest(rows.iter().flat_map(|row| BTreeSet::from_iter(&row.1)).collect());
    assert_eq!(
        terms,
        String::from_iter(documents.map(|(term, count)| format!("{term} {count}\n")))
    );
    let lengths: Vec<usize> =
        rows.iter().map(|row| row.1.len()).filter(|&length| length > 0).collect();
    assert_eq!(learned[3]["document_number"], lengths.len());
    assert_eq!(
        learned[3]["avg_doc_length"],
        lengths.iter().sum::<usize>() as f64 / lengths.len() as f64
    );
}

#[test]
fn words_that_a_file_cannot_hold_keep_their_buckets_and_counts() {
    let words =
        [" lead", "\u{feff}mark", "Apollo 13", "Apollo", "line\nbreak", "trail\u{3000}", "42"];
    let features = [
        feature(
            "word",
            "id",
            "user:w",
            json!({"default_bucketize_value": 1, "fit": {"vocabulary": 99}}),
        ),
        feature(
            "bm25",
            "bm25",
            "",
            json!({"query": "user:w", "document": "item:w", "fit": {"bm25": true}}),
        ),
    ];
    let sandbox = sandbox(&features, words.map(|word| json!({"w": [word]})));
    sandbox.ok(FIT);
    let rows = run(&sandbox);
    let buckets = BTreeSet::from_iter(rows.iter().map(|row| row["word"][0].as_u64().unwrap()));
    assert_eq!(buckets, [0, 2, 3, 4, 5, 6, 7].into());
    for row in rows {
        assert!((row["bm25"].as_f64().unwrap() - f64::ln(6.5 / 1.5)).abs() < 1e-6, "{row}");
    }
}

#[test]
fn a_feature_that_reads_a_fitted_one_learns_from_its_final_values() {
    let features = [
        feature("reader", "raw", "feature:plain", json!({"fit": {"normalizer": "minmax"}})),
        feature("plain", "raw", "feature:band", json!({})),
        feature(
            "band",
            "raw",
            "user:x",
            json!({"stub_type": true, "fit": {"normalizer": "minmax", "quantiles": 4}}),
        ),
        json!({"sequence_name": "s", "features": [
            feature("v", "raw", "item:v", json!({"value_dimension": 3, "fit": {"normalizer": "minmax"}})),
            feature("k", "id", "item:v", json!({"vocab_file": "lists/words.txt"})),
        ]}),
    ];
    let sandbox = sandbox(&features, (10..=20).map(|x| json!({"x": x, "s__v": "5;;7"})));
    sandbox.write("lists/words.txt", "7\n");
    sandbox.fails("run --config fg.json --input in.jsonl --output x.jsonl", &["not fitted"]);
    assert_eq!(printed(&sandbox.ok(&format!("{FIT} --json")))["passes"], 3);
    let learned = fitted(&sandbox);
    assert_eq!(learned[0]["normalizer"], "method=minmax,min=0,max=3");
    let band = json!({"stub_type": true, "normalizer": "method=minmax,min=10,max=20", "boundaries": [0.2, 0.5, 0.8]});
    assert_eq!(learned[2], feature("band", "raw", "user:x", band));
    assert_eq!(learned[3]["features"][0]["normalizer"], "method=minmax,min=5,max=7");
    assert_eq!(run(&sandbox)[10]["s__k"], json!([[1], [], [0]]));
}

#[test]
fn what_cannot_be_learned_is_refused_with_every_reason() {
    let refused = |features: &[Value], words: &[&str]| {
        let sandbox = sandbox(
            features,
            [json!({"one": 1, "none": null, "text": "1"}), json!({"one": 1, "text": "x"})],
        );
        sandbox.fails(FIT, words);
        assert!(!sandbox.path("out").exists());
    };
    let raw = |name, fit| feature(name, "raw", &format!("user:{name}"), json!({"fit": fit}));
    let hashed =
        feature("c", "id", "user:one", json!({"hash_bucket_size": 5, "fit": {"vocabulary": 5}}));
    refused(
        &[raw("a", json!({"quantile": 4})), raw("b", json!({"quantiles": 1})), hashed],
        &["did you mean `quantiles`", "from 2 to 1000", "already has `hash_bucket_size`"],
    );
    refused(
        &[raw("one", json!({"normalizer": "zscore"})), raw("none", json!({"quantiles": 4}))],
        &["every value is 1", "no row has a value"],
    );
    refused(&[raw("text", json!({"quantiles": 4}))], &["in.jsonl, row 2", "\"x\" is not a number"]);
    refused(
        &[feature("a", "id", "user:text", json!({"fit": {"normalizer": "zscore"}}))],
        &["is for numbers"],
    );
    refused(&[feature("a", "id", "user:one", json!({}))], &["nothing to learn"]);
}

#[test]
fn only_an_earlier_fit_is_replaced() {
    let sandbox = sandbox(
        &[feature("../a", "id", "user:a", json!({"fit": {"vocabulary": 5}}))],
        [json!({"a": 1})],
    );
    sandbox.ok(FIT);
    sandbox.ok(FIT);
    assert_eq!(sandbox.read("out/___a.vocab.txt"), "1 0\n");
    sandbox.fails("fit --config fg.json --input in.jsonl --output .", &["holds the config"]);
    sandbox.write("out/notes.txt", "mine");
    sandbox.fails(FIT, &["notes.txt"]);
}

#[test]
fn an_earlier_fit_that_the_config_reads_is_not_replaced() {
    let learns = |name| feature(name, "id", "user:city", json!({"fit": {"vocabulary": 5}}));
    let sandbox = Sandbox::with_config(&json!({"features": [learns("old")]}));
    sandbox.write("in.jsonl", "{\"city\": \"a\"}\n");
    sandbox.ok(FIT);
    for file in ["out/old.vocab.txt".into(), sandbox.path("out/old.vocab.txt")] {
        let reads = feature("old", "id", "user:city", json!({"vocab_file": file}));
        sandbox.write("fg.json", json!({"features": [reads, learns("new")]}).to_string());
        sandbox.fails(FIT, &["old.vocab.txt, which the config reads"]);
        assert_eq!(sandbox.read("out/old.vocab.txt"), "a 0\n");
    }
}
