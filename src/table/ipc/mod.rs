//! Arrow IPC: files and streams are read, and files are written.

mod batch;
mod sink;
mod source;

pub use sink::IpcSink;
pub use source::IpcSource;

const MAGIC: &[u8] = b"ARROW1";

/// What stands before the length of each message, except in files from before 2019.
const CONTINUATION: [u8; 4] = [0xff; 4];
