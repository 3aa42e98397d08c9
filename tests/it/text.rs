//! The operators on text.

use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{ArrayRef, BinaryArray, RecordBatch, StringArray};
use featgen::{Config, Error, Options, Pipeline};
use serde_json::{Value, json};

use crate::support::Sandbox;

/// A pipeline of one feature, `f`, whose files are in `directory`.
fn load(directory: &Path, kind: &str, mut keys: Value) -> Result<Pipeline, Error> {
    (keys["feature_name"], keys["feature_type"]) = ("f".into(), kind.into());
    let config = Config::from_json(json!({"features": [keys]})).with_directory(directory);
    Pipeline::new(&config, Options::default())
}

fn pipeline(kind: &str, keys: Value) -> Pipeline {
    load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/tokenizers"), kind, keys).unwrap()
}

fn strings(texts: &[impl AsRef<str>]) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(texts))
}

/// The feature, from the columns `a` and `b`.
fn run(pipeline: &Pipeline, columns: &[ArrayRef]) -> Result<ArrayRef, Error> {
    let batch = RecordBatch::try_from_iter(["a", "b"].into_iter().zip(columns.to_vec())).unwrap();
    Ok(pipeline.transform(&batch)?["f"].clone())
}

/// Each row of the feature as Arrow prints it.
fn shown(kind: &str, keys: Value, texts: &[&str]) -> Vec<String> {
    let result = run(&pipeline(kind, keys), &[strings(texts)]).unwrap();
    let show = |row| arrow_cast::display::array_value_to_string(&result, row).unwrap();
    (0..result.len()).map(show).collect()
}

fn random_text(rng: &mut fastrand::Rng, lengths: std::ops::Range<usize>) -> String {
    (0..rng.usize(lengths)).map(|_| ['a', 'a', 'b', 'é', '中'][rng.usize(..5)]).collect()
}

#[test]
fn token_ids_are_those_of_the_reference_libraries() {
    let expected: Value =
        serde_json::from_str(include_str!("../../fixtures/tokenizers/expected.json")).unwrap();
    let texts: Vec<String> = serde_json::from_value(expected["texts"].clone()).unwrap();
    for (file, ids) in expected["ids"].as_object().unwrap() {
        let kind = if file.ends_with(".model") { "sentencepiece" } else { "bpe" };
        let keys = json!({"expression": "a", "vocab_file": file, "tokenizer_type": kind});
        let pipeline = pipeline("tokenize_feature", keys);
        // The second time, the words are known.
        for _ in 0..2 {
            let result = run(&pipeline, &[strings(&texts)]).unwrap();
            let rows = result.as_list::<i32>().iter().flatten();
            let rows = rows.map(|row| row.as_primitive::<Int64Type>().values().to_vec());
            assert_eq!(&Value::from_iter(rows), ids, "{file}");
        }
    }
}

#[test]
fn a_tokenizer_s_default_is_tokenized_and_its_padding_is_spelled() {
    let keys = json!({"expression": "a", "vocab_file": "byte_bpe.json", "output_type": "word",
        "output_delim": "|", "default_value": "a!"});
    assert_eq!(
        shown("tokenize_feature", keys, &["", "1"]),
        ["<pad>|<pad>|a|!", "<pad>|<pad>|<pad>|1"]
    );
}

#[test]
fn a_tokenizer_tells_its_size() {
    let pipeline =
        pipeline("tokenize_feature", json!({"expression": "a", "vocab_file": "wordpiece.json"}));
    assert_eq!(pipeline.features()[0].vocabulary_size(), Some(110));
}

