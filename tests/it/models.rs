//! The engine's fast paths against plain row-by-row models, on seeded random tables.

use arrow_array::RecordBatch;
use fastrand::Rng;
use featgen::{Binning, Options};
use serde_json::{Value, json};

use crate::arrays::{batch, cells, layouts, pipeline};

const ROWS: usize = 150;
const WORDS: [&str; 9] =
    ["a", "b", "ab", "ba", "1", "11", "中", "a b", "a_long_key_of_over_sixteen_bytes"];

fn pick<'w>(random: &mut Rng, words: &[&'w str]) -> &'w str {
    words[random.usize(..words.len())]
}

/// Up to `most` parts, some empty or with spaces around them.
fn joined(
    random: &mut Rng,
    most: usize,
    between: &str,
    part: &dyn Fn(&mut Rng) -> String,
) -> String {
    let count = random.usize(..=most);
    let part = |_| match random.u8(..12) {
        0 => String::new(),
        1 => format!(" {} ", part(random)),
        _ => part(random),
    };
    (0..count).map(part).collect::<Vec<_>>().join(between)
}

fn words(random: &mut Rng, most: usize) -> String {
    joined(random, most, "\u{1d}", &|random| pick(random, &WORDS).into())
}

fn entries(random: &mut Rng, most: usize, between: &str) -> String {
    let entry = |random: &mut Rng| {
        format!(
            "{}{}{}",
            pick(random, &WORDS),
            pick(random, &[":", ":", ":", " : ", ""]),
            pick(random, &["1", "2", "30", ""])
        )
    };
    joined(random, most, between, &entry)
}

/// Text that repeats in runs, and for longer than one map is scanned.
fn column(random: &mut Rng, cell: &dyn Fn(&mut Rng) -> String) -> Vec<String> {
    let longest = [1, 4, 60][random.usize(..3)];
    let runs = std::iter::repeat_with(|| vec![cell(random); random.usize(1..=longest)]);
    runs.flatten().take(ROWS).collect()
}

fn table(columns: &[(&str, &[String])]) -> RecordBatch {
    batch(
        &columns
            .iter()
            .map(|(name, values)| (*name, json!({"type": "string", "values": values})))
            .collect(),
    )
}

fn values(cell: &str) -> Vec<&str> {
    cell.split('\u{1d}').map(str::trim).filter(|value| !value.is_empty()).collect()
}

fn pairs(text: &str, between: char, mark: char) -> Vec<(&str, &str)> {
    let pairs = text.split(between).filter_map(|entry| entry.split_once(mark));
    pairs
        .map(|(key, value)| (key.trim(), value.trim()))
        .filter(|(_, value)| !value.is_empty())
        .collect()
}

#[track_caller]
fn agree(mut feature: Value, input: &RecordBatch, model: impl Fn(usize) -> Value) {
    feature["feature_name"] = "f".into();
    let pipeline = pipeline(json!([feature]), Options::default());
    for (layout, input) in layouts(input) {
        for (row, found) in cells(&pipeline.transform(&input).unwrap()["f"]).into_iter().enumerate()
        {
            assert_eq!(found, model(row), "{feature} on {layout} row {row}");
        }
    }
}

#[test]
fn lookups() {
    let random = &mut Rng::with_seed(1);
    for most in [2, 12, 50] {
        let (maps, keys) =
            (column(random, &|r| entries(r, most, "\u{1d}")), column(random, &|r| words(r, most)));
        let found = |row: usize| -> Vec<&str> {
            let map = pairs(&maps[row], '\u{1d}', ':');
            values(&keys[row])
                .iter()
                .filter_map(|key| Some(map.iter().rfind(|entry| entry.0 == *key)?.1))
                .collect()
        };
        let forms = [
            json!({"type": "string", "values": maps}),
            json!({"type": "list<string>", "values": Vec::from_iter(maps.iter().map(|map| Vec::from_iter(map.split('\u{1d}'))))}),
            json!({"type": "map<string,int64>", "values": Vec::from_iter(maps.iter().map(|map| pairs(map, '\u{1d}', ':')))}),
        ];
        for map in forms {
            let input = batch(&json!({"m": map, "k": {"type": "string", "values": keys}}));
            agree(
                json!({"feature_type": "lookup_feature", "map": "m", "key": "k", "need_discrete": true}),
                &input,
                |row| json!(found(row)),
            );
            agree(
                json!({"feature_type": "lookup_feature", "map": "m", "key": "k", "default_value": "-1"}),
                &input,
                |row| {
                    json!(
                        found(row)
                            .iter()
                            .map(|value| value.parse::<f64>().unwrap())
                            .reduce(|a, b| a + b)
                            .unwrap_or(-1.0)
                    )
                },
            );
        }
    }
}

