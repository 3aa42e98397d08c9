//! What the conformance cases leave open: exact types, the graph, limits and the config's mistakes.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ListArray, RecordBatch};
use featgen::{Binning, Config, Error, Options, Pipeline};
use serde_json::{Value, json};

use crate::arrays::{array, batch, cells, pipeline};
use crate::support::Sandbox;

fn input(columns: &[(&str, &str, Value)]) -> RecordBatch {
    batch(
        &columns
            .iter()
            .map(|(name, kind, values)| (*name, json!({"type": kind, "values": values})))
            .collect(),
    )
}

fn feature(name: &str, kind: &str, mut keys: Value) -> Value {
    (keys["feature_name"], keys["feature_type"]) = (name.into(), kind.into());
    keys
}

fn outcome(kind: &str, keys: Value, input: &RecordBatch) -> Result<Value, String> {
    let config = Config::from_json(json!({"features": [feature("f", kind, keys)]}));
    let output =
        Pipeline::new(&config, Options::default()).and_then(|pipeline| pipeline.transform(input));
    output.map(|output| cells(&output["f"]).into()).map_err(|error| error.to_string())
}

#[test]
fn reserves_come_first_and_then_features_by_name_with_exact_types() {
    let x = |keys: Value| {
        Value::from_iter(
            keys.as_object()
                .unwrap()
                .clone()
                .into_iter()
                .chain([("expression".into(), "item:x".into())]),
        )
    };
    let config = json!({"reserves": ["label", "x", "label"], "features": [
        feature("a_10", "id_feature", x(json!({}))),
        feature("a_100", "id_feature", x(json!({"value_dimension": 1, "value_type": "int32"}))),
        feature("Z", "raw_feature", x(json!({}))),
        feature("b", "raw_feature", x(json!({"value_type": "double", "value_dim": 2}))),
        feature("c", "raw_feature", x(json!({"boundaries": [1]}))),
        feature("d", "id_feature", x(json!({"weighted": true, "hash_bucket_size": 5}))),
        feature("e", "sequence_raw_feature", x(json!({}))),
        feature("f", "sequence_id_feature", x(json!({}))),
        feature("g", "id_feature", x(json!({"stub_type": true}))),
        feature("h", "slice_feature", json!({"expression": "label", "slice": 0})),
    ]});
    let pipeline = Pipeline::new(&Config::from_json(config), Options::default()).unwrap();
    let output = pipeline
        .transform(&input(&[("x", "string", json!([null])), ("label", "Int8", json!([1]))]))
        .unwrap();
    let described = output.schema_ref().fields().iter().zip(output.columns());
    let described: Vec<_> = described
        .map(|(field, array)| format!("{} {} {}", field.name(), field.data_type(), cells(array)[0]))
        .collect();
    let weighted = r#"d Map("entries": non-null Struct("key": non-null Int64, "value": Float32), unsorted) []"#;
    let expected = [
        "x Utf8 null",
        "label Int8 1",
        "Z Float32 null",
        "a_10 List(Utf8) []",
        "a_100 Int32 null",
        "b List(Float64) []",
        "c Int64 null",
        weighted,
        "e List(Float32) []",
        "f List(List(Utf8)) []",
        "h Int32 1",
    ];
    assert_eq!(described, expected);
}

#[test]
fn the_merged_string_has_a_field_for_each_feature_in_file_order() {
    let features = json!([
        feature("z", "id_feature", json!({"expression": "id"})),
        feature("empty", "raw_feature", json!({"expression": "none"})),
        feature("list", "raw_feature", json!({"expression": "numbers", "value_dimension": 0})),
        feature("steps", "sequence_id_feature", json!({"expression": "steps", "separator": ","})),
        feature("weights", "id_feature", json!({"expression": "const:k:0.5", "weighted": true})),
    ]);
    let input = input(&[
        ("id", "string", json!(["u\u{2}1"])),
        ("none", "null", json!([null])),
        ("numbers", "list<float64>", json!([[1, 0.00000025]])),
        ("steps", "string", json!(["a,b;;c"])),
    ]);
    let output = pipeline(features, Options { merged: true, ..Options::default() })
        .transform(&input)
        .unwrap();
    assert_eq!(
        cells(&output["features"]),
        ["u 1\u{2}\u{2}1\u{3}0.00000025\u{2}a\u{4}b\u{3}\u{3}c\u{2}k\u{5}0.5"]
    );
}

