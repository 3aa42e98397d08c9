//! Running the steps that some output columns need, on one batch.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_schema::FieldRef;
use bumpalo::Bump;

use super::ending::Ending;
use super::graph;
use super::observer::{Observer, Work};
use super::plan::{Origin, Planned};
use super::program::{Action, Program};
use crate::column::{Column, Context, Counts, Marks, attribute, attributes};
use crate::ops::Failure;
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
    keeps_repeats: bool,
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
    /// For each feature that was computed, stubs too, its position in the config and what happened to its rows.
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
            if let Action::End(ending) = program.steps[slots[at].step].action {
                slots[at].feature = program.endings[ending].feature;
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
        Self { program, inputs, slots, reserves, width: columns.len(), keeps_repeats: false }
    }

    /// Text and lists whose rows repeat are then given as dictionaries of their distinct rows.
    pub(crate) fn keeping_repeats(self) -> Self {
        Self { keeps_repeats: true, ..self }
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
            part: self,
            arrays,
            rows,
            room,
            context,
            observer,
            results: Vec::with_capacity(self.slots.len()),
            columns: vec![None; self.width],
            counts: Vec::with_capacity(self.width),
        };
        for (at, slot) in self.slots.iter().enumerate() {
            let result = run.step(slot)?;
            run.results.push((slot.last_reader > at).then_some(result));
            for &from in slot.from.iter().filter(|&&from| self.slots[from].last_reader == at) {
                run.results[from] = None;
            }
        }
        let Run { mut columns, counts, .. } = run;
        for &(place, input) in &self.reserves {
            columns[place] = Some(repeated(&arrays[input], rows)?);
        }
        Ok(Computed { columns: columns.into_iter().flatten().collect(), counts })
    }
}

/// A part at work on one batch.
struct Run<'a, 'o> {
    part: &'a Part,
    arrays: &'a [ArrayRef],
    rows: usize,
    /// What the results so far have left.
    room: usize,
    context: Context<'a>,
    observer: Option<&'o mut dyn Observer>,
    /// By slot. Only an operation leaves marks.
    results: Vec<Option<(Column<'a>, Marks<'a>)>>,
    columns: Vec<Option<ArrayRef>>,
    counts: Vec<(usize, Counts)>,
}

impl<'a> Run<'a, '_> {
    fn result(&self, slot: usize) -> &(Column<'a>, Marks<'a>) {
        self.results[slot].as_ref().expect("it has a reader left")
    }

    fn begin(&mut self, slot: &Slot, work: Work) {
        self.observer.iter_mut().for_each(|observer| observer.begin(slot.feature, work));
    }

    fn error(&self, slot: &Slot, failure: Failure) -> Error {
        let feature = self.part.program.names[slot.feature].clone();
        match failure {
            Failure::NoRoom(bytes) => Error::NoRoom { feature, bytes },
            Failure::Failed(message) => Error::Operator { feature, message },
        }
    }

    fn room(&self) -> usize {
        self.room.min(MOST_ROOM)
    }

    fn reserve(&self, slot: &Slot, bytes: usize) -> Result<()> {
        if bytes <= self.room() { Ok(()) } else { Err(self.error(slot, Failure::NoRoom(bytes))) }
    }

    fn step(&mut self, slot: &Slot) -> Result<(Column<'a>, Marks<'a>)> {
        let (program, context): (&'a Program, _) = (&self.part.program, self.context);
        let action = &program.steps[slot.step].action;
        let is_computing = matches!(action, Action::Operate(_) | Action::End(_));
        self.begin(slot, if is_computing { Work::Computing } else { Work::Reading });
        let from = || &self.result(slot.from[0]).0;
        let column = match action {
            Action::Input(position, door) => {
                let array =
                    &self.arrays[self.part.inputs.partition_point(|other| other < position)];
                let column = door.read(array, context.arena);
                if array.len() == self.rows { column } else { column.repeated(self.rows) }
            }
            Action::Constant(text) => Column::constant(text, self.rows),
            Action::Elements(elements, shape) => elements.of(from(), shape),
            Action::Attributes(delimiter) => {
                from().with_cells(attributes(&from().cells, delimiter, context))
            }
            Action::Attribute(names) => from().with_cells(attribute(&from().cells, names)),
            Action::Flatten(shape) => from().flattened(shape),
            Action::Values(read, shape) => {
                from().with_cells(read.apply(&from().cells, shape, context))
            }
            &Action::Operate(operation) => {
                let inputs = slot.from.iter().map(|&from| self.result(from).0.clone()).collect();
                let outcome =
                    program.operations[operation].run(inputs, self.rows, context, self.room());
                return outcome.map_err(|failure| self.error(slot, failure));
            }
            &Action::End(ending) => self.end(slot, &program.endings[ending])?,
        };
        Ok((column, Marks::default()))
    }

    fn end(&mut self, slot: &Slot, ending: &'a Ending) -> Result<Column<'a>> {
        let ((computed, marks), feature) = (self.result(slot.from[0]).clone(), slot.feature);
        self.reserve(slot, ending.finish.filled_bytes(computed.cells.len()))?;
        let watch = self.observer.as_deref_mut().filter(|_| ending.observed).map(|observer| {
            let inputs = slot.from[1..].iter().filter_map(|&from| self.results[from].as_ref());
            inputs.enumerate().for_each(|(at, (input, _))| observer.input(feature, at, input));
            move |stage, column: &Column| observer.stage(feature, stage, column)
        });
        let (result, counts) =
            ending.run(&self.part.program.names[feature], &computed, marks, self.context, watch)?;
        self.counts.extend(ending.observed.then_some((feature, counts)));
        if let Some((place, field)) = &slot.output {
            self.begin(slot, Work::Writing);
            self.reserve(slot, result.dense_bytes_over(self.room()))?;
            let array = self.columns[*place].insert(match self.part.keeps_repeats {
                true => result.to_arrow_with_repeats(field.data_type()),
                false => result.to_arrow(field.data_type()),
            });
            self.room = self.room.saturating_sub(array.get_buffer_memory_size());
        }
        Ok(result)
    }
}

fn repeated(array: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    if array.len() == rows {
        return Ok(array.clone());
    }
    arrow_select::take::take(array, &UInt32Array::from(vec![0; rows]), None)
        .map_err(|cause| Error::Refused(cause.to_string()))
}
