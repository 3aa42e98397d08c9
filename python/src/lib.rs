//! `featgen._native`: it converts, releases the GIL and calls the engine.
//!
//! Only the packages beside this crate call it. `featgen/_native.pyi` has its signatures.

// A module imports only those above it.
mod errors;

mod c_data;

mod from_values;

mod to_values;

mod tensors;

mod utf8;

mod compute;

mod plan;

mod engine;

mod job;

use pyo3::prelude::*;

/// Batches allocate and free large buffers, which the system's allocator would map anew each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        c_data::Stream,
        engine::{Config, Engine},
        errors::{BadValueError, ConfigError, Error},
        job::{main, run},
        plan::Plan,
        tensors::Tensors,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