#[test]
fn one_pass_finds_every_mistake() {
    let config = Config::from_json(json!({"reserves": ["lable"], "features": [
        feature("a", "id_featur", json!({"expression": "x"})),
        feature("b", "id_feature", json!({"expression": "x", "hash_bucket_sise": 5})),
        feature("c", "raw_feature", json!({"expression": "usr:x", "boundaries": [2, 1]})),
        feature("d", "raw_feature", json!({"expression": "item:prise"})),
        feature("e", "raw_feature", json!({"expression": "feature:c"})),
        feature("f", "raw_feature", json!({"expression": "map"})),
    ]}));
    let columns = [
        ("x", "string", json!([])),
        ("price", "int64", json!([])),
        ("label", "int64", json!([])),
        ("map", "map<string,int64>", json!([])),
    ];
    let checked = Pipeline::check(&config, Options::default(), Some(&input(&columns).schema()));
    assert_eq!(
        Vec::from_iter(checked.errors.iter().map(ToString::to_string)),
        [
            "feature `a`: `feature_type`: unknown type `id_featur`; did you mean `id_feature`?",
            "feature `b`: `hash_bucket_sise`: unknown key; did you mean `hash_bucket_size`? Correct the key, or delete it to keep the result that PyFG gives",
            "feature `c`: `expression`: unknown domain `usr` in `usr:x`; did you mean `user`?",
            "feature `c`: `boundaries`: boundaries may not decrease, but 1 follows 2",
            "feature `d`: `expression`: the input has no column `prise`; did you mean `price`?",
            "feature `f`: `expression`: `map` is a map of numbers, but this feature takes no map",
            "`reserves`: the input has no column `lable`; did you mean `label`?",
        ]
    );
}

#[test]
fn a_chain_of_thousands_needs_no_deep_stack() {
    let link = |at: usize| {
        feature(
            &format!("f{at}"),
            "raw_feature",
            json!({"expression": format!("feature:f{}", at + 1), "stub_type": at > 0}),
        )
    };
    let output = pipeline((0..5000).map(link).collect(), Options::default())
        .transform(&input(&[("f5000", "int64", json!([7]))]));
    assert_eq!(cells(&output.unwrap()["f0"]), [7.0]);
}

#[test]
fn readers_of_a_random_feature_see_what_is_written() {
    let readers = (0..20)
        .map(|at| feature(&format!("r{at}"), "raw_feature", json!({"expression": "feature:a"})));
    let source = feature("a", "expr_feature", json!({"expression": "rnd()", "value_dimension": 1}));
    let output = pipeline(readers.chain([source]).collect(), Options::default())
        .transform(&input(&[("x", "int64", json!([1, 1]))]))
        .unwrap();
    assert_ne!(cells(&output["a"])[0], cells(&output["a"])[1]);
    assert!(output.columns().iter().all(|column| column == &output["a"]));
}

#[test]
fn a_bad_value_fails_only_where_it_reaches_a_result() {
    let texts = |texts: Value| input(&[("x", "string", texts), ("k", "string", json!(["a", "a"]))]);
    let vector = json!({"expression": "x", "separator": ",", "value_dimension": 2});
    assert_eq!(
        outcome("raw_feature", vector.clone(), &texts(json!(["1,2,oops", "3"]))),
        Ok(json!([[1.0, 2.0], [3.0, 0.0]]))
    );
    let error = outcome("raw_feature", vector, &texts(json!(["1", "2,oops"])));
    assert_eq!(error, Err("row 2, column `x`: feature `f`: \"oops\" is not a number".into()));
    let lookup = json!({"map": "x", "key": "k"});
    assert_eq!(
        outcome("lookup_feature", lookup, &texts(json!(["a:1\u{1d}b:oops", ""]))),
        Ok(json!([1.0, null]))
    );
}

#[test]
fn large_integers_keep_every_digit() {
    let input = input(&[
        ("x", "string", json!(["9007199254740993,2", "1.5,2"])),
        ("n", "UInt64", json!([u64::MAX, 1])),
    ]);
    let sum = json!({"expression": "x", "separator": ",", "value_type": "int64"});
    assert_eq!(
        outcome("combine_feature", sum.clone(), &input),
        Ok(json!([9_007_199_254_740_995i64, 3]))
    );
    assert_eq!(outcome("raw_feature", sum, &input), Ok(json!([9_007_199_254_740_993i64, 1])));
    assert_eq!(
        outcome("id_feature", json!({"expression": "n"}), &input),
        Ok(json!([["18446744073709551615"], ["1"]]))
    );
    let error = outcome("id_feature", json!({"expression": "n", "value_type": "int64"}), &input)
        .unwrap_err();
    assert!(error.ends_with("18446744073709551615 does not fit the integer type"), "{error}");
}

