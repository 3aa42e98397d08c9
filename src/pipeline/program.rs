//! The steps that compute a config on one schema. Equal steps exist once.

use std::collections::HashMap;

use super::ending::Ending;
use super::operation::Operation;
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
    /// Runs one of [`Program::operations`].
    Operate(usize),
    /// Runs one of [`Program::endings`] on the first step that it takes. The others are that one's
    /// inputs, for an observer to see.
    End(usize),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Step {
    pub action: Action,
    /// The earlier steps whose results it takes.
    pub from: Vec<usize>,
}

pub struct Program {
    pub steps: Vec<Step>,
    pub operations: Vec<Operation>,
    pub endings: Vec<Ending>,
    /// Of every feature in the config.
    pub names: Vec<String>,
    pub dialect: Dialect,
    numbers: HashMap<Step, usize>,
    identities: HashMap<(String, Vec<usize>), usize>,
}

impl Program {
    pub fn new(names: Vec<String>, dialect: Dialect) -> Self {
        let (steps, operations, endings, numbers, identities) = Default::default();
        Self { steps, operations, endings, names, dialect, numbers, identities }
    }

    /// The number of this step, which is added unless it is there.
    pub fn step(&mut self, action: Action, from: impl Into<Vec<usize>>) -> usize {
        *self.numbers.entry(Step { action, from: from.into() }).or_insert_with_key(|step| {
            self.steps.push(step.clone());
            self.steps.len() - 1
        })
    }

    /// Adds a feature that reads the steps `from`, and gives its last step.
    pub fn feature(&mut self, operation: Operation, ending: Ending, mut from: Vec<usize>) -> usize {
        let next = self.operations.len();
        let number = operation
            .identity()
            .map_or(next, |same| *self.identities.entry((same, from.clone())).or_insert(next));
        self.operations.extend((number == next).then_some(operation));
        self.endings.push(ending);
        from.insert(0, self.step(Action::Operate(number), &from[..]));
        self.step(Action::End(self.endings.len() - 1), from)
    }

    /// The input column that is reached from a step by way of each one's first input.
    pub fn first_input(&self, mut step: usize) -> Option<usize> {
        loop {
            match self.steps[step].action {
                Action::Input(position, _) => return Some(position),
                _ => step = *self.steps[step].from.first()?,
            }
        }
    }
}
