//! Keeps compilers' processes for a moment after their work.
//!
//! Starting clang or loading LLVM takes longer than compiling a kernel, and kernels come in bursts.

use std::ffi::{CStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::cache::inputs;
use crate::error::{Error, Result, error};
use crate::log::log;
use crate::os::file::Stamp;
use crate::os::fork::{self, ProcessLocal};
use crate::os::process::{self, Exit};
use crate::os::resident::{Answer, Resident};
use crate::os::{cancel, thread};
use crate::settings;
use crate::threads::sync::locked;

const DEFAULT_REST: Duration = Duration::from_secs(2);
/// Less than the time after which a helper leaves by itself, in `os/resident/follow.h`.
const MOST_REST: Duration = Duration::from_secs(60);

/// A program of ours that loads a compiler's library and answers requests.
pub struct Helper {
    /// The compiler's name, for messages.
    pub name: &'static str,
    pub label: &'static CStr,
    pub program: &'static [u8],
}

impl Helper {
    pub fn start(&self, args: &[OsString]) -> Result<Resident> {
        log!(Debug, "starting a helper for {}", self.name);
        Resident::start(self.label, self.program, args).map_err(|cause| {
            inputs::add_unknown();
            error!(
                Unavailable,
                "cannot start the process that runs {}: {cause}; it needs /proc, and permission to execute an in-memory file",
                self.name
            )
        })
    }

    pub fn ask_process(&self, process: &mut Resident, request: &[&[u8]]) -> Result<Answer> {
        let failure = |cause: io::Error| -> Error {
            inputs::add_unknown();
            match cancel::caused(&cause) {
                true => super::cancelled(),
                false => error!(Unavailable, "cannot talk to the {} process: {cause}", self.name),
            }
        };
        process.ask(request, super::time_limit()?).map_err(failure)
    }

    /// Keeps `process`, which has `library` loaded, for the next compile, if one comes soon.
    pub fn keep(&self, process: Resident, library: &Path) -> Result<()> {
        let rest = longest_rest()?;
        if let Ok(identity) = Identity::new(self.name, library) {
            keep(process, identity, rest);
        }
        Ok(())
    }

    /// Puts a request to a process that has `library` loaded, or else to one started with `args`.
    pub fn ask(&self, library: &Path, args: &[OsString], request: &[&[u8]]) -> Result<Answer> {
        let ask = |mut process: Resident| -> Result<Answer> {
            let answer = self.ask_process(&mut process, request)?;
            if answer.reply.is_ok() {
                self.keep(process, library)?;
            }
            Ok(answer)
        };
        if let Some(process) = Identity::new(self.name, library).ok().as_ref().and_then(take) {
            // Its end may have come while it rested, so only a new one's is blamed on the request.
            let answer = ask(process)?;
            if matches!(answer.reply, Ok(_) | Err(Exit::TimedOut(_))) {
                return Ok(answer);
            }
        }
        ask(self.start(args)?)
    }
}

/// All that must be the same for a helper to do as a new one would.
#[derive(PartialEq)]
pub struct Identity {
    kind: &'static str,
    /// The file that it has loaded, which an upgrade may since have replaced.
    file: (PathBuf, Option<Stamp>),
    inheritance: Vec<u8>,
}

impl Identity {
    /// That of one that would start now.
    pub fn new(kind: &'static str, file: &Path) -> io::Result<Self> {
        Ok(Self {
            kind,
            file: (file.into(), Stamp::of(file)),
            inheritance: process::inheritance()?,
        })
    }
}

struct Resting {
    /// It is ended under the pool's lock, so that none is left half ended at exit.
    helper: Resident,
    identity: Identity,
    until: Instant,
}

#[derive(Default)]
struct Pool {
    /// The one that has rested longest comes first.
    resting: Vec<Resting>,
    /// Whether a thread is running [`dismiss_rested`].
    watched: bool,
    /// Whether a helper has been used, or is about to be used for several sources.
    in_demand: bool,
    /// How many of [`FirstCompile`] there are.
    first_compiles: usize,
}

/// The condition variable tells that thread to look again.
static POOL: ProcessLocal<(Mutex<Pool>, Condvar)> = ProcessLocal::new(Default::default);

/// A compile in a process that has not needed a helper before. Its own runs share one, which then
/// ends, as keeping one takes a thread, and an engine that compiles one source is promised none.
pub struct FirstCompile(());

impl FirstCompile {
    pub fn begin() -> Option<Self> {
        let mut pool = locked(&POOL.get().0);
        (!pool.in_demand).then(|| {
            pool.first_compiles += 1;
            Self(())
        })
    }
}

impl Drop for FirstCompile {
    fn drop(&mut self) {
        let mut pool = locked(&POOL.get().0);
        pool.first_compiles = pool.first_compiles.saturating_sub(1);
        if pool.first_compiles == 0 && !pool.watched {
            pool.resting.clear();
        }
    }
}

/// For a compile's last run: whether a helper would be started just for it, and then be ended.
/// After that the answer is always no.
pub fn would_serve_once() -> bool {
    let mut pool = locked(&POOL.get().0);
    pool.first_compiles > 0 && !std::mem::replace(&mut pool.in_demand, true)
}

/// Says that several sources are coming, so that the first one's helper is worth keeping.
pub fn expect_many() {
    locked(&POOL.get().0).in_demand = true;
}

/// How long an idle helper is kept. Zero means that none is.
pub fn longest_rest() -> Result<Duration> {
    let rest = settings::HELPER_IDLE.parsed("a number of seconds from 0 to 60", |text| {
        super::seconds(text).filter(|&rest| rest <= MOST_REST)
    })?;
    Ok(rest.unwrap_or(DEFAULT_REST))
}

/// Applies a new setting, by ending the helpers that were kept under the old one.
pub fn reload() -> Result<()> {
    longest_rest().map(|_| dismiss_all())
}

/// A resting helper with that `identity`. If there is none, one of its kind makes way for the one
/// that the caller will start, so there are never more than there were compiles at once.
pub fn take(identity: &Identity) -> Option<Resident> {
    let resting = &mut locked(&POOL.get().0).resting;
    if let Some(index) = resting.iter().rposition(|resting| resting.identity == *identity) {
        return Some(resting.remove(index).helper).filter(|helper| !helper.is_outdated());
    }
    resting.remove(resting.iter().position(|resting| resting.identity.kind == identity.kind)?);
    None
}

/// Keeps `helper` for a compile that comes within `rest`.
pub fn keep(helper: Resident, identity: Identity, rest: Duration) {
    static DISMISSED_AT_EXIT: AtomicBool = AtomicBool::new(false);
    if rest.is_zero() {
        return;
    }
    if !DISMISSED_AT_EXIT.swap(true, Ordering::Relaxed) {
        // They would follow the host anyway, but not every container reaps orphans.
        fork::at_exit(dismiss_all);
    }
    let (pool, changed) = POOL.get();
    let mut pool = locked(pool);
    pool.in_demand = true;
    if !pool.watched && pool.first_compiles == 0 {
        pool.watched =
            thread::with_builder("tgrt-helpers", |thread| thread.spawn(dismiss_rested)).is_ok();
    }
    if pool.watched || pool.first_compiles > 0 {
        pool.resting.push(Resting { helper, identity, until: Instant::now() + rest });
        changed.notify_one();
    }
}

/// Ends each helper when its rest is over. One that left by itself would stay as a zombie.
fn dismiss_rested() {
    let (pool, changed) = POOL.get();
    let mut pool = locked(pool);
    loop {
        let now = Instant::now();
        pool.resting.retain(|resting| resting.until > now);
        let Some(next) = pool.resting.iter().map(|resting| resting.until).min() else {
            pool.watched = false;
            return;
        };
        pool = changed.wait_timeout(pool, next - now).unwrap_or_else(PoisonError::into_inner).0;
    }
}

extern "C" fn dismiss_all() {
    let (pool, changed) = POOL.get();
    locked(pool).resting.clear();
    changed.notify_one();
}
