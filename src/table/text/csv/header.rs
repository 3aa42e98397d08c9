//! The header line: the delimiter that it shows, and the names of the columns.

use std::collections::HashMap;

use super::dialect::{BadQuote, Dialect};
use crate::table::text::blocks::{Block, whole_lines};
use crate::table::text::{TextFile, TextOptions};
use crate::{Error, Result};

pub const DELIMITERS: [u8; 4] = *b",;\t|";
const TITLE_HINT: &str = "the column names must be on the first line, with no title above them";
/// How far below a title the real header is looked for.
const TITLE_LINES: usize = 10;

pub struct Header {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// As it is in the file.
    pub line: Vec<u8>,
    /// The rows below the header.
    pub body: TextFile,
    /// The mean length of the first lines.
    pub row_bytes: usize,
}

impl Header {
    /// `usual` is the delimiter that the file's ending suggests.
    pub fn read(file: &TextFile, usual: u8, options: &TextOptions) -> Result<Self> {
        let mut dialect = Dialect { delimiter: usual, quoting: !options.no_quoting, spaced: false };
        let (mut file, mut block) = skip_blank_lines(file.clone(), dialect)?;
        let stated = match *first_line(&block) {
            // Excel's way to name the delimiter.
            [b's', b'e', b'p', b'=', delimiter] => {
                (file, block) = skip_blank_lines(file.after(first_line(&block)), dialect)?;
                Some(char::from(delimiter))
            }
            _ => None,
        };
        block.text()?;
        dialect.delimiter = match options.delimiter.or(stated) {
            Some(delimiter) if delimiter.is_ascii() && !matches!(delimiter, '"' | '\n' | '\r') => {
                delimiter as u8
            }
            Some(other) => return Err(Error::Refused(format!("{other:?} cannot be a delimiter"))),
            None => shown_delimiter(&block, usual)?,
        };
        let mut later_cells =
            first_line(&block).split(|&byte| byte == dialect.delimiter).skip(1).peekable();
        dialect.spaced =
            later_cells.peek().is_some() && later_cells.all(|cell| cell.starts_with(b" "));

        let block = file.blocks(|bytes| dialect.whole_rows(bytes))?.head()?.unwrap_or(block);
        let mut names = Vec::new();
        let found = dialect
            .scanner(&block.bytes)
            .row(0, |_, cell| cell.unescape(&block.bytes, names.push_mut(Vec::new())));
        let (_, end) = found.map_err(|BadQuote(at)| block.error(at, BadQuote::CAUSE))?;
        let names: Vec<_> =
            names.iter().map(|name| String::from_utf8_lossy(name).trim().to_owned()).collect();
        refuse_title(&block, dialect, &names, end)?;
        let named = |(index, name): (usize, String)| {
            if name.is_empty() { format!("_c{index}") } else { name }
        };
        let names = names.into_iter().enumerate().map(named).collect();
        Ok(Self {
            dialect,
            names,
            line: block.bytes[..end].to_vec(),
            body: file.after(&block.bytes[..end]),
            row_bytes: block.bytes.len() / block.lines,
        })
    }
}

/// Fails if one of the next rows is wider or far fuller than the first line, which may be a title.
/// One that starts with an empty cell is none: pandas leaves its index's columns unnamed.
fn refuse_title(block: &Block, dialect: Dialect, names: &[String], mut at: usize) -> Result<()> {
    let (bytes, named) = (&block.bytes, names.iter().filter(|name| !name.is_empty()).count());
    let mut scanner = dialect.scanner(bytes);
    for _ in 0..TITLE_LINES {
        let Some(start) = dialect.next_row(bytes, at) else { break };
        let mut filled = 0;
        let row = scanner.row(start, |_, cell| filled += usize::from(!cell.range.is_empty()));
        let Ok((cells, end)) = row else { break };
        if cells > names.len() && filled > 0 {
            return Err(block.error(start, wrong_width(dialect, cells, names.len())));
        }
        if filled > 2 * named && (named == 0 || !names[0].is_empty()) {
            let cause =
                format!("it has text in {} and a row below in {filled}", count_cells(named));
            return Err(block.error(0, format!("{cause}; {TITLE_HINT}")));
        }
        at = end;
    }
    Ok(())
}

/// What may be the cause of a row with `cells` cells.
pub fn wrong_width(dialect: Dialect, cells: usize, columns: usize) -> String {
    let hint = match char::from(dialect.delimiter) {
        _ if cells < columns => "is the file cut short?".to_owned(),
        ',' => format!("a cell with a comma, a decimal comma too, needs quotes, and {TITLE_HINT}"),
        delimiter => format!("a cell with {delimiter:?} needs quotes, and {TITLE_HINT}"),
    };
    format!("the row has {} and the header has {columns}; {hint}", count_cells(cells))
}

fn count_cells(count: usize) -> String {
    format!("{count} cell{}", if count == 1 { "" } else { "s" })
}

/// How the earlier files of a table spelled each column, so that letter case does not part them.
#[derive(Default)]
pub struct Spellings(HashMap<String, String>);

impl Spellings {
    pub(super) fn apply(&mut self, names: &mut [String]) {
        let mut uses = HashMap::<_, usize>::new();
        names.iter().for_each(|name| *uses.entry(name.to_ascii_lowercase()).or_default() += 1);
        // A header with both `id` and `ID` means two columns.
        for name in names.iter_mut().filter(|name| uses[&name.to_ascii_lowercase()] == 1) {
            *name = self.0.entry(name.to_ascii_lowercase()).or_insert_with(|| name.clone()).clone();
        }
    }
}

/// The file from its first line that is not blank, and the first lines from there.
fn skip_blank_lines(mut file: TextFile, dialect: Dialect) -> Result<(TextFile, Block)> {
    let mut blocks = file.blocks(whole_lines)?;
    while let Some(block) = blocks.head()? {
        match dialect.next_row(&block.bytes, 0) {
            Some(0) => return Ok((file, block)),
            Some(start) => return skip_blank_lines(file.after(&block.bytes[..start]), dialect),
            None => file = file.after(&block.bytes),
        }
    }
    Err(file.error("the file is empty; a header line is needed"))
}

fn first_line(block: &Block) -> &[u8] {
    &block.bytes[..memchr::memchr2(b'\n', b'\r', &block.bytes).unwrap_or(block.bytes.len())]
}

/// The delimiter that the header has most of, outside quotes.
fn shown_delimiter(block: &Block, usual: u8) -> Result<u8> {
    let unquoted = || first_line(block).split(|&byte| byte == b'"').step_by(2).flatten();
    let mut counts = DELIMITERS
        .map(|delimiter| (unquoted().filter(|&&byte| byte == delimiter).count(), delimiter));
    counts.sort_unstable_by(|a, b| b.cmp(a));
    match counts {
        [(0, _), ..] => Ok(usual),
        [(most, a), (next, b), ..] if most == next && [a, b].contains(&usual) => Ok(usual),
        [(most, a), (next, b), ..] if most == next => {
            let (a, b) = (char::from(a), char::from(b));
            Err(block.error(
                0,
                format!("the delimiter could be {a:?} or {b:?}; name it with --delimiter"),
            ))
        }
        [(_, delimiter), ..] => Ok(delimiter),
    }
}
