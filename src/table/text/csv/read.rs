//! CSV as a source. Cells are text, and stay views of the block that was read.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::{ArrayRef, RecordBatch, StringViewArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::{Field, Schema, SchemaRef};

use super::dialect::{BadQuote, Dialect};
use super::header::{Header, Spellings, wrong_width};
use crate::Result;
use crate::table::text::blocks::{BOM, Block, Cost};
use crate::table::text::options::typed_batch;
use crate::table::text::{ColumnType, EmptyRows, TextFile, TextOptions};
use crate::table::{Request, Source, Splits};

pub struct CsvSource {
    header: Header,
    types: Vec<ColumnType>,
    empty_rows: Option<EmptyRows>,
    schema: SchemaRef,
}

impl CsvSource {
    /// `usual` is the delimiter that the file's ending suggests.
    pub fn open(
        file: &TextFile,
        usual: u8,
        options: &TextOptions,
        spellings: &mut Spellings,
    ) -> Result<Self> {
        let mut header = Header::read(file, usual, options)?;
        spellings.apply(&mut header.names);
        let types: Vec<_> = header
            .names
            .iter()
            .map(|name| options.type_of(name).unwrap_or(ColumnType::String))
            .collect();
        let fields = header
            .names
            .iter()
            .zip(&types)
            .map(|(name, kind)| Field::new(name, kind.data_type(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        Ok(Self { header, types, empty_rows: options.empty_rows, schema })
    }
}

impl Source for CsvSource {
    fn place(&self) -> String {
        self.header.body.place()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> Option<u64> {
        None
    }

    fn splits(&self, request: &Request) -> Result<Splits<'_>> {
        let Header { dialect, names, line, body, row_bytes } = &self.header;
        let mut slots = vec![None; names.len()];
        for (slot, &column) in request.columns.iter().enumerate() {
            if names.iter().filter(|name| **name == names[column]).count() > 1 {
                return Err(body.error(format!(
                    "the header names the column `{}` more than once",
                    names[column]
                )));
            }
            slots[column] = Some(slot);
        }
        let columns = request
            .columns
            .iter()
            .map(|&column| (names[column].clone(), Some(self.types[column])))
            .collect();
        let decoder = Decoder {
            dialect: *dialect,
            empty_rows: self.empty_rows,
            header: line.clone(),
            slots,
            columns,
        };
        let cost = Cost {
            per_byte: 1,
            per_row: size_of::<usize>() + size_of::<u128>() * request.columns.len(),
        };
        let blocks = body.blocks(|bytes| dialect.whole_rows(bytes))?;
        Ok(blocks.splits(request, cost, *row_bytes, move |block| decoder.decode(&block)))
    }
}

struct Decoder {
    dialect: Dialect,
    empty_rows: Option<EmptyRows>,
    header: Vec<u8>,
    /// For each column of the file, its place among those that are wanted.
    slots: Vec<Option<usize>>,
    columns: Vec<(String, Option<ColumnType>)>,
}

impl Decoder {
    fn decode(&self, block: &Block) -> Result<RecordBatch> {
        let (dialect, bytes) = (self.dialect, block.text()?.as_bytes());
        let mut views: Vec<Vec<u128>> =
            self.columns.iter().map(|_| Vec::with_capacity(block.lines)).collect();
        let (mut starts, mut unescaped, mut at) = (Vec::with_capacity(block.lines), Vec::new(), 0);
        let mut scanner = dialect.scanner(bytes);
        while let Some(start) = dialect.next_row(bytes, at) {
            let wanted = !dialect.is_bare(bytes, start) || self.keeps_empty_row(block, start)?;
            let slots = if wanted { &self.slots[..] } else { &[] };
            let found = scanner.row(start, |column, cell| {
                let Some(&Some(slot)) = slots.get(column) else { return };
                views[slot].push(if cell.escaped {
                    let offset = unescaped.len();
                    cell.unescape(bytes, &mut unescaped);
                    make_view(&unescaped[offset..], 1, offset as u32)
                } else {
                    view(bytes, cell.range)
                });
            });
            let cells;
            (cells, at) = found.map_err(|BadQuote(at)| block.error(at, BadQuote::CAUSE))?;
            if wanted && cells != self.slots.len() {
                return Err(block.error(start, wrong_width(dialect, cells, self.slots.len())));
            }
            // In one column, a value may well be the column's name.
            if cells > 1
                && bytes[start..at].strip_prefix(BOM).unwrap_or(&bytes[start..at]) == self.header
            {
                let cause =
                    "the header is there again; to read several files, put them in a directory";
                return Err(block.error(start, cause));
            }
            starts.extend(wanted.then_some(start));
        }
        let buffers: Arc<[Buffer]> =
            [block.bytes.clone().into(), Buffer::from_vec(unescaped)].into();
        let arrays = views.into_iter().map(|views| {
            let filled = NullBuffer::new(BooleanBuffer::collect_bool(views.len(), |row| {
                views[row] as u32 != 0
            }));
            let nulls = Some(filled).filter(|filled| filled.null_count() > 0);
            // SAFETY: the views were made from these buffers, and are UTF-8 because the block is and
            // cells are cut at ASCII bytes. Checking each again would take as long as parsing.
            Arc::new(unsafe {
                StringViewArray::new_unchecked(views.into(), buffers.clone(), nulls)
            }) as ArrayRef
        });
        typed_batch(block, &starts, &self.columns, arrays)
    }

    fn keeps_empty_row(&self, block: &Block, start: usize) -> Result<bool> {
        let cause = "the row has nothing but delimiters; pass --empty-rows skip if it is a spreadsheet's blank line, \
            or --empty-rows keep if its values are all missing";
        self.empty_rows
            .map(|choice| choice == EmptyRows::Keep)
            .ok_or_else(|| block.error(start, cause))
    }
}

/// Arrow's view of a range of buffer 0. Unlike `make_view`, it does not branch on each short length.
#[inline]
fn view(bytes: &[u8], range: Range<usize>) -> u128 {
    const INLINE: usize = 12;
    /// For each length, the bits of a view that hold its text.
    const TEXT_BITS: [u128; INLINE + 1] = {
        let (mut bits, mut length) = ([0; INLINE + 1], 0);
        while length <= INLINE {
            bits[length] = ((1 << (8 * length)) - 1) << 32;
            length += 1;
        }
        bits
    };
    let Some(&ahead) = bytes[range.start..].first_chunk() else {
        return make_view(&bytes[range.clone()], 0, range.start as u32);
    };
    let (length, text) = (range.end - range.start, u128::from_le_bytes(ahead) << 32);
    match length {
        ..=INLINE => text & TEXT_BITS[length] | length as u128,
        _ => text & TEXT_BITS[4] | length as u128 | (range.start as u128) << 96,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn views_are_arrows() {
        let bytes: Vec<u8> = (1..60).collect();
        for start in 0..=bytes.len() {
            for end in start..=bytes.len() {
                let expected = make_view(&bytes[start..end], 0, start as u32);
                assert_eq!(view(&bytes, start..end), expected, "{start}..{end}");
            }
        }
    }
}
