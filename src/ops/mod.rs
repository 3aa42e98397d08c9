//! The operators. A new one is a file here and a line in [`OPERATORS`].

mod bm25;
mod bool_mask;
mod combine;
mod combiner;
mod combo;
mod contract;
mod custom;
mod edit_distance;
mod expr;
mod id;
mod kv_dot_product;
mod lookup;
mod maps;
mod matching;
mod overlap;
mod raw;
mod rebin;
mod regex_replace;
mod selection;
mod seq_expr;
mod slice;
mod str_replace;
mod terms;
mod text_normalizer;
mod texts;
mod tokenize;

use std::path::Path;

pub use contract::{
    Batch, Built, Example, Failure, Kernel, Misfit, Operator, Scope, Setup, Signature,
};
pub use rebin::Rebin;

use crate::config::{FEATURE_TYPE, Form, Key, Keys, suggestion};

pub const OPERATORS: &[&Operator] = &[
    &id::OPERATOR,
    &raw::OPERATOR,
    &expr::OPERATOR,
    &combo::OPERATOR,
    &combine::OPERATOR,
    &lookup::OPERATOR,
    &matching::OPERATOR,
    &overlap::OPERATOR,
    &bm25::OPERATOR,
    &kv_dot_product::OPERATOR,
    &text_normalizer::OPERATOR,
    &tokenize::OPERATOR,
    &str_replace::OPERATOR,
    &regex_replace::OPERATOR,
    &bool_mask::OPERATOR,
    &slice::OPERATOR,
    &custom::OPERATOR,
];

/// PyFG's own custom operators, which are built in here, with how their libraries' names start.
pub const OFFICIAL: &[(&Operator, &str)] = &[
    (&edit_distance::OPERATOR, "libedit_distance"),
    (&regex_replace::OFFICIAL, "libregex_replace"),
    (&seq_expr::OPERATOR, "libseq_expr"),
];

pub const CUSTOM: &str = "custom_feature";
/// The older FG's types, which PyFG dropped.
const RETIRED: [&str; 5] = [
    "lookup_feature_v2",
    "lookup_feature_v3",
    "gbdt_feature",
    "kgb_match_semantic",
    "preclick_urb_word_feature",
];

const INPUT: Key = Key::new(&["expression"], Form::Input, "The input.").required();
const OPERATOR_NAME: Key =
    Key::new(&["operator_name"], Form::Text, "The name by which the library knows the operator.")
        .required();
const OPERATOR_LIB_FILE: Key = Key::new(&["operator_lib_file"], Form::File, "The dynamic library.");

/// The operator of a `feature_type`.
pub fn find(kind: &str, keys: &Keys) -> Option<&'static Operator> {
    let listed = || OPERATORS.iter().copied().find(|operator| operator.name == kind);
    (kind == CUSTOM).then(|| official(keys)).flatten().or_else(listed).or_else(|| {
        let written = keys.json[FEATURE_TYPE.names[0]].as_str().unwrap_or(kind);
        let hint = match RETIRED.contains(&kind) {
            true => Some("; only the older FG had it".to_owned()),
            false => suggestion(kind, OPERATORS.iter().map(|operator| operator.name)),
        };
        keys.reject(&FEATURE_TYPE, format!("unknown type `{written}`{}", hint.unwrap_or_default()))
    })
}

fn official(keys: &Keys) -> Option<&'static Operator> {
    let name = keys.text(&OPERATOR_NAME)?;
    let &(operator, library) = OFFICIAL.iter().find(|(operator, _)| operator.name == name)?;
    let is_its_own =
        |file: String| Path::new(&file).file_name()?.to_str().map(|n| n.starts_with(library));
    keys.filled_text(&OPERATOR_LIB_FILE)
        .is_none_or(|file| is_its_own(file) == Some(true))
        .then_some(operator)
}

/// The keys of every operator.
pub fn all_keys() -> impl Iterator<Item = &'static Key> {
    let operators = OPERATORS.iter().chain(OFFICIAL.iter().map(|(operator, _)| operator));
    let own = operators.flat_map(|operator| operator.inputs.iter().chain(operator.keys)).copied();
    own.chain([&OPERATOR_NAME, &OPERATOR_LIB_FILE])
}
