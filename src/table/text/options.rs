//! What a user can say about text input, and the conversion of a column that is given a type.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, RecordBatch, RecordBatchOptions, StringViewArray, cast::AsArray,
};
use arrow_schema::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use super::blocks::Block;

const NULL_WORDS: [&str; 6] = ["", "\\N", "null", "none", "na", "n/a"];

/// How CSV, TSV and JSON Lines input is read. The defaults suit most files.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TextOptions {
    /// The ASCII character between cells. By default it follows from the header line.
    pub delimiter: Option<char>,
    /// Takes `"` as an ordinary character, as in files that Hive or `cut` wrote.
    pub no_quoting: bool,
    /// What a row of nothing but delimiters is. By default it is an error, as it can be either.
    pub empty_rows: Option<EmptyRows>,
    /// Types for columns, by name. Other CSV columns are text.
    pub column_types: Vec<(String, ColumnType)>,
}

/// What a CSV row of nothing but delimiters is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum EmptyRows {
    /// A row whose values are all missing.
    Keep,
    /// A blank line, as spreadsheets write it.
    Skip,
}

/// A type that a column of a text file can be given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ColumnType {
    /// Text, as written.
    String,
    /// A 32-bit integer.
    #[value(alias = "int")]
    Int32,
    /// A 64-bit integer.
    #[value(aliases = ["bigint", "long", "integer"])]
    Int64,
    /// An unsigned 64-bit integer.
    Uint64,
    /// A 32-bit float.
    #[value(alias = "float32")]
    Float,
    /// A 64-bit float.
    #[value(alias = "float64")]
    Double,
    /// `true` or `false`, `1` or `0`.
    #[value(alias = "bool")]
    Boolean,
}

impl TextOptions {
    /// The type given to a column. Letter case does not count, as in a header.
    pub(super) fn type_of(&self, column: &str) -> Option<ColumnType> {
        self.column_types
            .iter()
            .rfind(|(name, _)| name.eq_ignore_ascii_case(column))
            .map(|&(_, kind)| kind)
    }
}

impl ColumnType {
    pub(super) fn data_type(self) -> DataType {
        match self {
            Self::String => DataType::Utf8,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::Uint64 => DataType::UInt64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Boolean => DataType::Boolean,
        }
    }

    /// Converts a column of text. The error is the first row that does not fit, and why.
    fn convert(self, name: &str, column: &ArrayRef) -> Result<ArrayRef, (usize, String)> {
        if self == Self::String {
            return Ok(Arc::clone(column));
        }
        let cast = |array: &dyn Array, to: &DataType| {
            arrow_cast::cast(array, to).map_err(|error| (0, error.to_string()))
        };
        let converted = cast(column, &self.data_type())?;
        if converted.null_count() == column.null_count() {
            return Ok(converted);
        }
        let column = cast(column, &DataType::Utf8View)?;
        let texts: StringViewArray =
            column.as_string_view().iter().map(|text| self.tidy(text?)).collect();
        let converted = cast(&texts, &self.data_type())?;
        let is_lost = |&row: &usize| converted.is_null(row) && texts.is_valid(row);
        let Some(row) = (0..texts.len()).find(is_lost) else { return Ok(converted) };
        let text = column.as_string_view().value(row);
        let hint = if text.contains(',') {
            "; write numbers with a decimal point and no commas"
        } else {
            ""
        };
        let kind = format!("{self:?}").to_lowercase();
        Err((row, format!("column `{name}`: {text:.80?} is not of the type {kind}{hint}")))
    }

    /// Less spaces, and less the `.0` that pandas gives integers in a column with gaps.
    fn tidy(self, text: &str) -> Option<&str> {
        let text = text.trim_ascii();
        match text.split_once('.') {
            _ if NULL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text)) => None,
            Some((whole, fraction))
                if !self.data_type().is_floating() && matches!(fraction, "0" | "00") =>
            {
                Some(whole)
            }
            _ => Some(text),
        }
    }
}

/// The batch of a block whose rows begin at `starts`. A column with a type comes as text.
pub(super) fn typed_batch(
    block: &Block,
    starts: &[usize],
    columns: &[(String, Option<ColumnType>)],
    arrays: impl Iterator<Item = ArrayRef>,
) -> crate::Result<RecordBatch> {
    let (mut fields, mut typed) = (Vec::new(), Vec::new());
    for ((name, kind), mut array) in columns.iter().zip(arrays) {
        if let Some(kind) = kind {
            array = kind
                .convert(name, &array)
                .map_err(|(row, cause)| block.error(starts[row], cause))?;
        }
        fields.push(Field::new(name, array.data_type().clone(), true));
        typed.push(array);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(starts.len()));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), typed, &options)
        .map_err(|error| block.error(0, error))
}
