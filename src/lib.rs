//! Feature generation for recommendation and search models, from PyFG's `fg.json`.

mod column;

mod expr;

mod error;
mod odps;
mod table;

pub use error::{BadValue, Error, Problem, Result};
pub use odps::create_table_sql;
