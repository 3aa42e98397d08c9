use serde_json::json;

use super::{feature, printed, sandbox};

const DEBUG: &str = "debug --config fg.json --input in.jsonl";

#[test]
fn each_step_that_changes_a_value_is_shown_with_its_reason() {
    let features = [
        feature("band", "raw", "feature:scaled", json!({"boundaries": [0.5]})),
        feature(
            "scaled",
            "raw",
            "user:n",
            json!({"normalizer": "method=minmax,min=0,max=8", "stub_type": true}),
        ),
        feature(
            "词",
            "id",
            "user:words",
            json!({"value_dimension": 1, "need_prefix": true, "vocab_list": ["x"]}),
        ),
        feature("vector", "raw", "user:v", json!({"value_dimension": 3, "default_value": "9"})),
        feature(
            "ratio",
            "expr",
            "n/n-(0/0)",
            json!({"variables": ["user:n"], "default_value": "-1"}),
        ),
        feature(
            "seq",
            "sequence_id",
            "user:seq",
            json!({"value_dimension": 1, "default_value": "?"}),
        ),
        feature("none", "id", "user:none", json!({})),
    ];
    let row = json!({"n": 6, "words": "上海\u{1d}a\nb\u{1b}", "v": [1, null], "seq": "a;;b", "none": null});
    let expected = r#"row 1: scaled (raw_feature, a stub)
  user:n      6
  computed    6
  normalized  0.75

row 1: band (raw_feature)
  feature:scaled  0.75
  computed        0.75
  binned          1
  output          1

row 1: 词 (id_feature)
  user:words  "上海␝a␊b␛" → ["上海", "a␊b␛"]
  computed    ["上海", "a␊b␛"]
  prefixed    ["词_上海", "词_a␊b␛"]
  cut         "词_上海"  (later values are past `value_dimension`)
  binned      1  (a value is not in the vocabulary)
  output      1

row 1: vector (raw_feature)
  user:v     [1, null]
  computed   [1, null]
  converted  [1.0, null]
  defaulted  [1.0, 9.0, 9.0]  (positions with no value are filled)
  output     [1.0, 9.0, 9.0]

row 1: ratio (expr_feature)
  user:n     6
  computed   "NaN"
  converted  null
  defaulted  -1.0  (the result is NaN)
  output     [-1.0]

row 1: seq (id_feature)
  user:seq   "a;;b" → ["a", null, "b"]
  computed   ["a", null, "b"]
  defaulted  ["a", "?", "b"]  (no result for 1 of 3 elements)
  output     ["a", "?", "b"]

row 1: none (id_feature)
  user:none  null
  computed   null
  empty      null  (user:none is empty)
  output     []
"#;
    assert_eq!(sandbox(&features, [row]).ok(DEBUG).stdout, expected);
}

#[test]
fn a_bad_value_stops_only_its_own_feature() {
    let features = [
        feature("a", "raw", "user:x", json!({"default_value": "0"})),
        feature("b", "id", "user:x", json!({})),
    ];
    let sandbox = sandbox(&features, [json!({"x": "1"}), json!({"x": "1 kg"})]);
    let row = &printed(&sandbox.ok(&format!("{DEBUG} --row 2 --json")))[0];
    assert_eq!(row["features"][0]["error"], "column `x`: \"1 kg\" is not a number");
    assert_eq!(row["features"][1]["output"], json!(["1 kg"]));
    let lenient = sandbox.ok(&format!("{DEBUG} --row 2 --fg-setting ON_BAD_VALUE=default")).stdout;
    assert!(lenient.contains("defaulted  0.0  (a bad value counts as missing)"), "{lenient}");
}

#[test]
fn any_row_and_any_feature_can_be_chosen() {
    let features = [
        feature("unused", "raw", "user:n", json!({"stub_type": true})),
        feature("absent", "raw", "user:nowhere", json!({})),
    ];
    let sandbox = sandbox(&features, (1..=70_000).map(|n| json!({"n": n})));
    let rows = printed(&sandbox.ok(&format!("{DEBUG} --feature un* --row 69999..70000,3 --json")));
    let outputs = rows.as_array().unwrap().iter().map(|row| &row["features"][0]["output"]);
    assert_eq!(Vec::from_iter(outputs), [3.0, 69999.0, 70000.0]);
    sandbox.fails(&format!("{DEBUG} --feature unused --row 70001"), &["the last is 70000"]);
    sandbox.fails(&format!("{DEBUG} --feature unusde"), &["did you mean `unused`"]);
}

#[test]
fn a_json_row_gives_the_features_whose_columns_it_has() {
    let features = [
        feature("a", "raw", "user:a", json!({})),
        feature("b", "raw", "user:b", json!({})),
        feature("c", "raw", "feature:b", json!({})),
    ];
    let sandbox = sandbox(&features, []);
    let outcome = sandbox.ok(r#"debug --config fg.json --row {"a":2} --json"#);
    assert_eq!(outcome.stderr, "The row lacks the inputs of 2 features: b, c\n");
    assert_eq!(printed(&outcome)[0]["features"][0]["output"], 2.0);
    sandbox.fails(r#"debug --config fg.json --row {"a":2} --feature c"#, &["no column `b`"]);
    sandbox.fails(r#"debug --config fg.json --row {"z":2}"#, &["no column `a`"]);
}

#[test]
fn names_stay_text_in_the_graph() {
    let features = [
        feature("a\"] --> <b>", "raw", "user:价格", json!({"stub_type": true})),
        feature("end", "raw", "feature:a\"] --> <b>", json!({})),
    ];
    let expected = r#"flowchart LR
  n0["a#34;#93; #45;#45;#62; #60;b#62;<br>raw_feature"]:::stub
  n1["end<br>raw_feature"]
  n2(["价格"])
  n2 --> n0
  n0 --> n1
  classDef stub stroke-dasharray: 4 4
"#;
    assert_eq!(sandbox(&features, []).ok("debug --config fg.json --graph").stdout, expected);
}
