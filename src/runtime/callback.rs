//! Runs the application's callbacks, and refuses calls from inside one that could deadlock.

use std::cell::Cell;
use std::ptr;

use crate::error::{Result, bail, catch_panic};
use crate::threads::sync::assert_may_block;

thread_local! {
    /// Whether the thread is in a callback.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
    /// While [`release`] runs, its list of the functions that it has yet to call. Otherwise null.
    static POSTPONED: Cell<*mut Vec<Release>> = const { Cell::new(ptr::null_mut()) };
}

type Release = Box<dyn FnOnce() + Send>;

/// Runs a host or release callback. No lock may be held.
pub fn call(callback: impl FnOnce() -> Result<()>) -> Result<()> {
    assert_may_block();
    let outer = INSIDE.replace(true);
    let result = catch_panic(callback);
    INSIDE.set(outer);
    result
}

#[inline]
pub fn is_inside() -> bool {
    INSIDE.get()
}

/// Fails inside a callback. A callback holds up its queue, so whatever it waits for may in turn be
/// waiting for the callback.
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

/// Calls a buffer's release function. If that function frees another buffer, the second function is
/// called afterwards, not recursively, so a long chain of DLPack imports cannot overflow the stack.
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
