//! One pass over the table. Threads share out the features, and each feature gets its rows in order.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use rayon::prelude::*;

use super::counter::Counter;
use super::goal::Goal;
use super::learner::{Learner, SKETCH_BYTES};
use crate::inspect::Table;
use crate::inspect::share::{Position, Share, in_slices};
use crate::table::{Columns, Effort, Request, Rows, Source, Split, Spool, guarded};
use crate::{Error, Pipeline, Result};

const MB: usize = 1 << 20;
/// The program, its threads' stacks, and each feature's config and plan.
const PROCESS_BYTES: usize = 24 * MB;
const THREAD_BYTES: usize = 4 * MB;
const FEATURE_BYTES: usize = 24 << 10;
/// The least that is worth sharing out.
const LEAST_FREE: usize = 24 * MB;

pub struct Pass<'a> {
    effort: Effort<'a>,
    /// Of this a third is for counting words, a third for batches, and a third is the allocator's.
    free: usize,
}

/// A split that any number of threads can read.
enum Ready {
    Batch(RecordBatch),
    Columns(Arc<dyn Columns>),
}

impl<'a> Pass<'a> {
    pub fn new(pipeline: &Pipeline, effort: Effort<'a>, memory: usize) -> Result<Self> {
        let threads = effort.threads.min(memory / (8 * THREAD_BYTES)).max(1);
        let (features, written) = (pipeline.features(), |f: &&crate::Feature| f.written);
        let fixed = PROCESS_BYTES
            + THREAD_BYTES * threads
            + FEATURE_BYTES * features.len()
            + SKETCH_BYTES * features.iter().filter(written).count()
            + pipeline.resources().memory();
        match memory.checked_sub(fixed) {
            Some(free @ LEAST_FREE..) => Ok(Self { effort: Effort { threads, ..effort }, free }),
            _ => Err(Error::Refused(format!(
                "fitting these features needs more than --memory {}; --memory {} would do",
                memory / MB,
                (fixed + LEAST_FREE).div_ceil(28 * MB) * 32
            ))),
        }
    }

    /// What one feature's results may take, once the pass is over.
    pub fn result_room(&self) -> usize {
        self.free / 4
    }

    /// Gives the number of rows, and a learner for each written feature in the config's order.
    pub fn run(
        &self,
        pipeline: &Pipeline,
        table: &Table,
        goal: impl Fn(usize) -> Goal,
    ) -> Result<(u64, Vec<Learner>)> {
        let (plan, threads) = (table.plan(pipeline)?, self.effort.threads);
        let features =
            plan.columns().iter().enumerate().filter_map(|(at, c)| Some((c.feature?, at)));
        let mut features: Vec<(usize, usize)> = features.collect();
        features.sort_unstable();
        let counts =
            |&&(at, _): &&(usize, usize)| matches!(goal(at), Goal::Bm25 | Goal::Vocabulary { .. });
        let room = self.free / 3 / features.iter().filter(counts).count().max(1);
        let spool = Spool::new(0, &std::env::temp_dir());
        let learner = |(at, column)| {
            let counter = Counter::new(room, spool.clone());
            (
                Share::new(&plan, &[column]),
                Learner::new(at, goal(at), pipeline.settings().dialect, counter),
            )
        };
        let mut learners: Vec<(Share, Learner)> = features.into_iter().map(learner).collect();

        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool =
            pool.map_err(|cause| Error::Refused(format!("cannot start threads: {cause}")))?;
        let request = Request {
            columns: plan.inputs().to_vec(),
            chunk_bytes: self.batch_bytes(),
            buffer_bytes: self.free / 12,
        };
        let mut splits = table.rows.splits(&request)?.fuse();
        let (mut total, mut position) = (0, Position::default());
        loop {
            let window: Vec<Split> = splits.by_ref().take(2 * threads).collect::<Result<_>>()?;
            if window.is_empty() {
                return Ok((total, learners.into_iter().map(|(_, learner)| learner).collect()));
            }
            let mut ready = Vec::new();
            for decoded in pool.install(|| window.into_par_iter().map(decoded).collect::<Vec<_>>())
            {
                let (place, rows, split) = decoded?;
                total += rows as u64;
                ready.push((position.advance(&place, rows), place, split));
            }
            let learn = |(share, learner): &mut (Share, Learner)| {
                let mut splits = ready.iter();
                splits.try_for_each(|(before, place, split)| {
                    self.read(share, learner, split, (place, *before))
                })
            };
            let all = || learners.par_iter_mut().with_max_len(1).map(learn).collect::<Vec<_>>();
            pool.install(all).into_iter().collect::<Result<()>>()?;
        }
    }

    /// Computing a batch takes several times its bytes.
    fn batch_bytes(&self) -> usize {
        (self.free / 3 / self.effort.threads / 16).min(4 * MB)
    }

    fn read(
        &self,
        share: &Share,
        learner: &mut Learner,
        split: &Ready,
        (place, start): (&str, u64),
    ) -> Result<()> {
        let mut compute = |arrays: &[ArrayRef], rows| {
            self.effort.check()?;
            let outcome = share.part.observe(arrays, rows, 8 * self.batch_bytes(), learner);
            match (outcome, learner.seen.take()) {
                // Only the output found no room, and nobody wants that.
                (Ok(_) | Err(Error::NoRoom { .. }), Some(seen)) => {
                    seen.map_err(|cause| Error::file(&std::env::temp_dir(), cause))
                }
                (outcome, _) => outcome.map(drop),
            }
        };
        match split {
            Ready::Batch(batch) => {
                in_slices((&share.arrays(batch), batch.num_rows()), (place, start), &mut compute)
            }
            Ready::Columns(columns) => {
                let mut before = start;
                share.read(&**columns, self.batch_bytes())?.try_for_each(|batch| {
                    let batch = batch?;
                    in_slices((batch.columns(), batch.num_rows()), (place, before), &mut compute)
                        .map(|()| before += batch.num_rows() as u64)
                })
            }
        }
    }
}

/// The split's place, its number of rows, and those rows.
fn decoded(Split { place, rows }: Split) -> Result<(Arc<str>, usize, Ready)> {
    match rows {
        Rows::Columns(columns) => Ok((place, columns.rows(), Ready::Columns(columns))),
        Rows::Chunk(chunk) => guarded(&place, chunk.decode)
            .map(|batch| (place, batch.num_rows(), Ready::Batch(batch))),
    }
}
