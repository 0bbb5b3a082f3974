//! The way into a driver: shut once the process is exiting, and one thread wide for Oclgrind.
//!
//! That runs kernels on whichever thread waits for them, and aborts if two threads do so at once.
//! Nothing is locked until such a device has been opened.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use crate::backend::exit::Visit;
use crate::error::Result;
use crate::threads::sync::locked;

static NEEDED: AtomicBool = AtomicBool::new(false);
static DRIVER: Mutex<()> = Mutex::new(());

thread_local! {
    static HELD: Cell<bool> = const { Cell::new(false) };
}

pub fn admit_one_at_a_time() {
    NEEDED.store(true, Ordering::Relaxed);
}

pub struct Inside {
    turn: Option<MutexGuard<'static, ()>>,
    _visit: Visit,
}

/// Allows calls to the driver until the result is dropped. It nests.
#[inline]
pub fn enter() -> Result<Inside> {
    let _visit = Visit::begin()?;
    let turn = (NEEDED.load(Ordering::Relaxed) && !HELD.replace(true)).then(|| locked(&DRIVER));
    Ok(Inside { turn, _visit })
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        if self.turn.is_some() {
            HELD.set(false);
        }
    }
}
