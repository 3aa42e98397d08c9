//! The two samples, and the pages that teach with them, through the binary.

use serde_json::json;

use super::{built, compile, feature, operators, results, sandbox, xs};
use crate::support::Sandbox;

#[test]
fn geohash_gives_the_published_cells_and_is_finished_like_any_operator() {
    let rows = json!([
        {"lat": 57.64911, "lng": "10.40744"},
        {"lat": 42.605, "lng": "-5.603"},
        {"lat": null, "lng": "1"},
    ]);
    let run = |mut keys: serde_json::Value| {
        keys["expression"] = json!(["user:lat", "user:lng"]);
        results(&sandbox(feature("Geohash", keys), rows.clone()), "")
    };
    assert_eq!(
        run(json!({"value_type": "string", "precision": 5})),
        json!([["u4pru"], ["ezs42"], []])
    );
    let prefixed = json!({
        "value_type": "string", "value_dimension": 1, "precision": "2", "need_prefix": true,
        "default_value": "nowhere",
    });
    assert_eq!(run(prefixed), json!(["f_u4", "f_ez", "nowhere"]));
    // FG's hash of `abc` modulo 100 is 33.
    let hashed = json!({"hash_bucket_size": 100, "value_dimension": 1, "default_value": "abc"});
    assert_eq!(run(hashed)[2], 33);
    let listed = json!({"vocab_list": ["ezs42", "u4pru"], "precision": 5, "value_dimension": 1});
    assert_eq!(run(listed), json!([1, 0, null]));
}

#[test]
fn geohash_in_a_group_keeps_the_elements_aligned() {
    let keys = json!({
        "expression": ["item:lat", "item:lng"], "precision": 2, "value_type": "string",
        "value_dimension": 1, "default_value": "?",
    });
    let group = json!({
        "sequence_name": "trip", "sequence_delim": "|", "sequence_length": 3,
        "features": [feature("Geohash", keys)],
    });
    let expected = json!([["u4", "?", "ez"], ["?"]]);
    let apart = json!([{"trip__lat": "57.6||42.6|0", "trip__lng": [10.4, 1, -5.6, 0]}, {}]);
    assert_eq!(results(&sandbox(group.clone(), apart), ""), expected);
    let packed = json!([{"trip": "lat:57.6#lng:10.4|lng:1|lat:42.6#lng:-5.6|lat:0#lng:0"}, {}]);
    assert_eq!(results(&sandbox(group, packed), ""), expected);
}

#[test]
fn distinct_is_normalized_cut_and_binned() {
    let run =
        |keys| results(&sandbox(feature("Distinct", keys), xs(json!(["4,4,8,,4", null]))), "");
    assert_eq!(run(json!({"value_type": "int32", "separator": ","})), json!([[4, 8], []]));
    let mut keys = json!({
        "value_type": "double", "separator": ",", "adjacent": true, "default_value": "9",
        "normalizer": "method=minmax,min=0,max=8",
    });
    assert_eq!(run(keys.clone()), json!([[0.5, 1.0, 0.5], [9.0]]));
    (keys["boundaries"], keys["value_dimension"]) = (json!([0.75, 5]), json!(2));
    assert_eq!(run(keys), json!([[0, 1], [2]]));
}

#[test]
fn distinct_gets_the_whole_sequence_and_the_length_applies_afterwards() {
    let keys = json!({
        "is_sequence": true, "sequence_length": 2, "value_type": "string", "value_dimension": 1,
    });
    let run = |values| results(&sandbox(feature("Distinct", keys.clone()), xs(values)), "");
    assert_eq!(run(json!(["a;a; a;b;c", "", "c"])), json!([["a", "b"], [], ["c"]]));
    assert_eq!(run(json!([[1, 1, 1, 2, 3], null])), json!([["1", "2"], []]));
}

#[test]
fn the_header_suits_cpp_too() {
    let source = operators().join("geohash/geohash.c");
    let sandbox = Sandbox::new();
    let mut cpp = std::process::Command::new("c++");
    cpp.args(["-x", "c++", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-I"]);
    assert!(cpp.arg(operators()).arg(&source).status().unwrap().success());
    // Hidden visibility, which many build systems choose, must not hide the entry point.
    compile(&source, &sandbox.path("hidden.so"), &["-fvisibility=hidden"]);
    let keys = json!({
        "operator_lib_file": sandbox.path("hidden.so"), "expression": ["const:0", "item:x"],
        "value_type": "string",
    });
    let hidden = super::sandbox(feature("Geohash", keys), xs(json!([0])));
    assert_eq!(results(&hidden, ""), json!([["s00000"]]));
}

#[test]
fn the_walk_throughs_in_the_docs_give_what_they_say() {
    for page in ["custom-operators.md", "fg-json.md"] {
        let page = std::fs::read_to_string(operators().join("../docs").join(page)).unwrap();
        let first =
            |language| Some(page.split_once(&format!("```{language}\n"))?.1.split_once("```")?.0);
        let sandbox = Sandbox::new();
        sandbox.write("fg.json", first("json").unwrap());
        sandbox.write("users.csv", first("csv").unwrap());
        std::fs::copy(built().join("libdistinct.so"), sandbox.path("libdistinct.so")).unwrap();
        let command = first("sh").and_then(|command| command.strip_prefix("featgen "));
        sandbox
            .ok(command.unwrap_or("run --config fg.json --input users.csv --output brands.jsonl"));
        assert_eq!(Some(&*sandbox.read("brands.jsonl")), first("jsonl"));
    }
}
