//! CSV and TSV.

mod dialect;
mod header;
mod read;

pub use header::Spellings;
pub use read::CsvSource;
