//! A run from one table into another: every check, then the rows, then publishing.

pub(crate) mod flow;
pub(crate) mod publish;
pub(crate) mod report;
mod to_directory;
mod to_file;
mod to_tunnel;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use flow::{Limits, Totals};
pub use report::{
    Bar, Concern, ConcernKind, Distribution, Event, FeatureReport, PartitionReport, Report,
};
use report::{Distributions, ReportFile};

use crate::table::{
    Compression, Effort, Input, Link, Location, Selector, Sink, Source, TextOptions,
};
use crate::{Config, Error, Options, Pipeline, Result};

/// Generates features from one table into another, on every core and within a memory budget.
#[derive(Debug, Clone)]
pub struct Job {
    /// The features.
    pub config: Config,
    /// A file, a directory of files, or `odps://PROJECT/tables/TABLE`.
    pub input: PathBuf,
    /// A file, a directory for Parquet in the input's partitions, or `odps://PROJECT/tables/TABLE`.
    pub output: PathBuf,
    /// Which features, in which form, and on how many threads.
    pub options: Options,
    /// The partitions to read; all if this is empty.
    pub partitions: Vec<Selector>,
    /// How CSV and JSON Lines are read.
    pub text: TextOptions,
    /// The codec of Parquet output.
    pub compression: Compression,
    /// Skips partitions that were made from the same config, resources, options and files.
    pub resume: bool,
    /// Drops all of the output's partitions, once the new ones are ready. A MaxCompute table is
    /// dropped and created again before any are written, but after a trial of every row.
    pub force_delete_output_table: bool,
    /// The memory that the process stays within.
    pub memory_mb: usize,
    /// The most requests to MaxCompute at once, in each direction.
    pub connections: usize,
    /// The most rows in a batch.
    pub batch_size: Option<usize>,
    /// A file for the report: `.json`, or `.html` for a page that also shows distributions.
    pub report: Option<PathBuf>,
    /// Setting this stops the job soon, with nothing half written.
    pub cancel: Arc<AtomicBool>,
}

impl Job {
    /// The default of [`Self::memory_mb`].
    pub const DEFAULT_MEMORY_MB: usize = 1024;

    /// A job with the default of every option.
    pub fn new(config: Config, input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self {
            config,
            input: input.into(),
            output: output.into(),
            options: Options::default(),
            partitions: Vec::new(),
            text: TextOptions::default(),
            compression: Compression::default(),
            resume: false,
            force_delete_output_table: false,
            memory_mb: Self::DEFAULT_MEMORY_MB,
            connections: Link::DEFAULT_CONNECTIONS,
            batch_size: None,
            report: None,
            cancel: Arc::default(),
        }
    }

    /// Runs the job. If it fails, each file or partition of the output is whole: the old or the new.
    pub fn run(&self) -> Result<Report> {
        self.run_observed(&|_| {})
    }

    /// The same, telling `observe` how it goes.
    pub fn run_observed(&self, observe: &(dyn Fn(Event) + Sync)) -> Result<Report> {
        let start = Instant::now();
        let pipeline = &Pipeline::new(&self.config, self.options.clone())?;
        pipeline.warnings().iter().for_each(|warning| observe(Event::Warning(warning)));
        let output = Location::output(&self.output)?;
        let file = self.report.as_ref().map(|path| ReportFile::prepare(self, path)).transpose()?;
        let page = file.as_ref().filter(|file| file.is_page);
        let distributions = page.map(|_| Distributions::new(pipeline.features().len()));
        let distributions = distributions.as_ref();
        observe(Event::Opening);
        let effort = Effort { threads: self.options.thread_count(), cancel: Some(&self.cancel) };
        let totals = Totals::default();
        let mut run = Run { job: self, pipeline, effort, observe, totals, distributions };
        let partitions = run.linked(|run, link| run.write(output, link))?;
        let report = Report {
            featgen: env!("CARGO_PKG_VERSION"),
            rows: run.totals.rows,
            seconds: start.elapsed().as_secs_f64(),
            partitions,
            features: FeatureReport::all(pipeline, run.totals.counts, distributions),
            warnings: pipeline.warnings().to_vec(),
        };
        file.map_or(Ok(()), |file| file.write(&report)).map(|()| report)
    }
}

/// A job under way.
struct Run<'a> {
    job: &'a Job,
    pipeline: &'a Pipeline,
    effort: Effort<'a>,
    observe: &'a (dyn Fn(Event) + Sync),
    totals: Totals,
    distributions: Option<&'a Distributions>,
}

impl Run<'_> {
    fn write(&mut self, output: Location, link: &Link) -> Result<Vec<PartitionReport>> {
        let job = self.job;
        let is_remote = |place: &Location| matches!(place, Location::Odps(_));
        let is_local = !is_remote(&output) && !is_remote(&Location::input(&job.input)?);
        if job.resume && !is_local {
            let cause = "--resume needs files on both sides: a MaxCompute table has no manifest";
            return Err(Error::Refused(cause.into()));
        }
        let input = || {
            let input = Input::find_over(link, &job.input, &job.partitions)?;
            if is_local {
                publish::keep_apart(&job.input, &input, &job.output)?;
            }
            Ok::<_, Error>(input)
        };
        match output {
            Location::File(path, format) => {
                self.write_file(&input()?, &path, format).map(|()| Vec::new())
            }
            Location::Directory(path) => self.write_directory(input()?, &path),
            Location::Odps(address) => self.write_tunnel(&address, link),
        }
    }

    /// With nobody watching.
    fn limits(&self) -> Limits<'_> {
        Limits {
            threads: self.effort.threads,
            memory: self.job.memory_mb.saturating_mul(1 << 20),
            batch_rows: self.job.batch_size,
            cancel: self.effort.cancel,
            watch: None,
            progress: None,
        }
    }

    /// Computes all of a source into a sink, and gives the number of rows.
    fn pour(&mut self, source: &dyn Source, sink: Sink) -> Result<u64> {
        let observe = self.observe;
        let (plan, distributions) = (self.pipeline.bind(&source.schema())?, self.distributions);
        let watch = distributions
            .map(|all| move |at: usize, array: &_| all.add(&plan.columns()[at], array));
        let limits = Limits {
            watch: watch.as_ref().map(|watch| watch as _),
            progress: Some(&|rows| observe(Event::Rows(rows))),
            ..self.limits()
        };
        let totals = flow::run(self.pipeline, source, sink, &limits)?;
        let rows = totals.rows;
        self.totals += totals;
        Ok(rows)
    }
}
