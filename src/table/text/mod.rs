//! CSV, TSV and JSON Lines. A file is cut into blocks of whole rows as it is read, and each block
//! is parsed by a worker; rows are likewise turned into text, and compressed, by the workers.

mod append;
mod blocks;
mod csv;
mod json;
mod options;
mod scalar;
mod sink;

pub use blocks::{Codec, TextFile};
pub use csv::{CsvSource, Spellings, csv_layout};
pub use json::{JsonSource, json_layout};
pub use options::{ColumnType, EmptyRows, TextOptions};
pub use sink::TextSink;
