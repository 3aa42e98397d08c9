//! What an operator is. It knows nothing of files, threads, sequences or bins.

use crate::column::{Column, Context, Marks, Read, Shape, Split, ValueType, Want};
use crate::config::{Common, Key, Keys, Sequence, Settings, Source};
use crate::finish::{Bins, DefaultRule, Output};

/// An operator's description, from which it is loaded, checked for typos and documented.
pub struct Operator {
    /// Its `feature_type`; for an official custom operator, its `operator_name`.
    pub name: &'static str,
    /// Markdown for the reference.
    pub help: &'static str,
    /// The keys that name inputs, in the order in which the kernel gets them.
    pub inputs: &'static [&'static Key],
    /// Its other keys.
    pub keys: &'static [&'static Key],
    pub examples: &'static [Example],
    pub scope: Scope,
    /// Reads every key before it gives up, so that all mistakes are found in one pass.
    pub build: fn(&Setup) -> Option<Built>,
}

/// Three JSON texts, which run as a test.
pub struct Example {
    /// The feature's keys, less its name and type. It is named `f`.
    pub keys: &'static str,
    /// One input row.
    pub row: &'static str,
    pub result: &'static str,
}

/// What the kernel is given when the feature is a sequence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Each element as a row, with the other inputs repeated.
    Elements,
    /// The same, but the feature is always a sequence, every input is split, and one with a single
    /// element is repeated.
    Zipped,
    /// Every input as a whole sequence. It returns sequences.
    Sequences,
    /// The cells as they are. It returns sequences.
    Cells,
}

/// What an operator is built from.
pub struct Setup<'s> {
    pub keys: &'s Keys<'s>,
    pub common: &'s Common,
    pub settings: &'s Settings,
    /// The feature's name, without that of its group.
    pub name: &'s str,
    pub sources: &'s [Source],
    pub sequence: Option<&'s Sequence>,
    pub bins: Option<&'s Bins>,
    /// The file's `multi_val_sep`, or else FG's own separator.
    pub file_separator: char,
}

impl Setup<'_> {
    /// The type that the config gives or implies: what is hashed or looked up is text.
    pub fn stated_type(&self) -> Option<ValueType> {
        let bins_text = self.bins.is_some_and(|bins| bins.reads_text_as().is_none());
        self.common.value_type.or(bins_text.then_some(ValueType::String))
    }

    /// The usual output, given the operator's own default type and dimension.
    pub fn output(&self, value_type: ValueType, dimension: usize) -> Output {
        let prefixed = self.takes_labels() && self.common.need_prefix == Some(true);
        Output {
            value_type: self.stated_type().unwrap_or(value_type),
            dimension: self.common.dimension.unwrap_or(dimension),
            numeric: false,
            uncut: false,
            weighted: false,
            prefix: prefixed.then(|| self.name.to_owned()),
            default: DefaultRule::WhenEmpty,
            gbk: false,
        }
    }

    /// The usual output of an operator that computes numbers.
    pub fn numbers(&self, dimension: usize) -> Output {
        Output { numeric: true, ..self.output(ValueType::Float, dimension) }
    }

    /// Whether names and keys may be put before a value, which bins of numbers could not read.
    pub fn takes_labels(&self) -> bool {
        self.bins.is_none_or(|bins| bins.reads_text_as().is_none())
    }

    pub fn has_default(&self) -> bool {
        !self.common.default.is_empty()
    }

    /// Reads an input as values, split at the feature's separator.
    pub fn values(&self, want: Want) -> Read {
        Read::new(want, Split::At(self.common.separator))
    }
}

/// How a feature reads its inputs, and what it gives.
#[derive(Debug, Clone)]
pub struct Signature {
    /// One for each input.
    pub reads: Vec<Read>,
    pub output: Output,
}

pub struct Built {
    pub kernel: Box<dyn Kernel>,
    pub signature: Signature,
}

impl Built {
    pub fn new(kernel: impl Kernel + 'static, reads: impl Into<Vec<Read>>, output: Output) -> Self {
        Self { kernel: Box::new(kernel), signature: Signature { reads: reads.into(), output } }
    }

    /// The signature for inputs of these types.
    pub fn adapted(&self, shapes: &[Shape]) -> Result<Signature, Misfit> {
        let mut signature = self.signature.clone();
        self.kernel.adapt(&mut signature, shapes)?;
        let is_stray_map =
            |&input: &usize| shapes[input].lane.is_some() && !signature.reads[input].maps;
        match (0..shapes.len()).find(is_stray_map) {
            Some(input) => Err(Misfit { input, message: "this feature takes no map".into() }),
            None => Ok(signature),
        }
    }
}

/// Why an input's type does not suit an operator.
pub struct Misfit {
    pub input: usize,
    /// Completes "the column is a list of text, but ...".
    pub message: String,
}

/// The computation of one feature.
pub trait Kernel: Send + Sync {
    /// Fits the signature to the inputs' types; in a sequence, to those of their elements. It is
    /// also called at load, with inputs of the null type.
    fn adapt(&self, _signature: &mut Signature, _shapes: &[Shape]) -> Result<(), Misfit> {
        Ok(())
    }

    /// Whether equal inputs give equal results, so that repeated rows are computed once.
    fn is_pure(&self) -> bool {
        true
    }

    /// All that decides its result, besides its inputs and signature. Features that differ only in
    /// how they are finished then share one computation, which is worth it if that is costly.
    fn identity(&self) -> Option<String> {
        None
    }

    /// How many tokens a tokenizer knows.
    fn vocabulary_size(&self) -> Option<usize> {
        None
    }

    /// One cell for each row, or one sequence if the scope says so. The values may have any type.
    /// An empty cell is no result, and a value that is bad keeps that state for finishing to judge.
    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure>;
}

/// The rows that a kernel computes.
pub struct Batch<'a, 'b> {
    pub rows: usize,
    /// Read as the signature asks. An only input has no index.
    pub inputs: &'b [Column<'a>],
    pub shapes: &'b [Shape],
    /// The adapted signature's output.
    pub output: &'b Output,
    pub context: Context<'a>,
    /// By row.
    pub marks: &'b mut Marks<'a>,
    /// The most bytes that a result may take.
    pub room: usize,
}

impl Batch<'_, '_> {
    /// To be called before a result that can outgrow its inputs is built.
    pub fn reserve(&self, bytes: usize) -> Result<(), Failure> {
        if bytes <= self.room { Ok(()) } else { Err(Failure::NoRoom(bytes)) }
    }
}

/// Why a kernel gave no result for a whole batch.
#[derive(Debug)]
pub enum Failure {
    /// It would take this many bytes. The caller tries fewer rows.
    NoRoom(usize),
    Failed(String),
}
