//! What a worker does: decode some rows, compute some columns of them, and encode those.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, RecordBatch};

use super::budget::{Budget, row_bytes};
use super::groups::Group;
use super::schedule::at;
use super::{Limits, Watch};
use crate::column::{Content, Counts};
use crate::pipeline::{Computed, Plan};
use crate::table::{
    Chunk, ColumnChunks, ColumnEncoder, Columns, Encoder, ParquetFormat, Selection, Spool, Spooled,
    conform, conformed, guarded, weight,
};
use crate::{Error, Result};

/// The most rows in a batch, however thin they are.
pub const BATCH_ROWS: usize = 1 << 16;

/// How results become bytes.
pub enum Encoding {
    Parquet(Arc<ParquetFormat>),
    Rows(Encoder),
}

/// What all the tasks of a run share.
pub struct Context<'a> {
    pub plan: &'a Arc<Plan>,
    pub budget: &'a Budget,
    pub encoding: Encoding,
    pub spool: Arc<Spool>,
    /// Set once nobody wants the results.
    pub abandoned: AtomicBool,
    cancel: Option<&'a AtomicBool>,
    watch: Option<Watch<'a>>,
    batch_rows: usize,
    /// Held to compute a row that outgrows its task's share, so that there is one at a time. The
    /// holder is running and waits for nothing, so this cannot deadlock.
    outsize: Mutex<()>,
}

impl<'a> Context<'a> {
    pub fn new(
        plan: &'a Arc<Plan>,
        budget: &'a Budget,
        limits: &Limits<'a>,
        encoding: Encoding,
        spool: Arc<Spool>,
    ) -> Self {
        let batch_rows = limits.batch_rows.unwrap_or(BATCH_ROWS).clamp(1, BATCH_ROWS);
        let (abandoned, outsize) = Default::default();
        Self {
            plan,
            budget,
            encoding,
            spool,
            abandoned,
            cancel: limits.cancel,
            watch: limits.watch,
            batch_rows,
            outsize,
        }
    }

    pub fn check_wanted(&self) -> Result<()> {
        if self.abandoned.load(Relaxed) || self.cancel.is_some_and(|cancel| cancel.load(Relaxed)) {
            return Err(Error::Interrupted);
        }
        Ok(())
    }

    /// Whether each result is encoded apart from the others.
    pub fn writes_columns(&self) -> bool {
        matches!(self.encoding, Encoding::Parquet(_)) && !self.plan.is_merged()
    }

    pub fn group(&self, columns: Vec<usize>) -> Arc<Group> {
        Group::new(self.plan, columns, self.writes_columns() && self.watch.is_none())
    }

    /// The output columns that a group's results become.
    pub fn written<'g>(&self, group: &'g Group) -> Cow<'g, [usize]> {
        if self.plan.is_merged() {
            (0..self.plan.output_schema().fields().len()).collect()
        } else {
            Cow::Borrowed(&group.columns)
        }
    }
}

/// Consecutive rows of one place.
pub struct Piece {
    pub place: Arc<str>,
    pub rows: Stored,
}

pub enum Stored {
    Chunk(Chunk),
    Columns(Arc<dyn Columns>, Range<usize>),
}

impl Piece {
    pub fn is_chunk(&self) -> bool {
        matches!(self.rows, Stored::Chunk(_))
    }
}

/// One group of columns on one slab of rows.
pub struct Task {
    pub slab: Vec<Piece>,
    pub group: Arc<Group>,
    /// About the most that it holds.
    pub bytes: usize,
    /// What its source holds meanwhile, once for all tasks.
    pub shared: usize,
    pub ends_slab: bool,
}

/// What a task leaves.
pub struct Done {
    /// A bad value's row is counted from the end of what was `read`.
    pub output: Result<Output>,
    /// The rows completed in each piece that was begun.
    pub read: Vec<(Arc<str>, usize)>,
    pub counts: Vec<(usize, Counts)>,
    pub ends_slab: bool,
}

/// A task's results in the run's [`Encoding`]. With no rows it is empty.
#[derive(Default)]
pub struct Output {
    pub chunks: Vec<ColumnChunks>,
    /// The bytes of each batch, and its rows.
    pub batches: Vec<(Spooled, usize)>,
}

impl Task {
    pub fn run(self, context: &Context) -> Done {
        let mut worker = Worker {
            context,
            group: &self.group,
            share: self.bytes.min(context.budget.work()).max(context.budget.share()),
            place: "".into(),
            rows: 0,
            most_rows: context.batch_rows,
            counts: Vec::new(),
            columns: None,
            batches: Vec::new(),
        };
        let mut read = Vec::with_capacity(self.slab.len());
        let outcome = self.slab.into_iter().try_for_each(|Piece { place, rows }| {
            (worker.place, worker.rows) = (place.clone(), 0);
            let outcome = worker.read(rows);
            read.push((place, worker.rows));
            outcome
        });
        let Worker { counts, columns, batches, .. } = worker;
        let chunks = outcome.and_then(|()| columns.map_or(Ok(Vec::new()), ColumnEncoder::finish));
        let output = chunks.map(|chunks| Output { chunks, batches });
        Done { output, read, counts, ends_slab: self.ends_slab }
    }
}

