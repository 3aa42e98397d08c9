//! `featgen.run` and the `featgen` command.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::ValueEnum;
use featgen::{Compression, Job, Link, Options, Report, TextOptions};
use pyo3::prelude::*;
use serde::Deserialize;

use crate::engine::Config;
use crate::errors::{OrRaise, plain, refusal};

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// What `featgen.run` passes in JSON.
#[derive(Deserialize)]
struct Choices {
    options: Options,
    text: TextOptions,
    partitions: Vec<String>,
    compression: String,
    resume: bool,
    force_delete_output_table: bool,
    memory: Option<usize>,
    batch_size: Option<usize>,
    connections: Option<usize>,
}

/// Gives the report, and its warnings as text.
#[pyfunction]
pub fn run<'py>(
    py: Python<'py>,
    config: &Config,
    input: PathBuf,
    output: PathBuf,
    report: Option<PathBuf>,
    choices: &str,
) -> PyResult<(Bound<'py, PyAny>, Vec<String>)> {
    let choices: Choices = serde_json::from_str(choices).map_err(refusal)?;
    let partitions = choices.partitions.iter().map(|selector| {
        selector.parse().map_err(|cause| refusal(format!("partition `{selector}`: {cause}")))
    });
    let codec = &choices.compression;
    let job = Job {
        options: choices.options,
        text: choices.text,
        partitions: partitions.collect::<PyResult<_>>()?,
        compression: Compression::from_str(codec, false)
            .map_err(|_| refusal(format!("compression is snappy, zstd or none, not `{codec}`")))?,
        resume: choices.resume,
        force_delete_output_table: choices.force_delete_output_table,
        memory_mb: choices.memory.unwrap_or(Job::DEFAULT_MEMORY_MB),
        batch_size: choices.batch_size,
        connections: choices.connections.unwrap_or(Link::DEFAULT_CONNECTIONS),
        report,
        ..Job::new(config.0.clone(), input, output)
    };
    let report = py.detach(|| run_watching_signals(&job))?.or_raise(py)?;
    Ok((plain(py, &report)?, report.warnings.iter().map(ToString::to_string).collect()))
}

/// Python runs its handlers only when asked, and only on the caller's thread, so the job gets another.
fn run_watching_signals(job: &Job) -> PyResult<featgen::Result<Report>> {
    std::thread::scope(|scope| {
        let (alive, ended) = mpsc::channel::<()>();
        let worker = std::thread::Builder::new().spawn_scoped(scope, move || {
            let _alive = alive;
            job.run()
        })?;
        while ended.recv_timeout(SIGNAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            Python::attach(|py| py.check_signals())
                .inspect_err(|_| job.cancel.store(true, Ordering::Relaxed))?;
        }
        Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

#[pyfunction]
pub fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| featgen::cli::main(arguments))
}
