//! `Distinct`: a cell's values, or a sequence's elements, without repeats.

use std::collections::HashSet;
use std::sync::Arc;

use featgen_operator::arrow_array::builder::{ListBuilder, StringBuilder};
use featgen_operator::arrow_array::{ArrayRef, cast::AsArray};
use featgen_operator::{Feature, Operator, Reading, Result, export_operators};

struct Distinct {
    /// Drops a value only if it repeats the one just before it.
    adjacent: bool,
}

impl Operator for Distinct {
    fn create(feature: &Feature) -> Result<Self> {
        if feature.inputs != 1 {
            return Err("there must be one input".into());
        }
        let adjacent = feature.json.get("adjacent").map_or(Some(false), |flag| flag.as_bool());
        Ok(Self { adjacent: adjacent.ok_or("`adjacent` is true or false")? })
    }

    fn reading(&self, _input: usize) -> Reading {
        Reading::Texts
    }

    fn process(&self, inputs: &[ArrayRef]) -> Result<ArrayRef> {
        let lists = inputs[0].as_list::<i32>();
        let mut texts = lists.values().as_string::<i32>().iter();
        let (mut result, mut seen) = (ListBuilder::new(StringBuilder::new()), HashSet::new());
        for length in lists.offsets().lengths() {
            seen.clear();
            for text in texts.by_ref().take(length).flatten() {
                if !seen.contains(text) {
                    if self.adjacent {
                        seen.clear();
                    }
                    seen.insert(text);
                    result.values().append_value(text);
                }
            }
            result.append(true);
        }
        Ok(Arc::new(result.finish()))
    }
}

export_operators!(Distinct);
