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

    /// The positions that the chosen groups cover, and how those are grouped.
    pub fn take(&self, groups: &[u32]) -> (Vec<u32>, Self) {
        let Self::Varied(ends) = self else { return (groups.to_vec(), Self::Single(groups.len())) };
        let ranges = groups.iter().map(|&group| ends[group as usize]..ends[group as usize + 1]);
        let offsets = Self::from_lengths(ranges.clone().map(|range| range.len()));
        let total = offsets.total();
        // Every group writes its first position, so that groups of 0 or 1 need no branch.
        let mut positions = vec![0; total + 1];
        let mut at = 0;
        for range in ranges {
            let length = range.len();
            positions[at] = range.start;
            if length > 1 {
                positions[at..at + length].iter_mut().zip(range).for_each(|(to, from)| *to = from);
            }
            at += length;
        }
        positions.truncate(total);
        (positions, offsets)
    }

    /// The run as `outer` groups it, where `outer` groups these groups.
    pub fn within(&self, outer: &Self) -> Self {
        match (self, outer) {
            (Self::Single(_), only) | (only, Self::Single(_)) => only.clone(),
            (Self::Varied(inner), Self::Varied(outer)) => {
                Self::from_ends(outer.iter().map(|&group| inner[group as usize]).collect())
            }
        }
    }

    /// One more group at the end, an empty one.
    pub fn with_empty_group(&self) -> Self {
        let ends = (0..=self.len()).chain([self.len()]).map(|group| self.start(group) as u32);
        Self::Varied(ends.collect())
    }

    /// The length of the longest group.
    pub fn longest(&self) -> usize {
        match self {
            Self::Single(groups) => usize::from(*groups > 0),
            Self::Varied(ends) => {
                ends.iter().zip(&ends[1..]).map(|(start, end)| end - start).max().unwrap_or(0)
                    as usize
            }
        }
    }
}
