//! Gives a queued kernel a large stack and the default floating-point mode.
//!
//! Any thread may run kernels, including a host thread that has 64 KiB of stack and flushes
//! denormals. So each thread gets a second stack the first time that it runs one.

use std::cell::Cell;

use super::arch::{FloatMode, on_stack};
use super::system::memory::Stack;
use crate::error::{Error, Result, catch_panic};

/// The documented 8 MiB, plus room for the library's own frames.
const STACK_SIZE: usize = (8 << 20) + (256 << 10);

thread_local! {
    /// Empty while the stack is in use, so that a kernel which calls `exit` keeps its stack.
    static STACK: Cell<Option<Stack>> = const { Cell::new(None) };
}

#[cold]
fn new_stack() -> Result<Stack> {
    Stack::new(STACK_SIZE).map_err(|cause| Error::os("cannot allocate a stack for kernels", cause))
}

/// Runs `work` on the large stack in the default floating-point mode, then restores the thread's.
#[inline]
pub fn enter(work: impl FnOnce() -> Result<()>) -> Result<()> {
    let stack = STACK.try_with(Cell::take).ok().flatten().map_or_else(new_stack, Ok)?;
    let own_mode = FloatMode::current();
    own_mode.with_defaults().apply();
    // SAFETY: the range is page-aligned, writable and unused, and `catch_panic` stops unwinding.
    let result = unsafe { on_stack(stack.start(), STACK_SIZE, || catch_panic(work)) };
    own_mode.apply();
    // A thread that is already exiting just unmaps the stack.
    let _ = STACK.try_with(|slot| slot.set(Some(stack)));
    result
}

/// Runs compiled kernels in `work` with subnormal numbers treated as zero.
pub fn flushing_subnormals(work: impl FnOnce()) {
    let own_mode = FloatMode::current();
    own_mode.flushing_subnormals().apply();
    work();
    own_mode.apply();
}
