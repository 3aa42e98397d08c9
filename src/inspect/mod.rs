//! Looking into what features do. Everything here goes through the one engine, and returns data.

pub mod bench;
mod cells;
pub mod check;
mod dialect;
pub mod diff;
mod entries;
pub mod fit;
pub mod graph;
mod reading;
pub mod schema;
mod share;
pub mod trace;

pub use reading::{Reading, Table};
