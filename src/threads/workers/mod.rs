//! The one pool of threads, which runs queues and helps with their grids.
//!
//! Handing a launch to another core costs several cache misses, more than a small kernel takes.
//! So workers are lazy: a queue that becomes ready is left alone for [`GRACE`], in which a caller
//! that syncs runs the work itself, and a caller that streams fills a batch.
//!
//! The pool is elastic. One grid uses at most `width` threads, but whenever a queue is ready and
//! no worker is free, another is woken or started, so a long kernel never holds up other queues.
//! Threads beyond the width exit again once they are idle.

// Under loom, queues use the stand-in, and the methods that only they call are unused.
#![cfg_attr(all(test, feature = "loom"), allow(dead_code))]

mod board;
#[cfg(all(test, feature = "loom"))]
mod stand_in;
mod worker;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use board::Share;
use board::{Board, Body, Job};
/// The pool as queues and signals see it. The loom models replace it with a stand-in.
#[cfg(not(all(test, feature = "loom")))]
pub use get as scheduler;
#[cfg(all(test, feature = "loom"))]
pub use stand_in::scheduler;

use crate::error::{Error, Result, contain, error};
use crate::log::log;
use crate::os::{self, fork::ProcessLocal, futex};
use crate::settings;
use crate::threads::sync::{Lock, LockGuard, Padded, has_spare_core, is_crowded};

/// How long a ready queue is left to its submitter.
const GRACE: Duration = Duration::from_micros(10);
/// The most that `TGRT_THREADS` may ask for.
const MAX_WIDTH: u32 = 1024;
/// How many threads beyond the width may exist, to run that many more queues at once.
const MAX_EXTRA: u32 = 256;

/// Values of `Workers::ready_tag` that are no task's tag.
const NONE: u64 = 0;
const SEVERAL: u64 = u64::MAX;

/// Something that needs a thread: a queue.
pub trait Task: Send + Sync {
    /// The tag under which this task posts its loops. Neither 0 nor `u64::MAX`.
    fn tag(&self) -> u64;
    /// Does the work at hand.
    fn run(self: Arc<Self>) -> Next;
}

/// What a task leaves for its worker.
#[derive(Default)]
pub enum Next {
    #[default]
    Nothing,
    /// Itself, as more work has arrived meanwhile.
    Again(Arc<dyn Task>),
    /// A task that it woke just before it stopped. Running that here and now needs no other
    /// thread, and finds the results in this core's cache.
    Woken(Arc<dyn Task>),
}

#[derive(Default)]
pub struct Workers {
    board: Board,
    roster: Padded<Lock<Roster>>,
    /// The tag of the ready task, [`NONE`] or [`SEVERAL`]. Written under the roster's lock.
    ready_tag: Padded<AtomicU64>,
    /// A waiter cannot run its work itself, so there is no point in [`GRACE`].
    hurried: Padded<AtomicBool>,
    /// Workers that are awake and not running a task. Written under the roster's lock.
    watching: Padded<AtomicU32>,
    /// Those of the watching workers that are inside a loop.
    helping: Padded<AtomicU32>,
    /// Host threads that stand ready to help while they wait.
    guests: Padded<AtomicU32>,
    /// What sleeping workers sleep on: the number of wake-ups not yet taken.
    permits: Padded<AtomicU32>,
    /// What workers doze on when there is no core to spin on.
    alarm: AtomicU32,
    width: AtomicU32,
    started: AtomicBool,
}

#[derive(Default)]
struct Roster {
    ready: VecDeque<(u64, Arc<dyn Task>)>,
    threads: u32,
    sleeping: u32,
}

static WORKERS: ProcessLocal<Workers> = ProcessLocal::new(Workers::default);

/// The process's pool. Asking for it starts no thread.
#[inline]
pub fn get() -> &'static Workers {
    WORKERS.get()
}

impl Workers {
    /// Takes the width from the setting, else from the cores that the process may use.
    pub fn reload(&self) -> Result<()> {
        let width = settings::THREADS
            .parsed("a number of threads up to 1024, or 0 for one per core", |text| {
                text.parse().ok().filter(|&width| width <= MAX_WIDTH)
            })?;
        let cores = || os::thread::cores().min(MAX_WIDTH as usize) as u32;
        self.width.store(width.filter(|&width| width > 0).unwrap_or_else(cores), Relaxed);
        Ok(())
    }

    /// How many threads one loop may use.
    #[inline]
    pub fn width(&self) -> u32 {
        self.width.load(Relaxed).max(1)
    }

    pub fn has_started(&self) -> bool {
        self.started.load(Relaxed)
    }

    /// Makes sure that a worker exists, so that a later [`schedule`](Self::schedule) cannot fail.
    #[inline]
    pub fn start(&'static self) -> Result<()> {
        if self.has_started() { Ok(()) } else { self.start_first() }
    }

    #[cold]
    fn start_first(&'static self) -> Result<()> {
        let mut roster = self.roster.lock();
        roster.ready.reserve(64);
        if roster.threads == 0 { self.rouse(roster) } else { Ok(()) }
    }

    /// Has a worker call `task.run()` soon.
    pub fn schedule(&'static self, task: Arc<dyn Task>) {
        let mut roster = self.roster.lock();
        roster.ready.push_back((task.tag(), task));
        self.advertise(&roster);
        self.staff(roster);
    }

    /// Schedules `task`, if there is one.
    #[inline]
    pub fn schedule_any(&'static self, task: Option<Arc<dyn Task>>) {
        if let Some(task) = task {
            self.schedule(task);
        }
    }

