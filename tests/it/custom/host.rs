//! What the host promises to operators and to their users.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, ListBuilder, MapBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int8Type, Int64Type};
use arrow_array::*;
use featgen::{Config, Options, Pipeline};
use serde_json::{Value, json};

use super::{RUN, compile, feature, operators, sandbox, xs};

fn pipeline(entry: Value) -> Pipeline {
    Pipeline::new(&Config::from_json(json!({"features": [entry]})), Options::default()).unwrap()
}

fn transform(pipeline: &Pipeline, x: impl Array + 'static) -> ArrayRef {
    let batch = RecordBatch::try_from_iter([("x", Arc::new(x) as ArrayRef)]).unwrap();
    pipeline.transform(&batch).unwrap().column(0).clone()
}

/// The cells of `x` as an operator gets them.
fn seen(mut keys: Value, x: impl Array + 'static) -> Vec<String> {
    (keys["value_type"], keys["value_dimension"]) = (json!("string"), json!(1));
    let spelled = transform(&pipeline(feature("Spell", keys)), x);
    let texts = spelled.as_list_opt::<i32>().map_or(&spelled, |lists| lists.values());
    texts.as_string::<i32>().iter().map(|text| text.unwrap().to_owned()).collect()
}

fn nested() -> ListArray {
    let mut lists = ListBuilder::new(ListBuilder::new(Int32Builder::new()));
    lists.append_value([Some(vec![Some(1), None]), Some(vec![Some(3)])]);
    lists.finish()
}

#[test]
fn every_layout_arrives_as_one_of_a_few_types() {
    let plain = || json!({});
    assert_eq!(seen(plain(), Int8Array::from(vec![Some(1), None])), ["1i64", "null"]);
    assert_eq!(seen(plain(), UInt64Array::from(vec![7])), ["7i64"]);
    assert_eq!(seen(plain(), BooleanArray::from(vec![true])), ["1i64"]);
    assert_eq!(seen(plain(), Float32Array::from(vec![0.5, f32::NAN])), ["0.5f32", "null"]);
    let price = Decimal128Array::from(vec![125]).with_precision_and_scale(5, 2).unwrap();
    assert_eq!(seen(plain(), price), ["1.25f64"]);
    assert_eq!(seen(plain(), Date32Array::from(vec![1])), ["'1970-01-02'"]);
    assert_eq!(seen(plain(), NullArray::new(1)), ["null"]);
    assert_eq!(
        seen(plain(), StringViewArray::from(vec![" a\u{1d}b", ""])),
        ["' a\u{1d}b'", "null"]
    );
    let keyed = DictionaryArray::<Int8Type>::from_iter([Some("a"), None, Some("a")]);
    assert_eq!(seen(plain(), keyed), ["'a'", "null", "'a'"]);
    let lists = [Some(vec![Some(9.0)]), Some(vec![Some(1.5), None]), None];
    let lists = LargeListArray::from_iter_primitive::<Float64Type, _, _>(lists).slice(1, 2);
    assert_eq!(seen(plain(), lists), ["[1.5f64 null]", "[]"]);
    assert_eq!(seen(plain(), nested()), ["[1i64 null 3i64]"]);
    assert_eq!(seen(json!({"is_sequence": true}), nested()), ["[[1i64 null] [3i64]]"]);

    let mut maps =
        MapBuilder::new(None, Int32Builder::new(), ListBuilder::new(Int32Builder::new()));
    maps.keys().append_value(5);
    maps.values().append_value([Some(6), None]);
    maps.append(true).and_then(|()| maps.append(false)).unwrap();
    assert_eq!(seen(plain(), maps.finish()), ["{'5':[6i64 null]}", "{}"]);
}

#[test]
fn readings_convert_and_split() {
    let read = |reading: &str, sequence: bool, text: &str| {
        let keys = json!({"reading": reading, "is_sequence": sequence, "separator": ","});
        seen(keys, StringArray::from(vec![text])).remove(0)
    };
    assert_eq!(read("Text", false, "a, b"), "'a, b'");
    assert_eq!(read("Integer", false, " 9007199254740993"), "9007199254740993i64");
    assert_eq!(read("Number", false, "\\N"), "null");
    assert_eq!(read("Texts", false, "a, b;c"), "['a' 'b;c']");
    assert_eq!(read("Numbers", false, "1,,2.5"), "[1f64 null 2.5f64]");
    assert_eq!(read("Texts", true, "a, b;;c"), "['a, b' null 'c']");
    assert_eq!(read("AsIs", true, "a;b"), "'a;b'");
    assert_eq!(seen(json!({"reading": "Integer"}), Date32Array::from(vec![1])), ["86400i64"]);
    assert_eq!(seen(json!({"reading": "Texts"}), Float32Array::from(vec![0.1])), ["['0.1']"]);
}

