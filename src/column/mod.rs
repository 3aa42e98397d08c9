//! The shape that values have in flight.

mod offsets;

pub use offsets::Offsets;
