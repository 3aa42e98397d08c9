//! A sink that refuses the rows that an upload would refuse, and sends nothing.

use std::sync::Arc;

use arrow_schema::Schema;

use crate::Result;
use crate::odps::{Address, Description, Layout};
use crate::table::{Encoded, Encoder, RowSink};

pub(crate) struct TrialSink {
    check: Encoder,
    /// What the upload would take from the budget.
    memory: usize,
}

impl TrialSink {
    pub(crate) fn new(
        address: Address,
        schema: &Schema,
        table: &Description,
        memory: usize,
    ) -> Result<Self> {
        let layout =
            Layout::new(schema, &address.partition, table).map_err(|fault| fault.at(&address))?;
        let check: Encoder = Arc::new(move |batch, _| {
            layout.apply(batch).map(drop).map_err(|fault| fault.at(&address))
        });
        Ok(Self { check, memory })
    }
}

impl RowSink for TrialSink {
    fn encoder(&self) -> Encoder {
        self.check.clone()
    }

    fn write(&mut self, _: Encoded) -> Result<()> {
        Ok(())
    }

    fn buffer_bytes(&self) -> usize {
        self.memory
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
