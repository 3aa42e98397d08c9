//! Running the steps that some output columns need, on one batch.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_schema::FieldRef;
use bumpalo::Bump;

use super::bound::Run;
use super::graph;
use super::observer::{Observer, Work};
use super::plan::{Origin, Planned};
use super::program::{Action, Program};
use crate::column::{Column, Context, Counts, attribute, attributes};
use crate::{Error, Result};

/// Arrow counts the bytes of one array in 32 bits.
const MOST_ROOM: usize = i32::MAX as usize;

/// What computes some of a [`Plan`](super::Plan)'s columns.
pub struct Part {
    program: Arc<Program>,
    inputs: Vec<usize>,
    slots: Vec<Slot>,
    /// Each reserve's place among the results, and among the inputs.
    reserves: Vec<(usize, usize)>,
    width: usize,
}

/// A step of the program. Its result is kept until its last reader is done.
struct Slot {
    step: usize,
    from: Vec<usize>,
    last_reader: usize,
    /// The feature that it is first needed for.
    feature: usize,
    /// Its place among the results, if it is one.
    output: Option<(usize, FieldRef)>,
}

/// What a [`Part`] gives for one batch.
pub struct Computed {
    /// In the order in which they were asked for.
    pub columns: Vec<ArrayRef>,
    /// For each feature among them, its position in the config and what happened to its rows.
    pub counts: Vec<(usize, Counts)>,
}

