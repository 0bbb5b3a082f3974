//! Calls into the host, and refuses the calls from there that would deadlock.

use std::cell::Cell;

use crate::error::{Result, bail, contain};

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Runs a host or release callback. No lock may be held.
pub fn call(callback: impl FnOnce() -> Result<()>) -> Result<()> {
    let outer = INSIDE.replace(true);
    let result = contain(callback);
    INSIDE.set(outer);
    result
}

#[inline]
pub fn is_inside() -> bool {
    INSIDE.get()
}

/// A callback holds up its queue, so anything that it waits for may be waiting for it.
#[inline]
pub fn refuse_blocking(what: &str) -> Result<()> {
    if is_inside() {
        bail!(
            InvalidArgument,
            "a callback cannot {what}, as that could deadlock; it may submit, set signals, poll and free"
        );
    }
    Ok(())
}
