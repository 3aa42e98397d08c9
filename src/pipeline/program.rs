//! The steps that compute a config on one schema. Equal steps exist once.

use std::collections::HashMap;

use super::bound::Bound;
use super::plan::{Origin, Planned};
use crate::column::{Dialect, Door, Elements, Read, Shape};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Action {
    /// Reads the column at this position in the schema.
    Input(usize, Door),
    Constant(String),
    /// Cuts cells of this shape into elements.
    Elements(Elements, Shape),
    /// Splits packed elements at this delimiter.
    Attributes(String),
    /// Takes from each element the first of these attributes.
    Attribute(Vec<String>),
    /// Makes one list of a sequence of this shape.
    Flatten(Shape),
    /// Reads the values of cells of this shape.
    Values(Read, Shape),
    /// Computes one of [`Program::bounds`].
    Feature(usize),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Step {
    pub action: Action,
    /// The earlier steps whose results it takes.
    pub from: Vec<usize>,
}

pub struct Program {
    pub steps: Vec<Step>,
    pub bounds: Vec<Bound>,
    pub dialect: Dialect,
    pub bad_values_fail: bool,
    numbers: HashMap<Step, usize>,
}

impl Program {
    pub fn new(dialect: Dialect, bad_values_fail: bool) -> Self {
        Self {
            steps: Vec::new(),
            bounds: Vec::new(),
            dialect,
            bad_values_fail,
            numbers: HashMap::new(),
        }
    }

    /// The number of this step, which is added unless it is there.
    pub fn step(&mut self, action: Action, from: impl Into<Vec<usize>>) -> usize {
        *self.numbers.entry(Step { action, from: from.into() }).or_insert_with_key(|step| {
            self.steps.push(step.clone());
            self.steps.len() - 1
        })
    }

    /// The input column that is reached by way of each step's first input.
    pub fn first_input(&self, column: &Planned) -> Option<usize> {
        let mut step = match column.origin {
            Origin::Input(position) => return Some(position),
            Origin::Step(step) => &self.steps[step],
        };
        loop {
            match step.action {
                Action::Input(position, _) => return Some(position),
                _ => step = &self.steps[*step.from.first()?],
            }
        }
    }
}
