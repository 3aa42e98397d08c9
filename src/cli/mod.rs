//! The `featgen` command: flags in, text out.

mod args;
mod bench;
mod check;
mod completions;
mod debug;
mod diff;
mod fit;
mod run;
mod schema;
mod terminal;

use std::ffi::OsString;
use std::panic;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::Parser;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};

use crate::{Error, Result};
use terminal::say;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
/// As a shell reports Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Feature generation for recommendation and search models, from PyFG's fg.json.
#[derive(Parser)]
#[command(name = "featgen", bin_name = "featgen", version)]
enum Command {
    Run(run::Run),
    Check(check::Check),
    Schema(schema::Schema),
    Debug(debug::Debug),
    Bench(bench::BenchArgs),
    Diff(diff::DiffArgs),
    Fit(fit::FitArgs),
    Completions(completions::Completions),
}

impl Command {
    /// Gives the exit status.
    fn execute(self) -> Result<u8> {
        match self {
            Self::Run(run) => run.execute(),
            Self::Check(check) => check.execute(),
            Self::Schema(schema) => schema.execute(),
            Self::Debug(debug) => debug.execute(),
            Self::Bench(bench) => bench.execute(),
            Self::Diff(diff) => diff.execute(),
            Self::Fit(fit) => fit.execute(),
            Self::Completions(completions) => completions.execute(),
        }
    }
}

/// Runs the command line `args`, the program's name first, and gives the exit status.
///
/// It takes over the process's panic hook and signal handlers, so call it only as a program's `main`.
pub fn main(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let command = match Command::try_parse_from(args) {
        Ok(command) => command,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { WRONG_USAGE } else { 0 };
        }
    };
    // A library that panics on corrupt bytes is caught where it is called, and reported as an error.
    if std::env::var_os("FEATGEN_BACKTRACE").is_none() {
        panic::set_hook(Box::new(|_| {}));
    }
    // With a handler, a write past `ulimit -f` fails as on a full disk. Without, it kills the process.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)));
    match panic::catch_unwind(panic::AssertUnwindSafe(|| command.execute())) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            say(format_args!("error: {error}"));
            if matches!(error, Error::Interrupted) { INTERRUPTED } else { FAILED }
        }
        Err(panic) => {
            let cause = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            say(format_args!(
                "error: a fault in featgen itself: {}",
                cause.unwrap_or("no message")
            ));
            say(
                "Please report it, with what the command prints when FEATGEN_BACKTRACE=1 and RUST_BACKTRACE=1 are set.",
            );
            FAILED
        }
    }
}

/// A flag that Ctrl-C or `kill` sets, so that a command can tidy up. A second signal ends it at once.
fn interruption() -> Arc<AtomicBool> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // If this fails the signal keeps its default, after which nothing is half written either.
        let _ = signal_hook::flag::register_conditional_shutdown(
            signal,
            INTERRUPTED.into(),
            flag.clone(),
        );
        let _ = signal_hook::flag::register(signal, flag.clone());
    }
    flag
}
