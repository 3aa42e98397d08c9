//! Following single rows through the features, step by step.

mod recorder;

use std::collections::{BTreeSet, HashMap, HashSet};

use arrow_array::RecordBatch;
use serde::Serialize;
use serde_json::Value;

use super::cells::Cells;
use super::entries::{entries, narrowed};
use super::graph::Graph;
use super::share::Share;
use super::{Reading, Table};
use crate::config::{parse, suggestion};
use crate::table::{Source, batches};
use crate::{Config, Error, Feature, Options, Pipeline, Plan, Result};
use recorder::{Record, Recorder};

/// The most that one row of a feature may take.
const ROOM: usize = 256 << 20;
/// Rows before the wanted one are read in batches of at most this many.
const SKIPPING_ROWS: u64 = 1 << 16;

#[derive(Debug, Serialize)]
pub struct RowTrace {
    /// Counted from 1.
    pub row: u64,
    /// The chosen features and those that they read, with sources before their readers.
    pub features: Vec<FeatureTrace>,
}

#[derive(Debug, Serialize)]
pub struct FeatureTrace {
    pub name: String,
    pub operator: &'static str,
    pub stub: bool,
    pub inputs: Vec<InputTrace>,
    /// What the operator computed, and then each step that changed it.
    pub steps: Vec<Step>,
    /// The cell as it is written, unless the feature was only read or has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// Why a run stops at this row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct InputTrace {
    /// As the config writes it.
    pub source: String,
    /// The input's cell, if it is a column of that name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<Value>,
    /// As the operator gets it, split and parsed.
    pub read: Value,
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub step: &'static str,
    pub value: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

/// Some features of a config, ready to be traced.
pub struct Tracer {
    config: Config,
    options: Options,
    /// Each feature's name, and whether the config makes it a stub.
    features: Vec<(String, bool)>,
    chosen: Vec<bool>,
    by_name: bool,
}

impl Tracer {
    /// The options' `features` may name stubs too.
    pub fn new(config: Config, options: Options) -> Result<Self> {
        let is_stub = |value: &Value| parse::flag(value) == Ok(true);
        let features: Vec<(String, bool)> = entries(&mut config.json().clone())
            .iter()
            .map(|entry| (entry.name.clone(), entry.get(&["stub_type"]).is_some_and(is_stub)))
            .collect();
        let by_name = !options.features.is_empty();
        let mut chosen: Vec<bool> = features.iter().map(|(_, stub)| !by_name && !stub).collect();
        let names = || features.iter().map(|(name, _)| name.as_str());
        for pattern in &options.features {
            let glob = globset::Glob::new(pattern).ok().map(|glob| glob.compile_matcher());
            let fits = |name| name == pattern || glob.as_ref().is_some_and(|g| g.is_match(name));
            if !names().any(fits) {
                let hint = suggestion(pattern, names()).unwrap_or_default();
                return Err(Error::Refused(format!("no feature matches `{pattern}`{hint}")));
            }
            chosen.iter_mut().zip(names()).for_each(|(chosen, name)| *chosen |= fits(name));
        }
        let options = Options { features: Vec::new(), merged: false, threads: 1, ..options };
        Ok(Self { config, options, features, chosen, by_name })
    }

    fn pipeline(&self) -> Result<Pipeline> {
        Pipeline::new(&narrowed(&self.config, |at| self.chosen[at]), self.options.clone())
    }

    pub fn graph(&self) -> Result<Graph> {
        Ok(Graph::new(&self.pipeline()?, |at| self.features[at].1))
    }

    /// Traces one row, given as a JSON object. Unless features were named, those that cannot be
    /// computed from its keys are left out; their names come second.
    pub fn json_row(mut self, row: &str, reading: Reading) -> Result<(RowTrace, Vec<String>)> {
        let scratch = |cause| Error::file(&std::env::temp_dir(), cause);
        let file = tempfile::Builder::new().suffix(".jsonl").tempfile().map_err(scratch)?;
        std::fs::write(&file, row.replace(['\n', '\r'], " ")).map_err(scratch)?;
        let table = Reading { path: file.path().into(), ..reading }.open()?;
        let left_out = if self.by_name { Vec::new() } else { self.leave_out_unfit(&table)? };
        Ok((self.rows(&table, &[1].into())?.remove(0), left_out))
    }

