//! JSON Lines. A first pass over all the files finds each column's type; a second decodes.

mod column;
mod lines;
mod read;
mod shape;
mod survey;
mod write;

pub use read::JsonSource;
pub use write::json_layout;
