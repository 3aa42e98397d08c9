//! `id_feature`.

use super::maps::one_level;
use super::{
    Batch, Built, Example, Failure, INPUT, Kernel, Misfit, Operator, Scope, Setup, Signature,
};
use crate::column::{CellsBuilder, Column, Shape, State, ValueType, Want};
use crate::config::{Form, Key, parse};
use crate::finish::{Output, weights};

const WEIGHTED: Key = Key::new(
    &["weighted"],
    Form::Flag,
    "Reads a map, or values like `id:weight`, and gives a map from id to weight.",
);
const PRUNE_TO: Key =
    Key::new(&["prune_to"], Form::Count, "Looks only at this many of the first values.");
const INVALID_VALUES: Key = Key::new(&["invalid_values"], Form::Texts, "Values to drop.");

pub const OPERATOR: Operator = Operator {
    name: "id_feature",
    help: "Passes on each value of its input, repeated ones too. By default a list of strings.",
    inputs: &[&INPUT],
    keys: &[&WEIGHTED, &PRUNE_TO, &INVALID_VALUES],
    examples: &[
        Example {
            keys: r#"{"expression": "item:tags", "separator": ",", "need_prefix": true}"#,
            row: r#"{"tags": "red,wool"}"#,
            result: r#"["f_red", "f_wool"]"#,
        },
        Example {
            keys: r#"{"expression": "user:city", "hash_bucket_size": 100, "value_dimension": 1}"#,
            row: r#"{"city": "abc"}"#,
            result: "33",
        },
        Example {
            keys: r#"{"expression": "user:likes", "separator": ",", "weighted": true}"#,
            row: r#"{"likes": "tea:0.5,jazz,tea:2"}"#,
            result: r#"{"tea": 2.5, "jazz": 1.0}"#,
        },
    ],
    scope: Scope::Elements,
    build,
};

struct Id {
    prune_to: Option<usize>,
    invalid: hashbrown::HashSet<String>,
}

fn build(setup: &Setup) -> Option<Built> {
    let keys = setup.keys;
    let weighted = keys.flag(&WEIGHTED).unwrap_or(false);
    let output = Output { weighted, ..setup.output(ValueType::String, 0) };
    let read = match weighted {
        true => setup.values(Want::Any).or_map(),
        false => setup.values(Want::for_type(output.value_type)),
    };
    let invalid: hashbrown::HashSet<_> =
        keys.list(&INVALID_VALUES, parse::word).into_iter().flatten().collect();
    // Invalid values are spelled as the input spells them.
    let read = if invalid.is_empty() || read.want != Want::Numbers {
        read
    } else {
        setup.values(Want::Digits)
    };
    let prune_to = keys.count(&PRUNE_TO).filter(|&most| most > 0);
    Some(Built::new(Id { prune_to, invalid }, [read], output))
}

impl Kernel for Id {
    fn adapt(&self, _: &mut Signature, shapes: &[Shape]) -> Result<(), Misfit> {
        one_level(shapes)
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let mut cells = batch.inputs[0].cells.clone();
        if batch.output.weighted {
            cells = weights::split(&cells, &batch.shapes[0], ':', batch.context);
        }
        if let Some(most) = self.prune_to {
            if batch.output.value_type != ValueType::String {
                let numbers = cells.to_numbers();
                cells = cells.retain(|at| numbers.state(at) != State::Missing);
            }
            let mut kept = CellsBuilder::new(cells.len());
            cells
                .offsets
                .ranges()
                .for_each(|range| kept.cell(range.take(most).map(|at| at as u32)));
            cells = kept.select(&cells);
        }
        if !self.invalid.is_empty() {
            let texts = cells.to_text(batch.context);
            cells = cells.retain(|at| !self.invalid.contains(texts.values.texts()[at]));
        }
        Ok(cells.into())
    }
}
