//! The life of one worker thread: watch, work, and sleep when nothing comes.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::{GRACE, NONE, Next, SEVERAL, Workers};
use crate::error::contain;
use crate::os::futex;
use crate::threads::sync::{Deadline, YIELD_EVERY, has_spare_core, offer_core};

/// How long a worker stays awake with nothing to do.
const PATIENCE: Duration = Duration::from_micros(200);
/// The same, when enough other threads are watching.
const SURPLUS_PATIENCE: Duration = Duration::from_micros(5);
/// What the grace grows to while one queue streams work that takes less time to run than to submit.
/// Each batch costs its submitter a dozen cache misses.
const LONGEST_GRACE: Duration = Duration::from_micros(80);
/// With no core to spare, spinning would only take time from the submitter. Short naps keep the
/// worker "awake", so that launches still make no system call.
const NAP: Duration = Duration::from_micros(150);
/// How long a worker sleeps before it exits, while more than the pool's width are asleep.
const SURPLUS_LIFETIME: Duration = Duration::from_millis(20);

pub(super) fn serve(workers: &'static Workers) {
    let work_then_sleep = || {
        watch(workers);
        Ok(sleep(workers))
    };
    while contain(work_then_sleep).unwrap_or(true) {}
}

/// Works until there has been nothing to do for a while.
fn watch(workers: &'static Workers) {
    let mut idle_since = Instant::now();
    let mut yielded = idle_since;
    let (mut ready_since, mut grace) = (None, GRACE);
    let mut surplus_since = None;
    loop {
        let surplus =
            workers.watching.load(Relaxed) + workers.guests.load(Relaxed) >= workers.width().max(2);
        let mut worked = false;
        for _ in 0..8 {
            worked = !surplus && help(workers);
            if worked || workers.hurried.load(Relaxed) {
                break;
            }
            std::hint::spin_loop();
        }
        let (now, alarm) = (Instant::now(), workers.alarm.load(SeqCst));
        let hurried = workers.hurried.load(Relaxed) && workers.hurried.swap(false, Relaxed);
        // Within the grace there is no need to look, and looking costs the submitter a miss.
        ready_since =
            ready_since.or_else(|| (workers.ready_tag.load(Relaxed) != NONE).then_some(now));
        let is_due = |waited| {
            waited >= grace || waited >= GRACE && workers.ready_tag.load(Relaxed) == SEVERAL
        };
        if hurried || ready_since.is_some_and(|since| is_due(now - since)) {
            // Work that arrived while its queue ran has had its grace since the run began.
            ready_since = run_tasks(workers).then_some(now);
            idle_since = Instant::now();
            let is_light = !hurried && ready_since.is_some() && idle_since - now < grace / 2;
            grace = if is_light { LONGEST_GRACE.min(grace * 2) } else { GRACE };
        } else if worked {
            idle_since = now;
        } else if !has_spare_core() {
            futex::wait(&workers.alarm, alarm, Some(NAP));
        } else if now - yielded.max(idle_since) > YIELD_EVERY {
            yielded = now;
            offer_core(now);
        }
        surplus_since = surplus.then(|| surplus_since.unwrap_or(now));
        let needless =
            surplus_since.is_some_and(|since| now - since > SURPLUS_PATIENCE) && workers.free() > 1;
        let patience = if surplus { SURPLUS_PATIENCE } else { PATIENCE };
        let bored = ready_since.is_none()
            && now - surplus_since.unwrap_or(idle_since).max(idle_since) > patience;
        if bored || needless {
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
    workers.board.help(
        |_| true,
        |tag| {
            workers.helping.fetch_add(1, SeqCst);
            // The loop may be long, so someone else must watch the ready tasks. The task that posted
            // it needs nobody: it is being run.
            if ![NONE, tag].contains(&workers.ready_tag.load(SeqCst)) {
                workers.staff(workers.roster.lock());
            }
            Helping(workers)
        },
    )
}

/// Runs ready tasks until there is none, or one has more to do, which it returns.
fn run_tasks(workers: &'static Workers) -> bool {
    let mut roster = workers.roster.lock();
    while let Some((_, task)) = roster.ready.pop_front() {
        workers.advertise(&roster);
        workers.watching.fetch_sub(1, SeqCst);
        workers.staff(roster);
        let mut next = Next::Woken(task);
        while let Next::Woken(task) = next {
            next = contain(|| Ok(task.run())).unwrap_or_default();
        }
        roster = workers.roster.lock();
        workers.watching.fetch_add(1, SeqCst);
        if let Next::Again(task) = next {
            roster.ready.push_back((task.tag(), task));
            workers.advertise(&roster);
            return true;
        }
    }
    false
}

/// Sleeps until roused, unless this worker turns out to be needed. Returns false if it is to exit.
fn sleep(workers: &'static Workers) -> bool {
    let mut roster = workers.roster.lock();
    let others = workers.watching.fetch_sub(1, SeqCst) - 1;
    let short_handed = others + workers.guests.load(SeqCst) + 1 < workers.width();
    if (!roster.ready.is_empty() && workers.free() == 0)
        || (short_handed && workers.board.wants_help())
    {
        workers.watching.fetch_add(1, SeqCst);
        return true;
    }
    roster.sleeping += 1;
    let is_surplus = roster.sleeping > workers.width();
    drop(roster);
    let mut deadline = Deadline::after(is_surplus.then_some(SURPLUS_LIFETIME));
    while workers.permits.fetch_update(SeqCst, SeqCst, |permits| permits.checked_sub(1)).is_err() {
        if deadline.has_passed() {
            // Any sleeper can take any permit, so one that is issued meanwhile is not lost.
            let mut roster = workers.roster.lock();
            if roster.sleeping > workers.width() {
                roster.sleeping -= 1;
                roster.threads -= 1;
                return false;
            }
            deadline = Deadline::NEVER;
        }
        futex::wait(&workers.permits, 0, deadline.remaining());
    }
    true
}
