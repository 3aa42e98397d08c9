//! Exact counts of any number of words, in bounded memory.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::io;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::table::{Spool, Spooled};

/// Counts that outgrow their room go to disk in this many piles, by the word's hash. A word is
/// always in the same pile, so that each pile can be summed by itself.
const PILES: usize = 128;
/// What a word takes in a list of results, beside its text.
const RESULT_BYTES: usize = 64;

#[derive(Default)]
struct Counts {
    text: String,
    /// Each word's start, length and count.
    table: HashTable<(usize, usize, u64)>,
    hasher: DefaultHashBuilder,
}

impl Counts {
    #[inline]
    fn add(&mut self, word: &str, count: u64) {
        let Self { text, table, hasher } = self;
        let bytes = |&(start, length, _): &(usize, usize, u64)| &text.as_bytes()[start..][..length];
        let hash = hasher.hash_one(word.as_bytes());
        match table.entry(
            hash,
            |old| bytes(old) == word.as_bytes(),
            |old| hasher.hash_one(bytes(old)),
        ) {
            Entry::Occupied(mut known) => known.get_mut().2 += count,
            Entry::Vacant(free) => {
                free.insert((text.len(), word.len(), count));
                text.push_str(word);
            }
        }
    }

    fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.table.iter().map(|&(start, length, count)| (&self.text[start..][..length], count))
    }

    fn bytes(&self) -> usize {
        self.text.capacity() + self.table.allocation_size()
    }
}

pub struct Counter {
    counts: Counts,
    room: usize,
    spool: Arc<Spool>,
    /// Empty until the first spill.
    piles: Vec<Vec<Spooled>>,
}

/// The commonest words, most frequent first and otherwise in byte order.
pub struct Commonest {
    pub words: Vec<(Reverse<u64>, Box<str>)>,
    /// How many different words there are in all.
    pub distinct: u64,
}

impl Counter {
    /// It holds at most about `room` bytes, with what growing and spilling take.
    pub fn new(room: usize, spool: Arc<Spool>) -> Self {
        Self { counts: Counts::default(), room: room / 3, spool, piles: Vec::new() }
    }

    #[inline]
    pub fn add(&mut self, word: &str, count: u64) -> io::Result<()> {
        self.counts.add(word, count);
        if self.counts.bytes() > self.room { self.spill() } else { Ok(()) }
    }

    #[cold]
    fn spill(&mut self) -> io::Result<()> {
        let mut hands = vec![Vec::new(); PILES];
        for (word, count) in std::mem::take(&mut self.counts).iter() {
            let hand = &mut hands[murmur2::murmur64a(word.as_bytes(), 0) as usize % PILES];
            hand.put_u64_le(count);
            hand.put_u32_le(word.len() as u32);
            hand.put_slice(word.as_bytes());
        }
        self.piles.resize_with(PILES, Vec::new);
        for (hand, pile) in hands.into_iter().zip(&mut self.piles).filter(|(h, _)| !h.is_empty()) {
            pile.push(self.spool.keep(hand.into())?);
        }
        Ok(())
    }

    /// At most `size` words, each with at least `min_count`. `None` if that takes over `room` bytes.
    pub fn commonest(
        mut self,
        size: usize,
        min_count: u64,
        room: usize,
    ) -> io::Result<Option<Commonest>> {
        if !self.piles.is_empty() {
            self.spill()?;
        }
        let (mut found, mut held) = (Commonest { words: Vec::new(), distinct: 0 }, 0);
        let bytes = |word: &str| RESULT_BYTES + word.len();
        let sums = self.piles.into_iter().map(|pile| summed(pile, room));
        for counts in sums.chain([Ok(Some(self.counts))]) {
            let Some(counts) = counts? else { return Ok(None) };
            found.distinct += counts.table.len() as u64;
            for (word, count) in counts.iter().filter(|&(_, count)| count >= min_count) {
                found.words.push((Reverse(count), word.into()));
                held += bytes(word);
                if found.words.len() / 2 > size {
                    found.words.select_nth_unstable(size);
                    held -= found.words.drain(size..).map(|(_, word)| bytes(&word)).sum::<usize>();
                }
                if held > room {
                    return Ok(None);
                }
            }
        }
        found.words.sort_unstable();
        found.words.truncate(size);
        Ok(Some(found))
    }
}

/// `None` if the pile's words take over `room` bytes.
fn summed(pile: Vec<Spooled>, room: usize) -> io::Result<Option<Counts>> {
    let mut counts = Counts::default();
    for hand in pile {
        let mut hand = hand.take()?;
        while hand.has_remaining() {
            let (count, length) = (hand.get_u64_le(), hand.get_u32_le() as usize);
            counts.add(std::str::from_utf8(&hand[..length]).map_err(io::Error::other)?, count);
            hand.advance(length);
        }
        if counts.bytes() > room {
            return Ok(None);
        }
    }
    Ok(Some(counts))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_room_does_not_change_the_counts() {
        let commonest = |room| {
            let mut counter = Counter::new(room, Spool::new(0, &std::env::temp_dir()));
            let mut random = fastrand::Rng::with_seed(5);
            for _ in 0..20_000 {
                counter.add(&format!("词{}", random.u32(..70) * random.u32(..70)), 1).unwrap();
            }
            let spilled = !counter.piles.is_empty();
            let found = counter.commonest(100, 3, 1 << 20).unwrap().unwrap();
            (spilled, found.distinct, found.words)
        };
        let (tight, ample) = (commonest(8 << 10), commonest(1 << 30));
        assert_eq!((tight.0, ample.0, ample.2.len()), (true, false, 100));
        assert_eq!((tight.1, tight.2), (ample.1, ample.2));
    }
}
