//! Finding the terms of a query in a title, for overlaps and BM25.

use std::hash::Hash;

use crate::column::Distinct;

/// The distances of all pairs take time in proportion to this.
const MOST_PAIRED_TERMS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    QueryRatio,
    TitleRatio,
    IsEqual,
    IsContain,
    IndexOf,
    Cover,
    MinDistance,
    MaxDistance,
    MeanDistance,
}

/// One query and one title, with the query's distinct terms numbered.
pub struct Pair<K> {
    terms: Distinct<K>,
    query: Vec<usize>,
    /// The position and number of each term of the title that the query has.
    hits: Vec<(usize, usize)>,
    in_title: Vec<usize>,
    scratch: Vec<usize>,
}

impl<K> Default for Pair<K> {
    fn default() -> Self {
        Self {
            terms: Distinct::default(),
            query: vec![],
            hits: vec![],
            in_title: vec![],
            scratch: vec![],
        }
    }
}

impl<K: Copy + Eq + Hash> Pair<K> {
    pub fn number(&mut self, query: &[K], title: &[K]) {
        self.terms.clear();
        self.query.clear();
        self.query.extend(query.iter().map(|&term| self.terms.insert(term)));
        self.hits.clear();
        self.hits.extend(
            title.iter().enumerate().filter_map(|(at, &term)| Some((at, self.terms.find(term)?))),
        );
        self.in_title.clear();
        self.in_title.resize(self.terms.keys().len(), 0);
        self.hits.iter().for_each(|&(_, term)| self.in_title[term] += 1);
    }

    /// For each term of the query, how often the title has it.
    pub fn counts(&self) -> impl Iterator<Item = usize> {
        self.query.iter().map(|&term| self.in_title[term])
    }

    /// `None` past the limit of terms.
    pub fn measure(&mut self, measure: Measure, query: &[K], title: &[K]) -> Option<f64> {
        match measure {
            Measure::IsEqual => return Some(f64::from(!query.is_empty() && query == title)),
            Measure::IsContain => return Some(f64::from(self.index_of(query, title).is_some())),
            Measure::IndexOf => {
                return Some(self.index_of(query, title).map_or(-1.0, |at| at as f64));
            }
            _ => self.number(query, title),
        }
        let common = || self.counts().filter(|&count| count > 0).count() as f64;
        let far = title.len() as f64 + 1.0;
        Some(match measure {
            Measure::QueryRatio => common() / query.len().max(1) as f64,
            Measure::TitleRatio => (common() / title.len().max(1) as f64).min(1.0),
            Measure::Cover => self.cover().unwrap_or(0) as f64,
            Measure::MinDistance => {
                let neighbours = self.hits.windows(2).filter(|two| two[0].1 != two[1].1);
                neighbours.map(|two| two[1].0 - two[0].0).min().map_or(far, |least| least as f64)
            }
            _ => match self.distances()? {
                [] => far,
                all if measure == Measure::MaxDistance => {
                    all.iter().fold(0, |most, &one| one.max(most)) as f64
                }
                all => all.iter().sum::<usize>() as f64 / all.len() as f64,
            },
        })
    }

    /// By Knuth, Morris and Pratt, so that repeated terms do not make it quadratic.
    fn index_of(&mut self, query: &[K], title: &[K]) -> Option<usize> {
        let advance = |borders: &[usize], mut matched: usize, term: K| {
            while matched > 0 && query[matched] != term {
                matched = borders[matched - 1];
            }
            matched + usize::from(query[matched] == term)
        };
        let borders = &mut self.scratch;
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

    fn cover(&mut self) -> Option<usize> {
        let counts = &mut self.scratch;
        counts.clear();
        counts.resize(self.in_title.len(), 0);
        let (mut lacking, mut first) = (counts.len(), 0);
        let windows = self.hits.iter().filter_map(|&(end, term)| {
            lacking -= usize::from(counts[term] == 0);
            counts[term] += 1;
            while counts[self.hits[first].1] > 1 {
                counts[self.hits[first].1] -= 1;
                first += 1;
            }
            (lacking == 0).then(|| end + 1 - self.hits[first].0)
        });
        windows.min()
    }

    /// For each pair of common terms, the least distance between them.
    fn distances(&mut self) -> Option<&[usize]> {
        // Each common term in order of appearance, with where it was last seen.
        let mut seen: Vec<(usize, usize)> = Vec::new();
        let least = &mut self.scratch;
        least.clear();
        for &(at, term) in &self.hits {
            let own = seen.iter().position(|&(other, _)| other == term).unwrap_or(seen.len());
            if own == seen.len() {
                seen.push((term, at));
                least.resize(own * (own + 1) / 2, usize::MAX);
            }
            if seen.len() > MOST_PAIRED_TERMS {
                return None;
            }
            seen[own].1 = at;
            for (other, &(_, last)) in seen.iter().enumerate().filter(|&(other, _)| other != own) {
                let (low, high) = (own.min(other), own.max(other));
                let pair = &mut least[high * (high - 1) / 2 + low];
                *pair = (at - last).min(*pair);
            }
        }
        Some(least)
    }
}
