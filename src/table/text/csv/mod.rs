//! CSV and TSV.

mod dialect;
mod header;
mod read;
mod write;

pub use header::Spellings;
pub use read::CsvSource;
pub use write::csv_layout;
