//! The objects of a block, one a line, and the names of their keys.

use hashbrown::HashMap;
use jiter::{Jiter, JiterError, Peek};

use crate::Result;
use crate::table::text::blocks::Block;

/// What is wrong with a line. Boxed, to keep the results of the inner loops small.
#[derive(Debug)]
pub struct Fault(Box<Cause>);

#[derive(Debug)]
enum Cause {
    Syntax(JiterError),
    Other(String),
}

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self(Cause::Other(cause).into())
    }
}

impl From<JiterError> for Fault {
    fn from(error: JiterError) -> Self {
        Self(Cause::Syntax(error).into())
    }
}

impl Fault {
    pub fn in_column(self, name: &str) -> Self {
        match *self.0 {
            Cause::Other(cause) => format!("column `{name}`: {cause}").into(),
            Cause::Syntax(_) => self,
        }
    }

    /// For a parser that started at the byte `from` of the line.
    fn message(self, from: usize) -> String {
        match *self.0 {
            Cause::Other(cause) => cause,
            Cause::Syntax(JiterError { index, error_type }) => format!(
                "not JSON at byte {}: {error_type}; each line must be one whole object",
                from + index + 1
            ),
        }
    }
}

/// What takes in the objects of a block.
pub trait Visitor {
    /// The number of a key's column. It is not asked for each row.
    fn column(&mut self, key: &str) -> Result<usize, Fault>;

    /// Takes in the value that starts with `peek`.
    fn value(&mut self, column: usize, parser: &mut Jiter, peek: Peek) -> Result<(), Fault>;

    /// Ends the row that began at this offset in the block.
    fn end_row(&mut self, start: usize);
}

/// Visits each line that is not blank.
pub fn visit(block: &Block, visitor: &mut impl Visitor) -> Result<()> {
    let bytes = block.text()?.as_bytes();
    let (mut start, mut reader) = (0, Reader::default());
    for end in memchr::memchr2_iter(b'\n', b'\r', bytes).chain([bytes.len()]) {
        let line = &bytes[start..end];
        if !line.trim_ascii_start().is_empty() {
            let read = reader.object(line, visitor);
            read.map_err(|fault| block.error(start, fault.message(reader.from)))?;
            visitor.end_row(start);
        }
        start = end + 1;
    }
    Ok(())
}

/// Rows mostly have their keys in one order, so a key is compared with the last row's, not parsed.
#[derive(Default)]
struct Reader<'b> {
    /// For the start of a row and then for each column: what came next, up to the colon, and its column.
    leads: Vec<Option<(&'b [u8], usize)>>,
    /// Where in the line the present parser started.
    from: usize,
    /// The parser's room for text with escapes.
    tape: Vec<u8>,
}

impl<'b> Reader<'b> {
    fn object(&mut self, line: &'b [u8], visitor: &mut impl Visitor) -> Result<(), Fault> {
        let (mut at, mut after) = (0, 0);
        loop {
            let (lead, column) = match self.leads.get(after) {
                Some(&Some(known)) if line[at..].starts_with(known.0) => known,
                _ => match self.key(line, at, after, visitor)? {
                    Some(parsed) => parsed,
                    None => return Ok(()),
                },
            };
            let mut parser = self.parser(line, at + lead.len());
            let peek = parser.peek()?;
            visitor.value(column, &mut parser, peek)?;
            (at, after) = (self.from + parser.current_index(), column + 1);
            self.tape = parser.into_tape();
        }
    }

    /// Parses and remembers the next key, unless the object ends.
    #[inline(never)]
    fn key(
        &mut self,
        line: &'b [u8],
        at: usize,
        after: usize,
        visitor: &mut impl Visitor,
    ) -> Result<Option<(&'b [u8], usize)>, Fault> {
        let mut parser = self.parser(line, at);
        let refuse = |cause: &str| Err(cause.to_owned().into());
        let key = match parser.peek()? {
            _ if after > 0 => parser.next_key()?,
            Peek::Object => parser.known_object()?,
            Peek::Array => return refuse("a JSON array; JSON Lines has one object on each line"),
            _ => return refuse("not a JSON object; JSON Lines has one on each line"),
        };
        let column = key.map(|key| visitor.column(key)).transpose()?;
        let lead = column.map(|column| (parser.slice_to_current(0), column));
        if lead.is_some() {
            self.leads.resize(self.leads.len().max(after + 1), None);
            self.leads[after] = lead;
        } else {
            parser.finish()?;
        }
        self.tape = parser.into_tape();
        Ok(lead)
    }

    #[inline]
    fn parser(&mut self, line: &'b [u8], from: usize) -> Jiter<'b> {
        self.from = from;
        // Python writes NaN and Infinity, though JSON lacks them.
        Jiter::with_tape(&line[from..], std::mem::take(&mut self.tape)).with_allow_inf_nan()
    }
}

/// The names of columns, numbered as they first appear.
#[derive(Debug, Default, Clone)]
pub struct Names {
    pub list: Vec<String>,
    numbers: HashMap<Box<str>, usize>,
}

impl Names {
    pub fn find(&self, key: &str) -> Option<usize> {
        self.numbers.get(key).copied()
    }

    pub fn add(&mut self, key: &str) -> usize {
        self.numbers.insert(key.into(), self.list.len());
        self.list.push(key.to_owned());
        self.list.len() - 1
    }
}
