//! Computing a feature once for each distinct combination of its inputs.

use crate::column::{Column, Index};

/// A feature's inputs on the rows that must be computed.
pub struct Frame<'a> {
    pub inputs: Vec<Column<'a>>,
    pub rows: usize,
    /// For each row of the batch, which of those rows it is.
    pub index: Option<Index>,
}

impl<'a> Frame<'a> {
    pub fn whole(inputs: Vec<Column<'a>>, rows: usize) -> Self {
        Self { inputs, rows, index: None }
    }

    pub fn distinct(inputs: Vec<Column<'a>>, rows: usize) -> Self {
        let indexes: Option<Vec<(&Index, usize)>> = inputs
            .iter()
            .map(|input| Some((input.index.as_ref()?, input.distinct_rows())))
            .collect();
        let Some(mut varying) = indexes.filter(|_| rows > 0) else {
            return Self::whole(inputs, rows);
        };
        varying.retain(|&(_, distinct)| distinct > 1);
        varying.dedup_by(|a, b| a.0.ptr_eq(b.0) && a.1 == b.1);
        if let [] | [_] = varying[..] {
            let (index, distinct) =
                varying.first().map_or_else(|| (vec![0; rows].into(), 1), |&(i, n)| (i.clone(), n));
            let own_rows = |input: Column<'a>| match input.distinct_rows() == distinct {
                true => Column { index: None, ..input },
                false => input.repeated(distinct),
            };
            return Self {
                inputs: inputs.into_iter().map(own_rows).collect(),
                rows: distinct,
                index: Some(index),
            };
        }
        let combinations =
            varying.iter().fold(1usize, |product, &(_, distinct)| product.saturating_mul(distinct));
        let found = if combinations <= rows {
            by_table(&varying, combinations, rows)
        } else {
            by_runs(&varying, rows)
        };
        // With little repetition, the index would cost more than it saves.
        let Some((index, firsts)) = found.filter(|(_, firsts)| 4 * firsts.len() <= 3 * rows) else {
            return Self::whole(inputs, rows);
        };
        let at_firsts = |input: Column<'a>| {
            let index =
                Some(firsts.iter().map(|&row| input.distinct_row(row as usize) as u32).collect());
            Column { index, ..input }
        };
        Self {
            inputs: inputs.into_iter().map(at_firsts).collect(),
            rows: firsts.len(),
            index: Some(index.into()),
        }
    }
}

/// Each row's combination, and the first row of each combination.
type Combinations = Option<(Vec<u32>, Vec<u32>)>;

fn by_table(indexes: &[(&Index, usize)], combinations: usize, rows: usize) -> Combinations {
    let mut codes = vec![0u32; rows];
    for &(index, distinct) in indexes {
        codes
            .iter_mut()
            .zip(index.iter())
            .for_each(|(code, digit)| *code = *code * distinct as u32 + digit);
    }
    let (mut numbers, mut firsts) = (vec![u32::MAX; combinations], Vec::new());
    for (row, code) in codes.iter_mut().enumerate() {
        let number = &mut numbers[*code as usize];
        if *number == u32::MAX {
            *number = firsts.len() as u32;
            firsts.push(row as u32);
        }
        *code = *number;
    }
    Some((codes, firsts))
}

/// Finds only the combinations that repeat from one row to the next, as one user's do.
fn by_runs(indexes: &[(&Index, usize)], rows: usize) -> Combinations {
    let mut runs = vec![0u32; rows];
    for &(index, _) in indexes {
        let pairs = index.iter().zip(&index[1..]);
        runs[1..].iter_mut().zip(pairs).for_each(|(starts, (a, b))| *starts |= u32::from(a != b));
    }
    if 4 * runs.iter().sum::<u32>() as usize > 3 * rows {
        return None;
    }
    let (mut firsts, mut run) = (vec![0; rows], 0);
    for (row, starts) in runs.iter_mut().enumerate() {
        run += *starts;
        // Any row of a run stands for it.
        firsts[run as usize] = row as u32;
        *starts = run;
    }
    firsts.truncate(run as usize + 1);
    Some((runs, firsts))
}
