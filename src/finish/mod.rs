//! What follows every operator: normalize, convert, prefix, cut, default, bin.

mod bins;
mod farm;
mod murmur;
mod normalizer;
mod settle;
pub mod weights;

use std::sync::Arc;

use bumpalo::Bump;

pub use bins::{Bins, VOCAB_FILE};
use normalizer::Normalizer;
use settle::Fallback;

use crate::column::{
    Cells, Content, Context, Dialect, Layout, Leaf, Mark, Marks, Offsets, Read, Shape, Split,
    State, TextWriter, ValueType, Values, Want,
};
use crate::config::{Common, Key, Keys, Settings};

pub const KEYS: &[&Key] = &[
    &normalizer::NORMALIZER,
    &bins::HASH_BUCKET_SIZE,
    &bins::VOCAB_LIST,
    &bins::VOCAB_DICT,
    &bins::VOCAB_FILE,
    &bins::BOUNDARIES,
    &bins::NUM_BUCKETS,
    &bins::DEFAULT_BUCKET,
];

/// What an operator's values are, and so what finishing does to them.
#[derive(Debug, Clone)]
pub struct Output {
    pub value_type: ValueType,
    pub dimension: usize,
    /// The values are numbers even if their type is string, so the normalizer applies.
    pub numeric: bool,
    /// The result is a list of any length, whatever the dimension.
    pub uncut: bool,
    /// The values have weights in their lane.
    pub weighted: bool,
    /// Goes before each text, with `_`.
    pub prefix: Option<String>,
    pub default: DefaultRule,
    /// Text is written as binary in GBK.
    pub gbk: bool,
}

/// How `default_value` applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DefaultRule {
    /// Its values stand in for an empty result.
    WhenEmpty,
    /// The same, but it is one text and is not split.
    WholeText,
    /// It also fills the missing positions of a vector.
    ByPosition,
    /// Its first number also replaces each NaN.
    ForNan,
    /// The operator applies it, or nothing does.
    Never,
}

/// How far a feature's values have come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// As the operator gave them.
    Computed,
    Normalized,
    /// To `value_type`.
    Converted,
    Prefixed,
    /// Cut to the dimension, and with the default filled in.
    Settled,
    Binned,
}

/// A feature's finishing keys.
#[derive(Clone)]
pub struct Recipe {
    normalizer: Option<Arc<Normalizer>>,
    pub bins: Option<Arc<Bins>>,
    default: String,
    separator: char,
    dialect: Dialect,
    bins_only: bool,
}

impl Recipe {
    /// `own_vocab_file` is for an operator to which `vocab_file` is no kind of binning.
    pub fn read(keys: &Keys, common: &Common, settings: &Settings, own_vocab_file: bool) -> Self {
        Self {
            normalizer: Normalizer::read(keys).map(Arc::new),
            bins: Bins::read(keys, settings.hash, own_vocab_file).map(Arc::new),
            default: common.default.clone(),
            separator: common.separator,
            dialect: settings.dialect,
            bins_only: false,
        }
    }

    pub fn has_default(&self) -> bool {
        !self.default.is_empty()
    }

    pub fn is_random(&self) -> bool {
        self.normalizer.as_ref().is_some_and(|normalizer| normalizer.is_random())
    }

    /// Only conversion and binning, for values that an earlier run finished.
    pub fn bins_only(&self) -> Self {
        Self { normalizer: None, default: String::new(), bins_only: true, ..self.clone() }
    }

    pub fn is_bins_only(&self) -> bool {
        self.bins_only
    }
}

/// The finishing steps of one feature.
pub struct Finish {
    output: Output,
    normalizer: Option<Arc<Normalizer>>,
    bins: Option<Arc<Bins>>,
    /// The number that text must spell for the feature's bins, even where they are left out.
    spelled: Option<ValueType>,
    fallback: Fallback,
}

impl Finish {
    /// Fails if the default does not convert; the message is about `default_value`.
    pub fn new(recipe: &Recipe, output: &Output, binned: bool) -> Result<Self, String> {
        let numeric = output.numeric || output.value_type != ValueType::String;
        let mut finish = Self {
            output: output.clone(),
            normalizer: recipe.normalizer.clone().filter(|_| numeric && !output.weighted),
            bins: recipe.bins.clone().filter(|_| binned),
            spelled: recipe
                .bins
                .as_ref()
                .and_then(|bins| bins.reads_text_as())
                .filter(|_| output.value_type == ValueType::String),
            fallback: Fallback::default(),
        };
        if recipe.has_default() && output.default != DefaultRule::Never {
            finish.fallback = finish.read_default(recipe)?;
        }
        Ok(finish)
    }

