//! Where rows come from and go to. Nothing here knows of features or threads: a source cuts its
//! rows into splits that any thread can decode, and a sink takes what any thread has encoded.

mod sink;
mod source;

pub use sink::{Encoded, Encoder, RowSink};
pub use source::{Chunk, Request, Rows, Source, Split, Splits};
