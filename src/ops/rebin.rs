//! Takes up the values that an unbinned run of a feature gave, so that they can be binned.

use super::{Batch, Built, Failure, Kernel};
use crate::column::{Column, Read, Split, Want};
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
        Ok(if batch.output.weighted {
            weights::split(cells, ':', batch.context)
        } else {
            cells.clone()
        }
        .into())
    }
}
