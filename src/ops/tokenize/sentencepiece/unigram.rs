//! Cuts a text into the pieces whose scores have the highest sum.
//!
//! The rounding is that of SentencePiece 0.2.1, because it decides between paths that tie, as in a run of
//! dashes: a piece's sum is compared in f64 and stored in f32. It also makes a word's pieces depend on the
//! text before it, so no cache of words would be exact.

use super::file::{Kind, Piece};
use super::trie::Trie;
use super::{Segment, Vocabulary};

/// How much less than the rarest piece an unknown character scores.
const UNKNOWN_PENALTY: f32 = 10.0;

pub struct Unigram {
    trie: Trie,
    scores: Vec<f64>,
    unknown_score: f32,
}

/// The best way to reach one byte position.
#[derive(Clone, Copy, Default)]
pub struct Path {
    score: f32,
    /// Its length is 0 while there is no way.
    last: Segment,
}

impl Unigram {
    pub fn new(vocabulary: &Vocabulary) -> Result<Self, String> {
        let normal = vocabulary.pieces.iter().filter(|piece| piece.kind == Kind::Normal);
        let lowest = normal.clone().map(|piece| piece.score).fold(f32::MAX, f32::min);
        let highest = normal.map(|piece| piece.score).fold(f32::MIN_POSITIVE, f32::max);
        let score = |piece: &Piece| match piece.kind {
            Kind::UserDefined => f64::from(piece.text.len() as f32 * highest) - 0.1,
            _ => f64::from(piece.score),
        };
        Ok(Self {
            trie: vocabulary.trie(&[Kind::Normal, Kind::UserDefined])?,
            scores: vocabulary.pieces.iter().map(score).collect(),
            unknown_score: lowest - UNKNOWN_PENALTY,
        })
    }

    pub fn segment(
        &self,
        text: &str,
        unknown: u32,
        paths: &mut Vec<Path>,
        segments: &mut Vec<Segment>,
    ) {
        paths.clear();
        paths.resize(text.len() + 1, Path::default());
        for (start, character) in text.char_indices() {
            let so_far = paths[start].score;
            let mut offer = |length: usize, id: u32, score: f64| {
                let path = &mut paths[start + length];
                if path.last.length == 0 || score > f64::from(path.score) {
                    *path =
                        Path { score: score as f32, last: Segment { id, length: length as u32 } };
                }
            };
            let mut is_known = false;
            self.trie.prefixes(&text[start..]).for_each(|(length, id)| {
                offer(length, id, self.scores[id as usize] + f64::from(so_far));
                is_known |= length == character.len_utf8();
            });
            if !is_known {
                offer(character.len_utf8(), unknown, f64::from(self.unknown_score + so_far));
            }
        }
        let mut end = text.len();
        while end > 0 {
            segments.push(paths[end].last);
            end -= paths[end].last.length as usize;
        }
        segments.reverse();
    }
}
