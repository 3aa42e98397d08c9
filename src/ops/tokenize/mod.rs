//! `tokenize_feature`.

mod hugging_face;
mod sentencepiece;
#[cfg(test)]
mod tests;
mod word_cache;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::HashMap;

use super::{Batch, Built, Example, Failure, INPUT, Kernel, Operator, Scope, Setup, texts};
use crate::column::{Cells, CellsBuilder, Column, Mark, TextWriter, ValueType};
use crate::config::{Form, Key};
use crate::finish::{self, DefaultRule, Output};
use crate::resources::Resource;
use hugging_face::HuggingFace;
use sentencepiece::SentencePiece;

const VOCAB_FILE: Key = Key::new(
    finish::VOCAB_FILE.names,
    Form::File,
    "The tokenizer's model. Here it is no kind of binning.",
)
.required();
const TOKENIZER_TYPE: Key = Key::new(
    &["tokenizer_type"],
    Form::Text,
    "`sentencepiece` for a unigram or BPE `.model` file. Anything else, such as the default `bpe`, for a Hugging \
     Face `tokenizer.json` of any model type.",
);
const OUTPUT_TYPE: Key = Key::new(
    &["output_type"],
    Form::Text,
    "`word_id`, the default, gives int64 ids. `word` gives the tokens as the vocabulary spells them.",
);
const OUTPUT_DELIM: Key = Key::new(
    &["output_delim"],
    Form::Text,
    "Joins the tokens into one string, unless the feature has binning.",
);

pub const OPERATOR: Operator = Operator {
    name: "tokenize_feature",
    help: "The tokens of a text as a list; of a list of texts, all their tokens in one list. No special tokens are \
           added, but those that stand in the text are recognised. The truncation and padding that a \
           `tokenizer.json` sets apply to each text. `default_value` is a text, which is tokenized in place of an \
           empty one. `value_type` and `value_dimension` have no effect.",
    inputs: &[&INPUT],
    keys: &[&VOCAB_FILE, &TOKENIZER_TYPE, &OUTPUT_TYPE, &OUTPUT_DELIM],
    examples: &[
        Example {
            keys: r#"{"expression": "item:title", "vocab_file": "fixtures/tokenizers/wordpiece.json"}"#,
            row: r#"{"title": "Red shoes!"}"#,
            result: "[22, 41, 39, 84, 2]",
        },
        Example {
            keys: r#"{"expression": "item:title", "vocab_file": "fixtures/tokenizers/unigram.model", "tokenizer_type": "sentencepiece", "output_type": "word"}"#,
            row: r#"{"title": "red dresses"}"#,
            result: r#"["▁red", "▁dress", "e", "s"]"#,
        },
    ],
    scope: Scope::Elements,
    build,
};

/// About what a model holds, with its tables.
const BYTES_A_TOKEN: usize = 200;

/// A kind of tokenizer.
trait Model: Sized + Send + Sync + 'static {
    /// What one thread keeps from text to text.
    type Scratch: Default + Send;

    fn parse(bytes: &[u8]) -> Result<Self, String>;

    /// Appends the text's ids.
    fn encode(
        &self,
        text: &str,
        scratch: &mut Self::Scratch,
        ids: &mut Vec<i64>,
    ) -> Result<(), String>;

    /// Every id, with its token.
    fn spellings(&self) -> impl Iterator<Item = (u32, String)>;

    /// Added tokens count.
    fn vocabulary_size(&self) -> usize;
}

/// A model as all features and threads share it.
struct Shared<M: Model> {
    model: M,
    /// Made at load, if a feature gives words.
    spellings: OnceLock<HashMap<u32, String>>,
    /// Nobody waits for this lock, since in a forked child its holder may be gone.
    idle: Mutex<Vec<M::Scratch>>,
}

impl<M: Model> Resource for Shared<M> {
    fn memory(&self) -> usize {
        BYTES_A_TOKEN * self.model.vocabulary_size()
    }
}

struct Tokenize<M: Model> {
    shared: Arc<Shared<M>>,
    default: String,
    gives_words: bool,
    delimiter: Option<String>,
}

fn build(setup: &Setup) -> Option<Built> {
    match setup.keys.text(&TOKENIZER_TYPE) {
        Some(name) if name.eq_ignore_ascii_case("sentencepiece") => {
            build_for::<SentencePiece>(setup)
        }
        _ => build_for::<HuggingFace>(setup),
    }
}

