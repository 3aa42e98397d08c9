//! What happened to each cell of a feature, and its sum over rows.

use std::ops::AddAssign;

use super::number::parse_double;
use super::{Column, State};

/// Bits that say what happened to a cell.
pub struct Mark;

impl Mark {
    pub const DEFAULTED: u8 = 1;
    pub const EMPTY: u8 = 2;
    pub const UNKNOWN: u8 = 4;
    pub const CUT: u8 = 8;
    pub const BAD: u8 = 16;
    pub const NAN: u8 = 32;
    /// The cell is past a limit, which stops the run whatever the settings.
    pub const REFUSED: u8 = 64;
    /// A sequence has these marks only if all of its elements do.
    const OF_ALL: u8 = Self::DEFAULTED | Self::EMPTY;
}

/// Why a cell is [`Mark::BAD`] or [`Mark::REFUSED`].
#[derive(Debug, Clone, Copy)]
pub struct Fault<'a> {
    pub mark: u8,
    pub cell: usize,
    /// Which of the feature's inputs is to blame.
    pub input: usize,
    /// The bad value, or what limit was passed.
    pub text: &'a str,
}

impl Fault<'_> {
    pub fn message(&self) -> String {
        const LONGEST_QUOTE: usize = 100;
        let quote: String = self.text.chars().take(LONGEST_QUOTE).collect();
        let more = if quote.len() < self.text.len() { "..." } else { "" };
        match (self.mark, parse_double(self.text)) {
            (Mark::REFUSED, _) => self.text.to_owned(),
            (_, Err(State::Bad(text)))
                if text.contains(',') && parse_double(&text.replace([',', '.'], "")).is_ok() =>
            {
                let advice = "write a number with a decimal point and no commas, or set `separator` if it is a list";
                format!("{quote:?}{more} is not a number; {advice}")
            }
            (_, Err(State::Bad(_))) => format!("{quote:?}{more} is not a number"),
            _ => format!("{quote}{more} does not fit the integer type"),
        }
    }
}

/// The marks of one feature's cells in one batch. They are judged row by row at the end, so that
/// a cell that no row uses cannot fail the run.
#[derive(Clone, Default)]
pub struct Marks<'a> {
    /// Grows as needed; cells past its end have no marks.
    bits: Vec<u8>,
    faults: Vec<Fault<'a>>,
}

impl<'a> Marks<'a> {
    /// The marks of the first `cells` cells.
    pub fn bits(&mut self, cells: usize) -> &mut [u8] {
        if self.bits.len() < cells {
            self.bits.resize(cells, 0);
        }
        &mut self.bits[..cells]
    }

    pub fn set(&mut self, cell: usize, mark: u8) {
        self.bits(cell + 1)[cell] |= mark;
    }

    /// Whether a value that reaches `cell` is present. A bad one is noted.
    #[inline]
    pub fn accept(&mut self, state: State<'a>, cell: usize, input: usize) -> bool {
        if let State::Bad(text) = state {
            self.fault(Fault { mark: Mark::BAD, cell, input, text });
        }
        state == State::Present
    }

    pub fn refuse(&mut self, cell: usize, input: usize, limit: &'a str) {
        self.fault(Fault { mark: Mark::REFUSED, cell, input, text: limit });
    }

    fn fault(&mut self, fault: Fault<'a>) {
        if self.bits(fault.cell + 1)[fault.cell] & fault.mark == 0 {
            self.set(fault.cell, fault.mark);
            self.faults.push(fault);
        }
    }

    /// The first row of `result` that has one of these marks, and why.
    pub fn first_fault(&self, result: &Column, marks: u8) -> Option<(usize, Fault<'a>)> {
        let mut faults: Vec<_> =
            self.faults.iter().filter(|fault| fault.mark & marks != 0).collect();
        faults.first()?;
        faults.sort_by_key(|fault| fault.cell);
        (0..result.rows()).find_map(|row| {
            let cells = result.elements(row);
            let first = faults.get(faults.partition_point(|fault| fault.cell < cells.start))?;
            cells.contains(&first.cell).then_some((row, **first))
        })
    }

    pub fn count(mut self, result: &Column) -> Counts {
        let mut counts = Counts { rows: result.rows() as u64, ..Counts::default() };
        if self.bits.is_empty() && result.steps.is_none() {
            return counts;
        }
        counts.bad_example = self.first_fault(result, Mark::BAD).map(|(_, fault)| fault.message());
        self.bits(result.cells.len());
        let mut rows = self.bits;
        if let Some(steps) = &result.steps {
            let of_row = |elements: &[u8]| {
                // Flipping the marks that all must have lets one OR serve for both kinds.
                let any = elements.iter().fold(0, |any, bits| any | (bits ^ Mark::OF_ALL));
                if elements.is_empty() { Mark::EMPTY } else { any ^ Mark::OF_ALL }
            };
            rows = steps.ranges().map(|elements| of_row(&rows[elements])).collect();
        }
        result.shortened.iter().for_each(|&row| rows[row as usize] |= Mark::CUT);
        let seen = rows.iter().fold(0, |any, bits| any | bits);
        if let Some(index) = result.index.as_ref().filter(|_| seen != 0) {
            rows = super::values::take(&rows, index);
        }
        let with = |mark: u8| -> u64 {
            // Sums of one byte vectorise best.
            let sum = |rows: &[u8]| rows.iter().map(|bits| u8::from(bits & mark != 0)).sum::<u8>();
            if seen & mark == 0 {
                0
            } else {
                rows.chunks(128).map(|rows| u64::from(sum(rows))).sum()
            }
        };
        Counts {
            defaulted: with(Mark::DEFAULTED),
            empty: with(Mark::EMPTY),
            unknown: with(Mark::UNKNOWN),
            cut: with(Mark::CUT),
            bad: with(Mark::BAD),
            nan: with(Mark::NAN),
            ..counts
        }
    }
}

/// How many rows of one feature met each fate.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Counts {
    /// All rows.
    pub rows: u64,
    /// Rows that had no result and took the default; in a sequence, for every element.
    pub defaulted: u64,
    /// Rows that had no result and no default; in a sequence, for every element.
    pub empty: u64,
    /// Rows with a word outside the vocabulary, or a number outside `num_buckets`.
    pub unknown: u64,
    /// Rows that lost values to `value_dimension` or elements to `sequence_length`.
    pub cut: u64,
    /// Rows with a bad value, which `ON_BAD_VALUE=default` let pass.
    pub bad: u64,
    /// Rows in which a NaN was computed.
    pub nan: u64,
    /// What was wrong with the first bad value.
    pub bad_example: Option<String>,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, later: Self) {
        self.rows += later.rows;
        self.defaulted += later.defaulted;
        self.empty += later.empty;
        self.unknown += later.unknown;
        self.cut += later.cut;
        self.bad += later.bad;
        self.nan += later.nan;
        self.bad_example = self.bad_example.take().or(later.bad_example);
    }
}
