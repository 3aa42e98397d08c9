//! The merged string that EasyRec's `RTPInput` splits by position.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_buffer::OffsetBuffer;

use super::Planned;
use crate::column::{Joiner, Separators};
use crate::config::Settings;
use crate::{Error, Result};

pub const COLUMN: &str = "features";
const BETWEEN_FEATURES: &str = "\u{2}";
const BEFORE_WEIGHT: &str = "\u{5}";

/// Those of a sequence.
pub fn separators(settings: &Settings) -> Separators {
    let [value, sequence, element] = settings.merged_separators.clone();
    let reserved =
        [BETWEEN_FEATURES, BEFORE_WEIGHT, &value, &sequence, &element].map(str::to_owned).into();
    Separators { value, sequence: Some(sequence), element, weight: BEFORE_WEIGHT.into(), reserved }
}

pub fn merge(
    planned: &[Planned],
    arrays: &[ArrayRef],
    rows: usize,
    of_sequence: &Separators,
) -> Result<ArrayRef> {
    let of_others = Separators { sequence: None, ..of_sequence.clone() };
    let joiners = planned.iter().zip(arrays).map(|(planned, array)| {
        let separators = if planned.sequence_delim.is_some() { of_sequence } else { &of_others };
        Joiner::new(array, separators).expect("every feature has a text form")
    });
    let joiners: Vec<Joiner> = joiners.collect();
    let (mut text, mut ends) = (String::new(), vec![0]);
    for row in 0..rows {
        for (at, joiner) in joiners.iter().enumerate() {
            text.push_str(if at > 0 { BETWEEN_FEATURES } else { "" });
            joiner.write(row, &mut text);
        }
        let no_room = |_| Error::NoRoom { feature: COLUMN.into(), bytes: text.len() };
        ends.push(i32::try_from(text.len()).map_err(no_room)?);
    }
    Ok(Arc::new(StringArray::new(OffsetBuffer::new(ends.into()), text.into_bytes().into(), None)))
}
