//! Decoders can panic on corrupt bytes. That is bad input, so it becomes an error and is not shown.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use super::Batches;
use crate::{Error, Result};

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a decoder of the bytes of `place`.
pub fn guarded<T>(place: &str, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !DECODING.get() {
                earlier(info);
            }
        }));
    });
    let outer = DECODING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    DECODING.set(outer);
    outcome.unwrap_or_else(|payload| {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let cause = owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("cause unknown");
        Err(Error::Table { place: place.to_owned(), message: format!("corrupt data ({cause})") })
    })
}

/// Guards each step of a decoder, and ends at its first error.
pub fn guarded_batches(place: Arc<str>, batches: Batches<'static>) -> Batches<'static> {
    let mut batches = Some(batches);
    Box::new(std::iter::from_fn(move || {
        let live = batches.as_mut()?;
        let next = guarded(&place, || live.next().transpose());
        if next.is_err() {
            batches = None;
        }
        next.transpose()
    }))
}
