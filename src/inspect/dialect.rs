//! The features that FG's older RTP dialect reads differently. The file does not say which it is in.

use arrow_schema::{DataType, Schema};
use serde::Serialize;

use super::entries::{Entry, entries};
use crate::Config;
use crate::column::{Leaf, Shape, ValueType};
use crate::config::parse;

/// One way in which the dialects differ, and the features that it touches.
#[derive(Debug, Serialize)]
pub struct Difference {
    pub topic: &'static str,
    /// What the older FG did.
    pub older: &'static str,
    /// How to get its result.
    pub remedy: &'static str,
    pub features: Vec<String>,
}

struct Rule {
    topic: &'static str,
    older: &'static str,
    remedy: &'static str,
    touches: fn(&Entry, &Schema) -> bool,
}

const NEED_DISCRETE: &[&str] = &["need_discrete", "needDiscrete"];
const TRAINERS_BINS: [&str; 5] =
    ["hash_bucket_size", "boundaries", "vocab_list", "vocab_dict", "vocab_file"];

const RULES: &[Rule] = &[
    Rule {
        topic: "no `need_prefix`",
        older: "put the feature's name before each value",
        remedy: "set it to true",
        touches: |entry, _| {
            let gives_text = match entry.kind().as_str() {
                "id_feature" | "combo_feature" => true,
                "lookup_feature" => flag(entry, NEED_DISCRETE) != Some(false),
                "overlap_feature" => entry.text(&["method"]).contains("_word"),
                _ => false,
            };
            let is_number = entry.has("num_buckets") || entry.has("boundaries");
            gives_text && !is_number && entry.get(&["need_prefix", "needPrefix"]).is_none()
        },
    },
    Rule {
        topic: "a lookup or match with no `need_discrete`",
        older: "gave text",
        remedy: "set it to true",
        touches: |entry, _| {
            matches!(entry.kind().as_str(), "lookup_feature" | "match_feature")
                && entry.get(NEED_DISCRETE).is_none()
        },
    },
    Rule {
        topic: "a lookup with no `need_key`",
        older: "put the key before each text value",
        remedy: "set it to true",
        touches: |entry, _| {
            entry.kind() == "lookup_feature"
                && flag(entry, NEED_DISCRETE) != Some(false)
                && entry.get(&["need_key", "needKey"]).is_none()
        },
    },
    Rule {
        topic: "a numeric lookup with no `default_value`",
        older: "gave 0 for a miss",
        remedy: "set it to \"0\"",
        touches: |entry, _| {
            entry.kind() == "lookup_feature"
                && flag(entry, NEED_DISCRETE) == Some(false)
                && entry.text(&["default_value"]).is_empty()
        },
    },
    Rule {
        topic: "`multihit` with no `show_category` or `show_item`",
        older: "showed both",
        remedy: "set them to true",
        touches: |entry, _| {
            let shows = [["show_category", "showCategory"], ["show_item", "showItem"]];
            entry.text(&["match_type", "matchType"]).eq_ignore_ascii_case("multihit")
                && flag(entry, NEED_DISCRETE) != Some(false)
                && shows.iter().any(|spellings| entry.get(spellings).is_none())
        },
    },
    Rule {
        topic: "a float column as an id",
        older: "dropped the fraction",
        remedy: "read it through an `expr_feature` stub with `trunc`",
        touches: |entry, schema| {
            use ValueType::{Double, Float};
            matches!(entry.kind().as_str(), "id_feature" | "combo_feature")
                && leaves(entry, schema).any(|leaf| matches!(leaf, Leaf::Number(Float | Double)))
        },
    },
    Rule {
        topic: "a text column as a number",
        older: "took text that is no number as 0",
        remedy: "set `default_value` to \"0\" and ON_BAD_VALUE=default",
        touches: |entry, schema| {
            entry.kind() == "raw_feature" && leaves(entry, schema).any(|leaf| leaf == Leaf::Text)
        },
    },
    Rule {
        topic: "`query_common_ratio`",
        older: "gave floor(10 × ratio)",
        remedy: "set `normalizer` to \"method=expression,expr=floor(x*10+1e-9)\"",
        touches: |entry, _| overlaps(entry, &["query_common_ratio"]) && !entry.has("normalizer"),
    },
    Rule {
        topic: "`title_common_ratio`",
        older: "gave floor(100 × ratio)",
        remedy: "set `normalizer` to \"method=expression,expr=floor(x*100+1e-9)\"",
        touches: |entry, _| overlaps(entry, &["title_common_ratio"]) && !entry.has("normalizer"),
    },
    Rule {
        topic: "`is_contain` or `is_equal`",
        older: "gave text, such as `name_1`",
        remedy: "set `value_type` to \"string\" and `need_prefix` to true",
        touches: |entry, _| {
            overlaps(entry, &["is_contain", "is_equal"])
                && flag(entry, &["need_prefix", "needPrefix"]) != Some(true)
        },
    },
    Rule {
        topic: "an overlap with a `separator`",
        older: "joined the output with it, and did not split the input",
        remedy: "none; the joiner is always `_`",
        touches: |entry, _| entry.kind() == "overlap_feature" && entry.has("separator"),
    },
    Rule {
        topic: "binning",
        older: "left it to the trainer",
        remedy: "run with --no-bucketize",
        touches: |entry, _| {
            entry.kind() != "tokenize_feature" && TRAINERS_BINS.iter().any(|key| entry.has(key))
        },
    },
    Rule {
        topic: "a feature in a group",
        older: "named it SEQ_FEATURE, with one underscore",
        remedy: "run with --output-merged-str, which has no names",
        touches: |entry, _| entry.in_group,
    },
];

/// Without a schema, the differences that depend on a column's type are left out.
pub fn differences(config: &Config, schema: Option<&Schema>) -> Vec<Difference> {
    let (mut json, none) = (config.json().clone(), Schema::empty());
    let entries = entries(&mut json);
    let difference = |&Rule { topic, older, remedy, touches }| {
        let touched = entries.iter().filter(|entry| touches(entry, schema.unwrap_or(&none)));
        let features: Vec<String> = touched.map(|entry| entry.name.clone()).collect();
        (!features.is_empty()).then_some(Difference { topic, older, remedy, features })
    };
    RULES.iter().filter_map(difference).collect()
}

fn flag(entry: &Entry, spellings: &[&str]) -> Option<bool> {
    parse::flag(entry.get(spellings)?).ok()
}

fn overlaps(entry: &Entry, methods: &[&str]) -> bool {
    entry.kind() == "overlap_feature" && methods.contains(&entry.text(&["method"]).as_str())
}

/// The innermost types of the columns that the entry's `expression` names.
fn leaves<'e>(entry: &'e Entry, schema: &'e Schema) -> impl Iterator<Item = Leaf> + 'e {
    let inputs = entry.get(&["expression"]).map(|value| match value.as_array() {
        Some(inputs) => inputs.as_slice(),
        None => std::slice::from_ref(value),
    });
    let data_type = |input: &str| -> Option<&DataType> {
        let name = input.split_once(':').map_or(input, |(_, name)| name);
        let mut fields = schema.fields().iter();
        Some(fields.find(|field| field.name().eq_ignore_ascii_case(name))?.data_type())
    };
    let inputs = inputs.into_iter().flatten().filter_map(|input| input.as_str());
    inputs.filter_map(move |input| Some(Shape::of(data_type(input)?)?.leaf))
}
