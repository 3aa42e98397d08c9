//! Runs a pipeline from a source into a sink: on every thread, in order, within a memory budget.
//!
//! The calling thread coordinates. It turns the source's splits into tasks, admits them as the
//! budget allows, and writes their results in order. A task decodes, computes and encodes.

mod budget;
mod groups;
mod ordered;
mod schedule;
mod task;

use std::ops::AddAssign;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_array::ArrayRef;

use self::budget::Budget;
use self::ordered::Ordered;
use self::schedule::Schedule;
use self::task::{Context, Done, Encoding, Output};
use crate::column::{Content, Counts};
use crate::pipeline::{Pipeline, Plan};
use crate::table::{
    Compression, Encoded, IpcSink, ParquetFormat, ParquetSink, RowSink, Sink, Source, Spool,
};
use crate::{Error, Result};

/// What a run may use, and how it is watched and stopped.
pub struct Limits<'a> {
    /// How many threads compute. With one, that is the calling thread.
    pub threads: usize,
    /// The bytes that the whole process may hold.
    pub memory: usize,
    /// The most rows in a batch.
    pub batch_rows: Option<usize>,
    /// Stops the run soon after it is set.
    pub cancel: Option<&'a AtomicBool>,
    /// Is told how many more rows have been written.
    pub progress: Option<&'a (dyn Fn(u64) + Sync)>,
    /// Sees every computed column.
    pub watch: Option<Watch<'a>>,
}

/// Is given a position in [`Plan::columns`] and that column of one batch, in any layout of its
/// type. Workers call it, in any order, once for each batch, and before features are merged.
pub type Watch<'a> = &'a (dyn Fn(usize, &ArrayRef) + Sync);

/// What a run did.
#[derive(Debug, Default)]
pub struct Totals {
    /// The rows written.
    pub rows: u64,
    /// The counts of each feature, as far as the last that has any.
    pub counts: Vec<Counts>,
}

impl Totals {
    fn count(&mut self, counts: impl IntoIterator<Item = (usize, Counts)>) {
        for (feature, counts) in counts {
            if self.counts.len() <= feature {
                self.counts.resize_with(feature + 1, Counts::default);
            }
            self.counts[feature] += counts;
        }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.count(other.counts.into_iter().enumerate());
    }
}

/// Computes the features of every row of `source`, and completes `sink` with them.
pub fn run(
    pipeline: &Pipeline,
    source: &dyn Source,
    sink: Sink,
    limits: &Limits,
) -> Result<Totals> {
    let plan = pipeline.bind(&source.schema())?;
    let sink_bytes = if let Sink::Rows(sink) = &sink { sink.buffer_bytes() } else { 0 };
    let budget =
        Budget::new(limits, plan.columns().len(), pipeline.resources().memory(), sink_bytes)?;
    let flow = Flow { plan, source, limits, budget };
    let beside =
        |path: &Path| path.parent().filter(|p| p.is_dir()).unwrap_or(".".as_ref()).to_owned();
    match sink {
        Sink::ParquetFile(path, compression) => {
            flow.to_parquet(path, &beside(path), compression, |f| ParquetSink::file(f, path))
        }
        Sink::ParquetParts(path, compression) => flow.to_parquet(path, path, compression, |f| {
            ParquetSink::parts(f, path, flow.budget.part_footer())
        }),
        Sink::Arrow(path) => {
            flow.to_rows(&mut IpcSink::create(path, flow.plan.output_schema())?, &beside(path))
        }
        Sink::Rows(sink) => flow.to_rows(sink, &std::env::temp_dir()),
    }
}

struct Flow<'a> {
    plan: Arc<Plan>,
    source: &'a dyn Source,
    limits: &'a Limits<'a>,
    budget: Budget,
}

impl Flow<'_> {
    fn to_parquet(
        &self,
        path: &Path,
        scratch: &Path,
        compression: Compression,
        sink: impl FnOnce(Arc<ParquetFormat>) -> ParquetSink,
    ) -> Result<Totals> {
        let spool = Spool::new(self.budget.spool(), scratch);
        let columns = self.plan.columns().iter();
        let reserves = columns.take_while(|column| column.content == Content::Reserve).count();
        let schema = self.plan.output_schema().clone();
        let format =
            Arc::new(ParquetFormat::new(path, schema, reserves, compression, spool.clone()));
        let mut sink = sink(format.clone());
        let totals = self.drive(Encoding::Parquet(format), spool, |results| {
            while let Some(first) = results.next()? {
                if first.chunks.is_empty() {
                    continue;
                }
                let mut first = Some(first);
                sink.write(|| match first.take() {
                    Some(first) => Ok(first.chunks),
                    None => Ok(results.next()?.expect("a slab has every column").chunks),
                })?;
                self.budget.check_output_footer(path, sink.footer_bytes())?;
                results.tasks.set_aside(sink.footer_bytes());
            }
            Ok(())
        })?;
        sink.finish().map(|()| totals)
    }

    fn to_rows(&self, sink: &mut dyn RowSink, scratch: &Path) -> Result<Totals> {
        let spool = Spool::new(self.budget.spool(), scratch);
        let totals = self.drive(Encoding::Rows(sink.encoder()), spool, |results| {
            while let Some(output) = results.next()? {
                for (bytes, rows) in output.batches {
                    let bytes = bytes.take().map_err(|cause| Error::file(scratch, cause))?;
                    sink.write(Encoded { bytes: bytes.into(), rows })?;
                }
            }
            Ok(())
        })?;
        sink.finish().map(|()| totals)
    }

    /// Starts the tasks, and lets `write` draw their results.
    fn drive(
        &self,
        encoding: Encoding,
        spool: Arc<Spool>,
        write: impl FnOnce(&mut Results) -> Result<()>,
    ) -> Result<Totals> {
        let context = Context::new(&self.plan, &self.budget, self.limits, encoding, spool);
        let schedule = Schedule::new(self.source, &context)?;
        ordered::with_workers(schedule, &context, |tasks| {
            let progress = self.limits.progress;
            let mut results =
                Results { tasks, progress, totals: Totals::default(), position: None };
            write(&mut results).map(|()| results.totals)
        })
    }
}

/// The tasks' outputs in order, counted as they pass.
struct Results<'a, 'b> {
    tasks: &'a mut Ordered<'b>,
    progress: Option<&'a (dyn Fn(u64) + Sync)>,
    totals: Totals,
    /// The place being read, and how many of its rows are done. Text files know that only now.
    position: Option<(Arc<str>, u64)>,
}

impl Results<'_, '_> {
    fn next(&mut self) -> Result<Option<Output>> {
        let Some(Done { output, read, counts, ends_slab }) = self.tasks.next()? else {
            return Ok(None);
        };
        if ends_slab || output.is_err() {
            read.into_iter().for_each(|(place, rows)| self.advance(place, rows as u64));
        }
        self.totals.count(counts);
        output.map(Some).map_err(|mut error| {
            if let (Error::Value(value), Some((place, rows))) = (&mut error, &self.position) {
                value.file = Some(place.to_string());
                value.row += rows;
            }
            error
        })
    }

    fn advance(&mut self, place: Arc<str>, rows: u64) {
        let before = self.position.take().filter(|(last, _)| *last == place).map_or(0, |p| p.1);
        self.position = Some((place, before + rows));
        self.totals.rows += rows;
        self.progress.inspect(|progress| progress(rows));
    }
}
