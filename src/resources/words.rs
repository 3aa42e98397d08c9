//! A table from word to integer that points into its file, so that millions of words fit.

use std::hash::BuildHasher;

use bytes::Bytes;
use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::Resource;
use crate::column::scan::{lines, trim};

/// Of equal words, the later wins.
pub struct Words {
    text: Bytes,
    /// Where each line's word starts and ends.
    spans: Vec<[u32; 2]>,
    /// Each line's number. Lines past the end stand for their own position.
    numbers: Vec<i64>,
    /// Positions in `spans`.
    table: HashTable<u32>,
    hasher: DefaultHashBuilder,
    entries: usize,
}

impl Words {
    pub fn from_pairs(pairs: &[(String, i64)]) -> Self {
        let text: String = pairs.iter().map(|(word, _)| word.as_str()).collect();
        let mut words = Self::with_capacity(text.into(), pairs.len());
        let mut start = 0;
        for (word, number) in pairs {
            words.push(start, word.len(), Some(*number));
            start += word.len();
        }
        words
    }

    /// Reads one entry a line: a word, and its number if the line ends in white space and an
    /// integer. A word without one gets its line's position, unless `numbered` forbids that.
    pub fn from_lines(bytes: Bytes, numbered: bool) -> Result<Self, String> {
        if u32::try_from(bytes.len()).is_err() {
            return Err("a file of words may take at most 4 GiB".into());
        }
        let text = super::text(&bytes)?;
        let mut words = Self::with_capacity(bytes.clone(), lines(text).count());
        for (position, line) in lines(text).map(trim).enumerate() {
            let ending = line.rsplit_once(|c: char| c.is_ascii_whitespace());
            let (word, number) = match ending.map(|(word, last)| (trim(word), last.parse())) {
                Some((word, Ok(number))) => (word, Some(number)),
                _ if line.is_empty() => {
                    words.spans.push([0, 0]);
                    continue;
                }
                _ if numbered => {
                    return Err(format!(
                        "line {} is not a word followed by an integer",
                        position + 1
                    ));
                }
                _ => (line, None),
            };
            words.push(word.as_ptr().addr() - bytes.as_ptr().addr(), word.len(), number);
        }
        Ok(words)
    }

    fn with_capacity(text: Bytes, lines: usize) -> Self {
        Self {
            text,
            spans: Vec::with_capacity(lines),
            numbers: Vec::new(),
            table: HashTable::with_capacity(lines),
            hasher: DefaultHashBuilder::default(),
            entries: 0,
        }
    }

    fn push(&mut self, start: usize, length: usize, number: Option<i64>) {
        let position = self.spans.len();
        self.spans.push([start as u32, (start + length) as u32]);
        if let Some(number) = number {
            self.numbers.reserve_exact(self.spans.capacity() - self.numbers.len());
            self.numbers.extend(self.numbers.len() as i64..position as i64);
            self.numbers.push(number);
        }
        let word = |at: &u32| span(&self.text, self.spans[*at as usize]);
        let hash = |at: &u32| self.hasher.hash_one(word(at));
        let new = position as u32;
        match self.table.entry(hash(&new), |old| word(old) == word(&new), hash) {
            Entry::Occupied(mut entry) => *entry.get_mut() = new,
            Entry::Vacant(entry) => drop(entry.insert(new)),
        }
        self.entries += 1;
    }

    #[inline]
    pub fn get(&self, word: &str) -> Option<i64> {
        let same = |at: &u32| span(&self.text, self.spans[*at as usize]) == word.as_bytes();
        let &at = self.table.find(self.hasher.hash_one(word.as_bytes()), same)?;
        Some(self.numbers.get(at as usize).copied().unwrap_or(at.into()))
    }

    /// How many entries there are, repeats included.
    pub fn entries(&self) -> usize {
        self.entries
    }
}

#[inline]
fn span(text: &[u8], [start, end]: [u32; 2]) -> &[u8] {
    &text[start as usize..end as usize]
}

impl Resource for Words {
    fn memory(&self) -> usize {
        size_of_val(&self.spans[..]) + size_of_val(&self.numbers[..]) + self.table.allocation_size()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_mix_positions_and_numbers() {
        let file = "\u{feff}red\r\n\nnew york\t70\n blue \nred\n";
        let words = Words::from_lines(file.into(), false).unwrap();
        let found = ["red", "new york", "blue", "", "new"].map(|word| words.get(word));
        assert_eq!(found, [Some(4), Some(70), Some(3), None, None]);
        assert_eq!(words.entries(), 4);
    }

    #[test]
    fn faults_name_their_line() {
        let error = |file: &'static [u8]| Words::from_lines(file.into(), true).err().unwrap();
        assert!(error(b"a 1\n\nb\n").starts_with("line 3 "));
        assert!(error(b"a 1\n\xff 2\n").starts_with("line 2 is not UTF-8"));
    }
}
