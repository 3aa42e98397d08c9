//! How `--memory` is shared out.

use std::fmt::Display;
use std::path::Path;

use super::Limits;
use crate::{Error, Result};

const MB: usize = 1 << 20;

/// The program's code and the allocator's own tables.
const PROCESS_BYTES: usize = 24 * MB;

/// A thread's stack, and the partly used pages that the allocator keeps for it.
const THREAD_BYTES: usize = 4 * MB;

/// A feature's config and plan.
const FEATURE_BYTES: usize = 16 << 10;

/// What may be kept for each column of a run that is watched.
const WATCHED_BYTES: usize = 64 << 10;

/// The least that is worth sharing out.
const LEAST_FREE: usize = 16 * MB;

/// What computing and encoding a batch holds, as a multiple of the batch's weight.
pub const EXPANSION: usize = 12;

/// How much more than that one input can take while it is worked on. The worst case is text split
/// into short values, each of which gets a view, a result and Parquet's levels.
const SPLITTING: usize = 3;

/// With more of one input in a batch, what is made from it no longer fits in the processor's cache.
const INPUT_BYTES: usize = 2 * MB;

/// Of what the process does not need merely to exist, half is for tasks, footers and the source's
/// buffers, and a sixth for output that waits. The last third is the allocator's slack.
#[derive(Debug)]
pub struct Budget {
    /// Fewer than were asked for, if the memory would go on the threads themselves.
    pub threads: usize,
    memory: usize,
    free: usize,
}

impl Budget {
    pub fn new(limits: &Limits, features: usize, resources: usize, sink: usize) -> Result<Self> {
        let memory = limits.memory;
        let threads = limits.threads.min(memory / (4 * THREAD_BYTES)).max(1);
        let feature = FEATURE_BYTES + limits.watch.map_or(0, |_| WATCHED_BYTES);
        let program = PROCESS_BYTES + feature * features;
        let fixed = program + THREAD_BYTES * threads + resources + sink;
        if memory < fixed + LEAST_FREE {
            let parts =
                [("the config's resource files", resources), ("the output's buffers", sink)];
            let others = parts.iter().filter(|part| part.1 >= MB);
            let others: String =
                others.map(|(what, n)| format!(" and {what} {} MB", n / MB)).collect();
            let enough = program + resources + sink + LEAST_FREE;
            let enough = enough + (THREAD_BYTES * limits.threads).min(enough / 3).max(THREAD_BYTES);
            let need = format!("featgen and its config take {} MB{others}", program / MB);
            return Err(too_little(need, memory, enough));
        }
        Ok(Self { threads, memory, free: memory - fixed })
    }

    /// What all tasks together may hold.
    pub fn work(&self) -> usize {
        self.free / 2
    }

    /// What one task aims to stay within, so that each thread has another ready when it ends.
    pub fn share(&self) -> usize {
        self.work() / (2 * self.threads)
    }

    /// The most that a batch weighs.
    pub fn batch(&self) -> usize {
        (self.share() / EXPANSION).min(16 * MB)
    }

    /// The most that one input of a batch weighs.
    pub fn input(&self) -> usize {
        (self.batch() / SPLITTING).min(INPUT_BYTES)
    }

    /// What a source of rows may read ahead.
    pub fn source(&self) -> usize {
        self.work() / 3
    }

    /// What encoded output may hold while it waits.
    pub fn spool(&self) -> usize {
        self.free / 6
    }

    /// What the footer of a part file may hold.
    pub fn part_footer(&self) -> usize {
        self.work() / 8
    }

    /// Fails if something that cannot be divided takes more than all tasks together may.
    pub fn check(&self, what: impl Display, bytes: usize) -> Result<()> {
        if bytes <= self.work() { Ok(()) } else { Err(self.refusal(what, bytes)) }
    }

    /// Fails if a row that takes `bytes` might not fit even alone, with the allocator's slack.
    pub fn check_row(&self, place: &str, bytes: usize) -> Result<()> {
        if bytes <= self.free {
            return Ok(());
        }
        let need = format!("{place}: a row may need {} MB", bytes.div_ceil(MB));
        Err(too_little(need, self.memory, self.memory.saturating_add((bytes - self.free) / 3 * 4)))
    }

    /// The error for something that needs `bytes`.
    pub fn refusal(&self, what: impl Display, bytes: usize) -> Error {
        // More memory also allows more threads, which take at most a quarter of it.
        let more = bytes.saturating_sub(self.work()).saturating_mul(3);
        let need = format!("{what} needs {} MB", bytes.div_ceil(MB));
        too_little(need, self.memory, self.memory.saturating_add(more))
    }

    /// A file's footer grows until the file closes.
    pub fn check_output_footer(&self, path: &Path, bytes: usize) -> Result<()> {
        if bytes <= self.work() {
            return Ok(());
        }
        let (bytes, memory) = (bytes / MB, self.memory / MB);
        let message = format!(
            "the footer has grown to {bytes} MB, too much for --memory {memory}; \
             write to a directory, whose parts close as they fill, or give more memory"
        );
        Err(Error::file(path, message))
    }
}

/// The most that work on one row holds, given the weight of each input.
pub fn row_bytes(inputs: impl Iterator<Item = usize> + Clone) -> usize {
    let split = inputs.clone().max().unwrap_or(0).saturating_mul(SPLITTING);
    inputs.fold(0, usize::saturating_add).max(split).saturating_mul(EXPANSION)
}

fn too_little(need: String, memory: usize, enough: usize) -> Error {
    let (memory, enough) = (memory / MB, enough.div_ceil(32 * MB) * 32);
    Error::Refused(format!("{need}, too much for --memory {memory}; --memory {enough} would do"))
}
