//! The `featgen` command.

use std::process::ExitCode;

/// Batches allocate and free large buffers, which the system's allocator would map anew each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    featgen::cli::main(std::env::args_os()).into()
}
