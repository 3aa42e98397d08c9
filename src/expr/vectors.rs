//! Columns of vectors, and the loops that line them up and run a function over them.

use std::array;

use arrow_buffer::ScalarBuffer;

use crate::column::Offsets;

/// A loop sees a constant as one block of this many copies, so it needs no variant for each mix of operands.
const BLOCK: usize = 128;

/// One vector of numbers for each row.
#[derive(Debug, Clone)]
pub struct Vectors {
    pub values: ScalarBuffer<f64>,
    pub cells: Offsets,
}

impl Vectors {
    fn scalars(values: impl Iterator<Item = f64>) -> Self {
        let values: ScalarBuffer<f64> = values.collect::<Vec<_>>().into();
        Self { cells: Offsets::Single(values.len()), values }
    }

    /// Brings each vector to the length of its cell: a vector of one is repeated, and any other is padded.
    fn stretch(&mut self, cells: &Offsets, fill: f64) {
        let mut values = Vec::with_capacity(cells.total());
        for (own, wanted) in self.cells.ranges().zip(cells.ranges()) {
            let vector = &self.values[own];
            values.extend_from_slice(vector);
            values.resize(wanted.end, if let [only] = vector { *only } else { fill });
        }
        *self = Self { values: values.into(), cells: cells.clone() };
    }
}

/// The value of a subexpression.
#[derive(Debug, Clone)]
pub enum Operand {
    /// The same scalar in every row.
    Constant(f64),
    Column(Vectors),
}

impl Operand {
    pub fn into_vectors(self, rows: usize) -> Vectors {
        match self {
            Self::Constant(number) => Vectors::scalars(std::iter::repeat_n(number, rows)),
            Self::Column(vectors) => vectors,
        }
    }

    fn column(&self) -> Option<&Vectors> {
        match self {
            Self::Constant(_) => None,
            Self::Column(vectors) => Some(vectors),
        }
    }

    /// What an operand that holds one number in all holds.
    fn number(&self) -> f64 {
        match self {
            Self::Constant(number) => *number,
            Self::Column(vectors) => vectors.values[0],
        }
    }
}

/// The arguments of one call.
pub struct Operands<'a> {
    pub list: &'a mut [Operand],
    pub rows: usize,
    pub fill: f64,
}

impl Operands<'_> {
    /// Applies `function` position by position.
    pub fn map<const N: usize>(mut self, function: impl Fn([f64; N]) -> f64) -> Operand {
        let cells = self.align();
        map(array::from_fn(|at| &self.list[at]), cells, function)
    }

    /// Combines any number of operands position by position, from the left.
    pub fn fold(mut self, function: impl Fn(f64, f64) -> f64) -> Operand {
        self.align();
        let combine = |left: Operand, right: Operand| {
            let cells = left.column().or(right.column()).map(|column| column.cells.clone());
            map([&left, &right], cells, |[left, right]| function(left, right))
        };
        self.list.iter().cloned().reduce(combine).expect("the parser counts arguments")
    }

    /// Turns each row's vectors into one number.
    pub fn reduce<const N: usize>(mut self, function: impl Fn([&[f64]; N]) -> f64) -> Operand {
        let Some(cells) = self.align() else {
            let numbers: [_; N] = array::from_fn(|at| [self.list[at].number()]);
            return Operand::Constant(function(array::from_fn(|at| &numbers[at][..])));
        };
        let columns: [_; N] =
            array::from_fn(|at| self.list[at].clone().into_vectors(cells.total()));
        let vectors =
            |range: std::ops::Range<_>| array::from_fn(|at| &columns[at].values[range.clone()]);
        Operand::Column(Vectors::scalars(cells.ranges().map(vectors).map(function)))
    }

    /// A fresh number for each row.
    pub fn generate(self, mut next: impl FnMut() -> f64) -> Operand {
        Operand::Column(Vectors::scalars((0..self.rows).map(|_| next())))
    }

    /// Gives every column the same cells, and returns them. `None` if all operands are constant.
    fn align(&mut self) -> Option<Offsets> {
        let shapes =
            self.list.iter().filter_map(Operand::column).map(|column| column.cells.clone());
        let cells = shapes.reduce(longest)?;
        for operand in self.list.iter_mut() {
            // No vector is longer than its cell, so equal totals mean equal cells.
            if let Operand::Column(column) = operand
                && column.cells.total() != cells.total()
            {
                column.stretch(&cells, self.fill);
            }
        }
        Some(cells)
    }
}

fn longest(left: Offsets, right: Offsets) -> Offsets {
    if left.is_single() {
        right
    } else if right.is_single() || left == right {
        left
    } else {
        Offsets::from_lengths(left.ranges().zip(right.ranges()).map(|(a, b)| a.len().max(b.len())))
    }
}

/// The one inner loop. The columns among `operands` all have `cells`.
fn map<const N: usize>(
    operands: [&Operand; N],
    cells: Option<Offsets>,
    function: impl Fn([f64; N]) -> f64,
) -> Operand {
    let Some(cells) = cells else {
        return Operand::Constant(function(operands.map(Operand::number)));
    };
    let constants = operands.map(|operand| match operand {
        Operand::Constant(number) => [*number; BLOCK],
        Operand::Column(_) => [0.0; BLOCK],
    });
    let total = cells.total();
    let mut values = Vec::with_capacity(total);
    for start in (0..total).step_by(BLOCK) {
        let length = BLOCK.min(total - start);
        let blocks: [&[f64]; N] = array::from_fn(|at| match operands[at] {
            Operand::Constant(_) => &constants[at][..length],
            Operand::Column(column) => &column.values[start..][..length],
        });
        values.extend(
            (0..length).map(|position| function(array::from_fn(|at| blocks[at][position]))),
        );
    }
    Operand::Column(Vectors { values: values.into(), cells })
}
