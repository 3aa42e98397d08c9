//! `raw_feature`.

use super::{
    Batch, Built, Example, Failure, INPUT, Kernel, Misfit, Operator, Scope, Setup, Signature,
};
use crate::column::{Column, Leaf, Shape, ValueType, Want};
use crate::config::VALUE_DIMENSION;
use crate::finish::{DefaultRule, Output};

pub const OPERATOR: Operator = Operator {
    name: "raw_feature",
    help: "The input as numbers; by default one float. With `value_dimension` 2 or more the result is a \
           vector of exactly that length (at most 1,000,000), whose missing positions take the default's number, or 0.",
    inputs: &[&INPUT],
    keys: &[],
    examples: &[
        Example {
            keys: r#"{"expression": "item:price", "normalizer": "method=log10", "boundaries": [1, 2, 3]}"#,
            row: r#"{"price": 250}"#,
            result: "2",
        },
        Example {
            keys: r#"{"expression": "item:emb", "separator": ",", "value_dimension": 3, "default_value": "9"}"#,
            row: r#"{"emb": "0.5,,"}"#,
            result: "[0.5, 9.0, 9.0]",
        },
    ],
    scope: Scope::Elements,
    build,
};

const LONGEST_VECTOR: usize = 1_000_000;

struct Raw;

fn build(setup: &Setup) -> Option<Built> {
    let output = Output { default: DefaultRule::ByPosition, ..setup.numbers(1) };
    if output.dimension > LONGEST_VECTOR {
        return setup.keys.reject(&VALUE_DIMENSION, "a vector may have at most 1,000,000 numbers");
    }
    let read = setup.values(Want::numbers_for(output.value_type)).with_positions();
    Some(Built::new(Raw, [read], output))
}

impl Kernel for Raw {
    /// Unsigned integers of 64 bits come as digits, which a double would round.
    fn adapt(&self, signature: &mut Signature, shapes: &[Shape]) -> Result<(), Misfit> {
        if shapes[0].leaf == Leaf::Number(ValueType::Int64) {
            signature.reads[0].want = Want::Digits;
        }
        Ok(())
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        Ok(batch.inputs[0].clone())
    }
}
