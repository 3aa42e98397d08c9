//! One partition, sent as large blocks over parallel connections and replaced at one commit.

use std::iter::Peekable;
use std::sync::mpsc::{IntoIter, Receiver, SyncSender, channel, sync_channel};
use std::sync::{Arc, Mutex};

use arrow_schema::Schema;

use crate::Result;
use crate::odps::{Address, Block, Client, Encoding, Fault, Layout, Upload, encode, without_panic};
use crate::table::{Encoded, Encoder, RowSink};

/// Each block becomes a file, and the vendor advises this size.
const ADVISED_BLOCK: usize = 64 << 20;
/// Below this it is better to use fewer connections: a table takes only 500 blocks in five minutes.
const SMALL_BLOCK: usize = 16 << 20;
/// An output too small to give each connection a full block is shared out, in blocks of at least this.
const LEAST_SHARE: usize = 4 << 20;

pub(crate) struct TunnelSink {
    client: Arc<Client>,
    address: Address,
    upload: Arc<Upload>,
    layout: Arc<Layout>,
    buffer_bytes: usize,
    /// Closed by `finish`.
    messages: Option<SyncSender<Encoded>>,
    /// What each connection came to: the number of blocks that it wrote.
    outcomes: Receiver<Result<u64, Fault>>,
    connections: usize,
}

impl TunnelSink {
    /// Starts to replace the partition at `address` with batches of `schema`, holding at most `memory`
    /// bytes. `rows` is how many will come, if that is known.
    pub(crate) fn open(
        client: &Arc<Client>,
        address: &Address,
        schema: &Schema,
        rows: Option<u64>,
        encoding: Encoding,
        memory: usize,
    ) -> Result<Self> {
        let upload = Arc::new(Upload::open(client, address).map_err(|fault| fault.at(address))?);
        let layout = Layout::new(schema, &address.partition, &upload.table)
            .map_err(|fault| fault.at(address))?;
        let connections = client.connections.min(memory / SMALL_BLOCK).max(1);
        let block_bytes = (memory / connections).min(ADVISED_BLOCK);

        let (messages, queue) = sync_channel(0);
        let filler = Arc::new(Mutex::new(Filler {
            queue: queue.into_iter().peekable(),
            blocks: 0,
            block_bytes,
            share: rows.map_or(u64::MAX, |rows| rows.div_ceil(connections as u64)),
            encoding,
        }));
        let (report, outcomes) = channel();
        for _ in 0..connections {
            let (filler, upload, report) = (filler.clone(), upload.clone(), report.clone());
            std::thread::spawn(move || {
                report.send(without_panic(|| send_blocks(&filler, &upload)))
            });
        }
        Ok(Self {
            client: client.clone(),
            address: address.clone(),
            upload,
            layout: Arc::new(layout),
            buffer_bytes: connections * block_bytes,
            messages: Some(messages),
            outcomes,
            connections,
        })
    }

    fn commit(&mut self) -> Result<(), Fault> {
        self.messages = None;
        let mut blocks = 0;
        for _ in 0..self.connections {
            blocks += self.client.receive(&self.outcomes)?.ok_or_else(stopped)??;
        }
        self.upload.commit(blocks)
    }
}

impl RowSink for TunnelSink {
    fn encoder(&self) -> Encoder {
        let (layout, address) = (self.layout.clone(), self.address.clone());
        Arc::new(move |batch, out| {
            layout
                .apply(batch)
                .and_then(|batch| encode(&batch, out))
                .map_err(|fault| fault.at(&address))
        })
    }

    fn write(&mut self, rows: Encoded) -> Result<()> {
        let taken = rows.bytes.is_empty()
            || self.messages.as_ref().is_some_and(|messages| messages.send(rows).is_ok());
        // Before `finish`, a connection ends only by failing.
        let outcome = if taken {
            self.outcomes.try_recv().ok()
        } else {
            Some(self.outcomes.recv().unwrap_or(Ok(0)))
        };
        outcome
            .map_or(Ok(()), |outcome| Err(outcome.err().unwrap_or_else(stopped).at(&self.address)))
    }

    fn buffer_bytes(&self) -> usize {
        self.buffer_bytes
    }

    fn finish(&mut self) -> Result<()> {
        self.commit().map_err(|fault| fault.at(&self.address))
    }
}

fn stopped() -> Fault {
    Fault::lasting("the upload has stopped")
}

/// Connections take turns at this, so that one block fills while the others travel.
struct Filler {
    queue: Peekable<IntoIter<Encoded>>,
    blocks: u64,
    block_bytes: usize,
    /// One connection's share of all the rows.
    share: u64,
    encoding: Encoding,
}

impl Filler {
    fn next_block(&mut self) -> Result<Option<(u64, Vec<u8>)>, Fault> {
        let Some(first) = self.queue.next() else { return Ok(None) };
        // With room for the CRCs and for what the compressor holds back, or the buffer would double.
        let room = self.block_bytes + self.block_bytes / 64 + (1 << 20);
        let mut block = Block::new(self.encoding, Vec::with_capacity(room))?;
        let (mut next, mut rows) = (Some(first), 0);
        while let Some(batch) = next {
            block.append(&batch.bytes)?;
            rows += batch.rows as u64;
            drop(batch);
            if rows >= self.share && block.size() >= LEAST_SHARE {
                break;
            }
            next = self.queue.next_if(|batch| block.size() + batch.bytes.len() <= self.block_bytes);
        }
        self.blocks += 1;
        Ok(Some((self.blocks - 1, block.finish()?)))
    }
}

fn send_blocks(filler: &Mutex<Filler>, upload: &Upload) -> Result<u64, Fault> {
    let mut written = 0;
    loop {
        let mut filler = filler.lock().map_err(|_| stopped())?;
        let (Some((id, body)), encoding) = (filler.next_block()?, filler.encoding) else {
            return Ok(written);
        };
        drop(filler);
        upload.write(id, &body, encoding)?;
        written += 1;
    }
}
