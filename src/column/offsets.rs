//! How a flat run is cut into consecutive groups.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;

/// Groups of values (cells), or groups of cells (sequences). They cover the run from 0, with no gaps.
#[derive(Debug, Clone, PartialEq)]
pub enum Offsets {
    /// This many groups of exactly one, which is the common case and costs nothing.
    Single(usize),
    /// Where each group starts, and then where the last one ends.
    Varied(ScalarBuffer<u32>),
}

impl Offsets {
    /// Takes a 0 followed by the end of each group.
    pub fn from_ends(ends: Vec<u32>) -> Self {
        let groups = ends.len() - 1;
        let counts_up = || ends.iter().enumerate().all(|(at, &end)| end as usize == at);
        if ends[groups] as usize == groups && counts_up() {
            Self::Single(groups)
        } else {
            Self::Varied(ends.into())
        }
    }

    pub fn from_lengths(lengths: impl ExactSizeIterator<Item = usize>) -> Self {
        let mut ends = Vec::with_capacity(lengths.len() + 1);
        let mut end = 0;
        ends.push(0);
        ends.extend(lengths.map(|length| {
            end += length;
            end as u32
        }));
        Self::from_ends(ends)
    }

    /// The number of groups.
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Single(groups) => *groups,
            Self::Varied(ends) => ends.len() - 1,
        }
    }

    /// Where a group starts. One past the last group gives the length of the run.
    #[inline]
    pub fn start(&self, group: usize) -> usize {
        match self {
            Self::Single(_) => group,
            Self::Varied(ends) => ends[group] as usize,
        }
    }

    /// The length of the run.
    pub fn total(&self) -> usize {
        self.start(self.len())
    }

    #[inline]
    pub fn range(&self, group: usize) -> Range<usize> {
        self.start(group)..self.start(group + 1)
    }

    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + '_ {
        (0..self.len()).map(|group| self.range(group))
    }

    pub fn is_single(&self) -> bool {
        matches!(self, Self::Single(_))
    }
}
