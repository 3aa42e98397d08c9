//! One pass over the sample on one thread, with every nanosecond charged to something.

use std::time::Instant;

use arrow_array::ArrayRef;
use arrow_schema::Schema;

use super::Bench;
use crate::inspect::share::{Position, Share, in_slices};
use crate::pipeline::{Observer, Work};
use crate::table::{
    ColumnEncoder, Compression, ParquetFormat, Request, Rows, Source, Spool, guarded,
};
use crate::{Plan, Result};

/// A run too computes this many columns together at most, and they share the parsing of inputs.
const SHARE_COLUMNS: usize = 64;
const BATCH_BYTES: usize = 4 << 20;

pub const DECODING: usize = 0;
pub const ENCODING: usize = 1;
/// Then come two accounts for each feature: reading its inputs, and the rest.
const FEATURES: usize = 2;

pub fn accounts(feature: usize) -> [usize; 2] {
    [FEATURES + 2 * feature, FEATURES + 2 * feature + 1]
}

/// Time always runs for one account.
pub struct Clock {
    pub nanoseconds: Vec<f64>,
    account: usize,
    since: Instant,
}

impl Clock {
    fn switch(&mut self, account: usize) {
        let now = Instant::now();
        self.nanoseconds[self.account] += (now - self.since).as_nanos() as f64;
        (self.account, self.since) = (account, now);
    }
}

impl Observer for Clock {
    fn begin(&mut self, feature: usize, work: Work) {
        self.switch(accounts(feature)[usize::from(work != Work::Reading)]);
    }
}

pub fn request(plan: &Plan) -> Request {
    let columns = plan.inputs().to_vec();
    Request { columns, chunk_bytes: BATCH_BYTES, buffer_bytes: 4 * BATCH_BYTES }
}

/// The rows of the sample, and where the time went.
pub fn profile(bench: &Bench, plan: &Plan, sample: &dyn Source) -> Result<(u64, Clock)> {
    let (columns, scratch) = (plan.columns(), std::env::temp_dir());
    let schema = Schema::new(columns.iter().map(|c| c.field.clone()).collect::<Vec<_>>());
    let reserves = columns.iter().filter(|column| column.feature.is_none()).count();
    let (spool, room) = (Spool::new(bench.memory / 6, &scratch), bench.memory / 4);
    let format =
        ParquetFormat::new(&scratch, schema.into(), reserves, Compression::default(), spool);
    let mut order: Vec<usize> = (0..columns.len()).collect();
    order.sort_by_key(|&at| columns[at].inputs.first());
    let share = |columns: &mut [usize]| {
        columns.sort_unstable();
        let mut share = Share::new(plan, columns);
        share.part = share.part.keeping_repeats();
        Ok((share, format.encoder(columns)?))
    };
    let mut shares: Vec<(Share, ColumnEncoder)> =
        order.chunks_mut(SHARE_COLUMNS).map(share).collect::<Result<_>>()?;

    let nanoseconds = vec![0.0; accounts(bench.pipeline.features().len())[0]];
    let mut clock = Clock { nanoseconds, account: DECODING, since: Instant::now() };
    let mut feed = |share: &Share, encoder: &mut ColumnEncoder, batch: (&[_], _), at: (&str, _)| {
        bench.effort.check()?;
        in_slices(batch, at, &mut |arrays: &[ArrayRef], rows| {
            let computed = share.part.observe(arrays, rows, room, &mut clock)?;
            clock.switch(ENCODING);
            encoder.write(&computed.columns).map(|()| clock.switch(DECODING))
        })
    };
    let (mut total, mut position) = (0, Position::default());
    for split in sample.splits(&request(plan))? {
        let split = split?;
        let place = &*split.place;
        total += match split.rows {
            Rows::Chunk(chunk) => {
                let batch = guarded(place, chunk.decode)?;
                let (rows, before) = (batch.num_rows(), position.advance(place, batch.num_rows()));
                for (share, encoder) in &mut shares {
                    feed(share, encoder, (&share.arrays(&batch), rows), (place, before))?;
                }
                rows
            }
            Rows::Columns(split) => {
                let start = position.advance(place, split.rows());
                for (share, encoder) in &mut shares {
                    share.read(&*split, BATCH_BYTES)?.try_fold(start, |before, batch| {
                        let batch = batch?;
                        feed(share, encoder, (batch.columns(), batch.num_rows()), (place, before))
                            .map(|()| before + batch.num_rows() as u64)
                    })?;
                }
                split.rows()
            }
        };
    }
    clock.switch(ENCODING);
    shares.into_iter().try_for_each(|(_, encoder)| encoder.finish().map(drop))?;
    clock.switch(DECODING);
    Ok((total as u64, clock))
}
