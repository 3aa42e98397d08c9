//! Pairing the rows of two tables: by position, or by key.
//!
//! Tables in the same order stream past each other. A row that meets no partner waits. If those
//! that wait outgrow the memory, all that is left is dealt into files by key, and each pair of files
//! is joined by itself.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::rc::Rc;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;
use hashbrown::HashMap;

use super::tally::{Rows, Tally};
use crate::inspect::cells::Cell;
use crate::table::{Batches, weight};
use crate::{Error, Result};

/// How many files the rows are dealt into, and how often that may be repeated.
const PILES: usize = 32;
const MOST_DEALS: u64 = 4;
/// What a waiting row takes beside its key and its batch.
const WAITING_BYTES: usize = 200;
/// Each part of a key ends with its length. This one is no text's.
const NULL_LENGTH: u32 = u32::MAX;

/// A batch with each row's key. Without key columns, all keys are empty and so all rows match.
struct Keyed {
    rows: Rows,
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Keyed {
    fn new(rows: Rows, tally: &Tally) -> Self {
        let (mut text, mut ends) = (Vec::new(), vec![0]);
        for row in 0..rows.len() {
            for cells in &rows.cells[..tally.keys] {
                let start = text.len();
                // Keys are compared as text, so that a CSV file's 7 finds Parquet's.
                let _ = match cells.get(row) {
                    Cell::Null if tally.likeness.one_is_csv => Ok(()),
                    Cell::Null => {
                        text.extend(NULL_LENGTH.to_le_bytes());
                        continue;
                    }
                    Cell::Text(bytes) => text.write_all(bytes),
                    Cell::Int(number) => {
                        text.write_all(itoa::Buffer::new().format(number).as_bytes())
                    }
                    Cell::Float(number) => write!(text, "{number}"),
                    Cell::Double(number) => write!(text, "{number}"),
                    nested => write!(text, "{}", nested.json()),
                };
                text.extend(((text.len() - start) as u32).to_le_bytes());
            }
            ends.push(text.len());
        }
        Self { rows, text, ends }
    }

    fn key(&self, row: usize) -> &[u8] {
        &self.text[self.ends[row]..self.ends[row + 1]]
    }

    fn bytes(&self) -> usize {
        let columns: usize = self.rows.batch.columns().iter().map(|array| weight(array)).sum();
        columns + 2 * self.text.len() + WAITING_BYTES * self.rows.len()
    }
}

/// A batch, and a position in it.
type Row = (Rc<Keyed>, usize);

/// One table, as far as it has been read.
struct Side<'a> {
    batches: Batches<'a>,
    read: u64,
    /// The next row.
    head: Option<Row>,
    /// Rows with one key wait in their order.
    waiting: HashMap<Box<[u8]>, VecDeque<Row>>,
    /// The batches that may have rows waiting, each with its bytes.
    held: Vec<(Rc<Keyed>, usize)>,
}

impl<'a> Side<'a> {
    fn new(batches: Batches<'a>) -> Self {
        let batches = Box::new(batches.fuse());
        Self { batches, read: 0, head: None, waiting: HashMap::new(), held: Vec::new() }
    }

    /// Makes sure of a head, unless the table has ended. True if that took a new batch.
    fn fill(&mut self, tally: &Tally) -> Result<bool> {
        let mut is_new = false;
        while self.head.as_ref().is_none_or(|(batch, row)| *row == batch.rows.len()) {
            self.head = None;
            let Some(batch) = self.batches.next().transpose()? else { break };
            let batch = Rc::new(Keyed::new(Rows::new(batch, self.read)?, tally));
            self.read += batch.rows.len() as u64;
            self.held.retain(|(batch, _)| Rc::strong_count(batch) > 1);
            self.held.push((batch.clone(), batch.bytes()));
            (self.head, is_new) = (Some((batch, 0)), true);
        }
        Ok(is_new)
    }

    /// The bytes of the batches before the head's.
    fn held_bytes(&self) -> usize {
        self.held.iter().rev().skip(1).map(|(_, bytes)| bytes).sum()
    }

    fn advance(&mut self, rows: usize) {
        self.head.iter_mut().for_each(|(_, row)| *row += rows);
    }

    fn claim(&mut self, key: &[u8]) -> Option<Row> {
        let queue = self.waiting.get_mut(key)?;
        let first = queue.pop_front();
        if queue.is_empty() {
            self.waiting.remove(key);
        }
        first
    }

    /// The rows that wait, in the table's order.
    fn take_waiting(&mut self) -> Vec<Row> {
        let mut rows: Vec<_> = std::mem::take(&mut self.waiting).into_values().flatten().collect();
        rows.sort_unstable_by_key(|(batch, row)| batch.rows.before + *row as u64);
        rows
    }
}

pub struct Join<'t> {
    pub tally: &'t mut Tally,
    /// The most bytes that waiting rows may hold.
    pub room: usize,
    /// How often these rows have been dealt.
    pub deals: u64,
}