#[test]
fn a_tokenizer_that_would_bring_the_library_down_is_an_error() {
    let sandbox = Sandbox::with_config(&json!({"features": [{"feature_name": "f",
        "feature_type": "tokenize_feature", "expression": "a", "vocab_file": "model.json"}]}));
    sandbox.write("in.csv", "a\nred\n");
    let empty_map = json!({"type": "Precompiled", "precompiled_charsmap": "AAAAAAAA"});
    for (place, value, words) in [
        ("/model/vocab/[UNK]", json!(4_000_000_000u32), "over the limit"),
        ("/normalizer", empty_map, "the model is damaged"),
    ] {
        let mut model: Value =
            serde_json::from_str(include_str!("../../fixtures/tokenizers/wordpiece.json")).unwrap();
        *model.pointer_mut(place).unwrap() = value;
        sandbox.write("model.json", model.to_string());
        sandbox.fails("run --config fg.json --input in.csv --output out.csv", &["`f`", words]);
    }
}

#[test]
fn edit_distances_agree_with_the_plain_algorithm() {
    let mut rng = fastrand::Rng::with_seed(1);
    let [a, b]: [Vec<_>; 2] = [4, 3].map(|cycle| {
        (0..300).map(|at| random_text(&mut rng, 0..8 << (at % cycle * 2).min(5))).collect()
    });
    for encoding in ["utf-8", "latin"] {
        let keys = json!({"operator_name": "EditDistance", "expression": ["a", "b"],
            "encoding": encoding, "value_type": "int32", "value_dimension": 1});
        let found = run(&pipeline("custom_feature", keys), &[strings(&a), strings(&b)]).unwrap();
        for ((a, b), &found) in a.iter().zip(&b).zip(found.as_primitive::<Int32Type>().values()) {
            let expected = match encoding {
                "latin" => strsim::generic_levenshtein(&Vec::from(&**a), &Vec::from(&**b)),
                _ => strsim::levenshtein(a, b),
            };
            assert_eq!(found as usize, expected, "{a} {b}");
        }
    }
}

#[test]
fn an_edit_distance_takes_one_huge_text_but_not_two() {
    let keys = json!({"operator_name": "EditDistance", "expression": ["a", "b"],
        "value_type": "int32", "value_dimension": 1});
    let pipeline = pipeline("custom_feature", keys);
    let between = |a, b| run(&pipeline, &[strings(&["a".repeat(a)]), strings(&["b".repeat(b)])]);
    assert_eq!(between(100, 50_000).unwrap().as_primitive::<Int32Type>().value(0), 50_000);
    let error = between(10_001, 10_001).unwrap_err().to_string();
    assert!(error.contains("row 1") && error.contains("10,000"), "{error}");
}

#[test]
fn replacements_take_the_longest_match_at_each_position() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..40 {
        let mut pair = |at: usize| (random_text(&mut rng, 1..4), "ab中"[..at % 3].into());
        let pairs: serde_json::Map<_, _> = (0..6).map(&mut pair).collect();
        let texts: Vec<_> = (0..20).map(|_| random_text(&mut rng, 0..12)).collect();
        let replaced = |mut rest: &str| {
            let mut output = String::new();
            while !rest.is_empty() {
                let first = &rest[..rest.ceil_char_boundary(1)];
                let matches = pairs.iter().filter(|(old, _)| rest.starts_with(*old));
                let (old, new) = (matches.max_by_key(|(old, _)| old.len()))
                    .map_or((first, first), |(old, new)| (old, new.as_str().unwrap()));
                output += new;
                rest = &rest[old.len()..];
            }
            output
        };
        let texts: Vec<_> = texts.iter().map(String::as_str).collect();
        let keys = json!({"expression": "a", "replacements": pairs, "value_dimension": 1});
        let expected: Vec<_> = texts.iter().copied().map(replaced).collect();
        assert_eq!(shown("str_replace_feature", keys, &texts), expected);
    }
}

