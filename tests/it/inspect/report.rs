use serde_json::{Value, json};

use super::{feature, printed, sandbox};

const RUN: &str = "run --config fg.json --input in.jsonl --output out.parquet";

#[test]
fn planted_faults_are_named_and_sound_features_are_not() {
    let lookup = |name, key, stub| {
        let keys = json!({"map": "user:map", "key": key, "default_value": "0", "stub_type": stub});
        feature(name, "lookup", "", keys)
    };
    let features = [
        feature("sound", "raw", "user:n", json!({})),
        lookup("sparse", "user:n", false),
        feature("mostly_null", "raw", "user:rare", json!({"default_value": "0"})),
        feature("unknown", "id", "user:n", json!({"vocab_list": ["0"]})),
        feature("always_null", "id", "user:never", json!({})),
        feature("nan", "expr", "n/n", json!({"variables": ["user:n"]})),
        feature("bad", "raw", "user:text", json!({})),
        lookup("no_match", "user:text", true),
        feature("reader", "raw", "feature:no_match", json!({})),
    ];
    let row = |n| json!({"n": n, "map": "7:1", "rare": (n < 12).then_some(n), "never": null, "text": if n == 9 {"x"} else {"1"}});
    let sandbox = sandbox(&features, (0..100).map(row));
    let outcome =
        sandbox.ok(&format!("{RUN} --fg-setting ON_BAD_VALUE=default --report r.json --json"));
    let expected = r#"6 features look broken; `featgen debug` shows why:
  no_match     never a hit; always the default
  always_null  always empty
  bad          a bad value in 1.0% of rows: "x" is not a number
  unknown      an unknown value in 99.0% of rows
  mostly_null  the default in 88.0% of rows
  nan          NaN was computed in 1.0% of rows
"#;
    assert_eq!(outcome.stderr.split_once('\n').unwrap().1, expected);
    assert_eq!(outcome.stdout, sandbox.read("r.json"));
    let sparse = &printed(&outcome)["features"][1];
    assert_eq!((&sparse["defaulted"], &sparse["concern"]), (&json!(99), &Value::Null));
}

#[test]
fn the_summary_of_1300_broken_features_is_short() {
    let one = |at| feature(&format!("f{at}"), "id", "user:x", json!({}));
    let stderr = sandbox(&Vec::from_iter((0..1300).map(one)), [json!({"x": null})]).ok(RUN).stderr;
    assert_eq!(stderr.lines().count(), 13);
    assert!(stderr.ends_with("  and 1,290 more, which --report lists\n"), "{stderr}");
}

#[test]
fn the_page_has_distributions_and_keeps_text_as_text() {
    let markup = "</script><!--<img src=x>{{data}}";
    let features = [
        feature(markup, "id", "const:</script>", json!({})),
        feature("band", "raw", "user:n", json!({"boundaries": [1000, 4000, 9000]})),
        feature("n", "raw", "user:n", json!({})),
    ];
    let sandbox = sandbox(&features, (0..5000).map(|n| json!({"n": n})));
    sandbox.ok(&format!("{RUN} --report r.html --batch-size 700"));
    let page = sandbox.read("r.html");
    let data = page.split_once("id=\"data\">").unwrap().1.split_once('<').unwrap().0;
    let data: Value = serde_json::from_str(data).unwrap();
    let [constant, band, n] = [0, 1, 2].map(|at| &data["report"]["features"][at]);
    assert_eq!(
        (&constant["name"], &constant["concern"]["kind"]),
        (&json!(markup), &json!("constant"))
    );
    assert_eq!(constant["distribution"]["top"], json!([{"label": "</script>", "count": 5000}]));
    let counts = |feature: &Value| {
        let bars = feature["distribution"]["histogram"].as_array().unwrap().iter();
        Vec::from_iter(bars.map(|bar| bar["count"].as_u64().unwrap()))
    };
    assert_eq!(
        (counts(band), &band["distribution"]["distinct"]),
        (vec![1000, 3000, 1000, 0], &json!(3))
    );
    assert_eq!(counts(n).iter().sum::<u64>(), 5000);
    assert!(n["distribution"]["distinct"].as_u64().unwrap() > 4500);
    assert!((n["distribution"]["percentiles"][3].as_f64().unwrap() - 2500.0).abs() <= 50.0);
}

#[test]
fn a_report_replaces_only_a_report_and_is_refused_before_the_run() {
    let sandbox = sandbox(&[feature("a", "raw", "user:a", json!({}))], [json!({"a": 1})]);
    sandbox.fails(&format!("{RUN} --report fg.json"), &["is no report"]);
    sandbox.fails(&format!("{RUN} --report r.txt"), &[".json or .html"]);
    sandbox.fails(
        "run --config fg.json --input in.jsonl --output out --report out/r.json",
        &["output"],
    );
    assert!(!sandbox.path("out.parquet").exists());
    for name in ["r.json", "r.json", "r.html", "r.html"] {
        sandbox.ok(&format!("{RUN} --report {name}"));
    }
}
