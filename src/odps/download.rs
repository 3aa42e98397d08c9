//! A download session: a snapshot of one partition, whose rows can be read in any ranges, and again.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use ureq::http::Method;

use super::client::{Client, header};
use super::columns::Description;
use super::fault::{Fault, Outcome};
use super::framing::{Encoding, payload};
use super::messages::decode;
use super::name::Address;
use super::retry::Backoff;
use super::service::unreadable;
use super::tunnel::Tunnel;

pub(crate) struct Download {
    tunnel: Tunnel,
    id: String,
    pub rows: u64,
    pub table: Description,
}

impl Download {
    pub(crate) fn open(client: &Arc<Client>, address: &Address) -> Outcome<Self> {
        let tunnel = Tunnel::new(client, address)?;
        let mut session = tunnel
            .session(&tunnel.request(Method::POST).flag("downloads").with("asyncmode", true))?;
        let id = session.id.clone();
        client.poll(|| {
            if session.status() == "initiating" {
                session = tunnel.session(&tunnel.request(Method::GET).with("downloadid", &id))?;
            }
            match session.status().as_str() {
                "initiating" => Ok(None),
                "normal" => Ok(Some(())),
                status => Err(Fault::lasting(format!("download {id} is `{status}`"))),
            }
        })?;
        let rows = session
            .record_count
            .and_then(|rows| rows.try_into().ok())
            .ok_or_else(|| unreadable("it has no row count"))?;
        Ok(Self { tunnel, id, rows, table: session.table()? })
    }

    /// Hands `take` each batch of `rows` once, in order, with its size in bytes, until `take` has had enough.
    ///
    /// `columns` must be in the table's order: the vendor's clients disagree on what any other order yields.
    pub(crate) fn read(
        &self,
        mut rows: Range<u64>,
        columns: &SchemaRef,
        mut take: impl FnMut(RecordBatch, usize) -> ControlFlow<()>,
    ) -> Outcome<()> {
        let names = columns
            .fields()
            .iter()
            .map(|field| field.name().as_str())
            .collect::<Vec<_>>()
            .join(",");
        // The list for a wide table is long, and says nothing if it is whole.
        let names = (columns.fields().len() < self.table.columns.len()).then_some(names);
        self.tunnel.client.retry(|backoff| {
            let request = (self
                .tunnel
                .request(Method::GET)
                .flag("data")
                .flag("arrow")
                .with("downloadid", &self.id))
            .with("rowrange", format!("({},{})", rows.start, rows.end - rows.start))
            .maybe("columns", names.as_ref())
            .header("accept-encoding", Encoding::Lz4.name().unwrap_or_default());
            let response = self.tunnel.send(&request)?;
            let (encoding, request_id) =
                (header(&response, "content-encoding"), header(&response, "x-odps-request-id"));
            let receive = || {
                let mut payload = payload(response.into_body().into_reader(), encoding.as_deref())?;
                while let Some((batch, bytes)) = decode(&mut payload, columns)? {
                    self.tunnel.client.check_wanted()?;
                    let count = batch.num_rows() as u64;
                    if count > rows.end - rows.start {
                        return Err(Fault::lasting(
                            "the tunnel sent more rows than were asked for",
                        ));
                    } else if count > 0 {
                        (rows.start, *backoff) = (rows.start + count, Backoff::default());
                        if take(batch, bytes).is_break() && !rows.is_empty() {
                            return Ok(());
                        }
                    }
                }
                Err(Fault::passing("the stream ended early"))
            };
            match receive() {
                // Every row has come and has passed its CRC, however the stream then ended.
                Err(fault) if !fault.is_lasting() && rows.is_empty() => Ok(()),
                outcome => outcome.map_err(|fault| {
                    let id = request_id.map(|id| format!(" (request id {id})")).unwrap_or_default();
                    fault.reworded(|cause| {
                        format!("reading from row {}: {cause}{id}", rows.start + 1)
                    })
                }),
            }
        })
    }
}
