//! One call at a time, for Oclgrind.
//!
//! It runs kernels on whichever thread waits for them, and aborts if two threads do so at once.
//! Nothing is locked until such a device has been opened.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use crate::sync::locked;

static NEEDED: AtomicBool = AtomicBool::new(false);
static DRIVER: Mutex<()> = Mutex::new(());

thread_local! {
    static HELD: Cell<bool> = const { Cell::new(false) };
}

pub fn require() {
    NEEDED.store(true, Ordering::Relaxed);
}

pub struct Alone(Option<MutexGuard<'static, ()>>);

/// Keeps other threads out of the driver, if it needs that, until the result is dropped. It nests.
#[inline]
pub fn alone() -> Alone {
    Alone((NEEDED.load(Ordering::Relaxed) && !HELD.replace(true)).then(|| locked(&DRIVER)))
}

impl Drop for Alone {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_some() {
            HELD.set(false);
        }
    }
}
