//! `raw_feature`.

use super::{Batch, Built, Example, Failure, INPUT, Kernel, Operator, Scope, Setup};
use crate::column::{Column, Want};
use crate::finish::{DefaultRule, Output};

pub const OPERATOR: Operator = Operator {
    name: "raw_feature",
    help: "The input as numbers; by default one float. With `value_dimension` 2 or more the result is a \
           vector of exactly that length, whose missing positions take the default's number, or 0.",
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

struct Raw;

fn build(setup: &Setup) -> Option<Built> {
    let output = Output { default: DefaultRule::ByPosition, ..setup.numbers(1) };
    let read = setup.values(Want::numbers_for(output.value_type)).with_positions();
    Some(Built::new(Raw, [read], output))
}

impl Kernel for Raw {
    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        Ok(batch.inputs[0].clone())
    }
}
