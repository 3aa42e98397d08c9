//! The way to MaxCompute, which costs nothing until a table there is named.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::odps::{Address, Client, Fault, Notify};

/// How MaxCompute is reached. Keys and endpoints come from the environment, when first needed.
pub struct Link {
    connections: usize,
    cancel: Arc<AtomicBool>,
    notify: Notify,
    client: OnceLock<Result<Arc<Client>, Fault>>,
}

impl Link {
    /// The requests under way at once in each direction, unless more or fewer are asked for.
    pub const DEFAULT_CONNECTIONS: usize = 8;

    /// Setting `cancel` ends every wait. `notify` is told of long ones, from any thread.
    pub fn new(
        connections: usize,
        cancel: Arc<AtomicBool>,
        notify: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let (connections, notify) = (connections.max(1), Arc::new(notify));
        Self { connections, cancel, notify, client: OnceLock::new() }
    }

    /// The client, or why `address` cannot be reached.
    pub(crate) fn client(&self, address: &Address) -> Result<Arc<Client>> {
        let connect =
            || Client::from_env(self.connections, self.cancel.clone(), self.notify.clone());
        self.client.get_or_init(connect).clone().map_err(|fault| fault.at(address))
    }

    /// Ends the transfers that a failed run has left behind.
    pub(crate) fn close(&self) {
        self.client.get().into_iter().flatten().for_each(|client| client.stop());
    }
}

impl Default for Link {
    fn default() -> Self {
        Self::new(Self::DEFAULT_CONNECTIONS, Arc::default(), |_| {})
    }
}
