//! Feature generation for recommendation and search models, from PyFG's `fg.json`.

mod column;

mod expr;

mod error;
mod table;

pub use error::{BadValue, Error, Problem, Result};