impl Part {
    pub(super) fn new<'p>(
        program: Arc<Program>,
        columns: impl Iterator<Item = &'p Planned>,
    ) -> Self {
        let columns: Vec<&Planned> = columns.collect();
        let inputs = Vec::from_iter(BTreeSet::from_iter(
            columns.iter().flat_map(|column| column.inputs.iter().copied()),
        ));
        let roots = columns.iter().filter_map(|column| match column.origin {
            Origin::Step(step) => Some(step),
            Origin::Input(_) => None,
        });
        let steps = Vec::from_iter(graph::reachable(roots, |step| &program.steps[step].from));
        let slot_of = |step: &usize| steps.partition_point(|other| other < step);
        let slot = |(at, &step): (usize, &usize)| {
            let from = program.steps[step].from.iter().map(slot_of).collect();
            Slot { step, from, last_reader: at, feature: 0, output: None }
        };
        let mut slots: Vec<Slot> = steps.iter().enumerate().map(slot).collect();
        for at in (0..slots.len()).rev() {
            if let Action::Feature(bound) = program.steps[slots[at].step].action {
                slots[at].feature = program.bounds[bound].feature;
            }
            for from in slots[at].from.clone() {
                slots[from].last_reader = slots[from].last_reader.max(at);
                slots[from].feature = slots[at].feature;
            }
        }
        let mut reserves = Vec::new();
        for (place, column) in columns.iter().enumerate() {
            match column.origin {
                Origin::Step(step) => {
                    slots[slot_of(&step)].output = Some((place, column.field.clone()))
                }
                Origin::Input(position) => {
                    reserves.push((place, inputs.partition_point(|&other| other < position)))
                }
            }
        }
        Self { program, inputs, slots, reserves, width: columns.len() }
    }

    /// The input columns that it reads, as positions in their schema, in order.
    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    /// Takes an array for each of [`Self::inputs`], in any layout of the type that was bound. One of
    /// length 1 is repeated. If a feature would take more than `room` bytes, the error is
    /// [`Error::NoRoom`], and fewer rows may fit.
    pub fn run(&self, arrays: &[ArrayRef], rows: usize, room: usize) -> Result<Computed> {
        self.run_with(arrays, rows, room, None)
    }

    pub(crate) fn observe(
        &self,
        arrays: &[ArrayRef],
        rows: usize,
        room: usize,
        observer: &mut dyn Observer,
    ) -> Result<Computed> {
        self.run_with(arrays, rows, room, Some(observer))
    }

    fn run_with(
        &self,
        arrays: &[ArrayRef],
        rows: usize,
        room: usize,
        observer: Option<&mut dyn Observer>,
    ) -> Result<Computed> {
        if arrays.len() != self.inputs.len()
            || arrays.iter().any(|array| array.len() != rows && array.len() != 1)
        {
            return Err(Error::Refused(format!(
                "expected {} columns of {rows} rows, or of one",
                self.inputs.len()
            )));
        }
        let (arena, program) = (Bump::new(), &*self.program);
        let context = Context { arena: &arena, dialect: program.dialect };
        let mut run = Run {
            rows,
            room: room.min(MOST_ROOM),
            context,
            bad_values_fail: program.bad_values_fail,
            observer,
        };
        let (mut columns, mut counts) = (vec![None; self.width], Vec::with_capacity(self.width));
        let mut results: Vec<Option<Column>> = Vec::with_capacity(self.slots.len());
        for (at, slot) in self.slots.iter().enumerate() {
            let from =
                |input: usize| results[slot.from[input]].as_ref().expect("it has a reader left");
            let result = match &program.steps[slot.step].action {
                &Action::Feature(bound) => {
                    let bound = &program.bounds[bound];
                    run.begin(slot.feature, Work::Computing);
                    let (result, marks) = bound.compute(
                        (0..slot.from.len()).map(|at| from(at).clone()).collect(),
                        &mut run,
                    )?;
                    if let Some((place, field)) = &slot.output {
                        run.begin(slot.feature, Work::Writing);
                        let bytes = result.dense_bytes_over(run.room);
                        if bytes > run.room {
                            return Err(Error::NoRoom { feature: bound.name.clone(), bytes });
                        }
                        columns[*place] = Some(result.to_arrow(field.data_type()));
                        counts.push((bound.feature, marks));
                    }
                    result
                }
                action => {
                    run.begin(slot.feature, Work::Reading);
                    self.read(action, slot.from.first().map(|_| from(0)), arrays, &run)
                }
            };
            results.push((slot.last_reader > at).then_some(result));
            slot.from
                .iter()
                .filter(|&&from| self.slots[from].last_reader == at)
                .for_each(|&from| results[from] = None);
        }
        for &(place, input) in &self.reserves {
            columns[place] = Some(repeated(&arrays[input], rows)?);
        }
        Ok(Computed { columns: columns.into_iter().flatten().collect(), counts })
    }

    fn read<'a>(
        &self,
        action: &'a Action,
        from: Option<&Column<'a>>,
        arrays: &'a [ArrayRef],
        run: &Run<'a, '_>,
    ) -> Column<'a> {
        let context = run.context;
        match (action, from) {
            (Action::Input(position, door), _) => {
                let array = &arrays[self.inputs.partition_point(|other| other < position)];
                let column = door.read(array, context.arena);
                if array.len() == run.rows { column } else { column.repeated(run.rows) }
            }
            (Action::Constant(text), _) => Column::constant(text, run.rows),
            (Action::Elements(elements, shape), Some(from)) => elements.of(from, shape),
            (Action::Attributes(delimiter), Some(from)) => {
                from.with_cells(attributes(&from.cells, delimiter, context))
            }
            (Action::Attribute(names), Some(from)) => {
                from.with_cells(attribute(&from.cells, names))
            }
            (Action::Flatten(shape), Some(from)) => from.flattened(shape),
            (Action::Values(read, shape), Some(from)) => {
                from.with_cells(read.apply(&from.cells, shape, context))
            }
            _ => unreachable!("every other step has an input"),
        }
    }
}

impl Run<'_, '_> {
    fn begin(&mut self, feature: usize, work: Work) {
        self.observer.iter_mut().for_each(|observer| observer.begin(feature, work));
    }
}

fn repeated(array: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    if array.len() == rows {
        return Ok(array.clone());
    }
    arrow_select::take::take(array, &UInt32Array::from(vec![0; rows]), None)
        .map_err(|cause| Error::Refused(cause.to_string()))
}
