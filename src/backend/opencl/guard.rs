//! The guard that every call into an OpenCL driver holds.
//!
//! It refuses calls once the process is exiting. After an Oclgrind device has been opened, it also
//! serialises them: Oclgrind runs kernels on the thread that waits for them, and aborts if two
//! threads do so at once.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use crate::backend::exit::CallGuard;
use crate::error::Result;
use crate::threads::sync::locked;

static SERIALIZE: AtomicBool = AtomicBool::new(false);
static DRIVER_LOCK: Mutex<()> = Mutex::new(());

thread_local! {
    static HOLDS_LOCK: Cell<bool> = const { Cell::new(false) };
}

/// From now on, only one thread at a time may call a driver.
pub fn serialize_calls() {
    SERIALIZE.store(true, Ordering::Relaxed);
}

/// Lets this thread call the driver. See [`enter`].
pub struct DriverGuard {
    lock: Option<MutexGuard<'static, ()>>,
    _call_guard: CallGuard,
}

/// Allows calls to the driver until the result is dropped. Calls may be nested.
#[inline]
pub fn enter() -> Result<DriverGuard> {
    let _call_guard = CallGuard::begin()?;
    let lock = (SERIALIZE.load(Ordering::Relaxed) && !HOLDS_LOCK.replace(true))
        .then(|| locked(&DRIVER_LOCK));
    Ok(DriverGuard { lock, _call_guard })
}

impl Drop for DriverGuard {
    #[inline]
    fn drop(&mut self) {
        if self.lock.is_some() {
            HOLDS_LOCK.set(false);
        }
    }
}
