//! An operator with its inputs' types known: from their columns to its result.

use std::sync::Arc;

use super::feature::Logic;
use super::frame::Frame;
use super::lift::lift;
use crate::column::{Column, Context, Elements, Marks, Shape, Split};
use crate::ops::{Batch, Failure, Scope, Signature};

pub struct Operation {
    pub logic: Arc<Logic>,
    pub scope: Scope,
    pub signature: Signature,
    pub shapes: Vec<Shape>,
    /// Present in a sequence.
    pub limits: Option<Elements>,
}

impl Operation {
    /// Equal for operations that give the same result from the same inputs.
    pub fn identity(&self) -> Option<String> {
        let kernel = self.logic.built.kernel.identity().filter(|_| self.is_pure())?;
        Some(format!("{kernel} {:?} {:?}", self.signature, self.limits))
    }

    /// A random normalizer needs a value of its own for each row.
    fn is_pure(&self) -> bool {
        self.logic.built.kernel.is_pure() && !self.logic.recipe.is_random()
    }

    pub fn run<'a>(
        &'a self,
        inputs: Vec<Column<'a>>,
        rows: usize,
        context: Context<'a>,
        room: usize,
    ) -> Result<(Column<'a>, Marks<'a>), Failure> {
        let frame =
            if self.is_pure() { Frame::distinct(inputs, rows) } else { Frame::whole(inputs, rows) };
        let Frame { mut inputs, mut rows, index } = frame;
        let mut lifted = None;
        if self.limits.is_some() && matches!(self.scope, Scope::Elements | Scope::Zipped) {
            let elements = lift(&mut inputs, rows, self.scope == Scope::Zipped, room)?;
            rows = elements.steps.total();
            lifted = Some(elements);
        }
        // A map is searched where it lies; other repeated inputs may be copied for each row.
        let reads = inputs.iter().zip(&self.signature.reads);
        let copied =
            reads.filter(|(input, read)| input.index.is_some() && read.split != Split::Later);
        let bytes = copied.map(|(input, _)| input.dense_bytes_over(room)).sum();
        if bytes > room {
            return Err(Failure::NoRoom(bytes));
        }
        if let [only] = &mut inputs[..] {
            *only = only.dense();
        }
        let (shapes, output, mut marks) =
            (&self.shapes[..], &self.signature.output, Marks::default());
        let mut batch =
            Batch { rows, inputs: &inputs, shapes, output, context, marks: &mut marks, room };
        let result = self.logic.built.kernel.run(&mut batch)?.dense();
        let result = match (lifted, &self.limits, &result.steps) {
            (Some(lifted), ..) => Column {
                shortened: lifted.shortened,
                ..Column::sequence(result.cells, lifted.steps)
            },
            (None, Some(limits), Some(steps)) => limits.clip(&result.cells, steps),
            _ => result,
        };
        Ok((Column { index, ..result }, marks))
    }
}
