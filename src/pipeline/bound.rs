//! One feature with its types known: from its inputs' columns to its own.

use std::sync::Arc;

use super::feature::Logic;
use super::frame::Frame;
use super::lift::lift;
use super::observer::Observer;
use crate::column::{Column, Context, Counts, Elements, Mark, Marks, Shape, Split};
use crate::finish::{Finish, Stage};
use crate::ops::{Batch, Failure, Scope, Signature};
use crate::{BadValue, Error, Result};

pub struct Bound {
    /// Its position among the config's features.
    pub feature: usize,
    pub name: String,
    /// The column or feature behind each input.
    pub names: Vec<String>,
    pub logic: Arc<Logic>,
    pub scope: Scope,
    pub signature: Signature,
    pub shapes: Vec<Shape>,
    pub finish: Finish,
    /// Present in a sequence.
    pub limits: Option<Elements>,
    /// False for the second binding of a feature, which only bins it for its readers.
    pub observed: bool,
}

/// What the features of one batch share.
pub struct Run<'a, 'o> {
    pub rows: usize,
    pub room: usize,
    pub context: Context<'a>,
    pub bad_values_fail: bool,
    pub observer: Option<&'o mut dyn Observer>,
}

impl Bound {
    pub fn compute<'a>(
        &'a self,
        inputs: Vec<Column<'a>>,
        run: &mut Run<'a, '_>,
    ) -> Result<(Column<'a>, Counts)> {
        let mut observer = run.observer.as_deref_mut().filter(|_| self.observed);
        if let Some(observer) = &mut observer {
            inputs
                .iter()
                .enumerate()
                .for_each(|(at, input)| observer.input(self.feature, at, input));
        }
        let is_pure = self.logic.built.kernel.is_pure() && !self.logic.recipe.is_random();
        let frame = if is_pure {
            Frame::distinct(inputs, run.rows)
        } else {
            Frame::whole(inputs, run.rows)
        };
        let (index, mut marks) = (frame.index.clone(), Marks::default());
        let computed = self
            .operate(frame, run.context, run.room, &mut marks)
            .map_err(|failure| self.error(failure))?;
        let computed = Column { index, ..computed };
        let mut watch = |stage, cells: &_| {
            observer.iter_mut().for_each(|o| {
                o.stage(self.feature, stage, &computed.with_cells(Clone::clone(cells)))
            });
        };
        watch(Stage::Computed, &computed.cells);
        let result = computed.with_cells(self.finish.apply(
            computed.cells.clone(),
            run.context,
            &mut marks,
            &mut watch,
        ));
        let fatal = Mark::REFUSED | if run.bad_values_fail { Mark::BAD } else { 0 };
        if let Some((row, fault)) = marks.first_fault(&result, fatal) {
            let (feature, column) =
                (self.name.clone(), self.names.get(fault.input).cloned().unwrap_or_default());
            return Err(Error::Value(Box::new(BadValue {
                feature,
                column,
                message: fault.message(),
                file: None,
                row: row as u64,
            })));
        }
        let counts = marks.count(&result);
        Ok((result, counts))
    }

    /// The operator's result for each of the frame's rows.
    fn operate<'a>(
        &'a self,
        frame: Frame<'a>,
        context: Context<'a>,
        room: usize,
        marks: &mut Marks<'a>,
    ) -> Result<Column<'a>, Failure> {
        let Frame { mut inputs, mut rows, .. } = frame;
        let mut lifted = None;
        if self.limits.is_some() && matches!(self.scope, Scope::Elements | Scope::Zipped) {
            let elements = lift(&mut inputs, rows, self.scope == Scope::Zipped, room)?;
            rows = elements.steps.total();
            lifted = Some(elements);
        }
        // A map is searched where it lies; other repeated inputs may be copied for each row.
        let copied = inputs
            .iter()
            .zip(&self.signature.reads)
            .filter(|(i, read)| i.index.is_some() && read.split != Split::Later);
        let bytes = copied.map(|(input, _)| input.dense_bytes_over(room)).sum();
        if bytes > room {
            return Err(Failure::NoRoom(bytes));
        }
        if let [only] = &mut inputs[..] {
            *only = only.dense();
        }
        let (shapes, output) = (&self.shapes[..], &self.signature.output);
        let mut batch = Batch { rows, inputs: &inputs, shapes, output, context, marks, room };
        let result = self.logic.built.kernel.run(&mut batch)?.dense();
        let result = match (lifted, &self.limits, &result.steps) {
            (Some(lifted), ..) => Column {
                shortened: lifted.shortened,
                ..Column::sequence(result.cells, lifted.steps)
            },
            (None, Some(limits), Some(steps)) => limits.clip(&result.cells, steps),
            _ => result,
        };
        batch.reserve(self.finish.filled_bytes(result.cells.len())).map(|()| result)
    }

    pub fn error(&self, failure: Failure) -> Error {
        let feature = self.name.clone();
        match failure {
            Failure::NoRoom(bytes) => Error::NoRoom { feature, bytes },
            Failure::Failed(message) => Error::Operator { feature, message },
        }
    }
}
