//! One partition, fetched as parallel ranges of rows and handed out in order.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, OnceLock};

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema, SchemaRef};
use arrow_select::concat::concat_batches;

use crate::Result;
use crate::odps::{Address, Client, Column, Download, Fault, without_panic};
use crate::table::{Request, Source, Split, Splits};

/// The first range, which tells how large rows are.
const PROBE_ROWS: u64 = 256;
/// A request for less would spend most of its time starting.
const SMALLEST_RANGE: usize = 2 << 20;
/// More would only delay the other connections' turn.
const LARGEST_RANGE: usize = 64 << 20;
/// Counting a partition's rows opens its session, and a table allows 200 of those in five minutes.
const MOST_COUNTED: usize = 50;

pub(super) struct TunnelSource {
    client: Arc<Client>,
    address: Address,
    columns: Arc<[Column]>,
    schema: SchemaRef,
    is_counted: bool,
    /// Opened when rows are first wanted. Every pass then sees the same snapshot.
    download: OnceLock<Result<Arc<Download>, Fault>>,
}

impl TunnelSource {
    /// A source for each of `addresses`, which are whole partitions of one table that has `columns`.
    pub(super) fn each(
        client: &Arc<Client>,
        addresses: Vec<Address>,
        columns: &[Column],
    ) -> Vec<Self> {
        let schema =
            Arc::new(Schema::new(columns.iter().map(Column::field_or_null).collect::<Vec<_>>()));
        let columns: Arc<[Column]> = columns.into();
        let is_counted = addresses.len() <= MOST_COUNTED;
        let source = |address| Self {
            client: client.clone(),
            address,
            columns: columns.clone(),
            schema: schema.clone(),
            is_counted,
            download: OnceLock::new(),
        };
        addresses.into_iter().map(source).collect()
    }

    fn download(&self) -> Result<Arc<Download>, Fault> {
        self.download
            .get_or_init(|| Download::open(&self.client, &self.address).map(Arc::new))
            .clone()
    }

    fn pass(&self, request: &Request) -> Result<Pass<'_>, Fault> {
        let wanted: Vec<_> = request.columns.iter().map(|&index| &self.columns[index]).collect();
        let schema = Arc::new(Schema::new(
            wanted.iter().map(|column| column.field()).collect::<Result<Vec<_>, _>>()?,
        ));
        let download = self.download()?;
        // The stream names nothing, so a column that has moved or changed would pass for another.
        let served = download.table.columns.iter().filter_map(|column| column.field().ok());
        let served = served.filter(|field| {
            wanted.iter().any(|column| column.name.eq_ignore_ascii_case(field.name()))
        });
        let layout = |field: &Field| (field.name().to_lowercase(), field.data_type().clone());
        if !served.map(|field| layout(&field)).eq(schema.fields().iter().map(|field| layout(field)))
        {
            return Err(Fault::lasting("the table's columns changed as the run began"));
        }
        let connections = self.client.connections.min(request.buffer_bytes / SMALLEST_RANGE).max(1);
        Ok(Pass {
            source: self,
            place: self.place().into(),
            unasked: 0..download.rows,
            download,
            schema,
            connections,
            allowance: (request.buffer_bytes / connections).min(LARGEST_RANGE),
            chunk_bytes: request.chunk_bytes,
            fetches: VecDeque::new(),
            seen: (0, 0),
            left_over: None,
        })
    }
}

impl Source for TunnelSource {
    fn place(&self) -> String {
        self.address.to_string()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> Option<u64> {
        self.is_counted.then(|| self.download())?.ok().map(|download| download.rows)
    }

    fn check(&self, columns: &[usize]) -> Result<()> {
        let mut fields = columns.iter().map(|&index| self.columns[index].field());
        fields.try_for_each(|field| field.map(drop)).map_err(|fault| fault.at(&self.address))
    }

    fn splits(&self, request: &Request) -> Result<Splits<'_>> {
        let mut pass = self.pass(request).map_err(|fault| fault.at(&self.address))?;
        Ok(Box::new(std::iter::from_fn(move || {
            pass.next_split().map_err(|fault| fault.at(&self.address)).transpose()
        })))
    }
}

/// A batch and the bytes that it holds.
type Piece = (RecordBatch, usize);

/// A range that one connection is reading, or has read.
struct Fetch {
    /// What has yet to be taken from `pieces`.
    rows: Range<u64>,
    pieces: Receiver<Result<Piece, Fault>>,
}

struct Pass<'a> {
    source: &'a TunnelSource,
    place: Arc<str>,
    download: Arc<Download>,
    schema: SchemaRef,
    connections: usize,
    /// The most that one fetch may hold.
    allowance: usize,
    chunk_bytes: usize,
    unasked: Range<u64>,
    fetches: VecDeque<Fetch>,
    /// Rows and their bytes, the recent ones weighing most.
    seen: (u64, u64),
    left_over: Option<Piece>,
}