#[test]
fn times_and_decimals_are_text_or_numbers_as_wanted() {
    let input = input(&[
        ("t", "Timestamp(ms)", json!(["2024-09-30T01:02:03.5"])),
        ("d", "Decimal128(10, 3)", json!(["1.500"])),
    ]);
    assert_eq!(
        outcome("combo_feature", json!({"expression": ["t", "d"]}), &input),
        Ok(json!([["2024-09-30 01:02:03_1.5"]]))
    );
    let sum = json!({"expression": "t + d", "variables": ["t", "d"], "value_type": "double"});
    assert_eq!(outcome("expr_feature", sum, &input), Ok(json!([[1_727_658_124.5]])));
}

#[test]
fn a_cross_past_its_limit_is_refused_and_one_past_its_room_asks_for_fewer_rows() {
    let input = input(&[("x", "list<int64>", json!([[1], Vec::from_iter(0..101)]))]);
    let error =
        outcome("combo_feature", json!({"expression": ["x", "x", "x"]}), &input).unwrap_err();
    assert!(
        error.starts_with("row 2, column `x`: feature `f`: the cross has over 1,000,000 values"),
        "{error}"
    );
    let cut = json!({"expression": ["x", "x", "x"], "value_dimension": 2});
    assert_eq!(outcome("combo_feature", cut, &input), Ok(json!([["1_1_1"], ["0_0_0", "0_0_1"]])));
    let pipeline = pipeline(
        json!([feature("f", "combo_feature", json!({"expression": ["x", "x"]}))]),
        Options::default(),
    );
    let part = pipeline.bind(&input.schema()).unwrap().part(&[0]);
    assert!(matches!(part.run(input.columns(), 2, 10_000), Err(Error::NoRoom { .. })));
}

#[test]
fn counts_are_of_rows() {
    let keys = json!({"expression": "x", "separator": ",", "value_dimension": 1, "vocab_list": ["a", "-"], "default_value": "-"});
    let pipeline = pipeline(json!([feature("f", "id_feature", keys)]), Options::default());
    let input =
        input(&[("x", "Dictionary(Int8, Utf8)", json!(["a", "a,b", "b", "b", null, "", "", "a"]))]);
    let (_, counts) = &pipeline
        .bind(&input.schema())
        .unwrap()
        .part(&[0])
        .run(input.columns(), 8, usize::MAX)
        .unwrap()
        .counts[0];
    assert_eq!(
        (counts.rows, counts.cut, counts.unknown, counts.defaulted, counts.empty),
        (8, 1, 2, 3, 0)
    );
}

#[test]
fn binning_that_was_meant_for_the_trainer_is_pointed_out() {
    let features = json!([feature(
        "f",
        "id_feature",
        json!({"expression": "x", "hash_bucket_size": 9, "embedding_dim": 8})
    )]);
    assert!(
        pipeline(features.clone(), Options::default()).warnings()[0]
            .message
            .contains("--no-bucketize")
    );
    assert!(
        pipeline(features, Options { binning: Binning::Off, ..Options::default() })
            .warnings()
            .is_empty()
    );
}

#[test]
fn a_nan_that_was_written_as_text_is_binned_as_one() {
    let root = feature(
        "f",
        "expr_feature",
        json!({"expression": "sqrt(x)", "variables": ["x"], "boundaries": [1, 5]}),
    );
    let pipeline =
        pipeline(json!([root]), Options { binning: Binning::Only, ..Options::default() });
    let output = pipeline.transform(&input(&[("f", "string", json!(["nan\u{1d}2", ""]))])).unwrap();
    assert_eq!(cells(&output["f"]), [json!([2, 1]), json!([])]);
}

#[test]
fn spellings_of_null_take_the_default_with_and_without_binning() {
    let features = json!([feature(
        "f",
        "id_feature",
        json!({"expression": "x", "num_buckets": 10, "default_value": "7", "value_dimension": 1})
    )]);
    let run = |binning, input: &RecordBatch| {
        pipeline(features.clone(), Options { binning, ..Options::default() })
            .transform(input)
            .unwrap()
    };
    let input = input(&[("x", "string", json!(["03", "\\N", "null\u{1d}4"]))]);
    assert_eq!(cells(&run(Binning::Off, &input)["f"]), ["03", "7", "4"]);
    assert_eq!(cells(&run(Binning::Only, &run(Binning::Off, &input))["f"]), [3, 7, 4]);
}

