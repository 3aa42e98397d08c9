//! An upload session: numbered blocks that replace a partition's rows at one commit.

use std::collections::BTreeSet;
use std::sync::Arc;

use ureq::http::Method;

use super::client::{Client, Reply};
use super::columns::Description;
use super::fault::{Fault, Outcome};
use super::framing::Encoding;
use super::name::Address;
use super::tunnel::{Session, Tunnel};

pub(crate) struct Upload {
    tunnel: Tunnel,
    id: String,
    pub table: Description,
}

impl Upload {
    pub(crate) fn open(client: &Arc<Client>, address: &Address) -> Outcome<Self> {
        let tunnel = Tunnel::new(client, address)?;
        let create_partition = address.partition.for_tunnel().map(|_| true);
        let request = tunnel.request(Method::POST).flag("uploads").with("overwrite", true);
        let session = tunnel.session(&request.maybe("create_partition", create_partition))?;
        Ok(Self { table: session.table()?, id: session.id, tunnel })
    }

    /// Every attempt has the same id: under a new one, a block whose reply was lost would count twice.
    pub(crate) fn write(&self, block: u64, body: &[u8], encoding: Encoding) -> Outcome<()> {
        let request = self
            .tunnel
            .request(Method::PUT)
            .with("uploadid", &self.id)
            .with("blockid", block)
            .flag("arrow");
        let request = request.body("application/octet-stream", body);
        let request = encoding
            .name()
            .into_iter()
            .fold(request, |request, name| request.header("content-encoding", name));
        let written = self.tunnel.client.retry(|backoff| {
            match self.tunnel.send(&request).and_then(Reply::read) {
                // A service may refuse an id that it already holds.
                Err(fault) if backoff.failures() > 0 && fault.is_lasting() && self.holds(block) => {
                    Ok(())
                }
                outcome => outcome.map(drop),
            }
        });
        written.map_err(|fault| fault.reworded(|cause| format!("writing block {block}: {cause}")))
    }

    /// Publishes the blocks `0..count`.
    pub(crate) fn commit(&self, count: u64) -> Outcome<()> {
        // A commit takes whatever the server holds.
        let (stored, written) = (blocks(self.state()?), (0..count).collect());
        if let Some(block) = stored.symmetric_difference(&written).next() {
            let fault = if *block < count { "lacks" } else { "has the unknown" };
            return Err(Fault::lasting(format!(
                "upload {} {fault} block {block}, so nothing was committed",
                self.id
            )));
        }
        let request = self.tunnel.request(Method::POST).with("uploadid", &self.id);
        self.tunnel.client.retry(|_| {
            let Err(fault) = self.tunnel.send(&request).and_then(Reply::read) else {
                return Ok(());
            };
            // Perhaps only the reply was lost, or this attempt repeats one that succeeded.
            let settled = self
                .tunnel
                .client
                .poll(|| Ok(Some(self.state()?.status()).filter(|status| status != "closing")));
            match settled {
                Ok(status) if status == "closed" => Ok(()),
                Ok(_) => Err(fault.reworded(|cause| format!("committing: {cause}"))),
                Err(unknown) => Err(unknown.reworded(|why| {
                    format!("the commit may or may not have happened: {fault}; then {why}")
                })),
            }
        })
    }

    fn state(&self) -> Outcome<Session> {
        self.tunnel.session(&self.tunnel.request(Method::GET).with("uploadid", &self.id))
    }

    fn holds(&self, block: u64) -> bool {
        self.state().is_ok_and(|session| blocks(session).contains(&block))
    }
}

fn blocks(session: Session) -> BTreeSet<u64> {
    session.uploaded_block_list.into_iter().flatten().map(|block| block.id).collect()
}
