//! From splits to tasks. Large splits are cut and small ones gathered into *slabs*, each of which
//! becomes one row group or one run of rows. A slab has a task for each group of columns where
//! both ends are stored by column, and otherwise one task for all.

use std::collections::VecDeque;
use std::iter::{self, Peekable};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, SchemaRef};
use arrow_select::concat::concat;

use super::budget::EXPANSION;
use super::groups::{self, Group};
use super::task::{BATCH_ROWS, Context, Encoding, Piece, Stored, Task};
use crate::table::{
    Chunk, Columns, Cost, ParquetFormat, Request, Rows, Selection, Source, Split, Splits, conform,
    logical_type, unnamed,
};
use crate::{Error, Result};

/// Row groups are gathered until they have this many rows, and cut if they have far more.
const SLAB_ROWS: Range<usize> = 1 << 16..1 << 20;

/// The same, for the weight of a task that encodes some of a row group's columns.
const COLUMNS_BYTES: Range<usize> = 16 << 20..128 << 20;

/// The same, for one that encodes all of them, and for one that encodes rows.
const ROW_GROUP_BYTES: Range<usize> = 16 << 20..64 << 20;
const ROWS_BYTES: Range<usize> = 2 << 20..16 << 20;

/// The most files, and the most splits, in one slab.
const SLAB_FILES: usize = 32;
const SLAB_PIECES: usize = 4096;

/// A table is cut into this many tasks for each thread, so that the threads end together.
const TASKS_PER_THREAD: usize = 8;

/// No task is made lighter than this for the sake of having more.
const LIGHTEST_TASK: usize = 1 << 20;

/// What an encoder holds before it has any values.
const EMPTY_ENCODER_BYTES: usize = 16 << 10;

/// A piece, and what decides how many go into a slab.
struct Measured {
    piece: Piece,
    /// How much of a slab it fills.
    fill: f64,
    /// What is held for its place.
    shared: usize,
}

/// The tasks of a run, in the order of their output.
pub struct Schedule<'a> {
    splits: Peekable<Splits<'a>>,
    context: &'a Context<'a>,
    inputs: SchemaRef,
    total_rows: Option<u64>,
    all: Arc<Group>,
    /// Empty until a split shows what the columns cost.
    divided: Vec<Arc<Group>>,
    pieces: Peekable<Box<dyn Iterator<Item = Measured>>>,
    tasks: VecDeque<Task>,
}

impl<'a> Schedule<'a> {
    pub fn new(source: &'a dyn Source, context: &'a Context<'a>) -> Result<Self> {
        let (plan, columns) = (context.plan, context.plan.inputs().to_vec());
        let inputs = source.schema().project(&columns).map_err(|e| at(&source.place(), e))?;
        let chunk_bytes = chunk_bytes(context);
        let request = Request { columns, chunk_bytes, buffer_bytes: context.budget.source() };
        Ok(Self {
            splits: source.splits(&request)?.peekable(),
            context,
            inputs: Arc::new(inputs),
            total_rows: source.rows(),
            all: context.group((0..plan.columns().len()).collect()),
            divided: Vec::new(),
            pieces: (Box::new(iter::empty()) as Box<dyn Iterator<Item = _>>).peekable(),
            tasks: VecDeque::new(),
        })
    }

    pub fn next(&mut self) -> Result<Option<Task>> {
        if self.tasks.is_empty() {
            let (slab, shared) = self.gather()?;
            if !slab.is_empty() {
                self.tasks = self.tasks_of(slab, shared);
            }
        }
        Ok(self.tasks.pop_front())
    }

    /// The next slab, and what is held for each of its places.
    fn gather(&mut self) -> Result<(Vec<Piece>, Vec<usize>)> {
        let (mut slab, mut shared, mut fill) = (Vec::<Piece>::new(), Vec::new(), 0.0);
        while fill < 1.0
            && slab.len() < SLAB_PIECES
            && shared.len() < SLAB_FILES
            && (shared.len() < 2 || shared.iter().sum::<usize>() < self.context.budget.share() / 2)
        {
            if self.pieces.peek().is_none() {
                // An error waits for the rows before it, which may hold an earlier one.
                let Some(split) = self.splits.next_if(|s| s.is_ok() || slab.is_empty()) else {
                    break;
                };
                self.pieces = self.cut(split?)?.peekable();
                continue;
            }
            let is_alike = |next: &Measured| {
                slab.first().is_none_or(|first| first.is_chunk() == next.piece.is_chunk())
            };
            let Some(next) = self.pieces.next_if(is_alike) else { break };
            if slab.last().is_none_or(|last| last.place != next.piece.place) {
                shared.push(next.shared);
            }
            fill += next.fill;
            slab.push(next.piece);
        }
        Ok((slab, shared))
    }

