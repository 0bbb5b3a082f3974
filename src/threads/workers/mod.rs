//! The process's pool of worker threads, which run queues and help with parallel loops.
//!
//! Handing a launch to another core costs several cache misses, which is more than a small kernel
//! takes. So workers leave a ready queue alone for a *grace period*. In that time a caller that
//! syncs runs the work itself, and a caller that goes on submitting fills a batch.
//!
//! The pool is elastic. One loop uses at most `width` threads, but whenever a queue is ready and no
//! worker is free, another is woken or started, so a long kernel never holds up other queues.
//! Threads beyond the width exit once they are idle.

// Under loom, queues use the stand-in, and the methods that only they call are unused.
#![cfg_attr(all(test, feature = "loom"), allow(dead_code))]

mod loops;
mod owner;
#[cfg(all(test, feature = "loom"))]
mod stand_in;
mod worker;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// The pool as queues and signals see it. The loom models replace it with a stand-in.
#[cfg(not(all(test, feature = "loom")))]
pub use get as scheduler;
pub use loops::Share;
use loops::{Body, Job, LoopSlots};
pub use owner::LoopOwner;
#[cfg(all(test, feature = "loom"))]
pub use stand_in::scheduler;

use crate::error::{Result, catch_panic, error};
use crate::log::log;
use crate::os::{self, fork::ProcessLocal, futex};
use crate::settings;
use crate::threads::sync::{Lock, LockGuard, Padded, has_spare_core, is_oversubscribed};

/// The grace period: how long workers leave a ready queue to its submitter.
const GRACE: Duration = Duration::from_micros(10);
/// The largest value of `TGRT_THREADS`.
const MAX_WIDTH: u32 = 1024;
/// How many threads beyond the width may exist, to run that many more queues at once.
const MAX_EXTRA: u32 = 256;

/// Values of `Workers::ready_tag` that are no task's tag.
const NONE: u64 = 0;
const SEVERAL: u64 = u64::MAX;

/// Work for the pool: running a queue, or polling a driver's stream.
pub trait Task: Send + Sync {
    /// The tag under which this task posts its loops. Neither 0 nor `u64::MAX`.
    fn tag(&self) -> u64;
    /// Does the work that is ready now.
    fn run(self: Arc<Self>) -> Next;
}

/// What a worker is to run after a task has returned.
#[derive(Default)]
pub enum Next {
    #[default]
    Nothing,
    /// The same task, which got more work while it ran. It goes to the back of the ready list.
    Again(Arc<dyn Task>),
    /// A task that was woken just before the first one stopped. The worker runs it at once, which
    /// needs no other thread and finds the data in this core's cache.
    Woken(Arc<dyn Task>),
}

#[derive(Default)]
pub struct Workers {
    loops: LoopSlots,
    registry: Padded<Lock<Registry>>,
    /// The tag of the ready task, [`NONE`] or [`SEVERAL`]. Written under the registry's lock.
    ready_tag: Padded<AtomicU64>,
    /// Set by a thread that waits for a task but cannot run it, to end the grace period.
    is_urgent: Padded<AtomicBool>,
    /// How many workers are awake and not running a task. Written under the registry's lock.
    awake: Padded<AtomicU32>,
    /// How many of the `awake` workers are helping with a loop.
    helping: Padded<AtomicU32>,
    /// How many callers are available to help with loops while they wait for a sync.
    guests: Padded<AtomicU32>,
    /// A semaphore for sleeping workers: the number of wake-ups not yet taken.
    wake_ups: Padded<AtomicU32>,
    /// Awake workers take short naps on this futex when there is no core to spin on.
    nap_futex: AtomicU32,
    width: AtomicU32,
    started: AtomicBool,
}

#[derive(Default)]
struct Registry {
    ready: VecDeque<(u64, Arc<dyn Task>)>,
    threads: u32,
    sleeping: u32,
}

static WORKERS: ProcessLocal<Workers> = ProcessLocal::new(Workers::default);

