//! Starts from characters and keeps joining the two neighbours that make the best piece, leftmost first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashMap;

use super::file::Kind;
use super::normalizer::Normalizer;
use super::trie::{Node, Trie};
use super::{Segment, Vocabulary};

pub struct Bpe {
    trie: Trie,
    /// For each piece, how many pieces score less, which is a score that orders totally.
    ranks: Vec<u32>,
    unused: Vec<bool>,
}

/// A run of the text, kept at the position of its first byte.
#[derive(Clone, Copy, Default)]
struct Symbol {
    /// Its length is 0 where no symbol starts.
    segment: Segment,
    previous: u32,
    /// Where its text leads in the trie; `None` if it can start no longer piece.
    node: Option<Node>,
    is_user_defined: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Join {
    rank: u32,
    start: Reverse<u32>,
    length: u32,
}

#[derive(Default)]
pub struct Scratch {
    symbols: Vec<Symbol>,
    joins: BinaryHeap<Join>,
    /// The halves of each unused piece that was met. It may be passed through, but is taken apart at the end.
    halves: HashMap<u32, [Segment; 2]>,
    pending: Vec<Segment>,
}

impl Bpe {
    pub fn new(vocabulary: &Vocabulary) -> Result<Self, String> {
        let pieces = &vocabulary.pieces;
        let mut scores: Vec<_> = pieces.iter().map(|piece| piece.score).collect();
        scores.sort_unstable_by(f32::total_cmp);
        Ok(Self {
            trie: vocabulary.trie(&[Kind::Normal, Kind::UserDefined, Kind::Unused])?,
            ranks: pieces
                .iter()
                .map(|piece| scores.partition_point(|&s| s < piece.score) as u32)
                .collect(),
            unused: pieces.iter().map(|piece| piece.kind == Kind::Unused).collect(),
        })
    }

    pub fn segment(
        &self,
        text: &str,
        unknown: u32,
        normalizer: &Normalizer,
        scratch: &mut Scratch,
        segments: &mut Vec<Segment>,
    ) {
        scratch.symbols.clear();
        scratch.symbols.resize(text.len() + 1, Symbol::default());
        scratch.halves.clear();
        let (mut start, mut previous) = (0, 0);
        while let Some(first) = text[start..].chars().next() {
            let user_piece = normalizer.user_piece(&text[start..]);
            let unit = user_piece.unwrap_or(&text[start..start + first.len_utf8()]);
            let node = self.trie.walk(self.trie.root(), unit);
            let id = node.and_then(|node| self.trie.value(node)).unwrap_or(unknown);
            scratch.symbols[start] = Symbol {
                segment: Segment { id, length: unit.len() as u32 },
                previous: previous as u32,
                node,
                is_user_defined: user_piece.is_some(),
            };
            if start > 0 {
                self.offer(text, previous, scratch);
            }
            (previous, start) = (start, start + unit.len());
        }
        while let Some(join) = scratch.joins.pop() {
            self.join(text, &join, scratch);
        }
        let mut start = 0;
        while start < text.len() {
            let segment = scratch.symbols[start].segment;
            start += segment.length as usize;
            scratch.pending.push(segment);
            while let Some(segment) = scratch.pending.pop() {
                match scratch.halves.get(&segment.id) {
                    Some(&[left, right]) => scratch.pending.extend([right, left]),
                    None => segments.push(segment),
                }
            }
        }
    }

    /// The piece that the symbol at `start` and the next one would make.
    #[inline]
    fn pair(
        &self,
        text: &str,
        start: usize,
        symbols: &[Symbol],
    ) -> Option<(Node, u32, [Segment; 2])> {
        let left = &symbols[start];
        let middle = start + left.segment.length as usize;
        let right = &symbols[middle];
        if left.is_user_defined || right.is_user_defined || right.segment.length == 0 {
            return None;
        }
        let node =
            self.trie.walk(left.node?, &text[middle..middle + right.segment.length as usize])?;
        Some((node, self.trie.value(node)?, [left.segment, right.segment]))
    }

    fn offer(&self, text: &str, start: usize, scratch: &mut Scratch) {
        let Some((_, id, halves)) = self.pair(text, start, &scratch.symbols) else { return };
        let length = halves[0].length + halves[1].length;
        scratch.joins.push(Join {
            rank: self.ranks[id as usize],
            start: Reverse(start as u32),
            length,
        });
        if self.unused[id as usize] {
            scratch.halves.insert(id, halves);
        }
    }

    fn join(&self, text: &str, join: &Join, scratch: &mut Scratch) {
        let (start, length) = (join.start.0 as usize, join.length);
        let symbols = &mut scratch.symbols;
        let Some((node, id, [left, right])) = self.pair(text, start, symbols) else { return };
        // One of the two has been joined to something else since this was offered.
        if left.length + right.length != length {
            return;
        }
        symbols[start + left.length as usize].segment.length = 0;
        symbols[start + length as usize].previous = start as u32;
        let symbol = &mut symbols[start];
        (symbol.segment, symbol.node) = (Segment { id, length }, Some(node));
        if start > 0 {
            self.offer(text, symbol.previous as usize, scratch);
        }
        self.offer(text, start, scratch);
    }
}
