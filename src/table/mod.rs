//! Where rows come from and go to. Nothing here knows of features or threads: a source cuts its
//! rows into splits that any thread can decode, and a sink takes what any thread has encoded.

mod batches;
mod directory;
mod disk;
mod guard;
mod input;
mod ipc;
mod location;
mod parquet;
mod partition;
mod resemble;
mod sink;
mod source;
mod spool;
mod text;
pub(crate) mod tunnel;
mod types;
mod union;
mod weight;

pub use self::parquet::{ColumnChunks, ColumnEncoder, ParquetFormat, ParquetSink, ParquetSource};
pub use batches::batches;
pub use directory::{Entry, entries, is_hidden};
pub use guard::guarded;
pub use input::{Effort, Input, InputPartition};
pub use ipc::{IpcSink, IpcSource};
pub use location::{Format, Location};
pub use partition::{Partition, Selector};
pub use resemble::resemble;
pub use sink::{Compression, Encoded, Encoder, RowSink, Sink};
pub use source::{Batches, Chunk, Columns, Cost, Request, Rows, Selection, Source, Split, Splits};
pub use spool::{Spool, Spooled};
pub use text::{ColumnType, EmptyRows, TextOptions, TextSink, csv_layout, json_layout};
pub use tunnel::Link;
pub use types::{conform, conformed, logical_type, unnamed};
pub use union::{Member, Union};
pub use weight::{VALUE_BYTES, weight};
