//! From a value to its bucket. The same config and value must give the same bucket for ever.

use std::sync::Arc;

use serde_json::Value;

use super::farm::{city_hash64, fingerprint64};
use super::murmur::murmur;
use crate::column::number::truncate;
use crate::column::{Cells, Content, Context, Mark, Marks, ValueType, Values};
use crate::config::{Form, HashFunction, Key, Keys, parse};
use crate::resources::Words;

pub const HASH_BUCKET_SIZE: Key =
    Key::new(&["hash_bucket_size"], Form::Count, "The bucket is the value's hash modulo this.");
pub const VOCAB_LIST: Key =
    Key::new(&["vocab_list"], Form::Texts, "The bucket is the value's last position in this list.");
pub const VOCAB_DICT: Key = Key::new(&["vocab_dict"], Form::Object, "Each word's bucket.");
pub const VOCAB_FILE: Key = Key::new(
    &["vocab_file"],
    Form::File,
    "A word on each line, with its bucket after white space; without one, its line number from 0.",
);
pub const BOUNDARIES: Key = Key::new(
    &["boundaries", OLD_BOUNDARIES],
    Form::Numbers,
    "The bucket is how many of these are at most the value. They may not decrease.",
);
pub const NUM_BUCKETS: Key =
    Key::new(&["num_buckets"], Form::Count, "The value is its own bucket, from 0 to below this.");
pub const DEFAULT_BUCKET: Key = Key::new(
    &["default_bucketize_value"],
    Form::Integer,
    "The bucket of an unknown word (by default the vocabulary's size) or of a number outside \
     `num_buckets` (by default 0).",
);

/// The older dialect's spelling, the only binning that its FG did not leave to the trainer.
const OLD_BOUNDARIES: &str = "bucketize_boundaries";
/// Up to this many buckets, a column of them compresses as small integers do.
const FEW_BUCKETS: u64 = 1 << 12;

pub enum Bins {
    Hash(HashFunction, Modulus),
    /// The words are absent only in a feature that is never computed.
    Words {
        words: Option<Arc<Words>>,
        unknown: Option<i64>,
    },
    Boundaries {
        doubles: Vec<f64>,
        floats: Vec<f32>,
        always: bool,
    },
    Identity {
        count: u64,
        outside: i64,
    },
}

impl Bins {
    pub(super) fn read(keys: &Keys, hash: HashFunction, own_vocab_file: bool) -> Option<Self> {
        let unknown = keys.integer(&DEFAULT_BUCKET);
        let size = |key| keys.count(key).filter(|&size| size > 0).map(|size| size as u64);
        let listed = |pairs: Vec<(String, i64)>| {
            let words = Some(Arc::new(Words::from_pairs(&pairs)));
            (!pairs.is_empty()).then_some(Self::Words { words, unknown })
        };
        let positions = |words: Vec<String>| words.into_iter().zip(0..).collect();
        let file = || {
            keys.filled_text(&VOCAB_FILE).filter(|_| !own_vocab_file)?;
            let words = keys.file(&VOCAB_FILE, |bytes| match Words::from_lines(bytes, false)? {
                words if words.entries() == 0 => Err("the vocabulary has no words".into()),
                words => Ok(words),
            });
            Some(Self::Words { words, unknown })
        };
        let identity = |count| Self::Identity { count, outside: unknown.unwrap_or(0) };
        let kinds = [
            (
                &HASH_BUCKET_SIZE,
                size(&HASH_BUCKET_SIZE).map(|size| Self::Hash(hash, Modulus::new(size))),
            ),
            (&VOCAB_LIST, keys.list(&VOCAB_LIST, parse::word).map(positions).and_then(listed)),
            (&VOCAB_DICT, keys.object(&VOCAB_DICT, parse::integer).and_then(listed)),
            (&VOCAB_FILE, file()),
            (&BOUNDARIES, Self::boundaries(keys)),
            (&NUM_BUCKETS, size(&NUM_BUCKETS).map(identity)),
        ];
        let mut present = kinds.into_iter().filter_map(|(key, bins)| Some((key, bins?)));
        let (first_key, first) = present.next()?;
        for (key, _) in present {
            let first_key = keys.spelling(first_key);
            keys.reject::<()>(
                key,
                format!("a feature has one kind of binning, and this one has `{first_key}`"),
            );
        }
        Some(first)
    }