    fn leave_out_unfit(&mut self, table: &Table) -> Result<Vec<String>> {
        let pipeline = self.pipeline()?;
        let Err(Error::Config(problems)) = table.plan(&pipeline) else { return Ok(Vec::new()) };
        let named: HashSet<&String> = problems.iter().flat_map(|p| &p.feature).collect();
        let features = pipeline.features();
        let mut unfit: Vec<bool> = features.iter().map(|f| named.contains(&f.name)).collect();
        let reads_unfit = |at: usize, unfit: &[bool]| {
            features[at].inputs.iter().filter_map(|input| input.feature).any(|from| unfit[from])
        };
        while let Some(at) = (0..features.len()).find(|&at| !unfit[at] && reads_unfit(at, &unfit)) {
            unfit[at] = true;
        }
        let left_out = (0..features.len()).filter(|&at| self.chosen[at] && unfit[at]);
        let left_out = left_out.map(|at| features[at].name.clone()).collect();
        self.chosen.iter_mut().zip(unfit).for_each(|(chosen, unfit)| *chosen &= !unfit);
        if self.chosen.contains(&true) { Ok(left_out) } else { Err(Error::Config(problems)) }
    }

    /// Traces the rows with these numbers, which count from 1.
    pub fn rows(&self, table: &Table, wanted: &BTreeSet<u64>) -> Result<Vec<RowTrace>> {
        let pipeline = self.pipeline()?;
        let plan = table.plan(&pipeline)?;
        let last = wanted.last().copied().unwrap_or(0);
        let mut batches = batches(&table.rows, plan.inputs(), last.min(SKIPPING_ROWS) as usize)?;
        let (mut traces, mut before) = (Vec::new(), 0);
        while before < last {
            let Some(batch) = batches.next().transpose()? else {
                let message = format!("there is no row {last}; the last is {before}");
                return Err(Error::Table { place: table.rows.place(), message });
            };
            let end = before + batch.num_rows() as u64;
            for &row in wanted.range(before + 1..end + 1) {
                let cells = batch.slice((row - before - 1) as usize, 1);
                traces.push(RowTrace { row, features: self.row(&pipeline, &plan, &cells) });
            }
            before = end;
        }
        Ok(traces)
    }

    fn row(&self, pipeline: &Pipeline, plan: &Plan, row: &RecordBatch) -> Vec<FeatureTrace> {
        let features = pipeline.features();
        let mut recorder = Recorder::default();
        let mut record = |columns: &[usize]| {
            let share = Share::new(plan, columns);
            let computed = share.part.observe(&share.arrays(row), 1, ROOM, &mut recorder).map_err(
                |error| {
                    recorder.fail(error);
                },
            )?;
            for (array, &column) in computed.columns.iter().zip(columns) {
                let feature = plan.columns()[column].feature.expect("there are no reserves");
                recorder.of(feature).output = Cells::new(array).ok().map(|c| c.get(0).json());
            }
            computed.counts.into_iter().for_each(|(at, counts)| recorder.of(at).counts = counts);
            Ok::<(), ()>(())
        };
        // An error ends a batch, so then each feature gets a batch of its own.
        let all: Vec<usize> = (0..plan.columns().len()).collect();
        if record(&all).is_err() {
            all.chunks(1).for_each(|column| record(column).unwrap_or_default());
        }
        let fields = row.schema_ref().fields().iter().map(|field| field.name().as_str());
        let columns: HashMap<&str, _> = fields.zip(row.columns()).collect();
        let cell = |name: &str| Some(Cells::new(columns.get(name)?).ok()?.get(0).json());
        let trace =
            |(at, record): (usize, _)| explained(&features[at], self.features[at].1, record, cell);
        recorder.finish().into_iter().map(trace).collect()
    }
}

fn explained(
    feature: &Feature,
    stub: bool,
    record: Record,
    cell: impl Fn(&str) -> Option<Value>,
) -> FeatureTrace {
    let inputs = feature.inputs.iter().zip(&record.inputs).map(|(input, read)| {
        let is_column = input.feature.is_none() && input.source.domain != crate::Domain::Const;
        let cell = is_column.then(|| cell(&input.column)).flatten();
        InputTrace { source: input.source.to_string(), cell, read: read.json() }
    });
    FeatureTrace {
        name: feature.name.clone(),
        operator: feature.operator,
        stub,
        inputs: inputs.collect(),
        steps: record.steps(feature),
        output: record.output,
        error: record.error,
    }
}
