//! Calls into the host, and refuses the calls from there that would deadlock.

use std::cell::Cell;
use std::ptr;

use crate::error::{Result, bail, contain};

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
    /// While [`release`] runs, its list of those that are still to be called.
    static POSTPONED: Cell<*mut Vec<Release>> = const { Cell::new(ptr::null_mut()) };
}

type Release = Box<dyn FnOnce() + Send>;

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

/// Calls a release function. One that it sets off, by freeing a buffer, is called after it and not
/// inside it, so that no chain of DLPack round trips is long enough to overflow the stack.
pub fn release(function: Release) {
    // SAFETY: the list is on this thread's stack, further up, and nothing has it borrowed.
    if let Some(postponed) = unsafe { POSTPONED.get().as_mut() } {
        return postponed.push(function);
    }
    let (mut postponed, mut next) = (Vec::new(), Some(function));
    while let Some(function) = next {
        POSTPONED.set(&raw mut postponed);
        let _ = call(|| {
            function();
            Ok(())
        });
        next = postponed.pop();
    }
    POSTPONED.set(ptr::null_mut());
}
