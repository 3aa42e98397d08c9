//! Everything that can go wrong, as data that names the cause and the place.

use std::fmt::{self, Display};
use std::path::Path;

/// The result of anything in featgen that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why featgen stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Every mistake found in a config, alone or against a schema.
    #[error("{}", list(.0))]
    Config(Vec<Problem>),
    /// A row holds a value from which a feature cannot be computed.
    #[error("{0}")]
    Value(Box<BadValue>),
    /// A feature failed on a whole batch, as a custom operator can.
    #[error("feature `{feature}`: {message}")]
    Operator {
        /// The feature's output name.
        feature: String,
        /// What it reported.
        message: String,
    },
    /// A batch would take more memory than it was given. Fewer rows may fit.
    #[error("feature `{feature}` needs {} MB for one batch", .bytes.div_ceil(1 << 20))]
    NoRoom {
        /// The feature's output name.
        feature: String,
        /// What the batch would take.
        bytes: usize,
    },
    /// A file or table cannot be read or written.
    #[error("{place}: {message}")]
    Table {
        /// Its path or URL.
        place: String,
        /// The cause.
        message: String,
    },
    /// The request cannot be met as it stands; the message says what would work.
    #[error("{0}")]
    Refused(String),
    /// The caller asked for the work to stop.
    #[error("interrupted; nothing was left half written")]
    Interrupted,
}

impl Error {
    pub(crate) fn file(path: &Path, cause: impl Display) -> Self {
        Self::Table { place: path.display().to_string(), message: cause.to_string() }
    }
}

fn list(problems: &[Problem]) -> String {
    match problems {
        [only] => only.to_string(),
        many => {
            let lines: String = many.iter().map(|problem| format!("\n  {problem}")).collect();
            format!("{} mistakes:{lines}", many.len())
        }
    }
}

/// One mistake in a config, or one warning about it.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Problem {
    /// The feature's output name, or its position if it has no name. `None` at the top level.
    pub feature: Option<String>,
    /// The key at fault, spelled as in the file.
    pub key: Option<String>,
    /// What is wrong, and how to mend it where that is known.
    pub message: String,
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(feature) = &self.feature {
            write!(f, "feature `{feature}`: ")?;
        }
        if let Some(key) = &self.key {
            write!(f, "`{key}`: ")?;
        }
        f.write_str(&self.message)
    }
}

/// A value that stopped the run, and where it is.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct BadValue {
    /// The feature's output name.
    pub feature: String,
    /// The column or feature that the value came from.
    pub column: String,
    /// What is wrong with the value, which it quotes.
    pub message: String,
    /// The file or table, if the rows came from one.
    pub file: Option<String>,
    /// The row, counted from 0. Messages count from 1.
    pub row: u64,
}

impl Display for BadValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { feature, column, message, file, row } = self;
        if let Some(file) = file {
            write!(f, "{file}, ")?;
        }
        write!(f, "row {}, column `{column}`: feature `{feature}`: {message}", row + 1)
    }
}