/// Returns the process's pool, without starting a thread.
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

    /// How many threads one loop of `owner` may use.
    #[inline]
    pub fn width_for(&self, owner: &LoopOwner) -> u32 {
        self.width().min(owner.max_threads())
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
        let mut registry = self.registry.lock();
        registry.ready.reserve(64);
        if registry.threads == 0 { self.add_worker(registry) } else { Ok(()) }
    }

    /// Has a worker call `task.run()` soon.
    pub fn schedule(&'static self, task: Arc<dyn Task>) {
        let mut registry = self.registry.lock();
        registry.ready.push_back((task.tag(), task));
        self.publish_ready_tag(&registry);
        self.ensure_free_worker(registry);
    }

    /// Schedules `task`, if there is one.
    #[inline]
    pub fn schedule_any(&'static self, task: Option<Arc<dyn Task>>) {
        if let Some(task) = task {
            self.schedule(task);
        }
    }

    /// Ends the grace period of the ready tasks.
    pub fn hurry(&self) {
        let is_ready = self.ready_tag.load(Relaxed) != NONE;
        if has_spare_core() {
            if is_ready && !self.is_urgent.load(Relaxed) {
                self.is_urgent.store(true, Relaxed);
            }
            return;
        }
        // Set the flag even if no task is ready. The caller is about to sleep and cannot ask again,
        // and it may have preempted a worker that is about to make a task ready.
        self.is_urgent.store(true, Relaxed);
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

    /// Sleeps, in a task. Other tasks get other workers meanwhile.
    pub fn pause(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    #[cold]
    fn end_naps(&self, workers: u32) {
        self.nap_futex.fetch_add(1, SeqCst);
        futex::wake(&self.nap_futex, workers);
    }

    /// Runs a loop over `0..count` on this thread and on any others that join in time. The result
    /// is the first error or panic of any of them.
    #[inline]
    pub fn spread(
        &'static self,
        owner: &LoopOwner,
        count: u64,
        body: impl Fn(Share<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let failure = &OnceLock::new();
        self.post(owner, count, &move |share| {
            if let Err(error) = catch_panic(|| body(share)) {
                let _ = failure.set(error);
            }
        });
        failure.get().cloned().map_or(Ok(()), Err)
    }

    #[inline]
    fn post(&'static self, owner: &LoopOwner, count: u64, body: &Body<'_>) {
        let threads = u64::from(self.width_for(owner)).min(count) as u32;
        if threads <= 1 {
            return loops::run_alone(count, body);
        }
        self.loops.run(owner.tag(), Job { count, threads, body }, || {
            let present = self.awake.load(SeqCst) + self.guests.load(Relaxed);
            if is_oversubscribed() {
                self.end_naps(threads - 1);
            }
            for _ in present..threads - 1 {
                self.add_worker_or_log(self.registry.lock());
            }
        });
    }

    /// Counts the calling thread as a helper until the result is dropped. Each call of the result
    /// helps with a loop posted under `tag`, and returns whether there was one.
    pub fn join_as_guest(&'static self, tag: u64) -> impl FnMut() -> bool {
        struct Guest(&'static Workers);
        impl Drop for Guest {
            fn drop(&mut self) {
                self.0.guests.fetch_sub(1, SeqCst);
                // A loop posted a moment ago may have counted on this thread.
                if self.0.loops.wants_help() && self.0.awake.load(SeqCst) == 0 {
                    self.0.add_worker_or_log(self.0.registry.lock());
                }
            }
        }
        self.guests.fetch_add(1, SeqCst);
        let guest = Guest(self);
        move || {
            let guest = &guest;
            guest.0.loops.help(|posted| posted == tag, drop)
        }
    }

    fn publish_ready_tag(&self, registry: &Registry) {
        let tag = match registry.ready.len() {
            0 => NONE,
            1 => registry.ready[0].0,
            _ => SEVERAL,
        };
        self.ready_tag.store(tag, SeqCst);
    }

    /// How many workers are awake with nothing to do.
    fn free_workers(&self) -> u32 {
        self.awake.load(SeqCst).saturating_sub(self.helping.load(SeqCst))
    }

    /// Keeps the invariant that some worker is free whenever a task is ready.
    fn ensure_free_worker(&'static self, registry: LockGuard<'_, Registry>) {
        if !registry.ready.is_empty() && self.free_workers() == 0 {
            self.add_worker_or_log(registry);
        }
    }

    #[cold]
    fn add_worker_or_log(&'static self, registry: LockGuard<'_, Registry>) {
        if let Err(error) = self.add_worker(registry) {
            log!(Warn, "{error}; going on with fewer threads");
        }
    }

    /// Wakes a worker, or starts one. It counts as awake from now on.
    fn add_worker(&'static self, mut registry: LockGuard<'_, Registry>) -> Result<()> {
        if registry.sleeping > 0 {
            registry.sleeping -= 1;
            self.awake.fetch_add(1, SeqCst);
            drop(registry);
            self.wake_ups.fetch_add(1, SeqCst);
            futex::wake(&self.wake_ups, 1);
            return Ok(());
        }
        if registry.threads >= self.width() + MAX_EXTRA {
            return Err(error!(OutOfMemory, "all {} worker threads are busy", registry.threads));
        }
        registry.threads += 1;
        self.awake.fetch_add(1, SeqCst);
        drop(registry);
        match os::thread::with_builder("tgrt-worker", |builder| {
            builder.spawn(move || worker::serve(self))
        }) {
            Ok(_detached) => {
                self.started.store(true, Relaxed);
                Ok(())
            }
            Err(cause) => {
                let mut registry = self.registry.lock();
                registry.threads -= 1;
                self.awake.fetch_sub(1, SeqCst);
                Err(error!(OutOfMemory, "cannot start a worker thread: {cause}"))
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
        let outcome = workers.spread(&LoopOwner::new(2), 2, |share| {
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