    fn boundaries(keys: &Keys) -> Option<Self> {
        let doubles: Vec<f64> = keys.get(&BOUNDARIES, |value| match value {
            Value::Array(items) => items.iter().map(parse::number).collect(),
            Value::String(text) if text.trim().is_empty() => Ok(Vec::new()),
            Value::String(text) => {
                text.split(',').map(|item| parse::number(&item.into())).collect()
            }
            one => Ok(vec![parse::number(one)?]),
        })?;
        if doubles.iter().any(|boundary| boundary.is_nan()) {
            return keys.reject(&BOUNDARIES, "NaN is no boundary");
        }
        if let Some(pair) = doubles.windows(2).find(|pair| pair[0] > pair[1]) {
            let why = format!("boundaries may not decrease, but {} follows {}", pair[1], pair[0]);
            return keys.reject(&BOUNDARIES, why);
        }
        let floats = doubles.iter().map(|&boundary| boundary as f32).collect();
        let always = keys.spelling(&BOUNDARIES) == OLD_BOUNDARIES;
        (!doubles.is_empty()).then_some(Self::Boundaries { doubles, floats, always })
    }

    /// Whether these bins apply even when binning is switched off.
    pub fn always_apply(&self) -> bool {
        matches!(self, Self::Boundaries { always: true, .. })
    }

    /// The kind of number that text must spell, or `None` if text is binned as text.
    pub fn reads_text_as(&self) -> Option<ValueType> {
        match self {
            Self::Hash(..) | Self::Words { .. } => None,
            Self::Boundaries { .. } => Some(ValueType::Double),
            Self::Identity { .. } => Some(ValueType::Int64),
        }
    }

    pub(super) fn content(&self) -> Content {
        let buckets = match self {
            Self::Hash(_, modulus) => modulus.size,
            Self::Words { words, .. } => words.as_ref().map_or(0, |words| words.entries() as u64),
            Self::Boundaries { doubles, .. } => doubles.len() as u64,
            Self::Identity { count, .. } => *count,
        };
        if buckets <= FEW_BUCKETS { Content::Buckets } else { Content::Hashes }
    }

    pub(super) fn apply<'a>(
        &self,
        cells: &Cells<'a>,
        context: Context<'a>,
        marks: &mut Marks,
    ) -> Cells<'a> {
        let buckets = match (self, &cells.values) {
            (Self::Hash(function, modulus), _) => hashes(cells, *function, *modulus, context),
            (Self::Words { words, unknown }, _) => {
                let words = words.as_ref().expect("a feature that is computed has its files");
                let texts = cells.to_text(context);
                let found = texts.values.texts().iter().map(|word| words.get(word));
                known_or(unknown.unwrap_or(words.entries() as i64), found, cells, marks)
            }
            (Self::Boundaries { floats, .. }, Values::Float(values)) => ranks(values, floats),
            (Self::Boundaries { doubles, .. }, values) => ranks(&values.doubles(), doubles),
            (&Self::Identity { count, outside }, values) => {
                let within = |value: i64| ((value as u64) < count).then_some(value);
                match values {
                    Values::Int(values) => {
                        known_or(outside, values.iter().map(|&v| within(v)), cells, marks)
                    }
                    floats => {
                        let floats = floats.doubles();
                        known_or(
                            outside,
                            floats.iter().map(|&v| within(truncate(v)?)),
                            cells,
                            marks,
                        )
                    }
                }
            }
        };
        cells.with_values(buckets)
    }
}

