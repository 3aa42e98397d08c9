//! The tests that go through the public API or the binary. They are one program, so that it links once.

mod arrays;
mod conformance;
mod custom;
mod disk;
mod engine;
mod flow;
mod inspect;
mod models;
mod partitions;
mod publishing;
mod support;
mod text;
mod text_files;