    /// The default goes through the same conversion and cut as any value.
    fn read_default(&self, recipe: &Recipe) -> Result<Fallback, String> {
        let arena = Bump::new();
        let context = Context { arena: &arena, dialect: recipe.dialect };
        let mut read = Read::new(Want::Any, Split::At(recipe.separator));
        match self.output.default {
            DefaultRule::WholeText => read.split = Split::Never,
            DefaultRule::ByPosition => read.positions = true,
            _ => {}
        }
        let text = Cells::single(vec![recipe.default.as_str()]);
        let mut pieces = read.apply(&text, &Shape::scalar(Leaf::Text), context);
        if self.output.weighted {
            pieces = weights::split(&pieces, &Shape::scalar(Leaf::Text), ':', context);
        }
        if let (Some(length), 1) = (self.vector_length(), pieces.values.len()) {
            pieces = pieces.select(&vec![0; length], Offsets::from_lengths([length].into_iter()));
        }
        let mut values = self.convert(&pieces, context);
        // In an input NaN means that there is no value, but as a default it is the value.
        let is_float = matches!(self.output.value_type, ValueType::Float | ValueType::Double);
        if is_float && recipe.default.eq_ignore_ascii_case("nan") {
            values =
                self.convert(&pieces.with_values(vec![f64::NAN; pieces.values.len()]), context);
        }
        let mut marks = Marks::default();
        let settled = self.settle(values, &mut marks);
        match marks.first_fault(&settled.clone().into(), Mark::BAD) {
            Some((_, fault)) => Err(fault.message()),
            None => Ok(Fallback::of(&settled)),
        }
    }

    pub fn layout(&self, sequence: bool) -> Layout {
        let Output { value_type, dimension, uncut, weighted, gbk, .. } = self.output;
        let value_type = if self.bins.is_some() { ValueType::Int64 } else { value_type };
        Layout { value_type, list: uncut || dimension != 1, weighted, sequence, gbk }
    }

    pub fn content(&self) -> Content {
        match (&self.bins, self.output.value_type) {
            (Some(bins), _) => bins.content(),
            (None, ValueType::String) => Content::Text,
            (None, _) => Content::Numbers,
        }
    }

    pub fn apply<'a>(
        &'a self,
        cells: Cells<'a>,
        context: Context<'a>,
        marks: &mut Marks<'a>,
        watch: &mut dyn FnMut(Stage, &Cells<'a>),
    ) -> Cells<'a> {
        let mut cells = cells;
        let for_nan = self.output.default == DefaultRule::ForNan;
        if for_nan {
            mark_nans(&mut cells, marks, !self.fallback.is_empty());
        }
        if let Some(normalizer) = &self.normalizer {
            cells = normalizer.apply(&cells);
            mark_nans(&mut cells, marks, false);
            watch(Stage::Normalized, &cells);
        }
        if for_nan && self.output.value_type.is_integer() {
            cells = saturated(&cells, self.output.value_type, context);
        }
        cells = self.convert(&cells, context);
        watch(Stage::Converted, &cells);
        if let Some(prefix) = &self.output.prefix {
            cells = prefixed(&cells, prefix, context);
            watch(Stage::Prefixed, &cells);
        }
        cells = weights::merge(self.settle(cells, marks));
        watch(Stage::Settled, &cells);
        if let Some(bins) = &self.bins {
            cells = weights::merge(bins.apply(&cells, context, marks));
            watch(Stage::Binned, &cells);
        }
        cells
    }

    /// To `value_type`. Text that bins read as numbers is parsed now, so that the cut and the default
    /// know what is no number, and choose the same with and without binning.
    fn convert<'a>(&self, cells: &Cells<'a>, context: Context<'a>) -> Cells<'a> {
        let Some(number) = self.spelled else {
            return cells.to_type(self.output.value_type, context);
        };
        let numbers = match cells.values {
            Values::Int(_) => cells.to_type(number, context),
            _ => cells.to_text(context).to_type(number, context),
        };
        if self.bins.is_some() {
            numbers
        } else {
            numbers.with_values(cells.to_text(context).values)
        }
    }
}

fn mark_nans(cells: &mut Cells, marks: &mut Marks, as_missing: bool) {
    if !cells.values.has_blanks() {
        return;
    }
    for (cell, range) in cells.offsets.clone().ranges().enumerate() {
        for at in range {
            if cells.values.is_blank(at) && cells.state(at) == State::Present {
                marks.set(cell, Mark::NAN);
                if as_missing {
                    cells.set_state(at, State::Missing);
                }
            }
        }
    }
}

/// To integers, where a formula's infinities become the ends of the type and its NaN becomes 0.
fn saturated<'a>(cells: &Cells<'a>, value_type: ValueType, context: Context<'a>) -> Cells<'a> {
    let doubles = cells.values.doubles();
    let finite: Vec<f64> = doubles.iter().map(|&n| if n.is_finite() { n } else { 0.0 }).collect();
    let checked = cells.with_values(finite).to_type(value_type, context);
    let saturate = |&number: &f64| match value_type {
        ValueType::Int32 => i64::from(number as i32),
        _ => number as i64,
    };
    checked.with_values(doubles.iter().map(saturate).collect::<Vec<_>>())
}

fn prefixed<'a>(cells: &Cells<'a>, prefix: &str, context: Context<'a>) -> Cells<'a> {
    let Values::Text(texts) = &cells.values else { return cells.clone() };
    let mut writer = TextWriter::with_capacity(texts.len(), texts.len() * (prefix.len() + 8));
    texts.iter().for_each(|text| writer.join([prefix, text]));
    cells.with_values(writer.finish(context.arena))
}
