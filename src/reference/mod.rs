//! The operator reference and the JSON Schema, made from the descriptions that configs are loaded by.

mod page;
#[cfg(test)]
mod schema;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

pub use page::operator_reference;

use crate::ops::{CUSTOM, Example, OFFICIAL, OPERATORS, Operator};

/// Every operator, with how its library's name starts if it is one of PyFG's custom operators.
fn operators() -> impl Iterator<Item = (&'static Operator, Option<&'static str>)> {
    let official = OFFICIAL.iter().map(|&(operator, library)| (operator, Some(library)));
    OPERATORS.iter().map(|&operator| (operator, None)).chain(official)
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|cause| panic!("{text}: {cause}"))
}

/// An example's whole entry in `features`.
fn entry(operator: &Operator, is_official: bool, example: &Example) -> Value {
    let mut entry = json!({"feature_name": "f", "feature_type": operator.name});
    if is_official {
        (entry["feature_type"], entry["operator_name"]) = (CUSTOM.into(), operator.name.into());
    }
    for (key, value) in parse(example.keys).as_object().unwrap() {
        entry[key] = value.clone();
    }
    entry
}