/// The buckets, with `unknown` for those not found, whose cells are marked.
fn known_or(
    unknown: i64,
    mut found: impl Iterator<Item = Option<i64>>,
    cells: &Cells,
    marks: &mut Marks,
) -> Vec<i64> {
    let mut buckets = Vec::with_capacity(cells.values.len());
    for (bits, range) in marks.bits(cells.len()).iter_mut().zip(cells.offsets.ranges()) {
        for bucket in found.by_ref().take(range.len()) {
            *bits |= Mark::UNKNOWN * u8::from(bucket.is_none());
            buckets.push(bucket.unwrap_or(unknown));
        }
    }
    buckets
}

/// How many boundaries are not above each value, which puts NaN in the last bucket.
fn ranks<T: Copy + PartialOrd>(values: &[T], boundaries: &[T]) -> Vec<i64> {
    const LANES: usize = 16;
    /// Up to here, comparing many values with every boundary at once beats searching for each.
    const FEW: usize = 64;
    let above = |boundary: &T, value: T| *boundary > value;
    let (blocks, rest) =
        if boundaries.len() <= FEW { values.as_chunks::<LANES>() } else { (&[][..], values) };
    let mut ranks = Vec::with_capacity(values.len());
    for block in blocks {
        let mut higher = [0u32; LANES];
        for boundary in boundaries {
            (0..LANES).for_each(|lane| higher[lane] += u32::from(above(boundary, block[lane])));
        }
        ranks.extend(higher.iter().map(|&higher| i64::from(boundaries.len() as u32 - higher)));
    }
    ranks.extend(rest.iter().map(|&value| boundaries.partition_point(|b| !above(b, value)) as i64));
    ranks
}

fn hashes<'a>(
    cells: &Cells<'a>,
    function: HashFunction,
    modulus: Modulus,
    context: Context<'a>,
) -> Vec<i64> {
    fn each<T: Copy>(values: &[T], modulus: Modulus, hash: impl Fn(T) -> u64) -> Vec<i64> {
        // Two short chains of multiplications overlap better than one long one.
        let mut buckets: Vec<i64> = values.iter().map(|&value| hash(value) as i64).collect();
        buckets.iter_mut().for_each(|hash| *hash = modulus.of(*hash as u64) as i64);
        buckets
    }
    let of_text = |hash: fn(&[u8]) -> u64| {
        each(cells.to_text(context).values.texts(), modulus, |text| hash(text.as_bytes()))
    };
    match (function, &cells.values) {
        (HashFunction::Farm, _) => of_text(fingerprint64),
        (HashFunction::City, _) => of_text(city_hash64),
        (_, Values::Text(texts)) => each(texts, modulus, |text| murmur(text.as_bytes())),
        (_, Values::Int(values)) => each(values, modulus, |value| value as u64),
        (_, Values::Float(values)) => {
            each(values, modulus, |v| if v == 0.0 { 0 } else { murmur(&v.to_le_bytes()) })
        }
        (_, Values::Double(values)) => {
            each(values, modulus, |v| if v == 0.0 { 0 } else { murmur(&v.to_le_bytes()) })
        }
    }
}

/// A remainder by multiplication, which is several times quicker than division.
#[derive(Clone, Copy)]
pub struct Modulus {
    size: u64,
    reciprocal: u64,
}

impl Modulus {
    /// `size` is from 1 to 2^63 - 1.
    fn new(size: u64) -> Self {
        Self { size, reciprocal: u64::MAX / size }
    }

    #[inline]
    fn of(self, hash: u64) -> u64 {
        // The quotient is at most one too small.
        let quotient = ((u128::from(hash) * u128::from(self.reciprocal)) >> 64) as u64;
        let remainder = hash - quotient * self.size;
        remainder.min(remainder.wrapping_sub(self.size))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_modulus_is_the_remainder() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let size = (random.u64(..) >> random.u32(1..64)).max(1);
            for hash in [0, size - 1, size, u64::MAX, u64::MAX / size * size, random.u64(..)] {
                assert_eq!(Modulus::new(size).of(hash), hash % size, "{hash} mod {size}");
            }
        }
    }
}