/// Each line: the operator, its keys, the type and value of `x`, and the result or the end of the error.
#[test]
fn corners() {
    let big = (1i64 << 53) - 1;
    let cases = [
        json!(["lookup_feature", {"map": "x", "key": "const:a", "need_weighting": true}, "string", "a:null", []]),
        json!(["id_feature", {"expression": "x", "weighted": true}, "map<string,float32>", [["a", null], ["b", 2]], [["b", 2.0]]]),
        json!(["id_feature", {"expression": "x", "weighted": true}, "Timestamp(s)", "2024-01-01T00:00:30", [["2024-01-01 00:00:30", 1.0]]]),
        json!(["id_feature", {"expression": "x", "weighted": true}, "map<string,map<string,int64>>", [], "a map of maps is for `match_feature`"]),
        json!(["id_feature", {"expression": "x", "value_type": "int64", "prune_to": 1}, "list<string>", ["null", "3", "4"], [3]]),
        json!(["id_feature", {"expression": "x", "value_type": "float", "separator": ",", "invalid_values": ["1"]}, "list<string>", ["1,2"], [2.0]]),
        json!(["raw_feature", {"expression": "x", "separator": ",", "value_dimension": 2}, "string", ",,abc", "is not a number"]),
        json!(["raw_feature", {"expression": "x", "separator": "-"}, "Decimal128(4, 1)", "-1.5", -1.5]),
        json!(["raw_feature", {"expression": "x", "value_type": "string"}, "UInt64", big + 2, "9007199254740993"]),
        json!(["raw_feature", {"expression": "x", "value_dimension": big, "default_value": 0}, "int64", 1, "at most 1,000,000 numbers"]),
        json!(["expr_feature", {"expression": "x", "variables": "x", "separator": ",", "value_dimension": 1}, "string", ",abc", "is not a number"]),
        json!(["combine_feature", {"expression": "x", "value_type": "int64"}, "list<int64>", [big, 2, -big], 2]),
        json!(["combine_feature", {"expression": "x", "value_type": "int64", "combiner": "mean"}, "list<int64>", vec![1_700_000_000_000_001i64; 11], 1_700_000_000_000_001i64]),
        json!(["match_feature", {"user": "x", "category": "const:c", "item": "const:7", "need_weighting": true, "num_buckets": 9}, "string", "c^7:2", [[7, 2.0]]]),
        json!(["match_feature", {"user": "const:c^1:1", "category": "x", "item": "x"}, "list<int64>", Vec::from_iter(0..1001), "to look up in one row"]),
        json!(["custom_feature", {"operator_name": "SeqExpr", "formula": "x", "expression": "x", "hash_bucket_size": 100}, "string", "1", [95]]),
        json!(["lookup_feature", {"map": "x", "key": "const:a"}, "map<string,int64>", [["a", 1], ["a", null]], 1.0]),
        json!(["match_feature", {"user": "x", "category": "ALL", "item": "const:i"}, "string", "a^i:1|b^i:2", 1.0]),
        json!(["kv_dot_product", {"query": "x", "document": "const:a:2"}, "list<string>", ["a:1", "a:3"], 6.0]),
        json!(["bool_mask_feature", {"expression": ["const:a,b", "x"], "separator": ","}, "list<float64>", ["nan", 1], ["b"]]),
        json!(["combine_feature", {"expression": "x", "combiner": "gap_min"}, "int64", 5, 0.0]),
        json!(["bm25_feature", {"query": "x", "document": "x", "document_number": 1, "avg_doc_length": 1, "term_doc_freq_dict": {"a": 9}, "value_type": "int64"}, "string", "a", -1]),
        json!(["expr_feature", {"expression": "reduce_sum(x)", "variables": "x", "value_dimension": 1}, "list<string>", ["1", "abc"], "is not a number"]),
        json!(["raw_feature", {"expression": "x", "boundaries": [0.7]}, "float32", 0.7, 1]),
        json!(["raw_feature", {"expression": "x", "num_buckets": 5}, "int64", 5, 0]),
        json!(["raw_feature", {"expression": "x", "normalizer": "method=log10,threshold=10,default=-1"}, "int64", 10, -1.0]),
        json!(["raw_feature", {"expression": "x", "separator": ",", "value_dimension": 3, "default_value": "7,8,9"}, "string", "1", [1.0, 8.0, 9.0]]),
        json!(["id_feature", {"expression": "x", "weighted": true, "hash_bucket_size": 1}, "list<string>", ["a:1", "b:2"], [[0, 3.0]]]),
    ];
    for case in cases {
        let input = input(&[("x", case[2].as_str().unwrap(), json!([case[3]]))]);
        match outcome(case[0].as_str().unwrap(), case[1].clone(), &input) {
            Ok(values) => assert_eq!(values[0], case[4], "{case}"),
            Err(error) => {
                assert!(case[4].as_str().is_some_and(|end| error.ends_with(end)), "{case}: {error}")
            }
        }
    }
}

