//! MaxCompute tables, read and written through the tunnel.
//!
//! One request moves only about 10 MB/s, so each direction keeps several connections busy, each on a
//! thread of its own that mostly waits. The job's workers compute meanwhile.

mod link;
mod sink;
mod source;
mod table;
mod trial;

pub use link::Link;
pub(crate) use sink::TunnelSink;
use source::TunnelSource;
pub(crate) use table::{TunnelTable, exact, levels};
pub(crate) use trial::TrialSink;
