//! Remembers the ids of short words, so that most of a text skips the tokenizer's every stage.

use std::hint::black_box;

use crate::column::scan::Delimiter;

/// The longest word that is remembered, in bytes.
const WIDTH: usize = size_of::<u128>();
const SPACES: u128 = u128::from_le_bytes([b' '; WIDTH]);
const HIGH_BITS: u128 = u128::from_le_bytes([0x80; WIDTH]);

/// A word's ids are packed above a byte that counts them.
const MOST_IDS: usize = 6;
const ID_BITS: usize = 20;

/// The table takes 4 MB.
const SET_BITS: u32 = 15;
const WAYS: usize = 4;
/// How many words are looked up together.
const ROUND: usize = 64;

/// Where one word ends and the next starts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Breaks {
    Spaces,
    /// Each common Chinese character is a word, too.
    SpacesAndChinese,
}

#[derive(Default)]
pub struct WordCache {
    /// Pairs of key and packed ids. A word moves forward in its set each time that it is found, so
    /// words that come once push out only each other.
    sets: Vec<[[u128; 2]; WAYS]>,
    pending: Vec<Word>,
}

struct Word {
    /// Its bytes, each flipped by a space so that no key is 0, which stands for a word too long.
    key: u128,
    set: usize,
    start: usize,
    end: usize,
}

impl WordCache {
    /// Appends the ids of each word, asking `encode` for those that it does not know.
    #[inline]
    pub fn encode<E>(
        &mut self,
        text: &str,
        breaks: Breaks,
        ids: &mut Vec<i64>,
        mut encode: impl FnMut(&str, &mut Vec<i64>) -> Result<(), E>,
    ) -> Result<(), E> {
        // An error or a panic may have left some.
        self.pending.clear();
        if self.sets.is_empty() {
            self.sets = vec![[[0; 2]; WAYS]; 1 << SET_BITS];
        }
        let mut padded = [0; WIDTH];
        let bytes = match padded.get_mut(..text.len()) {
            Some(head) => {
                head.copy_from_slice(text.as_bytes());
                &padded
            }
            None => text.as_bytes(),
        };
        let (mut start, mut outcome) = (0, Ok(()));
        Delimiter::exactly(" ").split(text, |piece| {
            if !piece.is_empty() {
                self.add(bytes, start, piece, breaks);
            }
            start += piece.len() + 1;
            if (self.pending.len() >= ROUND || start > text.len())
                && let Err(error) = self.look_up(text, ids, &mut encode)
            {
                outcome = Err(error);
            }
        });
        outcome
    }

    /// Queues the words of a piece, which has no space and starts at `start`.
    #[inline]
    fn add(&mut self, bytes: &[u8], start: usize, piece: &str, breaks: Breaks) {
        let whole = Word::new(bytes, start, start + piece.len());
        if breaks == Breaks::Spaces || (whole.key != 0 && whole.key & HIGH_BITS == 0) {
            return self.pending.push(whole);
        }
        let mut from = start;
        for (at, character) in piece.char_indices() {
            if ('\u{4e00}'..='\u{9fff}').contains(&character) {
                if from < start + at {
                    self.pending.push(Word::new(bytes, from, start + at));
                }
                from = start + at + character.len_utf8();
                self.pending.push(Word::new(bytes, start + at, from));
            }
        }
        if from < whole.end {
            self.pending.push(Word::new(bytes, from, whole.end));
        }
    }

    fn look_up<E>(
        &mut self,
        text: &str,
        ids: &mut Vec<i64>,
        encode: &mut impl FnMut(&str, &mut Vec<i64>) -> Result<(), E>,
    ) -> Result<(), E> {
        // With no branch between them, these reads wait for memory together and not in turn.
        black_box(self.pending.iter().fold(0, |any, word| any | self.sets[word.set][0][0] as u64));
        for word in self.pending.drain(..) {
            let set = &mut self.sets[word.set];
            match set.iter().position(|&[key, _]| key == word.key).filter(|_| word.key != 0) {
                Some(way) => {
                    unpack(set[way][1], ids);
                    if way > 0 {
                        set.swap(way, way - 1);
                    }
                }
                None => {
                    let start = ids.len();
                    encode(&text[word.start..word.end], ids)?;
                    if let Some(packed) = pack(&ids[start..]).filter(|_| word.key != 0) {
                        let way = set.iter().position(|&[key, _]| key == 0).unwrap_or(WAYS - 1);
                        set[way] = [word.key, packed];
                    }
                }
            }
        }
        Ok(())
    }
}

impl Word {
    /// The word is not empty, and there are at least `WIDTH` bytes.
    #[inline]
    fn new(bytes: &[u8], start: usize, end: usize) -> Self {
        let key = WIDTH.checked_sub(end - start).map_or(0, |spare| {
            let from = start.min(bytes.len() - WIDTH);
            let window = u128::from_le_bytes(*bytes[from..].first_chunk().expect("it is in range"));
            (window ^ SPACES) >> (8 * (start - from)) & u128::MAX >> (8 * spare)
        });
        let folded = key as u64 ^ ((key >> 64) as u64).rotate_left(23);
        let set = folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SET_BITS);
        Self { key, set: set as usize, start, end }
    }
}

fn pack(ids: &[i64]) -> Option<u128> {
    let fits = ids.len() <= MOST_IDS && ids.iter().all(|id| id >> ID_BITS == 0);
    let packed = || ids.iter().rfold(0, |packed, &id| packed << ID_BITS | id as u128);
    fits.then(|| packed() << 8 | ids.len() as u128)
}

#[inline]
fn unpack(packed: u128, ids: &mut Vec<i64>) {
    // A copy of fixed length has no branch to mispredict.
    let end = ids.len() + usize::from(packed as u8);
    let id = |at| (packed >> (8 + ID_BITS * at)) as i64 & ((1 << ID_BITS) - 1);
    ids.extend_from_slice(&std::array::from_fn::<_, MOST_IDS, _>(id));
    ids.truncate(end);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_gets_the_ids_that_it_would_get_alone() {
        // From none to more than are packed, and some too large.
        let encode = |word: &str, ids: &mut Vec<i64>| {
            let sum = word.chars().fold(0, |sum, c| (sum * 31 + c as i64) % 1_100_003);
            ids.extend((0..sum % 9).map(|at| sum + at));
            Ok::<_, ()>(())
        };
        let (mut rng, alphabet) = (fastrand::Rng::with_seed(5), ['a', 'b', '\0', 'é', '中', '文']);
        for breaks in [Breaks::Spaces, Breaks::SpacesAndChinese] {
            let mut cache = WordCache::default();
            for _ in 0..4000 {
                let (gap, letters) = (rng.u8(2..20), rng.usize(1..=alphabet.len()));
                let length = if rng.u8(..20) == 0 { 600 } else { rng.usize(..40) };
                let mut next =
                    || if rng.u8(..gap) == 0 { ' ' } else { alphabet[rng.usize(..letters)] };
                let text: String = (0..length).map(|_| next()).collect();
                let spaced = match breaks {
                    Breaks::Spaces => text.clone(),
                    Breaks::SpacesAndChinese => text.replace('中', " 中 ").replace('文', " 文 "),
                };
                let (mut found, mut expected) = (vec![7], vec![7]);
                cache.encode(&text, breaks, &mut found, encode).unwrap();
                spaced.split(' ').try_for_each(|word| encode(word, &mut expected)).unwrap();
                assert_eq!(found, expected, "{text:?}");
            }
        }
    }
}
