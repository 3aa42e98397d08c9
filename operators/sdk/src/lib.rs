//! Custom operators for featgen, in safe Rust: implement [`Operator`], name the type in
//! [`export_operators!`], and build a `cdylib`.
//!
//! ```
//! use std::sync::Arc;
//!
//! use featgen_operator::arrow_array::{ArrayRef, Int64Array, cast::AsArray};
//! use featgen_operator::{Feature, Operator, Reading, Result, export_operators};
//!
//! struct Length;
//!
//! impl Operator for Length {
//!     fn create(_: &Feature) -> Result<Self> {
//!         Ok(Self)
//!     }
//!
//!     fn reading(&self, _input: usize) -> Reading {
//!         Reading::Text
//!     }
//!
//!     fn process(&self, inputs: &[ArrayRef]) -> Result<ArrayRef> {
//!         let texts = inputs[0].as_string::<i32>().iter();
//!         let lengths = texts.map(|text| Some(text?.chars().count() as i64));
//!         Ok(Arc::new(Int64Array::from_iter(lengths)))
//!     }
//! }
//!
//! export_operators!(Length);
//! ```
#![warn(missing_docs)]

#[doc(hidden)]
pub mod abi;
mod boundary;

pub use {arrow_array, serde_json};

use arrow_array::ArrayRef;

/// featgen shows an error's text, with the names of the feature and the library.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The feature for which an operator is created.
#[derive(Debug, Clone)]
pub struct Feature {
    /// Its whole object in `fg.json`. In a sequence, `is_sequence` and `sequence_delim` are filled
    /// in, and so is `sequence_length` if there is a limit.
    pub json: serde_json::Value,
    /// How many inputs its `expression` lists: at least one.
    pub inputs: usize,
    /// Whether the result must be a list of elements for each row.
    pub is_sequence: bool,
}

/// How an operator wants an input. featgen converts, and reports what is no number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Reading {
    /// The column's own type, reduced to `Int64`, `Float32`, `Float64`, `Utf8`, or lists or maps of them.
    AsIs,
    /// One `Utf8` a row.
    Text,
    /// One `Int64` a row.
    Integer,
    /// One `Float64` a row.
    Number,
    /// A `List` of `Utf8`: the cell's values or, in a sequence feature, its elements.
    Texts,
    /// The same as a `List` of `Int64`.
    Integers,
    /// The same as a `List` of `Float64`.
    Numbers,
}

/// Turns input columns into one column. A panic in any method becomes an error.
pub trait Operator: Sized + Send + Sync {
    /// Reads the feature's keys. An error here is reported as a mistake in the config.
    fn create(feature: &Feature) -> Result<Self>;

    /// How the input at this position is to be given to [`Self::process`].
    fn reading(&self, _input: usize) -> Reading {
        Reading::AsIs
    }

    /// Gives a value or a list for each row of the inputs, which are equally long. The values are
    /// `Int32`, `Int64`, `Float32`, `Float64` or `Utf8`, and a null is no result.
    fn process(&self, inputs: &[ArrayRef]) -> Result<ArrayRef>;
}

/// Exports these [`Operator`]s, each with its type's name as its `operator_name`. Call it once.
#[macro_export]
macro_rules! export_operators {
    ($($operator:ident),+ $(,)?) => {
        #[doc(hidden)]
        #[unsafe(no_mangle)]
        pub extern "C" fn featgen_library() -> &'static $crate::abi::Library {
            const OPERATORS: &[$crate::abi::Operator] = &[
                $($crate::abi::Operator::of::<$operator>(concat!(stringify!($operator), "\0"))),+
            ];
            const { &$crate::abi::Library::of(OPERATORS) }
        }
    };
}
