//! A pipeline bound to a schema.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};

use super::program::{Action, Program};
use super::transform::Share;
use super::{Part, merged};
use crate::Result;
use crate::column::{Content, Separators};

/// A [`Pipeline`](super::Pipeline) bound to the schema of an input.
pub struct Plan {
    pub(super) program: Arc<Program>,
    columns: Vec<Planned>,
    inputs: Vec<usize>,
    output: SchemaRef,
    merged: Option<Separators>,
    /// The parts in which batches in memory are computed.
    pub(super) shares: OnceLock<Vec<Share>>,
}

/// A reserve, or a feature that is written.
#[derive(Debug, Clone)]
pub struct Planned {
    /// Its name and type.
    pub field: FieldRef,
    /// What it holds.
    pub content: Content,
    /// The input columns that it depends on, as positions in their schema, in order.
    pub inputs: Vec<usize>,
    /// For a sequence, what stands between elements in text.
    pub sequence_delim: Option<String>,
    /// Columns that are linked by `feature:` inputs have the same number. They belong in one
    /// [`Part`], or `rnd()` would differ between them.
    pub bundle: usize,
    /// Its position in [`Pipeline::features`](super::Pipeline::features), unless it is a reserve.
    pub feature: Option<usize>,
    pub(super) origin: Origin,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Origin {
    Input(usize),
    Step(usize),
}

impl Plan {
    pub(super) fn new(
        program: Program,
        mut columns: Vec<Planned>,
        merged: Option<Separators>,
    ) -> Self {
        let mut read: Vec<Arc<BTreeSet<usize>>> = Vec::with_capacity(program.steps.len());
        for step in &program.steps {
            read.push(match (&step.action, &step.from[..]) {
                (&Action::Input(position, _), _) => Arc::new([position].into()),
                (_, &[only]) => read[only].clone(),
                (_, from) => {
                    Arc::new(from.iter().flat_map(|&from| read[from].iter().copied()).collect())
                }
            });
        }
        for column in &mut columns {
            if let Origin::Step(step) = column.origin {
                column.inputs = read[step].iter().copied().collect();
            }
        }
        let inputs: BTreeSet<usize> =
            columns.iter().flat_map(|column| column.inputs.iter().copied()).collect();
        let apart = columns.iter().filter(|column| merged.is_none() || column.feature.is_none());
        let joined =
            merged.as_ref().map(|_| Arc::new(Field::new(merged::COLUMN, DataType::Utf8, true)));
        let output = Arc::new(Schema::new(
            apart.map(|column| column.field.clone()).chain(joined).collect::<Vec<_>>(),
        ));
        Self {
            program: Arc::new(program),
            columns,
            inputs: inputs.into_iter().collect(),
            output,
            merged,
            shares: OnceLock::new(),
        }
    }

    /// The reserves in the input's order, then the features by name or the merged string.
    pub fn output_schema(&self) -> &SchemaRef {
        &self.output
    }

    /// The input columns that are read, as positions in their schema, in order.
    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    /// The columns of the output; if it is merged, those that it is made of.
    pub fn columns(&self) -> &[Planned] {
        &self.columns
    }

    /// Whether the features are written as one string.
    pub fn is_merged(&self) -> bool {
        self.merged.is_some()
    }

    /// What computes some of [`Self::columns`].
    pub fn part(&self, columns: &[usize]) -> Part {
        Part::new(self.program.clone(), columns.iter().map(|&column| &self.columns[column]))
    }

    /// The output, from an array for each of [`Self::columns`].
    pub fn assemble(&self, mut columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
        if let Some(separators) = &self.merged {
            let reserves = self.output.fields().len() - 1;
            let text = merged::merge(
                &self.columns[reserves..],
                &columns.split_off(reserves),
                rows,
                separators,
            )?;
            columns.push(text);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.output.clone(), columns, &options).map_err(|cause| {
            crate::Error::Refused(format!("a batch does not have its table's schema: {cause}"))
        })
    }
}
