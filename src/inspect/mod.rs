//! Looking into what features do. Everything here goes through the one engine, and returns data.

mod cells;
pub mod check;
mod dialect;
mod entries;
pub mod graph;
mod reading;
pub mod schema;
pub mod trace;

pub use reading::{Reading, Table};
