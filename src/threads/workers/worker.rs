//! The main loop of a worker thread: poll for work, do it, and sleep after a while with none.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::{GRACE, NONE, Next, SEVERAL, Workers};
use crate::error::catch_panic;
use crate::os::futex;
use crate::threads::sync::{Deadline, YIELD_EVERY, has_spare_core, timed_yield};

/// How long a worker stays awake with nothing to do.
const IDLE_TIMEOUT: Duration = Duration::from_micros(200);
/// The same for a surplus worker: one that is not needed, since enough other threads are awake.
const SURPLUS_IDLE_TIMEOUT: Duration = Duration::from_micros(5);
/// The grace period grows up to this while a queue's commands take less time to run than to submit.
/// Larger batches help then, since each batch costs its submitter a dozen cache misses.
const LONGEST_GRACE: Duration = Duration::from_micros(80);
/// With no core to spare, spinning would take time from the submitter, so workers nap instead. A
/// napping worker counts as awake, so a launch still needs no system call to wake it.
const NAP: Duration = Duration::from_micros(150);
/// How long a worker sleeps before it exits, if more workers than the pool's width are asleep.
const SURPLUS_LIFETIME: Duration = Duration::from_millis(20);

pub(super) fn serve(workers: &'static Workers) {
    let work_then_sleep = || {
        poll(workers);
        Ok(sleep(workers))
    };
    while catch_panic(work_then_sleep).unwrap_or(true) {}
}

/// Works until there has been nothing to do for a while.
fn poll(workers: &'static Workers) {
    let mut idle_since = Instant::now();
    let mut yielded = idle_since;
    let (mut ready_since, mut grace) = (None, GRACE);
    let mut surplus_since = None;
    loop {
        let surplus =
            workers.awake.load(Relaxed) + workers.guests.load(Relaxed) >= workers.width().max(2);
        let mut worked = false;
        for _ in 0..8 {
            worked = !surplus && help(workers);
            if worked || workers.is_urgent.load(Relaxed) {
                break;
            }
            std::hint::spin_loop();
        }
        let (now, nap_futex) = (Instant::now(), workers.nap_futex.load(SeqCst));
        let is_urgent = workers.is_urgent.load(Relaxed) && workers.is_urgent.swap(false, Relaxed);
        // During the grace period the tag is not read, as each read costs the submitter a cache
        // miss.
        ready_since =
            ready_since.or_else(|| (workers.ready_tag.load(Relaxed) != NONE).then_some(now));
        let is_due = |waited| {
            waited >= grace || waited >= GRACE && workers.ready_tag.load(Relaxed) == SEVERAL
        };
        if is_urgent || ready_since.is_some_and(|since| is_due(now - since)) {
            // If more work arrived during the run, its grace period counts from the run's start.
            ready_since = run_tasks(workers).then_some(now);
            idle_since = Instant::now();
            let is_light = !is_urgent && ready_since.is_some() && idle_since - now < grace / 2;
            grace = if is_light { LONGEST_GRACE.min(grace * 2) } else { GRACE };
        } else if worked {
            idle_since = now;
        } else if !has_spare_core() {
            futex::wait(&workers.nap_futex, nap_futex, Some(NAP));
        } else if now - yielded.max(idle_since) > YIELD_EVERY {
            yielded = now;
            timed_yield(now);
        }
        surplus_since = surplus.then(|| surplus_since.unwrap_or(now));
        let is_redundant = surplus_since.is_some_and(|since| now - since > SURPLUS_IDLE_TIMEOUT)
            && workers.free_workers() > 1;
        let timeout = if surplus { SURPLUS_IDLE_TIMEOUT } else { IDLE_TIMEOUT };
        let timed_out = ready_since.is_none()
            && now - surplus_since.unwrap_or(idle_since).max(idle_since) > timeout;
        if timed_out || is_redundant {
            return;
        }
    }
}

/// Helps with a loop, if one is posted.
fn help(workers: &'static Workers) -> bool {
    struct Helping(&'static Workers);
    impl Drop for Helping {
        fn drop(&mut self) {
            self.0.helping.fetch_sub(1, SeqCst);
        }
    }
    workers.loops.help(
        |_| true,
        |tag| {
            workers.helping.fetch_add(1, SeqCst);
            // The loop may be long, so another worker must be free for the ready tasks. The task
            // that posted the loop needs none, as it is running already.
            if ![NONE, tag].contains(&workers.ready_tag.load(SeqCst)) {
                workers.ensure_free_worker(workers.registry.lock());
            }
            Helping(workers)
        },
    )
}

/// Runs ready tasks until there is none. Returns true if it stopped early because a task has more
/// to do, and must get a new grace period.
fn run_tasks(workers: &'static Workers) -> bool {
    let mut registry = workers.registry.lock();
    while let Some((_, task)) = registry.ready.pop_front() {
        workers.publish_ready_tag(&registry);
        workers.awake.fetch_sub(1, SeqCst);
        workers.ensure_free_worker(registry);
        let mut next = Next::Woken(task);
        while let Next::Woken(task) = next {
            next = catch_panic(|| Ok(task.run())).unwrap_or_default();
        }
        registry = workers.registry.lock();
        workers.awake.fetch_add(1, SeqCst);
        if let Next::Again(task) = next {
            registry.ready.push_back((task.tag(), task));
            workers.publish_ready_tag(&registry);
            return true;
        }
    }
    false
}

/// Sleeps until woken, unless this worker turns out to be needed. Returns false if it is to exit.
fn sleep(workers: &'static Workers) -> bool {
    let mut registry = workers.registry.lock();
    let others = workers.awake.fetch_sub(1, SeqCst) - 1;
    let needs_helpers = others + workers.guests.load(SeqCst) + 1 < workers.width();
    if (!registry.ready.is_empty() && workers.free_workers() == 0)
        || (needs_helpers && workers.loops.wants_help())
    {
        workers.awake.fetch_add(1, SeqCst);
        return true;
    }
    registry.sleeping += 1;
    let is_surplus = registry.sleeping > workers.width();
    drop(registry);
    let mut deadline = Deadline::after(is_surplus.then_some(SURPLUS_LIFETIME));
    while workers.wake_ups.fetch_update(SeqCst, SeqCst, |wake_ups| wake_ups.checked_sub(1)).is_err()
    {
        if deadline.has_passed() {
            // Any sleeper can take any wake-up, so one that is issued meanwhile is not lost.
            let mut registry = workers.registry.lock();
            if registry.sleeping > workers.width() {
                registry.sleeping -= 1;
                registry.threads -= 1;
                return false;
            }
            deadline = Deadline::NEVER;
        }
        futex::wait(&workers.wake_ups, 0, deadline.remaining());
    }
    true
}
