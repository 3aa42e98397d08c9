//! Each way to fail names the feature and the library, and publishes nothing.

use serde_json::{Value, json};

use super::{RUN, built, compile, feature, operators, results, sandbox, xs};
use crate::support::Sandbox;

const IGNORE: &str = "--fg-setting IGNORE_CUSTOM_OP_EXCEPTION=true";

#[track_caller]
fn refuses(sandbox: &Sandbox, flags: &str, words: &[&str]) {
    sandbox.fails(&format!("{RUN} {flags}"), &[&["feature `f`"], words].concat());
    assert!(!sandbox.path("out.jsonl").exists());
}

fn faulty(fault: &str) -> Sandbox {
    sandbox(
        feature("Faulty", json!({"fault": fault, "value_type": "string"})),
        xs(json!([1, 2, 3])),
    )
}

fn geohash(keys: Value, latitudes: Value) -> Sandbox {
    let mut entry = feature("Geohash", keys);
    entry["expression"] = json!(["item:x", "const:0"]);
    sandbox(entry, xs(latitudes))
}

#[test]
fn a_library_that_cannot_be_used() {
    let sandbox = faulty("");
    let (library, source) = (sandbox.path("libfaulty.so"), operators().join("probes/faulty.c"));
    let whole = std::fs::read(&library).unwrap();
    sandbox.write("libfaulty.so", &whole[..whole.len() / 2]);
    refuses(&sandbox, "", &["libfaulty.so", "cut short"]);

    compile(&source, &library, &["-DVERSION=2"]);
    refuses(&sandbox, "", &["libfaulty.so", "version 2", "version 1", "rebuild"]);

    compile(&source, &library, &["-DUNDEFINED"]);
    refuses(&sandbox, "", &["libfaulty.so", "not_in_any_library"]);

    sandbox.write("other.c", "int create_operator(void) { return 0; }\n");
    compile(&sandbox.path("other.c"), &library, &[]);
    refuses(&sandbox, "", &["libfaulty.so", "not a featgen operator library", "PyFG", "port"]);

    std::fs::copy(&source, &library).unwrap();
    refuses(&sandbox, "", &["libfaulty.so", "cannot load"]);

    std::fs::remove_file(&library).unwrap();
    let flags = "--fg-setting FEATURE_OPERATOR_DIR=ops";
    refuses(&sandbox, flags, &["cannot find", "custom_fg_lib/libfaulty.so", "ops/libfaulty.so"]);
}

#[test]
fn an_unknown_name() {
    let named = |name, keys| sandbox(feature(name, keys), xs(json!([1])));
    refuses(&named("Eko", json!({})), "", &["libprobes.so", "no operator `Eko`", "`Echo`"]);
    let no_library = json!({"operator_lib_file": null});
    refuses(&named("Mine", no_library.clone()), "", &["`Mine`", "operator_lib_file"]);
    refuses(&named("SeqExp", no_library), "", &["did you mean `SeqExpr`"]);
}

#[test]
fn a_refusal_to_be_created() {
    let precise = geohash(json!({"precision": 13}), json!([1]));
    refuses(&precise, IGNORE, &["libgeohash.so", "precision is 1 to 12"]);
    let panics = sandbox(feature("Panic", json!({"panic": true})), xs(json!(["a"])));
    refuses(&panics, "", &["libprobes.so", "a panic at", "not today"]);
    refuses(&faulty("reading"), "", &["libfaulty.so", "unknown reading 99"]);
}

#[test]
fn an_error_or_a_panic_names_the_first_row_at_fault() {
    let latitudes = json!([1, 2, 3, 91, 5, 92, 7]);
    for sequence in [false, true] {
        let keys = json!({"value_type": "string", "is_sequence": sequence});
        let words = ["in.jsonl, row 4", "`Geohash` of libgeohash.so", "(91, 0) is not on Earth"];
        refuses(&geohash(keys, latitudes.clone()), "", &words);
    }
    let panics =
        sandbox(feature("Panic", json!({"value_type": "string"})), xs(json!(["a", "panic"])));
    refuses(&panics, "", &["row 2", "libprobes.so", "a panic at", "lib.rs", "the sky fell"]);
    refuses(&faulty("silent"), "", &["libfaulty.so", "status 7"]);
    refuses(&faulty("batch"), "", &["libfaulty.so", "too many at once"]);
}

