//! Ids with weights, which travel in the lane as doubles.

use std::hash::Hash;

use crate::column::number::parse_double;
use crate::column::{Cells, CellsBuilder, Context, Distinct, Leaf, Shape, State, Values};

/// The ids and weights of a map, or of texts like `id:weight`. An id without a weight weighs 1.
pub fn split<'a>(
    cells: &Cells<'a>,
    shape: &Shape,
    delimiter: char,
    context: Context<'a>,
) -> Cells<'a> {
    if let Some(lane) = &cells.lane {
        return attach(cells, lane);
    }
    // The text of a time has colons, but no weight.
    let (Values::Text(texts), Leaf::Text) = (&cells.values, shape.leaf) else {
        return cells.clone().with_lane(Cells::single(vec![1.0f64; cells.values.len()]));
    };
    let pair = |&text: &&'a str| {
        let weighted = |(id, weight)| Some((context.trim(id), parse_double(weight).ok()?));
        text.rsplit_once(delimiter).and_then(weighted).unwrap_or((text, 1.0))
    };
    let (ids, weights): (Vec<&str>, Vec<f64>) = texts.iter().map(pair).unzip();
    cells.with_values(ids).with_lane(Cells::single(weights)).without_missing()
}

/// Gives each id the number in its cell of `weights`. Where that is missing or bad, so is the id.
pub fn attach<'a>(ids: &Cells<'a>, weights: &Cells<'a>) -> Cells<'a> {
    let weights = weights.padded().to_doubles();
    let mut ids = ids.clone();
    for at in 0..weights.values.len() {
        match weights.state(at) {
            State::Present if weights.values.is_blank(at) => ids.set_state(at, State::Missing),
            State::Present => {}
            state => ids.set_state(at, state),
        }
    }
    ids.with_lane(Cells::single(weights.values)).without_missing()
}

/// Equal ids of a cell become one, where the first was, with the sum of their weights.
pub(super) fn merge(cells: Cells) -> Cells {
    let Some(lane) = &cells.lane else { return cells };
    let weights = lane.values.doubles();
    let (firsts, sums) = match &cells.values {
        Values::Int(ids) => firsts_and_sums(&cells, &weights, |at| ids[at]),
        Values::Text(ids) => firsts_and_sums(&cells, &weights, |at| ids[at]),
        floats => {
            let ids = floats.doubles();
            // Adding zero makes -0 and 0 one id.
            firsts_and_sums(&cells, &weights, |at| (ids[at] + 0.0).to_bits())
        }
    };
    firsts.select(&cells).with_lane(Cells::single(sums))
}

fn firsts_and_sums<Id: Copy + Eq + Hash>(
    cells: &Cells,
    weights: &[f64],
    id: impl Fn(usize) -> Id,
) -> (CellsBuilder<u32>, Vec<f32>) {
    let (mut firsts, mut sums) = (CellsBuilder::new(cells.len()), Vec::<f32>::new());
    let mut seen = Distinct::default();
    for range in cells.offsets.ranges() {
        let start = sums.len();
        seen.clear();
        for at in range {
            let slot = start + seen.insert(id(at));
            if slot == sums.len() {
                firsts.push(at as u32);
                sums.push(0.0);
            }
            sums[slot] += weights[at] as f32;
        }
        firsts.end_cell();
    }
    (firsts, sums)
}