#[test]
fn matches() {
    let random = &mut Rng::with_seed(2);
    for most in [1, 1, 3] {
        let maps = column(random, &|r| {
            joined(r, 8, "|", &|r| format!("{}^{}", pick(r, &WORDS), entries(r, 6, ",")))
        });
        let (categories, items) =
            (column(random, &|r| words(r, most)), column(random, &|r| words(r, most)));
        let input = table(&[("m", &maps), ("c", &categories), ("i", &items)]);
        agree(
            json!({"feature_type": "match_feature", "user": "m", "category": "c", "item": "i", "need_discrete": true}),
            &input,
            |row| {
                let mut found = Vec::new();
                for category in values(&categories[row]) {
                    let inner =
                        pairs(&maps[row], '|', '^').into_iter().filter(|outer| outer.0 == category);
                    let inner: Vec<_> = inner.flat_map(|outer| pairs(outer.1, ',', ':')).collect();
                    let hits = values(&items[row])
                        .into_iter()
                        .filter_map(|item| inner.iter().rfind(|entry| entry.0 == item));
                    found.extend(hits.map(|(item, value)| format!("f_{category}_{item}_{value}")));
                }
                json!(found)
            },
        );
    }
}

#[test]
fn crosses_within_sequences() {
    let random = &mut Rng::with_seed(3);
    for _ in 0..6 {
        let sequence = |r: &mut Rng| joined(r, 6, ";", &|r| words(r, 2));
        let (a, b, user) = (
            column(random, &sequence),
            column(random, &sequence),
            column(random, &|r| words(r, 2)),
        );
        let feature = json!({"feature_type": "sequence_combo_feature", "expression": ["item:a", "user:u", "item:b"], "sequence_length": 4, "default_value": "x", "value_dimension": 3});
        agree(feature, &table(&[("a", &a), ("b", &b), ("u", &user)]), |row| {
            let [a, b] = [&a[row], &b[row]].map(|cell| Vec::from_iter(cell.split(';').take(4)));
            let element = |at: usize| {
                let parts = [
                    values(a.get(at).unwrap_or(&"")),
                    values(&user[row]),
                    values(b.get(at).unwrap_or(&"")),
                ];
                let extend = |heads: Vec<String>, part: &Vec<&str>| {
                    heads
                        .iter()
                        .flat_map(|head| part.iter().map(move |tail| format!("{head}_{tail}")))
                        .collect()
                };
                let tuples: Vec<String> = parts.iter().fold(vec![String::new()], extend);
                if tuples.is_empty() {
                    json!(["x"])
                } else {
                    tuples.iter().take(3).map(|tuple| &tuple[1..]).collect()
                }
            };
            (0..a.len().max(b.len())).map(element).collect()
        });
    }
}

#[test]
fn overlaps() {
    let random = &mut Rng::with_seed(4);
    let (queries, titles) = (
        column(random, &|r| words(r, 4)),
        (0..ROWS).map(|_| words(random, 30)).collect::<Vec<_>>(),
    );
    let input = table(&[("q", &queries), ("t", &titles)]);
    let check = |method: &str, model: &dyn Fn(&[&str], &[&str]) -> f64| {
        let feature = json!({"feature_type": "overlap_feature", "query": "q", "title": "t", "method": method, "value_type": "double"});
        agree(feature, &input, |row| json!(model(&values(&queries[row]), &values(&titles[row]))));
    };
    let distances = |query: &[&str], title: &[&str]| {
        let terms = Vec::from_iter(std::collections::BTreeSet::from_iter(
            query.iter().filter(|term| title.contains(term)),
        ));
        let places =
            |term: &&str| Vec::from_iter((0..title.len()).filter(|&at| title[at] == *term));
        let distance = |a, b| {
            places(a)
                .iter()
                .flat_map(|x| places(b).into_iter().map(|y| x.abs_diff(y)))
                .min()
                .unwrap() as f64
        };
        let all: Vec<f64> = (0..terms.len())
            .flat_map(|a| (0..a).map(move |b| (a, b)))
            .map(|(a, b)| distance(terms[a], terms[b]))
            .collect();
        if all.is_empty() { vec![title.len() as f64 + 1.0] } else { all }
    };
    check("index_of", &|q, t| {
        (0..t.len())
            .find(|&at| !q.is_empty() && t[at..].starts_with(q))
            .map_or(-1.0, |at| at as f64)
    });
    check("query_common_ratio", &|q, t| {
        q.iter().filter(|term| t.contains(term)).count() as f64 / q.len().max(1) as f64
    });
    check("proximity_min_cover", &|q, t| {
        (1..=t.len())
            .find(|&n| !q.is_empty() && t.windows(n).any(|w| q.iter().all(|term| w.contains(term))))
            .unwrap_or(0) as f64
    });
    check("proximity_min_dist", &|q, t| distances(q, t).into_iter().fold(f64::MAX, f64::min));
    check("proximity_max_dist", &|q, t| distances(q, t).into_iter().fold(0.0, f64::max));
    check("proximity_avg_dist", &|q, t| {
        distances(q, t).iter().sum::<f64>() / distances(q, t).len() as f64
    });
}

