//! The helper processes: one for each thread that is compiling, kept for a moment afterwards.
//!
//! Loading LLVM takes several times as long as compiling a kernel, and kernels come in bursts.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::library::Library;
use crate::compile::time_limit;
use crate::error::{Result, error};
use crate::log::log;
use crate::os::file::Stamp;
use crate::os::fork::{self, ProcessLocal};
use crate::os::process::Exit;
use crate::os::resident::{Answer, Resident};
use crate::os::thread;
use crate::sync::locked;

/// The kinds of request, as in `helper/main.c`.
pub const DESCRIBE: u32 = 0;
pub const COMPILE: u32 = 1;

static PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tgrt-llvm"));
const LONGEST_REST: Duration = Duration::from_secs(2);

pub struct Helper(Resident);

struct Resting {
    helper: Helper,
    /// The file that it has loaded, which an upgrade may since have replaced.
    library: (PathBuf, Option<Stamp>),
    until: Instant,
}

#[derive(Default)]
struct Pool {
    /// The one that has rested longest comes first.
    resting: Vec<Resting>,
    /// Whether a thread is running [`dismiss_rested`].
    watched: bool,
}

static POOL: ProcessLocal<Mutex<Pool>> = ProcessLocal::new(Mutex::default);

fn identity(library: &Library) -> (PathBuf, Option<Stamp>) {
    (library.path.clone(), Stamp::of(&library.path))
}

impl Helper {
    /// Starts one that loads the first usable of `libraries`.
    pub fn start(libraries: &[OsString]) -> Result<Self> {
        log!(Debug, "starting an LLVM helper");
        Resident::start(c"tgrt-llvm", PROGRAM, libraries).map(Self).map_err(|cause| {
            error!(
                Unavailable,
                "cannot start the process that runs LLVM: {cause}; it needs /proc, and permission to execute an in-memory file"
            )
        })
    }

    fn resting(library: &Library) -> Option<Self> {
        let wanted = identity(library);
        let resting = &mut locked(POOL.get()).resting;
        let index = resting.iter().rposition(|resting| resting.library == wanted)?;
        Some(resting.remove(index).helper)
    }

    pub fn ask(&mut self, request: &[&[u8]]) -> Result<Answer> {
        (self.0.ask(request, time_limit()?))
            .map_err(|cause| error!(Unavailable, "cannot talk to the LLVM process: {cause}"))
    }

    /// Keeps it for the next compile, if one comes soon.
    pub fn rest(self, library: &Library) {
        static DISMISSED_AT_EXIT: AtomicBool = AtomicBool::new(false);
        if !DISMISSED_AT_EXIT.swap(true, Ordering::Relaxed) {
            fork::at_exit(dismiss_all);
        }
        let (library, mut pool) = (identity(library), locked(POOL.get()));
        pool.watched = pool.watched
            || thread::with_builder("tgrt-llvm", |thread| thread.spawn(dismiss_rested)).is_ok();
        if pool.watched {
            pool.resting.push(Resting {
                helper: self,
                library,
                until: Instant::now() + LONGEST_REST,
            });
        }
    }
}

/// Puts a request to a helper that has `library` loaded.
pub fn ask(library: &Library, request: &[&[u8]]) -> Result<Answer> {
    let ask = |mut helper: Helper| {
        helper.ask(request).inspect(|answer| {
            if answer.reply.is_ok() {
                helper.rest(library);
            }
        })
    };
    if let Some(helper) = Helper::resting(library) {
        // Its end may have come while it rested, so only a new one's is blamed on the request.
        let answer = ask(helper)?;
        if matches!(answer.reply, Ok(_) | Err(Exit::TimedOut(_))) {
            return Ok(answer);
        }
    }
    ask(Helper::start(&[library.path.clone().into()])?)
}

/// Ends each helper when its rest is over. One that left by itself would stay as a zombie.
fn dismiss_rested() {
    loop {
        let mut pool = locked(POOL.get());
        let Some(until) = pool.resting.first().map(|resting| resting.until) else {
            pool.watched = false;
            return;
        };
        let left = until.checked_duration_since(Instant::now());
        let rested = left.is_none().then(|| pool.resting.remove(0));
        drop(pool);
        drop(rested);
        std::thread::sleep(left.unwrap_or_default());
    }
}

/// They would follow the host anyway, but not every container has a process that reaps orphans.
extern "C" fn dismiss_all() {
    locked(POOL.get()).resting.clear();
}
