//! The `combiner` key: many numbers to one.

use super::Batch;
use crate::column::number::{EXACT_LIMIT, write_float};
use crate::column::{Cells, CellsBuilder, Offsets, State, TextWriter, Values};
use crate::config::{Form, Key, Keys};

pub const COMBINER: Key = Key::new(
    &["combiner"],
    Form::Text,
    "`sum` (the default), `mean` or `avg`, `min`, `max`, `count`, or the least or greatest difference \
     between neighbours, `gap_min` or `gap_max`. In a lookup `\"\"` or `none` keeps all values.",
);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Combiner {
    Sum,
    Mean,
    Min,
    Max,
    Count,
    GapMin,
    GapMax,
}

impl Combiner {
    /// `None` if the config says not to combine.
    pub fn read(keys: &Keys) -> Option<Self> {
        let choices = [
            ("sum", Some(Self::Sum)),
            ("mean", Some(Self::Mean)),
            ("avg", Some(Self::Mean)),
            ("min", Some(Self::Min)),
            ("max", Some(Self::Max)),
            ("count", Some(Self::Count)),
            ("gap_min", Some(Self::GapMin)),
            ("gap_max", Some(Self::GapMax)),
            ("none", None),
            ("", None),
        ];
        keys.choice(&COMBINER, &choices).unwrap_or(Some(Self::Sum))
    }

    /// One number for each cell that has any. A cell is `width` consecutive ones of `cells`, each
    /// combined by itself.
    pub fn apply<'a>(
        self,
        cells: &Cells<'a>,
        width: usize,
        batch: &mut Batch<'a, '_>,
    ) -> Cells<'a> {
        let whole = batch.output.value_type.is_integer();
        if self == Self::Count {
            let counts =
                cells.offsets.ranges().map(|range| range.len() as i64).filter(|&count| count > 0);
            let filled =
                Offsets::from_lengths(cells.offsets.ranges().map(|range| range.len().min(1)));
            return Cells::new(counts.collect::<Vec<_>>(), filled);
        }
        let numbers = cells.to_numbers();
        let doubles = numbers.values.doubles();
        let longest = cells.offsets.longest();
        // Twice, as a gap spans both signs.
        let may_round = |value: &f64| value.abs() * (2 * longest) as f64 >= EXACT_LIMIT;
        let needs_digits = whole && doubles.iter().any(may_round);
        let keeps_one = !matches!(self, Self::GapMin | Self::GapMax);
        if keeps_one && width == 1 && longest <= 1 && !needs_digits {
            return numbers.with_values(Values::Double(doubles));
        }
        let (mut results, mut present) = (CellsBuilder::new(cells.len()), Vec::new());
        for (cell, range) in cells.offsets.ranges().enumerate() {
            if numbers.states.is_none() {
                results.cell(self.of(&doubles[range]));
                continue;
            }
            present.clear();
            let accepted =
                range.filter(|&at| batch.marks.accept(numbers.state(at), cell / width, 0));
            present.extend(accepted.map(|at| doubles[at]));
            results.cell(self.of(&present));
        }
        if needs_digits {
            return self.exactly(cells, &numbers, &results.finish(), batch);
        }
        results.finish()
    }

    fn of(self, values: &[f64]) -> Option<f64> {
        let gaps = values.windows(2).map(|pair| (pair[1] - pair[0]).abs());
        let sum = values.iter().copied().reduce(|sum, value| sum + value)?;
        match self {
            Self::Sum => Some(sum),
            Self::Mean => Some(sum / values.len() as f64),
            Self::Min => values.iter().copied().reduce(f64::min),
            Self::Max => values.iter().copied().reduce(f64::max),
            Self::Count => Some(values.len() as f64),
            Self::GapMin => gaps.reduce(f64::min).or(Some(0.0)),
            Self::GapMax => gaps.reduce(f64::max).or(Some(0.0)),
        }
    }

    fn of_integers(self, values: &[i128]) -> Option<i128> {
        let gaps = values.windows(2).map(|pair| (pair[1] - pair[0]).abs());
        let (sum, count) = (values.iter().sum::<i128>(), values.len() as i128);
        match self {
            Self::Sum => Some(sum),
            // A mean that a double holds keeps its fraction, for the normalizer.
            Self::Mean => {
                let bulk: i128 = values.iter().map(|value| value.abs()).sum();
                (bulk >= EXACT_LIMIT as i128).then(|| sum / count)
            }
            Self::Min => values.iter().copied().min(),
            Self::Max => values.iter().copied().max(),
            Self::Count => Some(count),
            Self::GapMin => gaps.min(),
            Self::GapMax => gaps.max(),
        }
    }

    /// The results as digits, computed again where the values are integers: a double would round them.
    #[cold]
    fn exactly<'a>(
        self,
        cells: &Cells,
        numbers: &Cells,
        results: &Cells<'a>,
        batch: &Batch<'a, '_>,
    ) -> Cells<'a> {
        let integer = |at: usize| match &cells.values {
            Values::Int(values) => Some(i128::from(values[at])),
            Values::Text(texts) => texts[at].trim().parse::<i64>().ok().map(i128::from),
            _ => None,
        };
        let (mut writer, rounded) = (TextWriter::default(), results.values.doubles());
        for (range, result) in
            cells.offsets.ranges().zip(results.offsets.ranges()).filter(|(_, r)| !r.is_empty())
        {
            let integers: Option<Vec<_>> =
                range.filter(|&at| numbers.state(at) == State::Present).map(integer).collect();
            match integers.and_then(|integers| self.of_integers(&integers)) {
                Some(exact) => writer.text.push_str(&exact.to_string()),
                None => write_float(&mut writer.text, rounded[result.start], false),
            }
            writer.end();
        }
        results.with_values(writer.finish(batch.context.arena))
    }
}