struct Worker<'a> {
    context: &'a Context<'a>,
    group: &'a Group,
    share: usize,
    place: Arc<str>,
    /// The rows completed in the present piece.
    rows: usize,
    /// Lowered when a batch finds no room, since the next would find none either.
    most_rows: usize,
    counts: Vec<(usize, Counts)>,
    columns: Option<ColumnEncoder>,
    batches: Vec<(Spooled, usize)>,
}

impl Worker<'_> {
    fn read(&mut self, rows: Stored) -> Result<()> {
        self.context.check_wanted()?;
        let (split, rows) = match rows {
            Stored::Chunk(chunk) => return self.feed(&guarded(&self.place, chunk.decode)?),
            Stored::Columns(split, rows) => (split, rows),
        };
        let (budget, columns) = (self.context.budget, self.group.inputs.clone());
        // Batches vary around the average, and one that is too heavy would be cut in two.
        let weights: Vec<_> = columns.iter().map(|&at| split.cost(at).bytes / 7 * 8).collect();
        let most = split.rows().div_ceil(self.group.batches(&weights, split.rows(), budget));
        let batch_rows = even_step(rows.len(), most.min(BATCH_ROWS));
        let selection = Selection { columns, rows, batch_rows, batch_bytes: 2 * budget.batch() };
        split.read(&selection)?.try_for_each(|batch| self.feed(&batch?))
    }

    /// Computes and encodes a batch, in as many slices as it takes for each to fit.
    fn feed(&mut self, batch: &RecordBatch) -> Result<()> {
        self.context.check_wanted()?;
        let (rows, budget) = (batch.num_rows(), self.context.budget);
        let weights: Vec<_> = batch.columns().iter().map(|array| weight(array)).collect();
        match rows {
            0 => return Ok(()),
            1 => return self.compute_row(batch, row_bytes(weights.into_iter())),
            _ => {}
        }
        let mut slices =
            rows.div_ceil(self.most_rows).max(self.group.batches(&weights, rows, budget));
        if slices == 1 {
            match self.compute(batch, budget.share() / 2) {
                Err(Error::NoRoom { .. }) => (slices, self.most_rows) = (2, rows.div_ceil(2)),
                outcome => return outcome,
            }
        }
        let step = rows.div_ceil(slices);
        let mut starts = (0..rows).step_by(step);
        starts.try_for_each(|start| self.feed(&batch.slice(start, step.min(rows - start))))
    }

    /// Computes a row that may take `bytes`: alone, if it outgrows the task's share.
    fn compute_row(&mut self, row: &RecordBatch, bytes: usize) -> Result<()> {
        let Context { budget, outsize, .. } = self.context;
        if bytes <= self.share {
            match self.compute(row, budget.share() / 2) {
                Err(Error::NoRoom { .. }) => {}
                outcome => return outcome,
            }
        }
        let place = self.place.clone();
        budget.check_row(&place, bytes)?;
        let _alone = outsize.lock();
        self.compute(row, budget.work()).map_err(|error| match error {
            Error::NoRoom { feature, bytes } => {
                budget.refusal(format_args!("{place}: one row of feature `{feature}`"), bytes)
            }
            other => other,
        })
    }

    fn compute(&mut self, batch: &RecordBatch, room: usize) -> Result<()> {
        let rows = batch.num_rows();
        let Computed { columns, counts } = self.group.part.run(batch.columns(), rows, room)?;
        if let Some(watch) = self.context.watch {
            self.group.columns.iter().zip(&columns).for_each(|(&at, array)| watch(at, array));
        }
        self.encode(columns, rows)?;
        self.rows += rows;
        self.counts.extend(counts);
        if self.counts.len() > 16 * self.group.columns.len() + 1024 {
            self.merge_counts();
        }
        Ok(())
    }

    fn merge_counts(&mut self) {
        self.counts.sort_by_key(|(feature, _)| *feature);
        self.counts.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            if is_same {
                kept.1 += std::mem::take(&mut next.1);
            }
            is_same
        });
    }

    fn encode(&mut self, mut columns: Vec<ArrayRef>, rows: usize) -> Result<()> {
        let Context { plan, encoding, spool, .. } = self.context;
        if plan.is_merged() {
            for (array, planned) in columns.iter_mut().zip(plan.columns()) {
                if planned.content == Content::Reserve {
                    *array = conform(array, planned.field.data_type())
                        .map_err(|e| at(&self.place, e))?;
                }
            }
            columns = plan.assemble(columns, rows)?.columns().to_vec();
        }
        match encoding {
            Encoding::Parquet(format) => match &mut self.columns {
                Some(encoder) => encoder.write(&columns),
                none => {
                    none.insert(format.encoder(&self.context.written(self.group))?).write(&columns)
                }
            },
            Encoding::Rows(encode) => {
                let batch = conformed(&columns, rows, plan.output_schema());
                let mut bytes = Vec::new();
                encode(&batch.map_err(|cause| at(&self.place, cause))?, &mut bytes)?;
                bytes.shrink_to_fit();
                let kept = spool.keep(bytes.into()).map_err(|e| Error::Refused(e.to_string()))?;
                self.batches.push((kept, rows));
                Ok(())
            }
        }
    }
}

/// The step, at most `most`, that covers `rows` in equal parts.
fn even_step(rows: usize, most: usize) -> usize {
    rows.div_ceil(rows.div_ceil(most).max(1)).max(1)
}
