//! Parquet, through the `parquet` crate's parts, so that threads can share out a row group.

mod decode;
mod encode;
mod pages;
mod repeats;
mod sink;
mod source;

pub use encode::{ColumnChunks, ColumnEncoder, ParquetFormat};
pub use sink::ParquetSink;
pub use source::ParquetSource;
