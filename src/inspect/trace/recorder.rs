//! What the engine shows of one row, and the steps that this amounts to.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Step;
use crate::column::{Cells, Column, State, Values};
use crate::finish::{Bins, Stage};
use crate::inspect::cells::{Cell, key_text};
use crate::pipeline::{Observer, Work};
use crate::{Counts, Error, Feature};

/// Watches batches of one row.
#[derive(Default)]
pub struct Recorder {
    /// By feature, each with its place in the order of computing.
    records: HashMap<usize, (usize, Record)>,
    current: usize,
}

#[derive(Default)]
pub struct Record {
    pub inputs: Vec<Snapshot>,
    stages: Vec<(Stage, Snapshot)>,
    pub counts: Counts,
    pub output: Option<Value>,
    pub error: Option<String>,
}

/// A row's values. One that is missing is null, and a bad one is `{"bad": TEXT}`.
#[derive(PartialEq)]
pub struct Snapshot {
    /// One cell, or the elements of a sequence.
    cells: Vec<Vec<Value>>,
    is_sequence: bool,
    is_shortened: bool,
    /// Each value is a pair of a key and what it maps to.
    is_map: bool,
    has_bad: bool,
}

impl Recorder {
    pub fn of(&mut self, feature: usize) -> &mut Record {
        let place = self.records.len();
        &mut self.records.entry(feature).or_insert_with(|| (place, Record::default())).1
    }

    /// Blames the feature that was being computed.
    pub fn fail(&mut self, error: Error) {
        self.of(self.current).error = Some(match error {
            Error::Value(value) => format!("column `{}`: {}", value.column, value.message),
            Error::Operator { message, .. } => message,
            other => other.to_string(),
        });
    }

    pub fn finish(self) -> Vec<(usize, Record)> {
        let mut records = Vec::from_iter(self.records);
        records.sort_by_key(|(_, (place, _))| *place);
        records.into_iter().map(|(feature, (_, record))| (feature, record)).collect()
    }
}

impl Observer for Recorder {
    fn begin(&mut self, feature: usize, _: Work) {
        self.current = feature;
    }

    fn input(&mut self, feature: usize, input: usize, column: &Column) {
        let inputs = &mut self.of(feature).inputs;
        inputs.truncate(input);
        inputs.push(Snapshot::of(column));
    }

    fn stage(&mut self, feature: usize, stage: Stage, column: &Column) {
        let stages = &mut self.of(feature).stages;
        if stage == Stage::Computed {
            stages.clear();
        }
        stages.push((stage, Snapshot::of(column)));
    }
}

impl Snapshot {
    fn of(column: &Column) -> Self {
        let cells = &column.cells;
        let mut places = column.elements(0).flat_map(|cell| cells.offsets.range(cell));
        Self {
            cells: column.elements(0).map(|cell| values(cells, cell)).collect(),
            is_sequence: column.steps.is_some(),
            is_shortened: column.shortened.contains(&(column.distinct_row(0) as u32)),
            is_map: cells.lane.is_some(),
            has_bad: places.any(|at| matches!(cells.state(at), State::Bad(_))),
        }
    }

    pub fn json(&self) -> Value {
        let mut cells = self.cells.iter().map(|values| cell(values.clone(), self.is_map));
        if self.is_sequence { cells.collect() } else { cells.next().unwrap_or_default() }
    }

    fn is_empty(&self) -> bool {
        self.cells.iter().all(|values| usable(values) == 0)
    }
}

fn values(cells: &Cells, cell: usize) -> Vec<Value> {
    let value = |at: usize| match (cells.state(at), &cells.values) {
        (State::Missing, _) => Value::Null,
        (State::Bad(text), _) => json!({"bad": text}),
        (_, Values::Int(values)) => values[at].into(),
        (_, Values::Float(values)) => Cell::Float(values[at]).json(),
        (_, Values::Double(values)) => Cell::Double(values[at]).json(),
        (_, Values::Text(values)) => values[at].into(),
    };
    let with_lane = |at| match &cells.lane {
        Some(lane) => json!([value(at), self::cell(values(lane, at), lane.lane.is_some())]),
        None => value(at),
    };
    cells.offsets.range(cell).map(with_lane).collect()
}