#[test]
fn ignored_failures_empty_their_own_rows_at_any_batch_size() {
    let keys = json!({"vocab_list": ["s00000", "none"], "default_value": "none", "value_dim": 1});
    let plain = geohash(keys.clone(), json!([91, 0, 0, 92, 93, 0, 94]));
    let mut keys = keys;
    keys["is_sequence"] = true.into();
    let sequences = geohash(keys, json!(["0;0", "91;0", "92", "0"]));
    let panics =
        sandbox(feature("Panic", json!({"value_type": "string"})), xs(json!(["panic", "a"])));
    for size in [1, 2, 100] {
        let flags = format!("{IGNORE} --batch-size {size}");
        assert_eq!(results(&plain, &flags), json!([1, 0, 0, 1, 1, 0, 1]));
        assert_eq!(results(&sequences, &flags), json!([[0, 1], [1], [1], [0]]));
        assert_eq!(results(&panics, &flags), json!([[], ["a"]]));
    }
}

#[test]
fn a_broken_result_stops_the_run_whatever_the_settings() {
    let invalid = "returned an invalid array";
    let faults = [
        ("rows", "returned 4 rows for 3"),
        ("type", "returned the wrong type, Date32"),
        ("nothing", "returned no column"),
        ("format", invalid),
        ("childless", invalid),
        ("list offsets", invalid),
        ("buffers", invalid),
        ("offsets", invalid),
        ("no offsets", invalid),
        ("null count", invalid),
        ("utf8", invalid),
    ];
    for (fault, words) in faults {
        refuses(&faulty(fault), IGNORE, &["`Faulty` of libfaulty.so", words]);
    }
}

#[test]
fn a_result_that_does_not_suit_the_feature() {
    let echo = |keys, x| sandbox(feature("Echo", keys), xs(json!([x])));
    refuses(&echo(json!({}), json!("12")), "", &["libprobes.so", "wrong type, Utf8", "value_type"]);
    refuses(
        &echo(json!({"is_sequence": true}), json!(1)),
        "",
        &["wrong type", "sequence is a list"],
    );
    refuses(&echo(json!({}), json!({"a": 1})), "", &["wrong type, Map"]);
}

#[test]
fn an_input_that_does_not_suit_the_operator() {
    let echo = |keys, values| sandbox(feature("Echo", keys), xs(values));
    let list = echo(json!({"reading": "Number"}), json!([[1, 2]]));
    refuses(&list, "", &["`x` is a list of numbers", "libprobes.so", "one value a row"]);

    let keys =
        json!({"reading": "Integers", "is_sequence": true, "value_type": "int64", "value_dim": 1});
    let bad = echo(keys, json!(["1;2;3", "", "4;five"]));
    refuses(&bad, "", &["row 3", "column `x`", "\"five\" is not a number"]);
    assert_eq!(
        results(&bad, "--fg-setting ON_BAD_VALUE=default"),
        json!([[1, 2, 3], [], [4, null]])
    );
}

#[test]
fn a_library_is_looked_for_in_three_places_in_order() {
    let keys = json!({"operator_lib_file": "ops.so"});
    let sandbox = sandbox(feature("Echo", keys), xs(json!([1])));
    let flags = "--fg-setting FEATURE_OPERATOR_DIR=elsewhere";
    for place in ["elsewhere/ops.so", "custom_fg_lib/ops.so", "ops.so"] {
        std::fs::copy(built().join("libprobes.so"), sandbox.path(place)).unwrap();
        assert_eq!(results(&sandbox, flags), json!([[1.0]]));
        sandbox.write(place, "no library");
        sandbox.fails(&format!("{RUN} {flags}"), &["not a featgen operator library"]);
    }
}
