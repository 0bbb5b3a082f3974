//! The surroundings that a queued kernel is promised: a large stack and the default
//! floating-point mode.
//!
//! Any thread may end up running kernels, including a host thread that has 64 KiB of stack and
//! flushes denormals, so each thread gets a second stack the first time it needs one.

use std::cell::Cell;

use memmap2::{MmapOptions, MmapRaw};
use rustix::mm::{self, MprotectFlags};

use super::cpu::FloatMode;
use crate::error::{Error, Result, contain};

/// The promised 8 MiB, and room for our own frames.
const USABLE: usize = (8 << 20) + (256 << 10);
/// Inaccessible space on both sides. It catches overflows by large frames, and it is how
/// valgrind tells a change of stack from a deep call.
const GUARD: usize = 2 << 20;

struct Stack(MmapRaw);

impl Stack {
    #[cold]
    fn new() -> Result<Self> {
        let failed = |cause| Error::os("cannot allocate a stack for kernels", cause);
        let mapping = MmapOptions::new().len(USABLE + 2 * GUARD).stack().map_anon();
        let stack = Self(mapping.map_err(failed)?.into());
        for offset in [0, GUARD + USABLE] {
            // SAFETY: both guards lie inside the new mapping.
            unsafe {
                mm::mprotect(stack.0.as_mut_ptr().add(offset).cast(), GUARD, MprotectFlags::empty())
            }
            .map_err(|cause| failed(cause.into()))?;
        }
        Ok(stack)
    }
}

thread_local! {
    /// Empty while the stack is in use, so that a kernel which calls `exit` keeps its stack.
    static SPARE: Cell<Option<Stack>> = const { Cell::new(None) };
}

/// Runs `work` in the surroundings promised to kernels, then restores the thread's own.
#[inline]
pub fn enter(work: impl FnOnce() -> Result<()>) -> Result<()> {
    let stack = SPARE.try_with(Cell::take).ok().flatten().map_or_else(Stack::new, Ok)?;
    let own_mode = FloatMode::current();
    own_mode.with_defaults().apply();
    let base = stack.0.as_mut_ptr();
    // SAFETY: the range is page-aligned, writable and unused, and `contain` stops unwinding.
    let result = unsafe { psm::on_stack(base.add(GUARD), USABLE, || contain(work)) };
    own_mode.apply();
    // A thread that is already exiting just unmaps the stack.
    let _ = SPARE.try_with(|spare| spare.set(Some(stack)));
    result
}
