//! The `featgen` command.

fn main() {}
