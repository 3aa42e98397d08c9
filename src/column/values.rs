//! A flat run of values of one type.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::ScalarBuffer;
use bumpalo::Bump;

/// Cloning shares the values.
#[derive(Debug, Clone)]
pub enum Values<'a> {
    Int(ScalarBuffer<i64>),
    Float(ScalarBuffer<f32>),
    Double(ScalarBuffer<f64>),
    Text(Arc<Vec<&'a str>>),
}

/// Evaluates `$body`, a `Vec` of the same type, with `$slice` bound to the values.
macro_rules! map_values {
    ($values:expr, |$slice:ident| $body:expr) => {
        match $values {
            Values::Int($slice) => Values::from($body),
            Values::Float($slice) => Values::from($body),
            Values::Double($slice) => Values::from($body),
            Values::Text($slice) => Values::from($body),
        }
    };
}

macro_rules! from_vec {
    ($($variant:ident($value:ty)),*) => {$(
        impl<'a> From<Vec<$value>> for Values<'a> {
            fn from(values: Vec<$value>) -> Self {
                Self::$variant(values.into())
            }
        }
    )*};
}
from_vec!(Int(i64), Float(f32), Double(f64), Text(&'a str));

impl<'a> Values<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Int(values) => values.len(),
            Self::Float(values) => values.len(),
            Self::Double(values) => values.len(),
            Self::Text(values) => values.len(),
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    /// The values of an input that was read as text.
    #[inline]
    pub fn texts(&self) -> &[&'a str] {
        match self {
            Self::Text(values) => values,
            _ => unreachable!("the values were read as text"),
        }
    }

    /// The values of an input that was read as numbers, widened.
    pub fn doubles(&self) -> ScalarBuffer<f64> {
        match self {
            Self::Int(values) => values.iter().map(|&value| value as f64).collect(),
            Self::Float(values) => values.iter().map(|&value| f64::from(value)).collect(),
            Self::Double(values) => values.clone(),
            Self::Text(_) => unreachable!("the values were read as numbers"),
        }
    }

    pub fn take(&self, positions: &[u32]) -> Self {
        map_values!(self, |values| take(values, positions))
    }

    /// These values and then `more`, which have the same type.
    pub fn chain(&self, more: &Self) -> Self {
        match (self, more) {
            (Self::Int(a), Self::Int(b)) => [&a[..], b].concat().into(),
            (Self::Float(a), Self::Float(b)) => [&a[..], b].concat().into(),
            (Self::Double(a), Self::Double(b)) => [&a[..], b].concat().into(),
            (Self::Text(a), Self::Text(b)) => [&a[..], b].concat().into(),
            _ => unreachable!("chained values have one type"),
        }
    }

    /// These values and then a zero.
    pub fn with_zero(&self) -> Self {
        match self {
            Self::Text(_) => self.chain(&vec!["0"].into()),
            numbers => map_values!(numbers, |values| [&values[..], &[Default::default()]].concat()),
        }
    }

    /// The first value of each group that these ends make. An empty one gets the first value of
    /// `fallback`, or else a zero or an empty text.
    pub fn firsts(&self, ends: &[u32], fallback: Option<&Self>) -> Self {
        fn firsts<T: Copy + Default>(values: &[T], ends: &[u32], fallback: Option<&T>) -> Vec<T> {
            // Choosing a position, unlike choosing a float, takes no branch.
            let (last, values) =
                (values.len() as u32, [values, &[fallback.copied().unwrap_or_default()]].concat());
            let first = |(&start, &end): (&u32, &u32)| {
                values[select_unpredictable(start < end, start, last) as usize]
            };
            ends.iter().zip(&ends[1..]).map(first).collect()
        }
        match (self, fallback) {
            (Self::Int(values), Some(Self::Int(fallback))) => {
                firsts(values, ends, fallback.first()).into()
            }
            (Self::Float(values), Some(Self::Float(fallback))) => {
                firsts(values, ends, fallback.first()).into()
            }
            (Self::Double(values), Some(Self::Double(fallback))) => {
                firsts(values, ends, fallback.first()).into()
            }
            (Self::Text(values), Some(Self::Text(fallback))) => {
                firsts(values, ends, fallback.first()).into()
            }
            (_, Some(_)) => unreachable!("the fallback has the values' type"),
            (_, None) => map_values!(self, |values| firsts(values, ends, None)),
        }
    }

    /// Whether the value stands for no value: an empty text or a NaN.
    #[inline]
    pub fn is_blank(&self, at: usize) -> bool {
        match self {
            Self::Int(_) => false,
            Self::Float(values) => values[at].is_nan(),
            Self::Double(values) => values[at].is_nan(),
            Self::Text(values) => values[at].is_empty(),
        }
    }

    pub fn has_blanks(&self) -> bool {
        // A fold has no early exit, and so is vectorised.
        match self {
            Self::Int(_) => false,
            Self::Float(values) => values.iter().fold(false, |any, value| any | value.is_nan()),
            Self::Double(values) => values.iter().fold(false, |any, value| any | value.is_nan()),
            Self::Text(values) => values.iter().fold(false, |any, value| any | value.is_empty()),
        }
    }

    /// The most that [`Self::bytes`] gives for one value.
    pub fn largest(&self) -> usize {
        match self {
            Self::Text(texts) => {
                size_of::<&str>() + texts.iter().fold(0, |most, text| text.len().max(most))
            }
            _ => size_of::<f64>(),
        }
    }

    /// About how much memory a copy of these values takes, with their text.
    pub fn bytes(&self, range: Range<usize>) -> usize {
        match self {
            Self::Text(values) => {
                values[range].iter().map(|text| size_of::<&str>() + text.len()).sum()
            }
            _ => size_of::<f64>() * range.len(),
        }
    }
}

pub(super) fn take<T: Copy>(values: &[T], positions: &[u32]) -> Vec<T> {
    positions.iter().map(|&at| values[at as usize]).collect()
}

/// Writes computed texts one after another, with no allocation for each.
#[derive(Default)]
pub struct TextWriter {
    /// The texts so far. Append to it, then call [`Self::end`].
    pub text: String,
    ends: Vec<usize>,
}

impl TextWriter {
    pub fn with_capacity(texts: usize, bytes: usize) -> Self {
        Self { text: String::with_capacity(bytes), ends: Vec::with_capacity(texts) }
    }

    #[inline]
    pub fn end(&mut self) {
        self.ends.push(self.text.len());
    }

    /// Writes one text of these parts, joined with `_`.
    #[inline]
    pub fn join<'p>(&mut self, parts: impl IntoIterator<Item = &'p str>) {
        for (at, part) in parts.into_iter().enumerate() {
            if at > 0 {
                self.text.push('_');
            }
            self.text.push_str(part);
        }
        self.end();
    }

    /// How many texts have ended.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn finish(self, arena: &Bump) -> Vec<&str> {
        let text: &str = arena.alloc_str(&self.text);
        let mut start = 0;
        self.ends.iter().map(|&end| &text[std::mem::replace(&mut start, end)..end]).collect()
    }
}