#[test]
fn boundaries_and_vectors() {
    let random = &mut Rng::with_seed(5);
    let numbers =
        column(random, &|r| joined(r, 5, ",", &|r| (f64::from(r.i32(-40..40)) / 2.0).to_string()));
    for count in [1, 2, 7, 8, 9, 33, 200] {
        let mut boundaries: Vec<f64> = (0..count).map(|_| random.i32(-20..20).into()).collect();
        boundaries.sort_by(f64::total_cmp);
        let feature = json!({"feature_type": "raw_feature", "expression": "x", "separator": ",", "value_dimension": 3, "default_value": "7", "boundaries": boundaries});
        agree(feature, &table(&[("x", &numbers)]), |row| {
            let number = |at| {
                numbers[row]
                    .split(',')
                    .nth(at)
                    .and_then(|text| text.trim().parse().ok())
                    .unwrap_or(7.0)
            };
            (0..3)
                .map(|at| boundaries.iter().filter(|&&boundary| boundary <= number(at)).count())
                .collect()
        });
    }
}

/// Features of every kind, some of which read others.
fn assorted() -> Value {
    json!([
        {"feature_name": "id", "feature_type": "id_feature", "expression": "w", "hash_bucket_size": 1000, "need_prefix": true, "default_value": "-"},
        {"feature_name": "word", "feature_type": "id_feature", "expression": "w", "vocab_list": WORDS[..4], "value_dimension": 1},
        {"feature_name": "weights", "feature_type": "id_feature", "expression": "m", "weighted": true, "hash_bucket_size": 3},
        {"feature_name": "sum", "feature_type": "lookup_feature", "map": "m", "key": "w", "boundaries": [2, 20]},
        {"feature_name": "twice", "feature_type": "expr_feature", "expression": "2 * sum + word", "variables": ["feature:sum", "feature:word"], "num_buckets": 5},
        {"feature_name": "dot", "feature_type": "kv_dot_product", "query": "m", "document": "w"},
        {"feature_name": "both", "feature_type": "combo_feature", "expression": ["feature:id", "w", "const:k"], "hash_bucket_size": 50},
        {"feature_name": "steps", "feature_type": "sequence_id_feature", "expression": "item:s", "value_dimension": 1, "sequence_length": 3, "hash_bucket_size": 9},
        {"feature_name": "found", "feature_type": "sequence_lookup_feature", "map": "user:m", "key": "item:s", "default_value": "0", "boundaries": [1]},
        {"feature_name": "kept", "feature_type": "sequence_bool_mask_feature", "expression": ["item:s", "feature:found"], "vocab_list": WORDS},
        {"feature_name": "last", "feature_type": "slice_feature", "expression": "feature:steps", "slice": "::-2"},
        {"feature_name": "most", "feature_type": "combine_feature", "expression": "feature:steps", "combiner": "max"},
    ])
}

fn assorted_input(random: &mut Rng) -> RecordBatch {
    let sequences = column(random, &|r| joined(r, 5, ";", &|r| words(r, 2)));
    table(&[
        ("w", &column(random, &|r| words(r, 3))),
        ("m", &column(random, &|r| entries(r, 5, "\u{1d}"))),
        ("s", &sequences),
    ])
}

#[test]
fn a_row_does_not_depend_on_its_batch() {
    let (random, pipeline) = (&mut Rng::with_seed(6), pipeline(assorted(), Options::default()));
    for _ in 0..4 {
        let input = assorted_input(random);
        let alone: Vec<_> =
            (0..ROWS).map(|row| pipeline.transform(&input.slice(row, 1)).unwrap()).collect();
        let alone = arrow_select::concat::concat_batches(alone[0].schema_ref(), &alone).unwrap();
        for (layout, input) in layouts(&input) {
            assert_eq!(pipeline.transform(&input).unwrap(), alone, "{layout}");
        }
    }
}

#[test]
fn binning_later_gives_the_same_buckets() {
    let input = assorted_input(&mut Rng::with_seed(7));
    let run = |binning, input: &RecordBatch| {
        pipeline(assorted(), Options { binning, ..Options::default() }).transform(input).unwrap()
    };
    assert_eq!(run(Binning::Only, &run(Binning::Off, &input)), run(Binning::On, &input));
}
