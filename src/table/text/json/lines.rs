//! The objects of a block, one a line, and the names of their keys.

use hashbrown::HashMap;
use jiter::{Jiter, JiterError, Peek};

use crate::Result;
use crate::table::text::blocks::Block;

/// What is wrong with a line. Boxed, to keep the results of the inner loops small.
#[derive(Debug)]
pub struct Fault(Box<str>);

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self(cause.into())
    }
}

impl From<JiterError> for Fault {
    fn from(error: JiterError) -> Self {
        format!(
            "not JSON at byte {}: {}; each line must be one whole object",
            error.index + 1,
            error.error_type
        )
        .into()
    }
}

impl Fault {
    pub fn in_column(self, name: &str) -> Self {
        format!("column `{name}`: {}", self.0).into()
    }
}

/// Calls `visit` with the offset of each line that is not blank, and a parser at the line's object.
pub fn each_object(
    block: &Block,
    mut visit: impl FnMut(usize, &mut Jiter) -> Result<(), Fault>,
) -> Result<()> {
    let bytes = block.text()?.as_bytes();
    let (mut start, mut tape) = (0, Vec::new());
    for end in memchr::memchr2_iter(b'\n', b'\r', bytes).chain([bytes.len()]) {
        let line = &bytes[start..end];
        if !line.trim_ascii_start().is_empty() {
            // Python writes NaN and Infinity, though JSON lacks them.
            let mut parser = Jiter::with_tape(line, tape).with_allow_inf_nan();
            let mut parse = || match parser.peek()? {
                Peek::Object => visit(start, &mut parser).and_then(|()| Ok(parser.finish()?)),
                Peek::Array => {
                    Err("a JSON array; JSON Lines has one object on each line".to_owned().into())
                }
                _ => Err("not a JSON object; JSON Lines has one on each line".to_owned().into()),
            };
            parse().map_err(|Fault(cause)| block.error(start, cause))?;
            tape = parser.into_tape();
        }
        start = end + 1;
    }
    Ok(())
}

/// The names of columns, numbered as they first appear.
#[derive(Debug, Default, Clone)]
pub struct Names {
    pub list: Vec<String>,
    numbers: HashMap<Box<str>, usize>,
}

impl Names {
    /// Rows mostly have their keys in one order, so the `likely` number saves the hashing.
    #[inline]
    pub fn find(&self, key: &str, likely: usize) -> Option<usize> {
        match self.list.get(likely) {
            Some(name) if name == key => Some(likely),
            _ => self.numbers.get(key).copied(),
        }
    }

    pub fn add(&mut self, key: &str) -> usize {
        self.numbers.insert(key.into(), self.list.len());
        self.list.push(key.to_owned());
        self.list.len() - 1
    }
}