impl Pass<'_> {
    fn next_split(&mut self) -> Result<Option<Split>, Fault> {
        // The server chooses the size of its batches, so they are joined or cut here.
        let (mut batches, mut bytes) = (Vec::new(), 0);
        while bytes < self.chunk_bytes.max(1) {
            let Some((batch, size)) = self.next_piece()? else { break };
            if bytes > 0 && bytes + size > self.chunk_bytes {
                self.left_over = Some((batch, size));
                break;
            }
            let rows = batch.num_rows();
            let taken = rows.div_ceil(size.div_ceil(self.chunk_bytes.max(1)).max(1));
            bytes += size * taken / rows;
            batches.push(batch.slice(0, taken));
            if taken < rows {
                self.left_over = Some((batch.slice(taken, rows - taken), size - bytes));
                break;
            }
        }
        let (place, schema) = (self.place.clone(), self.schema.clone());
        Ok(match batches.len() {
            0 => None,
            1 => Some(Split::chunk(place, bytes, move || Ok(batches.remove(0)))),
            _ => Some(Split::chunk(place.clone(), 2 * bytes, move || {
                concat_batches(&schema, &batches).map_err(|error| Fault::lasting(error).at(place))
            })),
        })
    }

    fn next_piece(&mut self) -> Result<Option<Piece>, Fault> {
        if self.left_over.is_some() {
            return Ok(self.left_over.take());
        }
        if self.schema.fields().is_empty() {
            return Ok(self.bare_rows());
        }
        self.keep_connections_busy();
        while let Some(mut first) = self.fetches.pop_front() {
            let Some(piece) = self.source.client.receive(&first.pieces)? else {
                // Its rows were larger than expected and it stopped at its allowance.
                if first.rows.end - first.rows.start <= self.range_rows() {
                    self.fetches.push_front(self.fetch(first.rows));
                } else {
                    // Far larger: starting over in smaller ranges beats reading the rest on one connection.
                    self.fetches.clear();
                    self.unasked.start = first.rows.start;
                    self.keep_connections_busy();
                }
                continue;
            };
            let (batch, bytes) = piece?;
            first.rows.start += batch.num_rows() as u64;
            let (rows_seen, bytes_seen) = self.seen;
            let fading = if bytes_seen > self.allowance as u64 { 2 } else { 1 };
            self.seen =
                (rows_seen / fading + batch.num_rows() as u64, bytes_seen / fading + bytes as u64);
            if !first.rows.is_empty() {
                self.fetches.push_front(first);
            }
            return Ok(Some((batch, bytes)));
        }
        Ok(None)
    }

    /// With no columns wanted, the count is all there is to know.
    fn bare_rows(&mut self) -> Option<Piece> {
        const BYTES_A_ROW: usize = 8;
        let rows = (self.unasked.end - self.unasked.start) as usize;
        self.unasked.start = self.unasked.end;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch =
            RecordBatch::try_new_with_options(self.schema.clone(), Vec::new(), &options).ok()?;
        (rows > 0).then_some((batch, rows * BYTES_A_ROW))
    }

    fn range_rows(&self) -> u64 {
        let (rows_seen @ 1.., bytes_seen) = self.seen else { return PROBE_ROWS };
        let rows_in = |bytes: usize| (bytes as u64 * rows_seen / bytes_seen.max(1)).max(1);
        // A quarter is spare for rows that are larger than those seen.
        let most = rows_in(self.allowance / 4 * 3);
        // Equal ranges in whole rounds, so that the connections finish together.
        let (total, lanes) = (self.download.rows, self.connections as u64);
        let even = total.div_ceil(total.div_ceil(most * lanes) * lanes);
        even.max(rows_in(SMALLEST_RANGE)).min(most)
    }

    fn keep_connections_busy(&mut self) {
        let (connections, rows) =
            (if self.seen.0 == 0 { 1 } else { self.connections }, self.range_rows());
        while self.fetches.len() < connections && !self.unasked.is_empty() {
            let range = self.unasked.start..self.unasked.end.min(self.unasked.start + rows);
            self.unasked.start = range.end;
            self.fetches.push_back(self.fetch(range));
        }
    }

    /// A fetch never waits for its reader, since the server drops a connection that idles.
    fn fetch(&self, rows: Range<u64>) -> Fetch {
        let (sender, pieces) = channel();
        let (download, schema, range, allowance) =
            (self.download.clone(), self.schema.clone(), rows.clone(), self.allowance);
        std::thread::spawn(move || {
            let mut held = 0;
            let outcome = without_panic(|| {
                download.read(range, &schema, |batch, bytes| {
                    held += bytes;
                    let wanted = sender.send(Ok((batch, bytes))).is_ok();
                    if wanted && held < allowance {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    }
                })
            });
            if let Err(fault) = outcome {
                sender.send(Err(fault)).ok();
            }
        });
        Fetch { rows, pieces }
    }
}
