use serde_json::json;

use super::{feature, printed, sandbox};

#[test]
fn a_mistyped_key_is_found_along_with_every_other_mistake() {
    let features = [
        feature("a", "id", "user:city", json!({"hash_bukcet_size": 10})),
        feature("b", "raw", "user:age", json!({"boundaries": [2, 1]})),
        feature("c", "id", "user:citty", json!({})),
    ];
    let sandbox = sandbox(&features, [json!({"city": "上海", "age": 3})]);
    let words = ["did you mean `hash_bucket_size`", "may not decrease", "did you mean `city`"];
    let outcome = sandbox.fails("check --config fg.json --input in.jsonl", &words);
    assert_eq!(outcome.stdout, "3 features: 3 errors, no warnings\n");
    let verdict = printed(&sandbox.fails("check --config fg.json --json", &[]));
    assert_eq!(verdict["errors"].as_array().unwrap().len(), 2);
    assert_eq!(verdict["errors"][0]["key"], "hash_bukcet_size");
}

#[test]
fn a_mistake_in_1300_features_takes_one_line() {
    let one = |at| feature(&format!("f{at}"), "id", "user:x", json!({"need_prefx": true}));
    let sandbox = sandbox(&Vec::from_iter((0..1300).map(one)), []);
    let outcome =
        sandbox.fails("check --config fg.json", &["`f0`, `f1`, `f2`, `f3` and 1,296 more"]);
    assert_eq!(outcome.stderr.lines().count(), 1);
}

#[test]
fn only_features_that_the_older_dialect_reads_differently_are_listed() {
    let lookup = |name, mut keys: serde_json::Value| {
        (keys["map"], keys["key"]) = ("user:map".into(), "item:id".into());
        feature(name, "lookup", "", keys)
    };
    let features = [
        feature("bare", "id", "item:id", json!({})),
        feature("float", "id", "item:price", json!({"needPrefix": false})),
        feature("old_bins", "raw", "item:price", json!({"bucketize_boundaries": "1,2"})),
        lookup("number", json!({"needDiscrete": false})),
        lookup("text", json!({"needDiscrete": true, "needKey": true, "need_prefix": true})),
        json!({"sequence_name": "s", "features": [feature("n", "raw", "item:n", json!({}))]}),
    ];
    let sandbox =
        sandbox(&features, [json!({"id": "a", "price": 1.5, "map": "a:1", "s__n": "1;2"})]);
    let verdict = printed(&sandbox.ok("check --config fg.json --input in.jsonl --json"));
    let listed = verdict["older_dialect"].as_array().unwrap().iter();
    assert_eq!(
        json!(Vec::from_iter(listed.map(|one| json!([one["topic"], one["features"]])))),
        json!([
            ["no `need_prefix`", ["bare"]],
            ["a numeric lookup with no `default_value`", ["number"]],
            ["a float column as an id", ["float"]],
            ["a feature in a group", ["s__n"]],
        ])
    );
}

#[test]
fn the_schema_names_types_and_only_the_inputs_that_are_needed() {
    let features =
        [feature("w", "id", "user:tags", json!({"weighted": true, "hash_bucket_size": 9}))];
    let sandbox = sandbox(&features, [json!({"tags": ["a:1"], "unused": 1})]);
    assert_eq!(
        printed(&sandbox.ok("schema --config fg.json --input in.jsonl --json")),
        json!({
            "output": [{"name": "w", "type": "map<int64, float>", "kind": "id_feature", "reads": ["tags"]}],
            "input": [{"name": "tags", "type": "list<string>"}],
        })
    );
    let merged = sandbox.ok("schema --config fg.json --input in.jsonl --output-merged-str").stdout;
    assert!(merged.starts_with("Output: 1 column\n  features  string  merged\n"), "{merged}");
}
