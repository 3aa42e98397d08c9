//! The first pass: every column of some files, and what it holds in any row.

use jiter::{Jiter, Peek};
use rayon::prelude::*;

use super::lines::{Fault, Names, Visitor, visit};
use super::shape::Shape;
use crate::table::Effort;
use crate::table::text::TextFile;
use crate::table::text::blocks::{Block, whole_lines};
use crate::{Error, Result};

/// More keys than this are data, and belong in an object of their own.
const MAX_COLUMNS: usize = 100_000;
/// Stays in a core's cache between reading and parsing.
const BLOCK_BYTES: usize = 256 << 10;
const BLOCKS_PER_THREAD: usize = 8;

#[derive(Default)]
pub struct Survey {
    pub names: Names,
    pub shapes: Vec<Shape>,
    pub rows: u64,
    pub bytes: u64,
}

impl Survey {
    /// Takes in all of a file, and tells how many rows it has.
    pub fn add_file(
        &mut self,
        file: &TextFile,
        pool: &rayon::ThreadPool,
        effort: &Effort,
    ) -> Result<u64> {
        let (mut blocks, rows_before) = (file.blocks(whole_lines)?, self.rows);
        loop {
            effort.check()?;
            let (mut wave, mut room) =
                (Vec::new(), effort.threads * BLOCKS_PER_THREAD * BLOCK_BYTES);
            while room > 0
                && let Some(block) = blocks.read(BLOCK_BYTES)?
            {
                room = room.saturating_sub(block.bytes.len());
                wave.push(block);
            }
            if wave.is_empty() {
                return Some(self.rows - rows_before)
                    .filter(|&rows| rows > 0)
                    .ok_or_else(|| file.error("the file is empty"));
            }
            for survey in pool.install(|| wave.par_iter().map(Self::of).collect::<Vec<_>>()) {
                self.merge(survey?);
            }
            if self.shapes.len() > MAX_COLUMNS {
                return Err(too_many_keys(file));
            }
        }
    }

    fn of(block: &Block) -> Result<Self> {
        let mut survey = Self { bytes: block.bytes.len() as u64, ..Self::default() };
        visit(block, &mut survey).map(|()| survey)
    }

    fn number(&mut self, key: &str) -> usize {
        self.names.find(key).unwrap_or_else(|| {
            self.shapes.push(Shape::default());
            self.names.add(key)
        })
    }

    fn merge(&mut self, other: Self) {
        for (name, shape) in other.names.list.iter().zip(other.shapes) {
            let column = self.number(name);
            self.shapes[column].merge(shape);
        }
        self.rows += other.rows;
        self.bytes += other.bytes;
    }
}

impl Visitor for Survey {
    fn column(&mut self, key: &str) -> Result<usize, Fault> {
        Ok(self.number(key))
    }

    #[inline]
    fn value(&mut self, column: usize, parser: &mut Jiter, peek: Peek) -> Result<(), Fault> {
        self.shapes[column].observe(parser, peek, 0)
    }

    fn end_row(&mut self, _: usize) {
        self.rows += 1;
    }
}

fn too_many_keys(file: &TextFile) -> Error {
    file.error(format!(
        "the rows have over {MAX_COLUMNS} different keys; put keys that are data in an inner object"
    ))
}
