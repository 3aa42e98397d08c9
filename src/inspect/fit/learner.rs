//! What is gathered for one goal. It sees values one by one in the table's order, so that neither
//! batches nor threads can change what it learns.

use std::io;

use bumpalo::Bump;

use super::counter::Counter;
use super::goal::Goal;
use crate::column::{Column, Context, Dialect, State, Values};
use crate::finish::Stage;
use crate::job::report::Quantiles;
use crate::pipeline::Observer;

/// With this size, all ranks are within 0.2% of the truth, at 99% confidence.
pub const SKETCH_SIZE: u16 = 2048;
/// About the most that such a sketch holds.
pub const SKETCH_BYTES: usize = 128 << 10;
/// A BM25 feature's second input.
const DOCUMENT: usize = 1;

pub struct Learner {
    pub feature: usize,
    pub goal: Goal,
    pub gathered: Gathered,
    /// Whether the present batch has been seen, and how that went.
    pub seen: Option<io::Result<()>>,
    dialect: Dialect,
}

pub enum Gathered {
    /// With whether the numbers are 32-bit floats.
    Quantiles(Quantiles, bool),
    Moments(Moments),
    /// With the number of words.
    Words(Counter, u64),
    Documents {
        terms: Counter,
        documents: u64,
        length: u64,
    },
}

/// By Welford's method, which keeps its digits where the mean dwarfs the spread.
pub struct Moments {
    pub count: u64,
    pub mean: f64,
    pub squares: f64,
    pub least: f64,
    pub most: f64,
}

impl Moments {
    fn add(&mut self, number: f64) {
        if number.is_finite() {
            let step = number - self.mean;
            self.count += 1;
            self.mean += step / self.count as f64;
            self.squares += step * (number - self.mean);
            (self.least, self.most) = (self.least.min(number), self.most.max(number));
        }
    }
}

impl Learner {
    pub fn new(feature: usize, goal: Goal, dialect: Dialect, counter: Counter) -> Self {
        let (least, most) = (f64::INFINITY, f64::NEG_INFINITY);
        let gathered = match goal {
            Goal::Quantiles(_) => Gathered::Quantiles(Quantiles::new(SKETCH_SIZE), false),
            Goal::Zscore | Goal::Minmax => {
                Gathered::Moments(Moments { count: 0, mean: 0.0, squares: 0.0, least, most })
            }
            Goal::Vocabulary { .. } => Gathered::Words(counter, 0),
            Goal::Bm25 => Gathered::Documents { terms: counter, documents: 0, length: 0 },
        };
        Self { feature, goal, gathered, seen: None, dialect }
    }

    fn learn(&mut self, column: &Column) -> io::Result<()> {
        let (arena, cells) = (Bump::new(), &column.cells);
        let ranges = (0..column.rows()).flat_map(|row| column.elements(row));
        let mut ranges = ranges.map(|cell| cells.offsets.range(cell));
        let each_number = |add: &mut dyn FnMut(f64)| {
            let numbers = cells.to_doubles();
            let values = numbers.values.doubles();
            let present =
                ranges.clone().flatten().filter(|&at| numbers.state(at) == State::Present);
            present.for_each(|at| add(values[at]));
            Ok(())
        };
        match &mut self.gathered {
            Gathered::Quantiles(quantiles, are_floats) => {
                *are_floats = matches!(cells.values, Values::Float(_));
                each_number(&mut |number| quantiles.add(number))
            }
            Gathered::Moments(moments) => each_number(&mut |number| moments.add(number)),
            Gathered::Words(counter, total) => {
                let words = cells.to_text(Context { arena: &arena, dialect: self.dialect });
                let words = words.values.texts();
                ranges
                    .flatten()
                    .inspect(|_| *total += 1)
                    .try_for_each(|at| counter.add(words[at], 1))
            }
            Gathered::Documents { terms, documents, length } => {
                let mut distinct: Vec<&str> = Vec::new();
                ranges.try_for_each(|range| {
                    *documents += u64::from(!range.is_empty());
                    *length += range.len() as u64;
                    distinct.clear();
                    distinct.extend(&cells.values.texts()[range]);
                    distinct.sort_unstable();
                    distinct.dedup();
                    distinct.iter().try_for_each(|term| terms.add(term, 1))
                })
            }
        }
    }
}

impl Observer for Learner {
    fn input(&mut self, feature: usize, input: usize, column: &Column) {
        if (feature, input, self.goal) == (self.feature, DOCUMENT, Goal::Bm25) {
            self.seen = Some(self.learn(column));
        }
    }

    fn stage(&mut self, feature: usize, stage: Stage, column: &Column) {
        if (feature, stage) == (self.feature, Stage::Settled) && self.goal != Goal::Bm25 {
            self.seen = Some(self.learn(column));
        }
    }
}