    fn cut(&mut self, Split { place, rows }: Split) -> Result<Box<dyn Iterator<Item = Measured>>> {
        let budget = self.context.budget;
        let split = match rows {
            Rows::Columns(split) if split.rows() == 0 => return Ok(Box::new(iter::empty())),
            Rows::Columns(split) => split,
            Rows::Chunk(chunk) => {
                budget.check(format_args!("{place}: a row"), chunk.bytes)?;
                let fill = 2.0 * chunk.bytes as f64 / chunk_bytes(self.context) as f64;
                let piece = Piece { place, rows: Stored::Chunk(chunk) };
                return Ok(Box::new(iter::once(Measured { piece, fill, shared: budget.source() })));
            }
        };
        let (rows, shared) = (split.rows(), split.shared_bytes());
        budget.check(format_args!("{place}: its footer"), shared)?;
        self.divide(&*split);
        let row = self.groups().iter().map(|group| group.row_bytes(&*split)).max();
        budget.check_row(&place, row.unwrap_or(0))?;
        let costs: Vec<Cost> = self.groups().iter().map(|group| group.cost(&*split)).collect();
        if costs.iter().any(|cost| cost.buffer > (budget.work() - shared) * 3 / 4) {
            return self.cut_into_chunks(place, split);
        }
        let heaviest = costs.iter().copied().max_by_key(|cost| cost.bytes).unwrap_or_default();
        let total: Cost = costs.into_iter().sum();
        let within = |bytes| heaviest.rows_within(bytes, rows);
        // Groups of unequal weight keep fewer threads busy than their number.
        let abreast = (total.bytes / heaviest.bytes.max(1)).max(1);
        let slabs = (budget.threads * TASKS_PER_THREAD).div_ceil(abreast);
        let even = match self.total_rows.filter(|_| budget.threads > 1) {
            Some(total) => (total as usize).div_ceil(slabs).max(within(LIGHTEST_TASK)),
            None => usize::MAX,
        };
        let bytes = slab_bytes(self.context, self.divided.is_empty());
        let enough = SLAB_ROWS.start.min(within(bytes.start)).min(even);
        let most = SLAB_ROWS.end.min(within(bytes.end)).min(even.saturating_mul(2));
        // Each cut costs a dictionary and a page read again, or else all the rows before it.
        let mut count = rows.div_ceil(most.max(within(heaviest.buffer)));
        if total.sequential {
            count = count.min(budget.threads.div_ceil(abreast));
        }
        Ok(Box::new(ranges(rows, rows.div_ceil(count)).map(move |range| {
            let fill = if count > 1 { 1.0 } else { range.len() as f64 / enough as f64 };
            let rows = Stored::Columns(split.clone(), range);
            Measured { piece: Piece { place: place.clone(), rows }, fill, shared }
        })))
    }

    /// Where readers of all the columns do not fit at once, a few rows are read a column at a time.
    fn cut_into_chunks(
        &self,
        place: Arc<str>,
        split: Arc<dyn Columns>,
    ) -> Result<Box<dyn Iterator<Item = Measured>>> {
        let (budget, shared, inputs) =
            (self.context.budget, split.shared_bytes(), self.inputs.clone());
        let costs = (0..inputs.fields().len()).map(|input| split.cost(input));
        let (largest, buffer) = costs
            .clone()
            .map(|cost| cost.buffer)
            .enumerate()
            .max_by_key(|c| c.1)
            .unwrap_or_default();
        let name = inputs.field(largest).name();
        budget.check(format_args!("{place}: a page of column `{name}`"), shared + buffer)?;
        let bytes = (budget.work() - shared) / (budget.threads.min(4) + 1);
        let rows = costs.sum::<Cost>().rows_within(bytes, split.rows());
        Ok(Box::new(ranges(split.rows(), rows).map(move |range| {
            let (split, inputs, name) = (split.clone(), inputs.clone(), place.clone());
            let decode = Box::new(move || read_by_column(&*split, range, &inputs, &name, bytes));
            let rows = Stored::Chunk(Chunk { bytes: bytes + buffer, decode });
            Measured { piece: Piece { place: place.clone(), rows }, fill: 1.0, shared }
        })))
    }

    fn divide(&mut self, sample: &dyn Columns) {
        let Context { plan, budget, .. } = self.context;
        if self.divided.is_empty() && self.context.writes_columns() {
            // A dictionary pays best when its chunk is one batch.
            let (rows, batch) = (sample.rows(), sample.rows().min(BATCH_ROWS));
            let groups = groups::divide(plan, sample, |cost| {
                cost.rows_within(budget.batch() / 2, rows) >= batch
                    && cost.buffer <= budget.share() / 2
            });
            self.divided = groups.into_iter().map(|columns| self.context.group(columns)).collect();
        }
    }

