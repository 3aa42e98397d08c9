//! Finding the terms of a query in a title, for overlaps and BM25.

use std::hash::Hash;

use wide::u8x16;

use crate::column::{Column, Distinct};

/// Each term of a query up to this long scans the title. A longer one is hashed or preprocessed.
const FEW: usize = 16;
const LANES: usize = 32;

pub trait Term: Copy + Default + Eq + Hash {
    /// A quick hash of one byte.
    fn tag(self) -> u8;
}

impl Term for i64 {
    #[inline]
    fn tag(self) -> u8 {
        self as u8
    }
}

impl Term for &str {
    #[inline]
    fn tag(self) -> u8 {
        let (bytes, length) = (self.as_bytes(), self.len());
        let Some(&last) = bytes.last() else { return 0 };
        let sample = u32::from_le_bytes([bytes[0], bytes[length / 2], last, length as u8]);
        (sample.wrapping_mul(0x9e37_79b1) >> 24) as u8
    }
}

/// A batch's titles, with a tag for each term, so that one comparison rules out many.
pub struct Titles<'t, K> {
    column: &'t Column<'t>,
    terms: &'t [K],
    /// `LANES` more than there are terms.
    tags: Vec<u8>,
    distinct: Distinct<K>,
    scratch: Vec<usize>,
    counts: Vec<usize>,
}

impl<'t, K: Term> Titles<'t, K> {
    /// `terms` are the column's values.
    pub fn new(column: &'t Column<'t>, terms: &'t [K]) -> Self {
        let tags = terms.iter().map(|term| term.tag()).chain([0; LANES]).collect();
        Self { column, terms, tags, distinct: Distinct::default(), scratch: vec![], counts: vec![] }
    }

    #[inline]
    pub fn title(&self, row: usize) -> &'t [K] {
        &self.terms[self.column.range(row)]
    }

    /// Calls `found` with each position in a row's title at which the term may stand.
    #[inline]
    fn candidates(&self, row: usize, term: K, mut found: impl FnMut(usize)) {
        let (range, tag) = (self.column.range(row), u8x16::splat(term.tag()));
        let mut start = 0;
        while start < range.len() {
            let (halves, _) = self.tags[range.start + start..][..LANES].as_chunks();
            let half = |at: usize| u8x16::from_array(halves[at]).simd_eq(tag).to_bitmask();
            let inside = u32::MAX >> LANES.saturating_sub(range.len() - start);
            let mut mask = (half(0) | half(1) << 16) & inside;
            while mask != 0 {
                found(start + mask.trailing_zeros() as usize);
                mask &= mask - 1;
            }
            start += LANES;
        }
    }

    /// For each term of the query, how often a row's title has it.
    #[inline]
    pub fn counts(&mut self, row: usize, query: &[K]) -> &[usize] {
        let title = self.title(row);
        self.counts.clear();
        if query.len() <= FEW {
            for &term in query {
                let mut count = 0;
                self.candidates(row, term, |at| count += usize::from(title[at] == term));
                self.counts.push(count);
            }
        } else {
            let Self { distinct, scratch: totals, counts, .. } = self;
            distinct.clear();
            counts.extend(query.iter().map(|&term| distinct.insert(term)));
            totals.clear();
            totals.resize(distinct.keys().len(), 0);
            title.iter().filter_map(|&term| distinct.find(term)).for_each(|at| totals[at] += 1);
            counts.iter_mut().for_each(|number| *number = totals[*number]);
        }
        &self.counts
    }

    /// Where the query, unless it is empty, first occurs in a row's title.
    #[inline]
    pub fn index_of(&mut self, row: usize, query: &[K]) -> Option<usize> {
        let title = self.title(row);
        if query.len() > FEW {
            return find_run(query, title, &mut self.scratch);
        }
        let mut first = None;
        self.candidates(row, *query.first()?, |at| {
            first = first.or_else(|| title[at..].starts_with(query).then_some(at));
        });
        first
    }
}

/// By Knuth, Morris and Pratt, so that repeated terms do not make it quadratic.
fn find_run<K: Term>(query: &[K], title: &[K], borders: &mut Vec<usize>) -> Option<usize> {
    let advance = |borders: &[usize], mut matched: usize, term: K| {
        while matched > 0 && query[matched] != term {
            matched = borders[matched - 1];
        }
        matched + usize::from(query[matched] == term)
    };
    borders.clear();
    borders.push(0);
    for &term in query.get(1..)? {
        borders.push(advance(borders, borders[borders.len() - 1], term));
    }
    let mut matched = 0;
    let end = title.iter().position(|&term| {
        matched = advance(borders, matched, term);
        matched == query.len()
    })?;
    Some(end + 1 - query.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::column::CellsBuilder;

    #[test]
    fn counts_and_positions_agree_with_plain_searches() {
        let mut rng = fastrand::Rng::with_seed(6);
        // The first two share a tag.
        let words = ["abcde", "axcde", "a", "中文", "b", "ab"];
        let mut cells = CellsBuilder::new(0);
        for _ in 0..2000 {
            let kinds = rng.usize(1..=words.len());
            cells.cell((0..rng.usize(..80)).map(|_| words[rng.usize(..kinds)]));
        }
        let column = Column::from(cells.finish());
        let mut titles = Titles::new(&column, column.cells.values.texts());
        for row in 0..column.rows() {
            let title = column.texts(row);
            let source = if rng.bool() { title } else { column.texts(rng.usize(..2000)) };
            let query = &source[rng.usize(..=source.len())..];
            let query = &query[..query.len().min(rng.usize(..2 * FEW))];
            let count = |term| title.iter().filter(|&other| other == term).count();
            assert_eq!(titles.counts(row, query), query.iter().map(count).collect::<Vec<_>>());
            let first = (0..title.len()).find(|&at| title[at..].starts_with(query));
            assert_eq!(titles.index_of(row, query), first.filter(|_| !query.is_empty()));
        }
    }
}
