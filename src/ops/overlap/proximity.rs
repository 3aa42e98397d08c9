//! How near one another a query's terms stand in a title.

use crate::column::Distinct;
use crate::ops::terms::Term;

/// The distances of all pairs take time in proportion to this.
const MOST_PAIRED_TERMS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Nearness {
    Cover,
    Least,
    Greatest,
    Mean,
}

/// Buffers that serve one row after another.
#[derive(Default)]
pub struct Proximity<K> {
    /// Those of the query.
    terms: Distinct<K>,
    /// The position and number of each term of the title that the query has.
    hits: Vec<(usize, usize)>,
    /// Each common term in order of appearance, with where it was last seen.
    seen: Vec<(usize, usize)>,
    scratch: Vec<usize>,
}

impl<K: Term> Proximity<K> {
    /// `None` past the limit of terms.
    pub fn measure(&mut self, nearness: Nearness, query: &[K], title: &[K]) -> Option<f64> {
        self.terms.clear();
        for &term in query {
            self.terms.insert(term);
        }
        self.hits.clear();
        self.hits.extend(
            title.iter().enumerate().filter_map(|(at, &term)| Some((at, self.terms.find(term)?))),
        );
        let far = title.len() as f64 + 1.0;
        Some(match nearness {
            Nearness::Cover => self.cover().unwrap_or(0) as f64,
            Nearness::Least => {
                let neighbours = self.hits.windows(2).filter(|two| two[0].1 != two[1].1);
                neighbours.map(|two| two[1].0 - two[0].0).min().map_or(far, |least| least as f64)
            }
            Nearness::Greatest => self.pairs()?.iter().max().map_or(far, |&most| most as f64),
            Nearness::Mean => match self.pairs()? {
                [] => far,
                all => all.iter().sum::<usize>() as f64 / all.len() as f64,
            },
        })
    }

    fn cover(&mut self) -> Option<usize> {
        let counts = &mut self.scratch;
        counts.clear();
        counts.resize(self.terms.keys().len(), 0);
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
    fn pairs(&mut self) -> Option<&[usize]> {
        let (seen, least) = (&mut self.seen, &mut self.scratch);
        seen.clear();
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
