//! Remembers the ids of short words, so that most of a text skips the tokenizer's every stage.

use hashbrown::HashMap;

/// The longest word that is remembered, in bytes.
const WIDTH: usize = size_of::<u128>();
const ONES: u128 = u128::MAX / 0xff;
const SPACES: u128 = ONES * b' ' as u128;
const HIGH_BITS: u128 = ONES * 0x80;

/// As many words as fit a table of 4 MB. When it is full it starts afresh.
const MAX_WORDS: usize = (1 << 17) / 8 * 7;
const MAX_SPILLED: usize = 1 << 18;

/// Where one word ends and the next starts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Breaks {
    Spaces,
    /// Each common Chinese character is a word, too.
    SpacesAndChinese,
}

#[derive(Default)]
pub struct WordCache {
    /// A key is a word's bytes, filled up with spaces.
    words: HashMap<u128, Entry>,
    spilled: Vec<i64>,
    /// The text and then spaces, so that `WIDTH` bytes can be read from anywhere in it.
    padded: Vec<u8>,
}

struct Entry {
    count: u32,
    /// The ids if they fit; if not, the first says where they are in `spilled`.
    ids: [u32; 3],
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
        self.padded.clear();
        self.padded.extend_from_slice(text.as_bytes());
        self.padded.extend_from_slice(&[b' '; WIDTH]);
        let mut at = 0;
        while at < text.len() {
            let window =
                u128::from_le_bytes(*self.padded[at..].first_chunk().expect("it is padded"));
            let mut length = ascii_word_length(window);
            if self.padded[at + length] != b' ' {
                length = word_length(&text[at..], breaks);
            }
            if length > WIDTH {
                encode(&text[at..at + length], ids)?;
            } else if length > 0 {
                let kept = u128::MAX >> (8 * (WIDTH - length));
                let key = window & kept | SPACES & !kept;
                if !self.recall(key, ids) {
                    let start = ids.len();
                    encode(&text[at..at + length], ids)?;
                    self.remember(key, &ids[start..]);
                }
            }
            at += length + usize::from(self.padded[at + length] == b' ');
        }
        Ok(())
    }

    #[inline]
    fn recall(&self, key: u128, ids: &mut Vec<i64>) -> bool {
        let Some(entry) = self.words.get(&key) else { return false };
        let count = entry.count as usize;
        if count <= entry.ids.len() {
            // A copy of fixed length has no branch to mispredict.
            let end = ids.len() + count;
            ids.extend(entry.ids.map(i64::from));
            ids.truncate(end);
        } else {
            ids.extend_from_slice(&self.spilled[entry.ids[0] as usize..][..count]);
        }
        true
    }

    fn remember(&mut self, key: u128, ids: &[i64]) {
        if self.words.len() == MAX_WORDS || self.spilled.len() >= MAX_SPILLED {
            self.words.clear();
            self.spilled.clear();
        }
        let mut entry = Entry { count: ids.len() as u32, ids: [self.spilled.len() as u32, 0, 0] };
        if ids.len() <= entry.ids.len() {
            entry.ids.iter_mut().zip(ids).for_each(|(slot, &id)| *slot = id as u32);
        } else {
            self.spilled.extend_from_slice(ids);
        }
        self.words.insert(key, entry);
    }
}

/// How many bytes come before the first that is a space or is not ASCII.
#[inline]
fn ascii_word_length(window: u128) -> usize {
    // A space becomes 0, and is then the first byte to borrow.
    let stops = ((window ^ SPACES).wrapping_sub(ONES) | window) & HIGH_BITS;
    stops.trailing_zeros() as usize / 8
}

fn word_length(text: &str, breaks: Breaks) -> usize {
    let stands_alone =
        |c: char| breaks == Breaks::SpacesAndChinese && ('\u{4e00}'..='\u{9fff}').contains(&c);
    match text.char_indices().find(|&(_, c)| c == ' ' || stands_alone(c)) {
        Some((0, first)) => first.len_utf8(),
        Some((end, _)) => end,
        None => text.len(),
    }
}
