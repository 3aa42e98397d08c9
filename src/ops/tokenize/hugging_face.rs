//! A Hugging Face `tokenizer.json`, run by the `tokenizers` crate.

use serde_json::Value;
use tokenizers::pipeline::{Normalizer, PreTokenizer};
use tokenizers::{
    EncodeOptions, PaddingDirection, PaddingStrategy, Token, Tokenizer, TruncationDirection,
};

use super::Model;
use super::word_cache::{Breaks, WordCache};
use crate::resources;

/// No model takes more tokens, and a mistaken length would fill the memory with padding.
const MAX_PADDING: usize = 1 << 20;

/// The crate makes tables as long as the highest id, and ends the process if memory is short.
const MAX_ID: u64 = 1 << 24;

const NOT_JSON: &str = "it is not a tokenizer.json; for a SentencePiece model, set `tokenizer_type` to `sentencepiece`";

pub struct HuggingFace {
    tokenizer: Tokenizer,
    options: EncodeOptions,
    /// Where a text can be cut without changing its tokens, if anywhere.
    breaks: Option<Breaks>,
}

#[derive(Default)]
pub struct Scratch {
    tokens: Vec<Token>,
    words: WordCache,
}

impl Model for HuggingFace {
    type Scratch = Scratch;

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let json = resources::text(bytes).ok().filter(|text| text.trim_start().starts_with('{'));
        let json = json.ok_or(NOT_JSON)?;
        check_ids(json)?;
        let tokenizer = tokenizers::from_str(json).map_err(|error| error.to_string())?;
        let options = EncodeOptions::no_specials().without_truncation().without_padding();
        let model = Self { breaks: breaks(&tokenizer), tokenizer, options };
        if model.padded_length(1) > MAX_PADDING {
            return Err(format!("it pads to more than {MAX_PADDING} tokens"));
        }
        Ok(model)
    }

    fn vocabulary_size(&self) -> usize {
        self.tokenizer.get_vocab_size(true)
    }

    fn spellings(&self) -> impl Iterator<Item = (u32, String)> {
        let padding =
            self.tokenizer.get_padding().map(|padding| (padding.pad_id, padding.pad_token.clone()));
        self.tokenizer.get_vocab(true).map(|(token, id)| (id, token)).chain(padding)
    }

    fn encode(&self, text: &str, scratch: &mut Scratch, ids: &mut Vec<i64>) -> Result<(), String> {
        let Scratch { tokens, words } = scratch;
        let mut encode = |text: &str, ids: &mut Vec<i64>| {
            tokens.clear();
            self.tokenizer
                .encode_into(text, &self.options, tokens)
                .map_err(|error| error.to_string())?;
            ids.extend(tokens.iter().map(|token| i64::from(token.id())));
            Ok::<_, String>(())
        };
        let start = ids.len();
        match self.breaks {
            Some(breaks) => words.encode(text, breaks, ids, encode)?,
            None => encode(text, ids)?,
        }
        self.fit(ids, start);
        Ok(())
    }
}

impl HuggingFace {
    /// Truncates and pads the ids from `start` on. The crate does that only where it allocates for each text.
    fn fit(&self, ids: &mut Vec<i64>, start: usize) {
        if let Some(truncation) = self.tokenizer.get_truncation() {
            let excess = (ids.len() - start).saturating_sub(truncation.max_length);
            match truncation.direction {
                TruncationDirection::Left => drop(ids.drain(start..start + excess)),
                TruncationDirection::Right => ids.truncate(ids.len() - excess),
            }
        }
        if let Some(padding) = self.tokenizer.get_padding() {
            let length = ids.len() - start;
            let shortfall = self.padded_length(length).saturating_sub(length);
            ids.resize(ids.len() + shortfall, padding.pad_id.into());
            if padding.direction == PaddingDirection::Left {
                ids[start..].rotate_right(shortfall);
            }
        }
    }

    fn padded_length(&self, length: usize) -> usize {
        let Some(padding) = self.tokenizer.get_padding() else { return length };
        let length =
            if let PaddingStrategy::Fixed(fixed) = padding.strategy { fixed } else { length };
        let multiple = padding.pad_to_multiple_of.unwrap_or(1).max(1);
        length.checked_next_multiple_of(multiple).unwrap_or(usize::MAX)
    }
}

fn check_ids(json: &str) -> Result<(), String> {
    let file: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
    let mut vocabulary = file["model"]["vocab"].as_object().into_iter().flatten();
    match vocabulary.find(|(_, id)| id.as_u64() > Some(MAX_ID)) {
        Some((token, id)) => {
            Err(format!("the id of {token:?} is {id}, over the limit of {MAX_ID}"))
        }
        None => Ok(()),
    }
}

/// Words can be encoded one by one if spaces end them and are dropped, and no stage looks across a space.
fn breaks(tokenizer: &Tokenizer) -> Option<Breaks> {
    use Normalizer::*;
    let drops_spaces = tokenizer.get_piece_normalizer().is_none()
        && matches!(
            tokenizer.get_pre_tokenizer(),
            PreTokenizer::Bert(_) | PreTokenizer::Whitespace(_) | PreTokenizer::WhitespaceSplit(_)
        );
    let normalizers = tokenizer.get_normalizers();
    let is_local = |normalizer: &Normalizer| {
        matches!(
            normalizer,
            Bert(_) | Lowercase(_) | StripAccents(_) | NFC(_) | NFD(_) | NFKC(_) | NFKD(_)
        )
    };
    let added_are_plain =
        tokenizer.get_added_vocabulary().get_added_tokens_decoder().all(|(_, token)| {
            !token.single_word && token.content.bytes().all(|byte| byte.is_ascii_graphic())
        });
    let isolates_chinese =
        normalizers.iter().any(|stage| matches!(stage, Bert(bert) if bert.handle_chinese_chars));
    let breaks = if isolates_chinese { Breaks::SpacesAndChinese } else { Breaks::Spaces };
    (drops_spaces && normalizers.iter().all(is_local) && added_are_plain).then_some(breaks)
}
