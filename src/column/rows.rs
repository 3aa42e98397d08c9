//! Choosing rows of an Arrow array, and through them rows of its children.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, OffsetSizeTrait};

use super::Offsets;

/// Which rows of an array to read.
pub enum Rows {
    Range(Range<usize>),
    /// [`NULL`] stands for a null.
    Listed(Vec<usize>),
}

pub const NULL: usize = usize::MAX;

impl Rows {
    /// `value` of each row that is not null, and `null` for the others.
    #[inline]
    pub fn map<T: Clone>(
        &self,
        array: &dyn Array,
        null: T,
        mut value: impl FnMut(usize) -> T,
    ) -> Vec<T> {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        match self {
            // Which rows are null cannot be predicted, so they are read too, and then overwritten.
            Self::Range(range) => {
                let mut values: Vec<T> = range.clone().map(value).collect();
                let absent = nulls.map(|nulls| !&nulls.inner().slice(range.start, range.len()));
                absent
                    .iter()
                    .flat_map(|absent| absent.set_indices())
                    .for_each(|row| values[row] = null.clone());
                values
            }
            Self::Listed(rows) => {
                let is_valid =
                    |row: usize| row != NULL && nulls.is_none_or(|nulls| nulls.is_valid(row));
                rows.iter()
                    .map(|&row| if is_valid(row) { value(row) } else { null.clone() })
                    .collect()
            }
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::Listed(rows) => rows.len(),
        }
    }

    /// The rows of the child of a list or map with these ends, and how they group.
    pub fn within<O: OffsetSizeTrait>(&self, array: &dyn Array, ends: &[O]) -> (Self, Offsets) {
        let range = |row: usize| ends[row].as_usize()..ends[row + 1].as_usize();
        // Arrow lets a null hold values, though it seldom does.
        let hides_values = || {
            array.nulls().is_some_and(|nulls| {
                (!nulls.inner()).set_indices().any(|row| !range(row).is_empty())
            })
        };
        match self {
            Self::Range(rows) if !hides_values() => {
                let (start, end) = (ends[rows.start], ends[rows.end]);
                let ends =
                    ends[rows.start..=rows.end].iter().map(|&end| (end - start).as_usize() as u32);
                (Self::Range(start.as_usize()..end.as_usize()), Offsets::from_ends(ends.collect()))
            }
            _ => self.children(array, range),
        }
    }

    /// The same for a list view.
    pub fn viewed<O: OffsetSizeTrait>(&self, array: &dyn Array) -> (Self, Offsets) {
        let lists = array.as_list_view::<O>();
        self.children(array, |row| {
            lists.value_offset(row).as_usize()
                ..(lists.value_offset(row) + lists.value_size(row)).as_usize()
        })
    }

    /// The same, given each row's range.
    pub fn children(
        &self,
        array: &dyn Array,
        range: impl FnMut(usize) -> Range<usize>,
    ) -> (Self, Offsets) {
        let ranges = self.map(array, 0..0, range);
        let offsets = Offsets::from_lengths(ranges.iter().map(Range::len));
        let start = ranges.iter().find(|range| !range.is_empty()).map_or(0, |range| range.start);
        let in_place = |(group, range): (usize, &Range<usize>)| {
            range.is_empty() | (range.start == start + offsets.start(group))
        };
        if ranges.iter().enumerate().all(in_place) {
            (Self::Range(start..start + offsets.total()), offsets)
        } else {
            (Self::Listed(ranges.into_iter().flatten().collect()), offsets)
        }
    }
}
