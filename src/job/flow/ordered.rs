//! Runs tasks on a pool, and hands back their results in order.
//!
//! All waiting happens here, on the calling thread. A worker that waited for memory or for its turn
//! could be holding up the very task that would free it.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::schedule::Schedule;
use super::task::{Context, Done, Task};
use crate::{Error, Result};

/// How many tasks for each thread may be admitted and not yet handed back.
const WINDOW: usize = 32;

/// A task's number, and its result or its panic.
type Report = (usize, thread::Result<Done>);

/// Lets `consume` draw the results of the schedule's tasks. Those that it leaves are abandoned.
pub fn with_workers<'a, T>(
    schedule: Schedule<'a>,
    context: &'a Context<'a>,
    consume: impl for<'b> FnOnce(&mut Ordered<'b>) -> Result<T>,
) -> Result<T> {
    let mut schedule = schedule;
    let mut tasks = move || schedule.next();
    let (sender, reports) = mpsc::channel();
    let work = |number, task: Task| {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| task.run(context)));
        let _ = sender.send((number, outcome));
    };
    let coordinate = |start: &dyn Fn(usize, Task)| {
        consume(&mut Ordered {
            context,
            tasks: &mut tasks,
            start,
            reports: &reports,
            upcoming: None,
            slots: VecDeque::new(),
            first: 0,
            running: 0,
            aside: 0,
        })
    };
    if context.budget.threads == 1 {
        return coordinate(&work);
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(context.budget.threads).build();
    let pool = pool.map_err(|cause| Error::Refused(format!("cannot start threads: {cause}")))?;
    let work = &work;
    pool.in_place_scope_fifo(|scope| {
        coordinate(&|number, task| scope.spawn_fifo(move |_| work(number, task)))
    })
}

/// The results of tasks, in order.
pub struct Ordered<'a> {
    context: &'a Context<'a>,
    tasks: &'a mut dyn FnMut() -> Result<Option<Task>>,
    start: &'a dyn Fn(usize, Task),
    reports: &'a Receiver<Report>,
    /// What the schedule gave last, if that has not been admitted.
    upcoming: Option<Result<Option<Task>>>,
    /// For each task admitted and not handed back, its bytes and its result.
    slots: VecDeque<(usize, Option<Done>)>,
    /// The number of the first slot's task.
    first: usize,
    /// The bytes of the tasks that have not ended.
    running: usize,
    aside: usize,
}

impl Ordered<'_> {
    /// Leaves `bytes` of the budget to the sink.
    pub fn set_aside(&mut self, bytes: usize) {
        self.aside = bytes;
    }

    pub fn next(&mut self) -> Result<Option<Done>> {
        loop {
            self.context.check_wanted()?;
            while let Ok(report) = self.reports.try_recv() {
                self.record(report);
            }
            self.admit();
            let Some((_, first)) = self.slots.front_mut() else {
                return self.upcoming.take().transpose().map(|_| None);
            };
            if let Some(done) = first.take() {
                self.slots.pop_front();
                self.first += 1;
                return Ok(Some(done));
            }
            let report = self.reports.recv().expect("the sender outlives this");
            self.record(report);
        }
    }

    fn record(&mut self, (number, outcome): Report) {
        let (bytes, result) = &mut self.slots[number - self.first];
        self.running -= *bytes;
        *result = Some(outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)));
    }

    /// Starts as many tasks as fit. One always does, or nothing would ever end.
    fn admit(&mut self) {
        let Context { budget, spool, .. } = self.context;
        let window = |threads| match threads {
            1 => 1,
            _ if spool.is_filling() => threads,
            _ => WINDOW * threads,
        };
        while self.slots.len() < window(budget.threads) {
            let upcoming = self.upcoming.get_or_insert_with(|| (self.tasks)());
            let fits = |task: &mut Task| {
                let held = self.running + self.aside + task.shared;
                self.running == 0 || held.saturating_add(task.bytes) <= budget.work()
            };
            let Some(task) = upcoming.as_mut().ok().and_then(|task| task.take_if(fits)) else {
                return;
            };
            self.upcoming = None;
            let bytes = task.bytes.min(budget.work());
            self.running += bytes;
            self.slots.push_back((bytes, None));
            (self.start)(self.first + self.slots.len() - 1, task);
        }
    }
}

impl Drop for Ordered<'_> {
    fn drop(&mut self) {
        self.context.abandoned.store(true, Relaxed);
    }
}
