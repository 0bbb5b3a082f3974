//! Keeps out of a driver once the process has begun to exit.
//!
//! A driver takes itself apart in exit handlers of its own, and HIP's then crashes if it is called.
//! But a worker may still be freeing a closed device's objects, and a host's static destructors
//! run after those of a library that was loaded later than they were registered.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use crate::error::{Result, bail};
use crate::os::fork::{self, ProcessLocal};

/// A call may be waiting for a kernel that never ends.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

static EXITING: AtomicBool = AtomicBool::new(false);
static ACTIVE_CALLS: ProcessLocal<AtomicUsize> = ProcessLocal::new(AtomicUsize::default);

/// For when a driver has started, so that our handler runs before the driver's.
pub fn watch() {
    extern "C" fn close() {
        EXITING.store(true, SeqCst);
        let started = Instant::now();
        while ACTIVE_CALLS.get().load(SeqCst) > 0 && started.elapsed() < EXIT_TIMEOUT {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
    fork::at_exit(close);
}

#[inline]
pub fn check() -> Result<()> {
    if EXITING.load(SeqCst) {
        bail!(Unavailable, "the process is exiting, and the device's driver has shut down");
    }
    Ok(())
}

/// Calls to a driver that an exit waits for.
pub struct Visit(&'static AtomicUsize);

impl Visit {
    pub fn begin() -> Result<Self> {
        let visit = Self(ACTIVE_CALLS.get());
        visit.0.fetch_add(1, SeqCst);
        check().map(|()| visit)
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
