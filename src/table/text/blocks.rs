//! A text file as blocks of whole rows.

use std::fmt::Display;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use memchr::memchr_iter;

use crate::table::disk::InputFile;
use crate::table::{Request, Split, Splits};
use crate::{Error, Result};

/// The longest row. It bounds what a quote that is never closed can draw into memory.
const MAX_ROW_BYTES: usize = 128 << 20;
/// Small, as nothing is yet known of the rows' size.
const FIRST_BLOCK_BYTES: usize = 16 << 10;

pub const BOM: &[u8] = "\u{feff}".as_bytes();

/// How a text file is compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    Plain,
    Gzip,
    Zstd,
}

/// A text file, from some line on.
#[derive(Debug, Clone)]
pub struct TextFile {
    file: Arc<InputFile>,
    codec: Codec,
    /// Where reading starts, in decompressed bytes and in lines.
    offset: u64,
    line: u64,
}

impl TextFile {
    /// The whole file, less its byte order mark.
    pub fn open(path: PathBuf, codec: Codec) -> Result<Self> {
        let mut file = Self { file: InputFile::new(&path)?.into(), codec, offset: 0, line: 1 };
        let mut mark = Vec::new();
        file.reader()?.take(3).read_to_end(&mut mark).map_err(|error| file.error(error))?;
        match &mark[..] {
            BOM => file.offset = BOM.len() as u64,
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
                return Err(file.error("the text is UTF-16; save it as UTF-8"));
            }
            _ => {}
        }
        Ok(file)
    }

    /// The part of the file that follows `start`, its first bytes.
    pub fn after(&self, start: &[u8]) -> Self {
        Self {
            offset: self.offset + start.len() as u64,
            line: self.line + line_ends(start),
            ..self.clone()
        }
    }

    pub fn place(&self) -> String {
        self.file.place.to_string()
    }

    pub fn error(&self, cause: impl Display) -> Error {
        self.file.error(cause)
    }

    fn reader(&self) -> Result<Box<dyn Read>> {
        let file = self.file.open()?;
        let start = || {
            let mut reader: Box<dyn Read> = match self.codec {
                Codec::Plain => Box::new(file),
                Codec::Gzip => Box::new(flate2::read::MultiGzDecoder::new(file)),
                Codec::Zstd => Box::new(zstd::Decoder::new(file)?),
            };
            io::copy(&mut reader.by_ref().take(self.offset), &mut io::sink()).map(|_| reader)
        };
        start().map_err(|error| self.error(error))
    }

    /// Starts a pass. `whole_rows` tells how many of some bytes, which start at a row, are whole rows.
    pub fn blocks<F: Fn(&[u8]) -> usize>(&self, whole_rows: F) -> Result<Blocks<F>> {
        Ok(Blocks {
            place: self.file.place.clone(),
            reader: self.reader()?,
            whole_rows,
            rest: Vec::new(),
            line: self.line,
        })
    }
}

/// How many lines end in `bytes`.
fn line_ends(bytes: &[u8]) -> u64 {
    match memchr_iter(b'\n', bytes).count() {
        0 => memchr_iter(b'\r', bytes).count() as u64,
        feeds => feeds as u64,
    }
}

/// How many of `bytes` are whole lines. A final carriage return may be half of a line end.
pub fn whole_lines(bytes: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes))
        .map_or(0, |end| end + 1)
}

/// Whole rows of a file.
pub struct Block {
    pub bytes: bytes::Bytes,
    place: Arc<str>,
    first_line: u64,
    /// No fewer than its rows, unless line ends are mixed.
    pub lines: usize,
}

impl Block {
    /// An error on the line that holds the byte at `offset`.
    pub fn error(&self, offset: usize, cause: impl Display) -> Error {
        let line = self.first_line + line_ends(&self.bytes[..offset]);
        Error::Table { place: format!("{}, line {line}", self.place), message: cause.to_string() }
    }

    pub fn text(&self) -> Result<&str> {
        simdutf8::compat::from_utf8(&self.bytes).map_err(|error| {
            let offset = error.valid_up_to();
            let cause = format!(
                "the byte 0x{:02X} is not UTF-8; save the file as UTF-8",
                self.bytes[offset]
            );
            self.error(offset, cause)
        })
    }
}

/// A pass over a [`TextFile`].
pub struct Blocks<F> {
    place: Arc<str>,
    reader: Box<dyn Read>,
    whole_rows: F,
    /// The start of a row that the last block could not hold.
    rest: Vec<u8>,
    line: u64,
}

/// What decoding a block takes, the block included.
#[derive(Clone, Copy)]
pub struct Cost {
    pub per_byte: usize,
    pub per_row: usize,
}

impl<F: Fn(&[u8]) -> usize> Blocks<F> {
    /// About `size` bytes, or more if one row is longer.
    pub fn read(&mut self, size: usize) -> Result<Option<Block>> {
        let failed = |message| Error::Table { place: self.place.to_string(), message };
        let mut bytes = std::mem::take(&mut self.rest);
        let mut wanted = size.clamp(1, MAX_ROW_BYTES);
        let end = loop {
            bytes.reserve_exact(wanted);
            let read = self.reader.by_ref().take(wanted as u64).read_to_end(&mut bytes);
            if read.map_err(|error| {
                failed(format!("cannot be read past line {}: {error}", self.line))
            })? < wanted
            {
                break bytes.len();
            }
            match (self.whole_rows)(&bytes) {
                0 if bytes.len() < MAX_ROW_BYTES => {
                    wanted = bytes.len().min(MAX_ROW_BYTES - bytes.len())
                }
                0 => {
                    let (line, limit) = (self.line, MAX_ROW_BYTES >> 20);
                    return Err(failed(format!(
                        "the row on line {line} is over {limit} MB; is a quote left open?"
                    )));
                }
                end => break end,
            }
        };
        if end == 0 {
            return Ok(None);
        }
        self.rest = bytes.split_off(end);
        let (first_line, lines) = (self.line, line_ends(&bytes));
        self.line += lines;
        Ok(Some(Block {
            bytes: bytes.into(),
            place: self.place.clone(),
            first_line,
            lines: lines as usize + 1,
        }))
    }

    /// The first rows, at least one.
    pub fn head(&mut self) -> Result<Option<Block>> {
        self.read(FIRST_BLOCK_BYTES)
    }

    /// The blocks as splits of the requested size, each sized by the rows of the one before.
    pub fn splits<'a>(
        mut self,
        request: &Request,
        cost: Cost,
        row_bytes: usize,
        decode: impl Fn(Block) -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Splits<'a>
    where
        F: 'a,
    {
        let (decode, chunk_bytes, mut row_bytes) =
            (Arc::new(decode), request.chunk_bytes, row_bytes.max(1));
        Box::new(std::iter::from_fn(move || {
            let rows = chunk_bytes / (row_bytes * cost.per_byte + cost.per_row);
            let block = self.read(rows.max(1) * row_bytes).transpose()?;
            Some(block.map(|block| {
                row_bytes = block.bytes.len().div_ceil(block.lines);
                let bytes = block.bytes.len() * cost.per_byte + block.lines * cost.per_row;
                let decode = decode.clone();
                Split::chunk(block.place.clone(), bytes, move || decode(block))
            }))
        }))
    }
}