#[test]
fn a_sequence_of_lists_and_a_batch_of_no_rows_come_back() {
    let echo = pipeline(feature("Echo", json!({"is_sequence": true, "value_type": "int32"})));
    let mut expected = ListBuilder::new(ListBuilder::new(Int32Builder::new()));
    expected.append_value([Some([Some(1)]), Some([Some(3)])]);
    assert_eq!(transform(&echo, nested()).as_list(), &expected.finish());
    assert_eq!(transform(&echo, nested().slice(0, 0)).len(), 0);
}

#[test]
fn calls_that_overlap_share_an_instance_only_if_it_is_thread_safe() {
    for is_safe in [false, true] {
        let keys = json!({
            "feature_name": format!("safe_{is_safe}"), "is_op_thread_safe": is_safe,
            "value_type": "int64", "value_dimension": 1,
        });
        let pipeline = pipeline(feature("Meet", keys));
        let instance =
            || transform(&pipeline, Int8Array::from(vec![0])).as_primitive::<Int64Type>().value(0);
        let (one, other) = std::thread::scope(|scope| {
            let other = scope.spawn(instance);
            (instance(), other.join().unwrap())
        });
        assert_eq!(one == other, is_safe);
        assert!([one, other].contains(&instance()), "an idle instance is used again");
    }
}

#[test]
fn a_worker_loads_the_library_from_the_drivers_bytes() {
    let entry = feature("Echo", json!({"value_dimension": 1, "operator_lib_file": "far/away.so"}));
    let (driver, json) = (sandbox(json!({}), json!([])), json!({"features": [entry]}));
    std::fs::copy(super::built().join("libprobes.so"), driver.path("custom_fg_lib/far/away.so"))
        .unwrap();
    let config = Config::from_json(json.clone()).with_directory(driver.path("."));
    let files = Pipeline::new(&config, Options::default()).unwrap().resources().files();
    drop(driver);
    let worker = Pipeline::new(&Config::from_json(json).with_files(files), Options::default());
    let result = transform(&worker.unwrap(), Int8Array::from(vec![4]));
    assert_eq!(result.as_primitive::<Float32Type>().value(0), 4.0);
}

#[test]
fn a_rebuilt_library_is_noticed_by_resume_and_by_a_live_process() {
    let sandbox = sandbox(feature("Faulty", json!({"value_type": "string"})), xs(json!([1])));
    let config = Config::from_file(sandbox.path("fg.json")).unwrap();
    let _old = Pipeline::new(&config, Options::default()).unwrap();
    let resume = "run --config fg.json --input in.jsonl --output out --resume";
    sandbox.ok(resume);
    let manifest = sandbox.read("out/_featgen.json");
    let (source, library) = (operators().join("probes/faulty.c"), sandbox.path("libfaulty.so"));
    compile(&source, &library, &["-O1"]);
    sandbox.ok(resume);
    assert_ne!(sandbox.read("out/_featgen.json"), manifest);
    compile(&source, &library, &["-DVERSION=2"]);
    assert!(Pipeline::new(&config, Options::default()).is_err());
}

#[test]
fn an_operator_is_told_what_its_group_says() {
    let entry = feature("Faulty", json!({"fault": "json"}));
    let group = json!({"sequence_name": "s", "sequence_length": 9, "features": [entry]});
    let told = r#""is_sequence":true,"sequence_delim":";","sequence_length":9}"#;
    sandbox(group, xs(json!([1]))).fails(RUN, &["feature `s__f`", told]);
}

#[test]
fn the_library_of_an_unused_stub_need_not_exist() {
    let stub = feature("Echo", json!({"stub_type": true, "operator_lib_file": "absent.so"}));
    let id = json!({"feature_name": "g", "feature_type": "id_feature", "expression": "x"});
    let config = Config::from_json(json!({"features": [stub, id]}));
    assert!(Pipeline::new(&config, Options::default()).unwrap().resources().files().is_empty());
}
