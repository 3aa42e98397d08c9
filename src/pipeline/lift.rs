//! Sequences are a lift: elements become rows, and other inputs are repeated by index.

use crate::column::{Column, Offsets};
use crate::ops::Failure;

/// How the elements group back into rows.
pub struct Lifted {
    pub steps: Offsets,
    /// The rows that lost elements to `sequence_length`.
    pub shortened: Vec<u32>,
}

/// Gives every input one row for each element. A sequence that is shorter than another is padded
/// with empty cells, or with `repeat_singles` has its only element repeated.
pub fn lift(
    inputs: &mut [Column],
    rows: usize,
    repeat_singles: bool,
    room: usize,
) -> Result<Lifted, Failure> {
    let sequences = || inputs.iter().filter(|input| input.steps.is_some());
    let first = sequences().next().expect("a sequence feature has a sequence input");
    let steps = match &first.steps {
        Some(steps)
            if sequences().all(|input| input.index.is_none() && input.steps == first.steps) =>
        {
            steps.clone()
        }
        _ => {
            let mut lengths = vec![0; rows];
            for input in sequences() {
                lengths
                    .iter_mut()
                    .enumerate()
                    .for_each(|(row, most)| *most = input.elements(row).len().max(*most));
            }
            let bytes = lengths.iter().sum::<usize>() * size_of::<u64>() * (inputs.len() + 1);
            if bytes > room {
                return Err(Failure::NoRoom(bytes));
            }
            Offsets::from_lengths(lengths.into_iter())
        }
    };
    let mut shortened = Vec::new();
    for input in sequences().filter(|input| !input.shortened.is_empty()) {
        let is_shortened = |row: &u32| {
            input.shortened.binary_search(&(input.distinct_row(*row as usize) as u32)).is_ok()
        };
        shortened.extend((0..rows as u32).filter(is_shortened));
    }
    for input in inputs {
        *input = by_element(input, &steps, repeat_singles);
    }
    Ok(Lifted { steps, shortened })
}

fn by_element<'a>(input: &Column<'a>, steps: &Offsets, repeat_singles: bool) -> Column<'a> {
    if input.index.is_none() && input.steps.as_ref() == Some(steps) {
        return input.cells.clone().into();
    }
    let (mut index, empty) = (Vec::with_capacity(steps.total()), input.cells.len() as u32);
    let mut is_padded = false;
    for (row, wanted) in steps.ranges().enumerate() {
        let own = input.elements(row);
        if own.len() == 1 && (repeat_singles || input.steps.is_none()) {
            index.resize(wanted.end, own.start as u32);
        } else {
            is_padded |= own.len() < wanted.len();
            index.extend(own.start as u32..own.end as u32);
            index.resize(wanted.end, empty);
        }
    }
    let cells = if is_padded { input.cells.with_empty_cell() } else { input.cells.clone() };
    Column { index: Some(index.into()), ..cells.into() }
}
