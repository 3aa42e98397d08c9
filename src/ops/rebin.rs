//! Takes up the values that an unbinned run of a feature gave, so that they can be binned.

use super::{Batch, Built, Failure, Kernel};
use crate::column::{Cells, Column, Read, Split, State, ValueType, Values, Want};
use crate::finish::{DefaultRule, Output, weights};

pub struct Rebin;

impl Rebin {
    /// `output` is that of the feature.
    pub fn build(output: &Output) -> Built {
        let split = Split::Finished(output.uncut || output.weighted || output.dimension != 1);
        let read = Read { maps: output.weighted, gbk: output.gbk, ..Read::new(Want::Any, split) };
        Built::new(
            Self,
            [read],
            Output { prefix: None, default: DefaultRule::Never, ..output.clone() },
        )
    }
}

impl Kernel for Rebin {
    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let cells = &batch.inputs[0].cells;
        Ok(match (&cells.values, batch.output.value_type) {
            _ if batch.output.weighted => {
                weights::split(cells, &batch.shapes[0], ':', batch.context)
            }
            (Values::Text(texts), ValueType::Float | ValueType::Double) => with_nans(cells, texts),
            _ => cells.clone(),
        }
        .into())
    }
}

/// In an input `nan` means that there is no value, but in a result it is one.
fn with_nans<'a>(cells: &Cells<'a>, texts: &[&str]) -> Cells<'a> {
    let mut numbers = cells.to_numbers();
    let mut values = numbers.values.doubles().to_vec();
    for at in (0..texts.len()).filter(|&at| texts[at].eq_ignore_ascii_case("nan")) {
        values[at] = f64::NAN;
        numbers.set_state(at, State::Present);
    }
    numbers.with_values(values)
}
