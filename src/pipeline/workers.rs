//! A pipeline's threads.

use std::sync::{Arc, Mutex};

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

    /// The results in order. The caller's thread begins at once, and the others join in as they wake.
    pub fn map<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        parallel: bool,
        work: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let helpers = if parallel { self.threads.min(items.len()).saturating_sub(1) } else { 0 };
        let Some(pool) = (helpers > 0).then(|| self.pool()).flatten() else {
            return items.into_iter().map(work).collect();
        };
        let (ahead, done) = (Mutex::new(items.into_iter().enumerate()), Mutex::new(Vec::new()));
        let drain = || {
            let claimed =
                std::iter::from_fn(|| ahead.lock().expect("nothing panics under the lock").next());
            let results: Vec<_> = claimed.map(|(at, item)| (at, work(item))).collect();
            done.lock().expect("nothing panics under the lock").extend(results);
        };
        pool.in_place_scope(|scope| {
            (0..helpers).for_each(|_| scope.spawn(|_| drain()));
            drain();
        });
        let mut done = done.into_inner().expect("nothing panics under the lock");
        done.sort_by_key(|&(at, _)| at);
        done.into_iter().map(|(_, result)| result).collect()
    }

    /// `None` if the system refuses more threads, or a fork caught the lock held.
    fn pool(&self) -> Option<Arc<ThreadPool>> {
        let process = std::process::id();
        let mut pool = self.pool.try_lock().ok()?;
        std::mem::forget(pool.take_if(|(owner, _)| *owner != process));
        if pool.is_none() {
            *pool = Some((
                process,
                Arc::new(ThreadPoolBuilder::new().num_threads(self.threads - 1).build().ok()?),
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
