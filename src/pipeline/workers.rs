//! A pipeline's threads.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// They start when they are first needed, and again in a forked child, where the parent's are gone.
pub struct Workers {
    pub threads: usize,
    pool: Mutex<Option<(u32, Arc<ThreadPool>)>>,
}

impl Workers {
    pub fn new(threads: usize) -> Self {
        Self { threads, pool: Mutex::new(None) }
    }

    /// The results in order. Without `parallel`, the caller's thread does all.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        parallel: bool,
        work: impl Fn(&T) -> R + Send + Sync,
    ) -> Vec<R> {
        match (parallel && self.threads > 1 && items.len() > 1).then(|| self.pool()).flatten() {
            Some(pool) => pool.install(|| items.par_iter().with_max_len(1).map(work).collect()),
            None => items.iter().map(work).collect(),
        }
    }

    /// `None` if the system refuses more threads, or a fork caught the lock held.
    fn pool(&self) -> Option<Arc<ThreadPool>> {
        let (mut pool, process) = (self.pool.try_lock().ok()?, std::process::id());
        std::mem::forget(pool.take_if(|(owner, _)| *owner != process));
        if pool.is_none() {
            *pool = Some((
                process,
                Arc::new(ThreadPoolBuilder::new().num_threads(self.threads).build().ok()?),
            ));
        }
        pool.as_ref().map(|(_, pool)| pool.clone())
    }
}

impl Drop for Workers {
    /// Waking threads that a fork left behind could wait for a lock that nobody holds any more.
    fn drop(&mut self) {
        let pool = self.pool.get_mut().ok().and_then(Option::take);
        std::mem::forget(pool.filter(|(owner, _)| *owner != std::process::id()));
    }
}
