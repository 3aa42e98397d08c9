//! `bool_mask_feature`.

use super::selection::{Selection, items, picked};
use super::{Batch, Built, Example, Failure, Kernel, Misfit, Operator, Scope, Setup, Signature};
use crate::column::number::parse_double;
use crate::column::{Cells, CellsBuilder, Column, Shape, State, ValueType, Values, Want};
use crate::config::{Form, Key};

const INPUTS: Key =
    Key::new(&["expression"], Form::Inputs, "The values, then the mask.").required();

pub const OPERATOR: Operator = Operator {
    name: "bool_mask_feature",
    help: "The values at the positions where the mask is `true` or a number other than 0. In a sequence it picks \
           elements, and `sequence_length` applies afterwards. The type is that of the values by default.",
    inputs: &[&INPUTS],
    keys: &[],
    examples: &[Example {
        keys: r#"{"expression": ["user:items", "user:bought"]}"#,
        row: r#"{"items": [11, 12, 13], "bought": [1, 0, 1]}"#,
        result: "[11, 13]",
    }],
    scope: Scope::Sequences,
    build,
};

struct Mask(Selection);

fn build(setup: &Setup) -> Option<Built> {
    if setup.sources.len() != 2 {
        let found = setup.sources.len();
        return setup.keys.reject(
            &INPUTS,
            format!("expected two inputs, the values and the mask, found {found}"),
        );
    }
    let selection = Selection::new(setup);
    let reads = [selection.read(setup), setup.values(Want::Any).with_positions()];
    let output = setup.output(ValueType::String, usize::from(setup.sequence.is_some()));
    Some(Built::new(Mask(selection), reads, output))
}

fn truths(cells: &Cells) -> Vec<bool> {
    let spelled = |text: &&str| {
        text.eq_ignore_ascii_case("true") || parse_double(text).is_ok_and(|n| n != 0.0)
    };
    let mut truths: Vec<bool> = match &cells.values {
        Values::Text(texts) => texts.iter().map(spelled).collect(),
        numbers => numbers.doubles().iter().map(|&number| number != 0.0).collect(),
    };
    truths
        .iter_mut()
        .enumerate()
        .for_each(|(at, truth)| *truth &= cells.state(at) == State::Present);
    truths
}

impl Kernel for Mask {
    fn adapt(&self, signature: &mut Signature, shapes: &[Shape]) -> Result<(), Misfit> {
        self.0.adapt(signature, shapes);
        Ok(())
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let (values, mask) = (&batch.inputs[0], &batch.inputs[1]);
        let truths =
            truths(&if mask.steps.is_some() { mask.cells.padded() } else { mask.cells.clone() });
        let mut picks = CellsBuilder::new(batch.rows);
        for row in 0..batch.rows {
            let pairs = items(values, row).zip(&truths[items(mask, row)]);
            picks.cell(pairs.filter(|(_, truth)| **truth).map(|(at, _)| at as u32));
        }
        Ok(picked(values, picks))
    }
}