/// No value is null, and one stands alone.
fn cell(mut values: Vec<Value>, is_map: bool) -> Value {
    let entry = |mut pair: Value| (key_text(pair[0].take()), pair[1].take());
    match values.len() {
        0 => Value::Null,
        _ if is_map => values.into_iter().map(entry).collect(),
        1 => values.remove(0),
        _ => values.into(),
    }
}

fn usable(values: &[Value]) -> usize {
    values.iter().filter(|value| !value.is_null() && !value.is_object()).count()
}

impl Record {
    pub fn steps(&self, feature: &Feature) -> Vec<Step> {
        let Some((_, computed)) = self.stages.first() else { return Vec::new() };
        let is_shortened = computed.is_shortened || self.inputs.iter().any(|i| i.is_shortened);
        let why = is_shortened.then(|| "later elements are past `sequence_length`".to_owned());
        let mut steps = vec![Step { step: "computed", value: computed.json(), why }];
        for ((_, before), (stage, after)) in self.stages.iter().zip(&self.stages[1..]) {
            let is_same = before.json() == after.json();
            let (step, why) = match stage {
                // The run never gets as far as a default for the bad value.
                Stage::Settled if self.error.is_some() => break,
                Stage::Binned => ("binned", self.why_binned(feature)),
                Stage::Settled if after.is_empty() => {
                    ("empty", Some(self.why_none(feature, before)))
                }
                _ if is_same => continue,
                Stage::Settled => self.settling(feature, before, after),
                Stage::Normalized => ("normalized", None),
                Stage::Prefixed => ("prefixed", None),
                Stage::Converted | Stage::Computed => ("converted", None),
            };
            steps.push(Step { step, value: after.json(), why });
        }
        steps
    }

    fn settling(
        &self,
        feature: &Feature,
        before: &Snapshot,
        after: &Snapshot,
    ) -> (&'static str, Option<String>) {
        let pairs = || before.cells.iter().zip(&after.cells).map(|(b, a)| (usable(b), usable(a)));
        let defaulted = pairs().filter(|&(had, has)| had == 0 && has > 0).count();
        let is_cut = pairs().any(|(had, has)| has < had);
        let mut reasons = Vec::new();
        if defaulted == before.cells.len() {
            reasons.push(self.why_none(feature, before));
        } else if defaulted > 0 {
            reasons.push(format!("no result for {defaulted} of {} elements", before.cells.len()));
        }
        let is_filled = pairs().any(|(had, has)| 0 < had && had < has);
        reasons.extend(is_filled.then(|| "positions with no value are filled".into()));
        let is_merged = after.is_map && self.counts.cut == 0;
        reasons.extend(is_cut.then(|| match is_merged {
            true => "equal ids are merged".into(),
            false => "later values are past `value_dimension`".into(),
        }));
        let step = match () {
            _ if defaulted > 0 || is_filled => "defaulted",
            _ if is_cut => "cut",
            _ => return ("dropped", Some("missing and bad values are left out".into())),
        };
        (step, Some(reasons.join("; ")))
    }

    fn why_none(&self, feature: &Feature, result: &Snapshot) -> String {
        let input = |wanted: fn(&Snapshot) -> bool| {
            let mut inputs = feature.inputs.iter().zip(&self.inputs);
            inputs.find(|(_, read)| wanted(read)).map(|(input, _)| &input.source)
        };
        let is_blank = |read: &Snapshot| read.is_empty() || read.json() == "";
        if result.has_bad || self.counts.bad > 0 || input(|read| read.has_bad).is_some() {
            "a bad value counts as missing".into()
        } else if let Some(source) = input(is_blank) {
            format!("{source} is empty")
        } else if self.counts.nan > 0 {
            "the result is NaN".into()
        } else if feature.looks_up() {
            "the map has no such key".into()
        } else {
            "the operator gave no result".into()
        }
    }

    fn why_binned(&self, feature: &Feature) -> Option<String> {
        let why = match feature.logic.as_ref()?.recipe.bins.as_deref()? {
            _ if self.counts.unknown == 0 => return None,
            Bins::Words { .. } => "a value is not in the vocabulary",
            _ => "a value is outside `num_buckets`",
        };
        Some(why.into())
    }
}