    fn groups(&self) -> &[Arc<Group>] {
        if self.divided.is_empty() { std::slice::from_ref(&self.all) } else { &self.divided }
    }

    fn tasks_of(&self, slab: Vec<Piece>, shared: Vec<usize>) -> VecDeque<Task> {
        let Some(copies) = self.groups().iter().map(|_| copy(&slab)).collect::<Option<Vec<_>>>()
        else {
            return [self.task(slab, &self.all, &shared, true)].into();
        };
        let last = copies.len() - 1;
        let tasks = copies.into_iter().zip(self.groups()).enumerate();
        tasks.map(|(at, (slab, group))| self.task(slab, group, &shared, at == last)).collect()
    }

    fn task(
        &self,
        slab: Vec<Piece>,
        group: &Arc<Group>,
        shared: &[usize],
        ends_slab: bool,
    ) -> Task {
        let batch = self.context.budget.batch();
        let (mut held, mut peak, mut weight) = (0, 0, 0usize);
        for piece in &slab {
            let (buffer, bytes, row) = match &piece.rows {
                Stored::Chunk(chunk) => {
                    held += chunk.bytes;
                    (0, chunk.bytes.saturating_mul(group.columns.len()), 0)
                }
                Stored::Columns(split, range) => {
                    let cost = group.cost(&**split);
                    let bytes = cost.bytes.div_ceil(split.rows()).saturating_mul(range.len());
                    (cost.buffer, bytes, group.row_bytes(&**split))
                }
            };
            peak = peak.max(buffer + (bytes.min(batch) * EXPANSION).max(row));
            weight = weight.saturating_add(bytes);
        }
        let encoders = match self.context.encoding {
            Encoding::Rows(_) => 0,
            Encoding::Parquet(_) => {
                let count = self.context.written(group).len();
                let values = if held > 0 { held } else { weight }.saturating_mul(2);
                count * EMPTY_ENCODER_BYTES + values.min(count * ParquetFormat::ENCODER_BYTES)
            }
        };
        // One place's footer serves many slabs. Those of small files go with their slab's last task.
        let (&shared, others) = shared.split_last().unwrap_or((&0, &[]));
        let others = if ends_slab && held == 0 { others.iter().sum() } else { 0 };
        let bytes = peak.saturating_add(held + encoders + others);
        Task { slab, group: group.clone(), bytes, shared, ends_slab }
    }
}

/// The weights between which a slab's heaviest task is kept.
fn slab_bytes(context: &Context, is_whole: bool) -> Range<usize> {
    let (range, limit) = match context.encoding {
        Encoding::Parquet(_) if !is_whole => return COLUMNS_BYTES,
        Encoding::Parquet(_) => (ROW_GROUP_BYTES, context.budget.share()),
        Encoding::Rows(_) => (ROWS_BYTES, context.budget.share() / 2),
    };
    range.start.min(limit / 4)..range.end.min(limit)
}

fn chunk_bytes(context: &Context) -> usize {
    slab_bytes(context, true).start
}

fn ranges(rows: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(step).map(move |start| start..rows.min(start.saturating_add(step)))
}

/// Another copy of a slab, unless it can be decoded only once.
fn copy(slab: &[Piece]) -> Option<Vec<Piece>> {
    let pieces = slab.iter().map(|Piece { place, rows }| match rows {
        Stored::Columns(split, range) => Some(Piece {
            place: place.clone(),
            rows: Stored::Columns(split.clone(), range.clone()),
        }),
        Stored::Chunk(_) => None,
    });
    pieces.collect()
}

fn read_by_column(
    split: &dyn Columns,
    rows: Range<usize>,
    inputs: &SchemaRef,
    place: &str,
    batch_bytes: usize,
) -> Result<RecordBatch> {
    let batch_rows = rows.len();
    let columns = inputs.fields().iter().enumerate().map(|(input, field)| -> Result<ArrayRef> {
        let selection =
            Selection { columns: vec![input], rows: rows.clone(), batch_rows, batch_bytes };
        // Views and dictionaries would keep the reader's pages alive.
        let plain = logical_type(field.data_type());
        let copy = |batch: Result<RecordBatch>| {
            conform(batch?.column(0), &plain).map_err(|e| at(place, e))
        };
        let arrays: Vec<ArrayRef> = split.read(&selection)?.map(copy).collect::<Result<_>>()?;
        let arrays: Vec<&dyn Array> = arrays.iter().map(AsRef::as_ref).collect();
        concat(&arrays).map_err(|cause| at(place, cause))
    });
    unnamed(columns.collect::<Result<_>>()?, batch_rows).map_err(|cause| at(place, cause))
}

pub fn at(place: &str, cause: ArrowError) -> Error {
    Error::Table { place: place.to_owned(), message: cause.to_string() }
}
