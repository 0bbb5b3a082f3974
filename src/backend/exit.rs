//! Stops calls to a driver once the process has begun to exit.
//!
//! A driver shuts down in its own exit handlers, and HIP's crashes if it is called after that. Such
//! calls could still come from a worker that is freeing a closed device's objects, or from an
//! application's static destructor that was registered before the driver was loaded.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use crate::error::{Result, bail};
use crate::os::fork::{self, ProcessLocal};
use crate::threads::sync::assert_may_block;

/// How long the exit handler waits for calls in progress. The wait is limited because a call may be
/// waiting for a kernel that never ends.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

static EXITING: AtomicBool = AtomicBool::new(false);
static ACTIVE_CALLS: ProcessLocal<AtomicUsize> = ProcessLocal::new(AtomicUsize::default);

/// Registers the exit handler. Call this after the driver has started, so that this handler runs
/// before the driver's.
pub fn watch() {
    extern "C" fn close() {
        EXITING.store(true, SeqCst);
        if fork::is_terminating() {
            return;
        }
        let started = Instant::now();
        while ACTIVE_CALLS.get().load(SeqCst) > 0 && started.elapsed() < EXIT_TIMEOUT {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
    fork::at_exit(close);
}

/// Fails if the process is exiting.
#[inline]
pub fn check() -> Result<()> {
    assert_may_block();
    if EXITING.load(SeqCst) {
        bail!(Unavailable, "the process is exiting, and the device's driver has shut down");
    }
    Ok(())
}

/// Marks calls to a driver as in progress. The exit handler waits until this is dropped.
pub struct CallGuard(&'static AtomicUsize);

impl CallGuard {
    pub fn begin() -> Result<Self> {
        let guard = Self(ACTIVE_CALLS.get());
        guard.0.fetch_add(1, SeqCst);
        check().map(|()| guard)
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
