//! `combine_feature`.

use hashbrown::HashMap;

use super::combiner::{COMBINER, Combiner};
use super::{Batch, Built, Example, Failure, INPUT, Kernel, Operator, Scope, Setup};
use crate::column::{CellsBuilder, Column, Want};
use crate::config::{Form, Key, parse};

const VALUE_MAP: Key = Key::new(
    &["value_map"],
    Form::Object,
    "The number that each text stands for. Other texts are dropped.",
);

pub const OPERATOR: Operator = Operator {
    name: "combine_feature",
    help: "The input's values as numbers, combined into one.",
    inputs: &[&INPUT],
    keys: &[&COMBINER, &VALUE_MAP],
    examples: &[Example {
        keys: r#"{"expression": "user:events", "value_map": {"click": 1, "buy": 5}, "combiner": "sum"}"#,
        row: r#"{"events": ["click", "view", "buy"]}"#,
        result: "6.0",
    }],
    scope: Scope::Elements,
    build,
};

struct Combine {
    combiner: Combiner,
    numbers: HashMap<String, f64>,
}

fn build(setup: &Setup) -> Option<Built> {
    let combiner = Combiner::read(setup.keys).unwrap_or(Combiner::Sum);
    let numbers: HashMap<_, _> =
        setup.keys.object(&VALUE_MAP, parse::number).into_iter().flatten().collect();
    let output = setup.numbers(1);
    let want = match combiner {
        _ if !numbers.is_empty() => Want::Text,
        Combiner::Count => Want::Any,
        _ => Want::numbers_for(output.value_type),
    };
    Some(Built::new(Combine { combiner, numbers }, [setup.values(want)], output))
}

impl Kernel for Combine {
    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let input = &batch.inputs[0];
        if self.numbers.is_empty() {
            return Ok(self.combiner.apply(&input.cells, 1, batch).into());
        }
        let mut numbers = CellsBuilder::new(batch.rows);
        for row in 0..batch.rows {
            numbers
                .cell(input.texts(row).iter().filter_map(|&text| self.numbers.get(text).copied()));
        }
        Ok(self.combiner.apply(&numbers.finish(), 1, batch).into())
    }
}