#[test]
fn a_cross_that_is_cut_is_counted() {
    let keys = json!({"expression": ["x", "x"], "value_dimension": 1});
    let pipeline = pipeline(json!([feature("f", "combo_feature", keys)]), Options::default());
    let input = input(&[("x", "list<int64>", json!([[1], [1, 2]]))]);
    let part = pipeline.bind(&input.schema()).unwrap().part(&[0]);
    assert_eq!(part.run(input.columns(), 2, usize::MAX).unwrap().counts[0].1.cut, 1);
}

#[test]
fn values_under_a_null_list_are_not_read() {
    let (field, ends, values, _) =
        array("list<int64>", &[json!([1]), json!([2])]).as_list::<i32>().clone().into_parts();
    let lists = ListArray::new(field, ends, values, Some(vec![false, true].into()));
    let input = RecordBatch::try_from_iter([("x", Arc::new(lists) as _)]).unwrap();
    assert_eq!(outcome("id_feature", json!({"expression": "x"}), &input), Ok(json!([[], ["2"]])));
}

#[test]
fn a_random_normalizer_differs_between_equal_rows() {
    let keys = json!({"expression": "const:1", "normalizer": "method=expression,expr=rnd()"});
    let values = outcome("raw_feature", keys, &input(&[("x", "int64", json!([1, 1]))])).unwrap();
    assert_ne!(values[0], values[1]);
}

#[test]
fn lookups_share_a_search_only_if_they_give_the_same() {
    let lookup = |name, dimension| {
        feature(
            name,
            "lookup_feature",
            json!({"map": "x", "key": "const:a", "value_dimension": dimension}),
        )
    };
    let pipeline = pipeline(json!([lookup("f", 2), lookup("g", 3)]), Options::default());
    let output = pipeline.transform(&input(&[("x", "string", json!(["a:1,2,3"]))])).unwrap();
    assert_eq!(
        json!([cells(&output["f"]), cells(&output["g"])]),
        json!([[[1.0, 2.0]], [[1.0, 2.0, 3.0]]])
    );
}

#[test]
fn a_bad_row_is_counted_through_all_batches() {
    let pipeline = pipeline(
        json!([feature("f", "raw_feature", json!({"expression": "x"}))]),
        Options::default(),
    );
    let last = ["1"; 9000].into_iter().chain(["abc"]).collect();
    let batches = [json!(["1", "2"]), last].map(|texts| input(&[("x", "string", texts)]));
    let error = pipeline.transform_batches(&batches[0].schema(), &batches).unwrap_err();
    assert!(error.to_string().starts_with("row 9003, "), "{error}");
}

#[test]
fn a_slice_with_half_the_keys_of_a_sequence_is_pointed_out() {
    let slice = feature(
        "f",
        "slice_feature",
        json!({"expression": "x", "slice": "1:", "sequence_delim": ";"}),
    );
    assert!(
        pipeline(json!([slice]), Options::default()).warnings()[0].message.contains("is_sequence")
    );
}

#[test]
fn a_lookup_that_hits_only_by_chance_is_named() {
    let sandbox = Sandbox::with_config(
        &json!({"features": [feature("f", "lookup_feature", json!({"map": "const:7:1", "key": "k"}))]}),
    );
    sandbox.write("in.csv", (0..2000).fold("k\n".to_owned(), |text, key| format!("{text}{key}\n")));
    let summary = sandbox.ok("run --config fg.json --input in.csv --output out.parquet").stderr;
    assert!(summary.contains("a hit in only 1 of 2000 rows"), "{summary}");
}
