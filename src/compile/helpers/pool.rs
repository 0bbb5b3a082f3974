//! Holds idle compiler processes, and ends each one after `TGRT_HELPER_IDLE`.

use std::any::Any;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use crate::compile::seconds;
use crate::error::Result;
use crate::os::file::Stamp;
use crate::os::fork::{self, ProcessLocal};
use crate::os::{process, thread};
use crate::settings;
use crate::threads::sync::locked;

const DEFAULT_IDLE_TIME: Duration = Duration::from_secs(2);
/// Less than `MAX_IDLE_SECONDS` in the helpers' C code, after which a helper exits by itself.
const MAX_IDLE_TIME: Duration = Duration::from_secs(60);

/// What must be unchanged for an idle process to behave like a new one.
#[derive(PartialEq)]
pub struct Identity {
    kind: &'static str,
    /// The compiler's program or library, which an upgrade may replace.
    file: (PathBuf, Option<Stamp>),
    inheritance: Vec<u8>,
}

impl Identity {
    /// The identity of a process that starts now.
    pub fn new(kind: &'static str, file: &Path) -> io::Result<Self> {
        let file = (file.into(), Stamp::of(file));
        Ok(Self { kind, file, inheritance: process::inheritance()? })
    }
}

/// Whether any of a process's `libraries` has been changed or removed since the process `started`.
pub fn any_changed(libraries: impl IntoIterator<Item: AsRef<Path>>, started: SystemTime) -> bool {
    let has_changed =
        |path: &Path| Stamp::of(path).is_none_or(|stamp| stamp.changed_since(started));
    libraries.into_iter().any(|library| has_changed(library.as_ref()))
}

struct Idle {
    /// Dropping it ends the process. That happens under the pool's lock, so that the host cannot
    /// exit while a process is half ended.
    process: Box<dyn Any + Send>,
    identity: Identity,
    expires: Instant,
}

#[derive(Default)]
struct Pool {
    /// Oldest first.
    idle: Vec<Idle>,
    /// Whether a thread is running [`end_expired`].
    has_timer: bool,
    /// Whether a compiler has run in this process, or several sources are about to be compiled.
    is_used: bool,
    /// How many [`FirstCompile`] values exist.
    first_compiles: usize,
}

/// The condition variable wakes the timer thread when the pool changes.
static POOL: ProcessLocal<(Mutex<Pool>, Condvar)> = ProcessLocal::new(Default::default);

/// Marks the first compile of a process, which leaves no idle process and no timer thread.
///
/// The steps of that compile may share processes, but those are ended when this value is dropped.
/// The docs promise that a program which compiles one source gets no extra thread.
pub struct FirstCompile(());

impl FirstCompile {
    pub fn begin() -> Option<Self> {
        let mut pool = locked(&POOL.get().0);
        (!pool.is_used).then(|| {
            pool.first_compiles += 1;
            Self(())
        })
    }
}

impl Drop for FirstCompile {
    fn drop(&mut self) {
        let mut pool = locked(&POOL.get().0);
        pool.first_compiles = pool.first_compiles.saturating_sub(1);
        if pool.first_compiles == 0 && !pool.has_timer {
            pool.idle.clear();
        }
    }
}

/// Records that a compiler is about to run. Returns whether the pool was already marked as used.
pub fn mark_used() -> bool {
    std::mem::replace(&mut locked(&POOL.get().0).is_used, true)
}

/// How long an idle process is kept. Zero means that none is kept.
pub fn idle_time() -> Result<Duration> {
    let time = settings::HELPER_IDLE.parsed("a number of seconds from 0 to 60", |text| {
        seconds(text).filter(|&time| time <= MAX_IDLE_TIME)
    })?;
    Ok(time.unwrap_or(DEFAULT_IDLE_TIME))
}

/// Checks a new `TGRT_HELPER_IDLE`, and ends the processes that were kept under the old value.
pub fn reload() -> Result<()> {
    idle_time().map(|_| end_all())
}

/// Removes and returns an idle process with that `identity`.
///
/// If there is none, the caller will start a new process, so this ends an outdated one of the same
/// kind. The pool therefore never holds more processes than there were compiles at once.
pub fn take<T: Any>(identity: &Identity) -> Option<T> {
    let idle = &mut locked(&POOL.get().0).idle;
    if let Some(index) = idle.iter().rposition(|idle| idle.identity == *identity) {
        return idle.remove(index).process.downcast().ok().map(|process| *process);
    }
    idle.remove(idle.iter().position(|idle| idle.identity.kind == identity.kind)?);
    None
}

/// Keeps `process` for a compile that comes within `idle_time`.
pub fn keep<T: Any + Send>(process: T, identity: Identity, idle_time: Duration) {
    static ENDED_AT_EXIT: AtomicBool = AtomicBool::new(false);
    if idle_time.is_zero() {
        return;
    }
    if !ENDED_AT_EXIT.swap(true, Ordering::Relaxed) {
        // The processes would end with the host anyway, but not every container reaps orphans.
        fork::at_exit(end_all);
    }
    let (pool, changed) = POOL.get();
    let mut pool = locked(pool);
    pool.is_used = true;
    if !pool.has_timer && pool.first_compiles == 0 {
        pool.has_timer =
            thread::with_builder("tgrt-helpers", |thread| thread.spawn(end_expired)).is_ok();
    }
    if pool.has_timer || pool.first_compiles > 0 {
        let expires = Instant::now() + idle_time;
        pool.idle.push(Idle { process: Box::new(process), identity, expires });
        changed.notify_one();
    }
}

/// The timer thread, which runs until the pool is empty. A process that exited by itself would
/// remain as a zombie, so the host must end it.
fn end_expired() {
    let (pool, changed) = POOL.get();
    let mut pool = locked(pool);
    loop {
        let now = Instant::now();
        pool.idle.retain(|idle| idle.expires > now);
        let Some(next) = pool.idle.iter().map(|idle| idle.expires).min() else {
            pool.has_timer = false;
            return;
        };
        pool = changed.wait_timeout(pool, next - now).unwrap_or_else(PoisonError::into_inner).0;
    }
}

extern "C" fn end_all() {
    // The other threads may have been stopped while they held the lock.
    if fork::is_terminating() {
        return;
    }
    let (pool, changed) = POOL.get();
    locked(pool).idle.clear();
    changed.notify_one();
}