fn build_for<M: Model>(setup: &Setup) -> Option<Built> {
    let keys = setup.keys;
    let gives_words =
        keys.choice(&OUTPUT_TYPE, &[("word_id", false), ("word", true)]) == Some(true);
    let delimiter = keys.filled_text(&OUTPUT_DELIM).filter(|_| setup.bins.is_none());
    let shared = keys.file(&VOCAB_FILE, |bytes| {
        Ok(Shared {
            model: without_panic(|| M::parse(&bytes))?,
            spellings: OnceLock::new(),
            idle: Mutex::default(),
        })
    })?;
    if gives_words {
        shared.spellings.get_or_init(|| shared.model.spellings().collect());
    }
    let is_text = gives_words || delimiter.is_some();
    let output = Output {
        value_type: if is_text { ValueType::String } else { ValueType::Int64 },
        dimension: usize::from(delimiter.is_some()),
        default: DefaultRule::Never,
        ..setup.output(ValueType::Int64, 0)
    };
    let kernel = Tokenize { shared, default: setup.common.default.clone(), gives_words, delimiter };
    Some(Built::new(kernel, [texts::WHOLE], output))
}

impl<M: Model> Kernel for Tokenize<M> {
    fn vocabulary_size(&self) -> Option<usize> {
        Some(self.shared.model.vocabulary_size())
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let idle = || self.shared.idle.try_lock().ok();
        let mut scratch = idle().and_then(|mut idle| idle.pop()).unwrap_or_default();
        let ids = self.ids(batch, &mut scratch);
        if let Some(mut idle) = idle() {
            idle.push(scratch);
        }
        let (ids, offsets) = ids?.into_parts();
        let tokens = match self.shared.spellings.get().filter(|_| self.gives_words) {
            Some(spellings) => {
                batch.reserve(ids.len() * size_of::<&str>())?;
                let spell = |&id: &i64| spellings.get(&(id as u32)).map_or("", String::as_str);
                Cells::new(ids.iter().map(spell).collect::<Vec<_>>(), offsets)
            }
            None => Cells::new(ids, offsets),
        };
        Ok(match &self.delimiter {
            Some(delimiter) => joined(&tokens.to_text(batch.context), delimiter, batch)?,
            None => tokens,
        }
        .into())
    }
}

impl<M: Model> Tokenize<M> {
    fn ids(
        &self,
        batch: &mut Batch,
        scratch: &mut M::Scratch,
    ) -> Result<CellsBuilder<i64>, Failure> {
        let (mut ids, default) = (CellsBuilder::new(batch.rows), [self.default.as_str()]);
        for row in 0..batch.rows {
            let mut cell = batch.inputs[0].texts(row);
            if cell.is_empty() && !self.default.is_empty() {
                batch.marks.set(row, Mark::DEFAULTED);
                cell = &default;
            }
            for text in cell {
                if let Err(why) =
                    without_panic(|| self.shared.model.encode(text, scratch, &mut ids.values))
                {
                    let why = format!("the tokenizer failed: {why}");
                    batch.marks.refuse(row, 0, batch.context.arena.alloc_str(&why));
                }
                texts::reserve_so_far(batch, size_of_val(&ids.values[..]), row + 1, batch.rows)?;
            }
            ids.end_cell();
        }
        Ok(ids)
    }
}

/// The `tokenizers` crate trusts some parts of a file, and panics where they are damaged.
fn without_panic<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("the model is damaged".into()))
}

fn joined<'a>(
    tokens: &Cells,
    delimiter: &str,
    batch: &Batch<'a, '_>,
) -> Result<Cells<'a>, Failure> {
    let texts = tokens.values.texts();
    let bytes = texts.iter().map(|token| token.len() + delimiter.len()).sum();
    batch.reserve(bytes)?;
    let mut writer = TextWriter::with_capacity(tokens.len(), bytes);
    for cell in tokens.offsets.ranges() {
        for (at, token) in texts[cell].iter().enumerate() {
            writer.text.extend([if at > 0 { delimiter } else { "" }, token]);
        }
        writer.end();
    }
    Ok(Cells::single(writer.finish(batch.context.arena)).without_missing())
}
