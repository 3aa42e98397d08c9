//! SentencePiece's unigram and BPE models, giving the ids that its version 0.2.1 gives.

mod bpe;
mod file;
mod normalizer;
mod trie;
mod unigram;

use super::Model;
use bpe::Bpe;
use file::{Algorithm, Kind, ModelFile, Piece};
use normalizer::Normalizer;
use trie::Trie;
use unigram::Unigram;

pub struct SentencePiece {
    vocabulary: Vocabulary,
    normalizer: Normalizer,
    segmenter: Segmenter,
    unknown: u32,
    /// The id of each byte, if unknown text is spelled out in bytes.
    byte_ids: Option<Vec<u32>>,
}

enum Segmenter {
    Unigram(Unigram),
    Bpe(Bpe),
}

struct Vocabulary {
    pieces: Vec<Piece>,
}

impl Vocabulary {
    fn entries(&self, kinds: &[Kind]) -> impl Iterator<Item = (&str, u32)> {
        let chosen = self.pieces.iter().zip(0..).filter(|(piece, _)| kinds.contains(&piece.kind));
        chosen.map(|(piece, id)| (&*piece.text, id))
    }

    fn trie(&self, kinds: &[Kind]) -> Result<Trie, String> {
        Trie::build(self.entries(kinds))
    }

    fn byte_ids(&self) -> Option<Vec<u32>> {
        let ids: hashbrown::HashMap<_, _> = self.entries(&[Kind::Byte]).collect();
        (0..=255).map(|byte| ids.get(format!("<0x{byte:02X}>").as_str()).copied()).collect()
    }
}

/// A piece, and how many bytes of the normalized text it covers.
#[derive(Clone, Copy, Default)]
struct Segment {
    id: u32,
    length: u32,
}

/// Buffers that are reused from text to text.
#[derive(Default)]
pub struct Scratch {
    normalized: String,
    segments: Vec<Segment>,
    paths: Vec<unigram::Path>,
    bpe: bpe::Scratch,
}

impl Model for SentencePiece {
    type Scratch = Scratch;

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let file = ModelFile::parse(bytes)?;
        let vocabulary = Vocabulary { pieces: file.pieces };
        let unknown = vocabulary
            .entries(&[Kind::Unknown])
            .next()
            .ok_or("it has no piece for unknown text")?
            .1;
        let byte_ids =
            file.byte_fallback.then(|| vocabulary.byte_ids().ok_or("it lacks some byte pieces"));
        Ok(Self {
            normalizer: Normalizer::new(
                file.character_map,
                vocabulary.trie(&[Kind::UserDefined])?,
                file.spacing,
            )?,
            segmenter: match file.algorithm {
                Algorithm::Unigram => Segmenter::Unigram(Unigram::new(&vocabulary)?),
                Algorithm::Bpe => Segmenter::Bpe(Bpe::new(&vocabulary)?),
            },
            unknown,
            byte_ids: byte_ids.transpose()?,
            vocabulary,
        })
    }

    fn spellings(&self) -> impl Iterator<Item = (u32, String)> {
        (0..).zip(self.vocabulary.pieces.iter().map(|piece| piece.text.to_string()))
    }

    fn vocabulary_size(&self) -> usize {
        self.vocabulary.pieces.len()
    }

    fn encode(&self, text: &str, scratch: &mut Scratch, ids: &mut Vec<i64>) -> Result<(), String> {
        let Scratch { normalized, segments, paths, bpe } = scratch;
        self.normalizer.normalize(text, normalized);
        segments.clear();
        match &self.segmenter {
            Segmenter::Unigram(model) => model.segment(normalized, self.unknown, paths, segments),
            Segmenter::Bpe(model) => {
                model.segment(normalized, self.unknown, &self.normalizer, bpe, segments)
            }
        }
        let (mut rest, mut after_unknown) = (normalized.as_bytes(), false);
        for &Segment { id, length } in segments.iter() {
            let covered;
            (covered, rest) = rest.split_at(length as usize);
            let is_unknown = id == self.unknown;
            match &self.byte_ids {
                Some(byte_ids) if is_unknown => {
                    ids.extend(covered.iter().map(|&byte| i64::from(byte_ids[usize::from(byte)])));
                }
                _ if is_unknown && after_unknown => {}
                _ => ids.push(id.into()),
            }
            after_unknown = is_unknown;
        }
        Ok(())
    }
}