    /// Ends the grace of the ready tasks.
    pub fn hurry(&self) {
        let is_ready = self.ready_tag.load(Relaxed) != NONE;
        if has_spare_core() {
            if is_ready && !self.hurried.load(Relaxed) {
                self.hurried.store(true, Relaxed);
            }
            return;
        }
        // The caller is about to sleep and cannot ask again, and it may have taken the core from a
        // worker whose task will be ready in a moment.
        self.hurried.store(true, Relaxed);
        if is_ready {
            self.end_naps(1);
        }
    }

    /// Work for [`wait_with`](super::sync::MonitorGuard::wait_with), for a thread that waits on a
    /// task which may become ready at any time.
    pub fn hurry_repeatedly(&self) -> impl FnMut() -> bool {
        || {
            self.hurry();
            false
        }
    }

    #[cold]
    fn end_naps(&self, workers: u32) {
        self.alarm.fetch_add(1, SeqCst);
        futex::wake(&self.alarm, workers);
    }

    /// Runs a loop over `0..count` on this thread and on any others that come in time. The result
    /// is the first error or panic of any of them.
    #[inline]
    pub fn spread(
        &'static self,
        tag: u64,
        count: u64,
        body: impl Fn(Share<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let failure = &OnceLock::new();
        self.post(tag, count, &move |share| {
            if let Err(error) = contain(|| body(share)) {
                let _ = failure.set(error);
            }
        });
        failure.get().cloned().map_or(Ok(()), Err)
    }

    #[inline]
    fn post(&'static self, tag: u64, count: u64, body: &Body<'_>) {
        let threads = u64::from(self.width()).min(count) as u32;
        if threads <= 1 {
            return board::run_alone(count, body);
        }
        self.board.run(tag, Job { count, threads, body }, || {
            let present = self.watching.load(SeqCst) + self.guests.load(Relaxed);
            if is_crowded() {
                self.end_naps(threads - 1);
            }
            for _ in present..threads - 1 {
                self.rouse_or_log(self.roster.lock());
            }
        });
    }

    /// Lends the calling thread to the loops posted under `tag`, whenever the result is called.
    pub fn join_as_guest(&'static self, tag: u64) -> impl FnMut() -> bool {
        struct Guest(&'static Workers);
        impl Drop for Guest {
            fn drop(&mut self) {
                self.0.guests.fetch_sub(1, SeqCst);
                // A loop posted a moment ago may have counted on this thread.
                if self.0.board.wants_help() && self.0.watching.load(SeqCst) == 0 {
                    self.0.rouse_or_log(self.0.roster.lock());
                }
            }
        }
        self.guests.fetch_add(1, SeqCst);
        let guest = Guest(self);
        move || {
            let guest = &guest;
            guest.0.board.help(|posted| posted == tag, drop)
        }
    }

    fn advertise(&self, roster: &Roster) {
        let tag = match roster.ready.len() {
            0 => NONE,
            1 => roster.ready[0].0,
            _ => SEVERAL,
        };
        self.ready_tag.store(tag, SeqCst);
    }

    /// How many workers are awake with nothing to do.
    fn free(&self) -> u32 {
        self.watching.load(SeqCst).saturating_sub(self.helping.load(SeqCst))
    }

    /// Keeps the rule that a ready task always has a free worker.
    fn staff(&'static self, roster: LockGuard<'_, Roster>) {
        if !roster.ready.is_empty() && self.free() == 0 {
            self.rouse_or_log(roster);
        }
    }

    #[cold]
    fn rouse_or_log(&'static self, roster: LockGuard<'_, Roster>) {
        if let Err(error) = self.rouse(roster) {
            log!(Warn, "{error}; going on with fewer threads");
        }
    }

    /// Wakes a worker, or starts one. It counts as watching from now on.
    fn rouse(&'static self, mut roster: LockGuard<'_, Roster>) -> Result<()> {
        if roster.sleeping > 0 {
            roster.sleeping -= 1;
            self.watching.fetch_add(1, SeqCst);
            drop(roster);
            self.permits.fetch_add(1, SeqCst);
            futex::wake(&self.permits, 1);
            return Ok(());
        }
        if roster.threads >= self.width() + MAX_EXTRA {
            return Err(error!(OutOfMemory, "all {} worker threads are busy", roster.threads));
        }
        roster.threads += 1;
        self.watching.fetch_add(1, SeqCst);
        drop(roster);
        match os::thread::with_builder("tgrt-worker", |builder| {
            builder.spawn(move || worker::serve(self))
        }) {
            Ok(_detached) => {
                self.started.store(true, Relaxed);
                Ok(())
            }
            Err(cause) => {
                let mut roster = self.roster.lock();
                roster.threads -= 1;
                self.watching.fetch_sub(1, SeqCst);
                Err(Error::new(
                    crate::ErrorKind::OutOfMemory,
                    format_args!("cannot start a worker thread: {cause}"),
                ))
            }
        }
    }
}

#[cfg(all(test, not(feature = "loom")))]
mod tests {
    use super::*;

    #[test]
    fn a_panic_on_a_helper_is_the_result_of_the_loop() {
        let workers: &Workers = Box::leak(Box::default());
        workers.width.store(2, Relaxed);
        let helper_has_come = AtomicBool::new(false);
        let outcome = workers.spread(2, 2, |share| {
            if share.is_helper {
                helper_has_come.store(true, SeqCst);
                panic!("on a helper");
            }
            while !helper_has_come.load(SeqCst) {
                std::thread::yield_now();
            }
            Ok(())
        });
        assert!(outcome.unwrap_err().to_string().contains("on a helper"));
    }
}
