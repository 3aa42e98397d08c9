//! Which output columns are computed together.

use std::collections::HashMap;
use std::sync::Arc;

use super::budget::{Budget, row_bytes};
use crate::pipeline::{Part, Plan};
use crate::table::{Columns, Cost, VALUE_BYTES};

/// An input with this many bytes in a row is not decoded and split twice, if that can be helped.
const COSTLY_ROW_BYTES: usize = 40;

/// The most columns that are put together to spare opening tasks.
const NEIGHBOURS: usize = 16;

/// The most columns that are put together for the sake of an input that they share.
const SHARERS: usize = 64;

/// Some of a plan's columns, and what they read.
pub struct Group {
    pub columns: Vec<usize>,
    pub part: Part,
    /// The part's inputs, as positions among the plan's.
    pub inputs: Vec<usize>,
    /// How many of the columns read each input.
    readers: Vec<usize>,
}

impl Group {
    /// If it `keeps_repeats`, results that repeat come as dictionaries.
    pub fn new(plan: &Plan, columns: Vec<usize>, keeps_repeats: bool) -> Arc<Self> {
        let part = plan.part(&columns);
        let part = if keeps_repeats { part.keeping_repeats() } else { part };
        let inputs = positions(plan.inputs(), part.inputs()).collect();
        let mut readers = vec![0; part.inputs().len()];
        for &column in &columns {
            positions(part.inputs(), &plan.columns()[column].inputs)
                .for_each(|at| readers[at] += 1);
        }
        Arc::new(Self { columns, part, inputs, readers })
    }

    /// The weight of `rows` rows with their results, given that of each input. Each further reader
    /// of an input adds its own result, but shares the splitting and parsing.
    pub fn weight(&self, inputs: impl Iterator<Item = usize>, rows: usize) -> usize {
        let read = inputs.zip(&self.readers).map(|(bytes, n)| (bytes / 4).saturating_mul(n + 3));
        read.fold(rows.saturating_mul(VALUE_BYTES * self.columns.len()), usize::saturating_add)
    }

    /// Into how many batches `rows` rows must be cut, given the weight of each input.
    pub fn batches(&self, inputs: &[usize], rows: usize, budget: &Budget) -> usize {
        let heaviest = inputs.iter().max().map_or(0, |all| all.saturating_sub(rows * VALUE_BYTES));
        let weight = self.weight(inputs.iter().copied(), rows);
        weight.div_ceil(budget.batch()).max(heaviest.div_ceil(budget.input())).max(1)
    }

    /// The most that work on an average row of a split holds.
    pub fn row_bytes(&self, split: &dyn Columns) -> usize {
        row_bytes(self.inputs.iter().map(|&input| split.cost(input).bytes / split.rows()))
    }

    /// What the group costs on all the rows of a split.
    pub fn cost(&self, split: &dyn Columns) -> Cost {
        let costs = self.inputs.iter().map(|&input| split.cost(input));
        Cost { bytes: self.weight(costs.clone().map(|c| c.bytes), split.rows()), ..costs.sum() }
    }
}

fn positions(among: &[usize], wanted: &[usize]) -> impl Iterator<Item = usize> {
    wanted.iter().map(|input| among.partition_point(|other| other < input))
}

/// Divides a plan's columns among groups, in about the output's order, so that encoded columns do
/// not wait long. Light ones are packed together for as long as a group `fits`.
pub fn divide(plan: &Plan, sample: &dyn Columns, fits: impl Fn(Cost) -> bool) -> Vec<Vec<usize>> {
    let inputs = |column: usize| positions(plan.inputs(), &plan.columns()[column].inputs);
    let is_costly = |input: &usize| sample.cost(*input).bytes / sample.rows() >= COSTLY_ROW_BYTES;
    let costly = (0..plan.columns().len()).map(|column| inputs(column).filter(is_costly).collect());
    let bundles = plan.columns().iter().map(|column| column.bundle);
    let cost = |columns: &[usize]| -> Cost {
        let mut read: Vec<usize> = columns.iter().flat_map(|&column| inputs(column)).collect();
        read.sort_unstable();
        read.dedup();
        let results = sample.rows().saturating_mul(VALUE_BYTES * columns.len());
        let results = Cost { bytes: results, ..Cost::default() };
        read.into_iter().map(|input| sample.cost(input)).chain([results]).sum()
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for cluster in clusters(bundles, costly.collect()) {
        let joined = groups.last().map(|last| [&last[..], &cluster].concat());
        match joined.filter(|joined| joined.len() <= NEIGHBOURS && fits(cost(joined))) {
            Some(joined) => groups.last_mut().into_iter().for_each(|last| last.clone_from(&joined)),
            None => groups.push(cluster),
        }
    }
    groups.iter_mut().for_each(|columns| columns.sort_unstable());
    groups
}

/// The columns of each of the `bundles`, joined with those that share their `costly` inputs, in the
/// order of each cluster's first.
fn clusters(bundles: impl Iterator<Item = usize>, costly: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
    let mut firsts = HashMap::new();
    let first_of = |(column, bundle)| *firsts.entry(bundle).or_insert(column);
    let mut cluster_of: Vec<usize> = bundles.enumerate().map(first_of).collect();
    let mut members = vec![Vec::new(); costly.len()];
    cluster_of.iter().enumerate().for_each(|(column, &cluster)| members[cluster].push(column));
    let mut last_reader = HashMap::new();
    for (column, read) in costly.iter().enumerate() {
        for other in read.iter().filter_map(|&input| last_reader.insert(input, column)) {
            let (a, b) = (cluster_of[column], cluster_of[other]);
            if a != b && members[a].len() + members[b].len() <= SHARERS {
                let moved = std::mem::take(&mut members[a.max(b)]);
                moved.iter().for_each(|&member| cluster_of[member] = a.min(b));
                members[a.min(b)].extend(moved);
            }
        }
    }
    members.retain(|cluster| !cluster.is_empty());
    members
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_that_share_a_costly_input_stay_together_up_to_a_limit() {
        let costly = vec![vec![0], vec![], vec![1], vec![2], vec![0, 1]];
        assert_eq!(clusters(0..5, costly), [vec![0, 4, 2], vec![1], vec![3]]);
        let sizes: Vec<_> = clusters(0..150, vec![vec![0]; 150]).iter().map(Vec::len).collect();
        assert_eq!(sizes, [64, 64, 22]);
    }

    #[test]
    fn a_bundle_is_never_divided() {
        let clusters = clusters((0..200).map(|column| column % 2), vec![vec![0]; 200]);
        let every_other = |first| Vec::from_iter((first..200).step_by(2));
        assert_eq!(clusters, [every_other(0), every_other(1)]);
    }
}