#[test]
fn patterns_mean_what_they_do_in_re2() {
    for (pattern, replacement, text, expected) in [
        (r"b*", "-", "a中bbc", "-a-中-c-"),
        (r"\b", "|", "ab中c", "|ab|中|c|"),
        (r"\B", "|", "ab中文", "a|b中|文|"),
        (r"\Q.*\E+", "_", "a.**b", "a_b"),
        (r"[a&&b[]", "_", "a&[c", "___c"),
        (r"a{,2}\<", "_", "aa{,2}<", "a_"),
        (r"\p{^Han}+", "", "a中1文", "中文"),
        (r"[^\W\d]", "_", "a1é", "_1é"),
        (r"(a)|(b)", r"$1\2\\\0", "ab", r"$1\a$1b\b"),
    ] {
        let keys = json!({"expression": "a", "regex_pattern": pattern, "replacement": replacement,
            "value_dimension": 1});
        assert_eq!(shown("regex_replace_feature", keys, &[text]), [expected], "{pattern}");
    }
}

#[test]
fn a_result_that_would_not_fit_is_not_built() {
    let long = "x".repeat(10_000);
    let text = strings(&["a ".repeat(100_000)]);
    for (kind, keys) in [
        ("str_replace_feature", json!({"expression": "a", "replacements": {"a": long}})),
        (
            "regex_replace_feature",
            json!({"expression": "a", "regex_pattern": "", "replacement": long}),
        ),
        (
            "tokenize_feature",
            json!({"expression": "a", "vocab_file": "wordpiece.json", "output_delim": long}),
        ),
    ] {
        let batch = RecordBatch::try_from_iter([("a", text.clone())]).unwrap();
        let plan = pipeline(kind, keys).bind(&batch.schema()).unwrap();
        let outcome = plan.part(&[0]).run(batch.columns(), 1, 4 << 20);
        assert!(matches!(outcome, Err(Error::NoRoom { .. })), "{kind}");
    }
}

#[test]
fn gbk_is_read_and_written() {
    let sandbox = Sandbox::new();
    sandbox.write("stop.txt", b"\xb5\xc4\r\n\r\n# \r\n");
    let keys = json!({"expression": "a", "stop_char_file": "stop.txt", "is_gbk_input": true,
        "is_gbk_output": true});
    let pipeline = load(&sandbox.path("."), "text_normalizer", keys).unwrap();
    let text = BinaryArray::from_vec(vec![b"A\xb5\xc4\xd6\xd0#,"]);
    let result = run(&pipeline, &[Arc::new(text)]).unwrap();
    assert_eq!(result.as_binary::<i32>().value(0), b"a \xd6\xd0 ,");
}

#[test]
fn mistakes_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.txt", "a 1\n\tb -2\n");
    let bm25 = |key: &str, value: Value| json!({"query": "a", "document": "a", "document_number": 9, "avg_doc_length": 2, key: value});
    let regex =
        |pattern: Value, replacement| json!({"regex_pattern": pattern, "replacement": replacement});
    for (kind, mut keys, words) in [
        ("text_normalizer", json!({"stop_char_file": "bad.txt"}), "bad.txt: line 1 is not one"),
        ("str_replace_feature", json!({"replace_file": "bad.txt"}), "bad.txt: line 2 has no old"),
        ("str_replace_feature", json!({"replacements": {"": "a"}}), "may not be empty"),
        ("str_replace_feature", json!({}), "`replace_file` is required"),
        (
            "bm25_feature",
            bm25("term_doc_freq_file", "bad.txt".into()),
            "bad.txt: line 2 has a count",
        ),
        ("bm25_feature", bm25("b", 2.into()), "`b`: expected a number from 0 to 1"),
        ("tokenize_feature", json!({"vocab_file": "bad.txt"}), "set `tokenizer_type`"),
        ("regex_replace_feature", regex(json!(["a)(b"]), ""), "`a)(b`: unopened group"),
        ("regex_replace_feature", regex(json!("a(?=b)"), ""), "look-around"),
        ("regex_replace_feature", regex(json!("(a)"), r"\2"), "no group 2"),
        ("regex_replace_feature", regex(json!("a"), r"\n"), r"`\n`: a backslash"),
        ("custom_feature", json!({"operator_name": "EditDistance"}), "2 inputs, not 1"),
    ] {
        keys["expression"] = "a".into();
        let error = load(&sandbox.path("."), kind, keys).err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }
}