impl Join<'_> {
    pub fn run(&mut self, tables: [Batches; 2]) -> Result<()> {
        let mut sides = tables.map(Side::new);
        loop {
            let is_new = sides[0].fill(self.tally)? | sides[1].fill(self.tally)?;
            if is_new && sides.iter().map(Side::held_bytes).sum::<usize>() > self.room {
                return self.deal(sides);
            }
            if sides.iter().all(|side| side.head.is_none()) {
                break;
            }
            self.step(&mut sides);
        }
        for (at, side) in sides.iter_mut().enumerate() {
            side.take_waiting().iter().for_each(|(b, row)| self.tally.unmatched(at, &b.rows, *row));
        }
        Ok(())
    }

    /// Gets past at least one row.
    fn step(&mut self, sides: &mut [Side; 2]) {
        let heads = [sides[0].head.clone(), sides[1].head.clone()];
        for (at, head) in heads.iter().enumerate() {
            if let Some((batch, row)) = head
                && let Some((other, other_row)) = sides[1 - at].claim(batch.key(*row))
            {
                let mut pair = [(&batch.rows, *row), (&other.rows, other_row)];
                pair.swap(0, at);
                self.tally.compare(pair, 1);
                return sides[at].advance(1);
            }
        }
        if let [Some((a, i)), Some((b, j))] = &heads {
            let is_awaited = |key| sides.iter().any(|side| side.waiting.contains_key(key));
            let pairs = (*i..a.rows.len()).zip(*j..b.rows.len());
            let run =
                pairs.take_while(|&(i, j)| a.key(i) == b.key(j) && !is_awaited(a.key(i))).count();
            if run > 0 {
                self.tally.compare([(&a.rows, *i), (&b.rows, *j)], run);
                return sides.iter_mut().for_each(|side| side.advance(run));
            }
        }
        let has_ended = heads.iter().any(Option::is_none);
        for (at, (batch, row)) in (0..).zip(heads).filter_map(|(at, head)| Some((at, head?))) {
            match has_ended {
                true => self.tally.unmatched(at, &batch.rows, row),
                false => {
                    let queue = sides[at].waiting.entry(batch.key(row).into());
                    queue.or_default().push_back((batch, row));
                }
            }
            sides[at].advance(1);
        }
    }

    fn deal(&mut self, [expected, actual]: [Side; 2]) -> Result<()> {
        if self.deals == MOST_DEALS {
            let why =
                "so many rows have one key that they do not fit in --memory; add another --key";
            return Err(Error::Refused(why.into()));
        }
        let piles = self.piles(expected)?.into_iter().zip(self.piles(actual)?);
        let mut join = Join { tally: self.tally, room: self.room, deals: self.deals + 1 };
        piles.into_iter().try_for_each(|(a, b)| join.run([reread(a)?, reread(b)?]))
    }

    /// The rows that wait and all that follow, in order within each pile.
    fn piles(&self, mut side: Side) -> Result<Vec<Option<File>>> {
        let mut piles: Vec<Option<StreamWriter<BufWriter<File>>>> =
            (0..PILES).map(|_| None).collect();
        let mut deal = |batch: &Keyed, rows: &mut dyn Iterator<Item = usize>| {
            let mut hands = vec![Vec::new(); PILES];
            let pile = |row| murmur2::murmur64a(batch.key(row), self.deals) as usize % PILES;
            rows.for_each(|row| hands[pile(row)].push(row as u32));
            let batch = &batch.rows.batch;
            for (hand, pile) in hands.into_iter().zip(&mut piles).filter(|(h, _)| !h.is_empty()) {
                let writer = match pile {
                    Some(writer) => writer,
                    None => pile.insert(StreamWriter::try_new_buffered(
                        tempfile::tempfile()?,
                        batch.schema_ref(),
                    )?),
                };
                writer.write(&arrow_select::take::take_record_batch(
                    batch,
                    &UInt32Array::from(hand),
                )?)?;
            }
            Ok(())
        };
        for rows in side.take_waiting().chunk_by(|a, b| Rc::ptr_eq(&a.0, &b.0)) {
            deal(&rows[0].0, &mut rows.iter().map(|(_, row)| *row)).map_err(scratch)?;
        }
        while let Some((batch, row)) = side.head.take() {
            deal(&batch, &mut (row..batch.rows.len())).map_err(scratch)?;
            side.fill(self.tally)?;
        }
        let close = |writer: StreamWriter<BufWriter<File>>| {
            let mut file = writer.into_inner()?.into_inner().map_err(std::io::Error::from)?;
            Ok(file.rewind().map(|()| file)?)
        };
        piles.into_iter().map(|pile| pile.map(close).transpose().map_err(scratch)).collect()
    }
}

fn reread(pile: Option<File>) -> Result<Batches<'static>> {
    let reader = pile.map(|file| StreamReader::try_new_buffered(file, None)).transpose();
    let batches = reader.map_err(scratch)?.into_iter().flatten();
    Ok(Box::new(batches.map(|batch: Result<RecordBatch, _>| batch.map_err(scratch))))
}

fn scratch(cause: ArrowError) -> Error {
    Error::file(&std::env::temp_dir(), format!("cannot keep the rows that wait here: {cause}"))
}
