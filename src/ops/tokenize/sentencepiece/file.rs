//! Reads the fields that encoding needs from a `.model` file, which is one protocol buffer message.

use std::iter;

const DAMAGED: &str = "it is not a SentencePiece model, or it is cut short";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Normal,
    Unknown,
    Control,
    UserDefined,
    Unused,
    Byte,
}

#[derive(Debug)]
pub struct Piece {
    pub text: Box<str>,
    pub score: f32,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Algorithm {
    Unigram,
    Bpe,
}

/// What becomes of spaces.
#[derive(Debug, Clone, Copy)]
pub struct Spacing {
    /// The text gets a space before it, so that its first word looks like the others.
    pub dummy: bool,
    /// That space goes after the text instead.
    pub as_suffix: bool,
    pub squeeze: bool,
    /// A space is written `▁`.
    pub escape: bool,
}

pub struct ModelFile<'a> {
    pub pieces: Vec<Piece>,
    pub algorithm: Algorithm,
    pub byte_fallback: bool,
    pub character_map: &'a [u8],
    pub spacing: Spacing,
}

impl<'a> ModelFile<'a> {
    /// The field numbers are those of `sentencepiece_model.proto`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, &'static str> {
        let mut file = Self {
            pieces: Vec::new(),
            algorithm: Algorithm::Unigram,
            byte_fallback: false,
            character_map: &[],
            spacing: Spacing { dummy: true, as_suffix: false, squeeze: true, escape: true },
        };
        let mut has_normalizer = false;
        for field in fields(bytes) {
            match field? {
                (1, Field::Bytes(message)) => file.pieces.push(piece(message)?),
                (2, Field::Bytes(message)) => file.read_trainer(message)?,
                (3, Field::Bytes(message)) => {
                    has_normalizer = true;
                    file.read_normalizer(message)?;
                }
                _ => {}
            }
        }
        // The normalizer is written last, and a file cut between two pieces is still a valid message.
        if has_normalizer { Ok(file) } else { Err(DAMAGED) }
    }

    fn read_trainer(&mut self, message: &[u8]) -> Result<(), &'static str> {
        for field in fields(message) {
            match field? {
                (3, Field::Integer(1)) => self.algorithm = Algorithm::Unigram,
                (3, Field::Integer(2)) => self.algorithm = Algorithm::Bpe,
                (3, _) => {
                    return Err("only unigram and BPE models are supported, not word or char ones");
                }
                (24, Field::Integer(flag)) => self.spacing.as_suffix = flag != 0,
                (35, Field::Integer(flag)) => self.byte_fallback = flag != 0,
                _ => {}
            }
        }
        Ok(())
    }

    fn read_normalizer(&mut self, message: &'a [u8]) -> Result<(), &'static str> {
        for field in fields(message) {
            match field? {
                (2, Field::Bytes(map)) => self.character_map = map,
                (3, Field::Integer(flag)) => self.spacing.dummy = flag != 0,
                (4, Field::Integer(flag)) => self.spacing.squeeze = flag != 0,
                (5, Field::Integer(flag)) => self.spacing.escape = flag != 0,
                _ => {}
            }
        }
        Ok(())
    }
}

fn piece(message: &[u8]) -> Result<Piece, &'static str> {
    use Kind::*;
    let mut piece = Piece { text: "".into(), score: 0.0, kind: Normal };
    for field in fields(message) {
        match field? {
            (1, Field::Bytes(text)) => {
                piece.text = str::from_utf8(text).map_err(|_| DAMAGED)?.into()
            }
            (2, Field::Float(score)) => piece.score = score,
            (3, Field::Integer(kind @ 1..=6)) => {
                piece.kind =
                    [Normal, Unknown, Control, UserDefined, Unused, Byte][kind as usize - 1];
            }
            _ => {}
        }
    }
    if piece.text.is_empty() || piece.text.contains('\0') { Err(DAMAGED) } else { Ok(piece) }
}

enum Field<'a> {
    Integer(u64),
    Bytes(&'a [u8]),
    Float(f32),
}

/// Each field of a message, with its number.
fn fields(mut rest: &[u8]) -> impl Iterator<Item = Result<(u64, Field<'_>), &'static str>> {
    iter::from_fn(move || (!rest.is_empty()).then(|| field(&mut rest).ok_or(DAMAGED)))
}

fn field<'a>(rest: &mut &'a [u8]) -> Option<(u64, Field<'a>)> {
    let tag = varint(rest)?;
    let value = match tag & 7 {
        0 => Field::Integer(varint(rest)?),
        1 => Field::Integer(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)),
        2 => {
            let length = varint(rest)?.try_into().ok()?;
            Field::Bytes(rest.split_off(..length)?)
        }
        5 => Field::Float(f32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?)),
        _ => return None,
    };
    Some((tag >> 3, value))
}

fn varint(rest: &mut &[u8]) -> Option<u64> {
    let length = rest.iter().take(10).position(|&byte| byte < 0x80)? + 1;
    Some(
        rest.split_off(..length)?
            .iter()
            .rev()
            .fold(0, |sum, &byte| sum << 7 | u64::from(byte & 0x7f)),
    )
}
