//! Every operator on short and on long cells, on one thread, through the public API.
//!
//! `make bench` runs all, and `make bench ONLY=lookup` those whose names have that. Throughput is in
//! rows. `custom_feature/nothing` is the cost of the custom operator interface.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use fastrand::Rng;
use featgen::{Config, Options, Pipeline};
use serde_json::{Value, json};

/// The binary's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// As many as the engine computes at once.
const ROWS: usize = 8192;
/// About how many values, entries or words a cell has.
const SIZES: [(&str, usize); 2] = [("short", 2), ("long", 50)];
const WORDS: [&str; 8] = ["Red", "shoes", "wool", "dress,", "256GB", "tee", "連衣裙", "ＮＥＷ！"];

/// Every row is drawn anew, so that the engine finds no repetition to save on.
fn table(size: usize) -> RecordBatch {
    let mut rng = Rng::with_seed(1);
    let mut column = |count: usize, separator: &str, piece: &dyn Fn(&mut Rng) -> String| {
        let cell = |_| Vec::from_iter((0..count).map(|_| piece(&mut rng))).join(separator);
        Arc::new(StringArray::from_iter_values((0..ROWS).map(cell))) as ArrayRef
    };
    let id = |rng: &mut Rng| format!("k{}", rng.usize(..2 * size));
    let number = |rng: &mut Rng| format!("{:.2}", 90.0 * rng.f64());
    let pair = |rng: &mut Rng| format!("{}:{}", id(rng), number(rng));
    let inner = |rng: &mut Rng| format!("{}^{},{}", id(rng), pair(rng), pair(rng));
    let word = |rng: &mut Rng| WORDS[rng.usize(..WORDS.len())].to_owned();
    RecordBatch::try_from_iter([
        ("id", column(1, "", &id)),
        ("keys", column(2, "\u{1d}", &id)),
        ("ids", column(size, "\u{1d}", &id)),
        ("numbers", column(size, "\u{1d}", &number)),
        ("mask", column(size, "\u{1d}", &|rng| rng.u8(..2).to_string())),
        ("map", column(size, "\u{1d}", &pair)),
        ("other_map", column(size, "\u{1d}", &pair)),
        ("two_levels", column(size, "|", &inner)),
        ("query", column(2, " ", &word)),
        ("title", column(size, " ", &word)),
        ("clicks", column(size, ";", &id)),
        ("times", column(size, ";", &number)),
        ("now", Arc::new(Float64Array::from_iter_values((0..ROWS).map(|row| row as f64)))),
    ])
    .unwrap()
}

/// By operator, and then by the name of the case, a feature's keys.
fn cases() -> Value {
    let model = |name| format!("{}/../fixtures/tokenizers/{name}", env!("CARGO_MANIFEST_DIR"));
    let pattern = json!({"expression": "title", "regex_pattern": "(\\d+)GB", "replacement": "\\1"});
    let echo = |input, value_type| {
        json!({
            "operator_name": "Echo", "operator_lib_file": "libprobes.so", "expression": input,
            "value_type": value_type, "value_dimension": 1,
        })
    };
    json!({
        "id_feature": {
            "hash": {"expression": "ids", "hash_bucket_size": 1_000_000},
            "vocabulary": {"expression": "ids", "vocab_list": ["k0", "k1", "k2", "k3"]},
            "weighted": {"expression": "map", "weighted": true},
            "sequence": {"expression": "clicks", "is_sequence": true, "hash_bucket_size": 1000},
        },
        "raw_feature": {
            "boundaries": {"expression": "numbers", "value_dimension": 0, "boundaries": [1, 10, 50]},
        },
        "expr_feature": {
            "log": {"expression": "log(numbers + 1) * now", "variables": ["numbers", "now"]},
        },
        "combo_feature": {"hash": {"expression": ["id", "ids"], "hash_bucket_size": 1_000_000}},
        "combine_feature": {"mean": {"expression": "numbers", "combiner": "mean"}},
        "lookup_feature": {"sum": {"map": "map", "key": "keys"}},
        "match_feature": {"hit": {"user": "two_levels", "category": "id", "item": "keys"}},
        "overlap_feature": {
            "ratio": {"query": "keys", "title": "ids", "method": "query_common_ratio"},
            "cover": {"query": "keys", "title": "ids", "method": "proximity_min_cover"},
        },
        "bm25_feature": {"score": {
            "query": "keys", "document": "ids", "document_number": 100, "avg_doc_length": 10,
            "term_doc_freq_dict": {"k0": 10, "k1": 30},
        }},
        "kv_dot_product": {"sum": {"query": "map", "document": "other_map"}},
        "text_normalizer": {"default": {"expression": "title"}},
        "tokenize_feature": {
            "wordpiece": {"expression": "title", "vocab_file": model("wordpiece.json")},
            "unigram": {
                "expression": "title", "vocab_file": model("unigram.model"),
                "tokenizer_type": "sentencepiece",
            },
        },
        "str_replace_feature": {
            "words": {"expression": "title", "replacements": {"tee": "t-shirt", "Red": "red"}},
        },
        "regex_replace_feature": {"group": pattern},
        "bool_mask_feature": {"half": {"expression": ["ids", "mask"]}},
        "slice_feature": {"alternate": {"expression": "ids", "slice": "::2"}},
        "EditDistance": {"characters": {"expression": ["query", "title"], "encoding": "utf-8"}},
        "RegexReplace": {"group": pattern},
        "SeqExpr": {"age": {"expression": ["now", "times"], "formula": "now - times"}},
        "custom_feature": {
            "nothing": echo("now", "double"),
            "same_text": echo("ids", "string"),
            "distinct": {
                "operator_name": "Distinct", "operator_lib_file": "libdistinct.so",
                "expression": "clicks", "is_sequence": true, "value_type": "string",
            },
        },
    })
}

fn pipeline(operator: &str, keys: &Value) -> Pipeline {
    let mut feature = keys.clone();
    (feature["feature_name"], feature["feature_type"]) = ("f".into(), operator.into());
    if operator.starts_with(char::is_uppercase) {
        (feature["feature_type"], feature["operator_name"]) =
            ("custom_feature".into(), operator.into());
    }
    // Cargo builds the operators' libraries beside this program.
    let program = std::env::current_exe().unwrap();
    let config = Config::from_json(json!({"features": [feature]}));
    let options = Options { threads: 1, ..Options::default() };
    Pipeline::new(&config.with_directory(program.parent().unwrap()), options).unwrap()
}

fn operators(criterion: &mut Criterion) {
    let tables = SIZES.map(|(name, size)| (name, table(size)));
    for (operator, cases) in cases().as_object().unwrap() {
        let mut group = criterion.benchmark_group(operator);
        group.throughput(Throughput::Elements(ROWS as u64));
        for (case, keys) in cases.as_object().unwrap() {
            let pipeline = pipeline(operator, keys);
            for (size, table) in &tables {
                group.bench_function(format!("{case}/{size}"), |bencher| {
                    bencher.iter(|| pipeline.transform(table).unwrap());
                });
            }
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2));
    targets = operators
}
criterion_main!(benches);
