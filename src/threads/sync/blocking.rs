//! A debug-build check that no thread blocks while it holds a spin lock or a handle's pin.
//!
//! A driver call, a callback or a sleep can take any time. Under a spin lock it would make
//! other threads spin for that long, and under a pin it would delay every free in the process.
//! Release builds compile the check away.

use std::cell::Cell;
use std::marker::PhantomData;

#[cfg(not(all(test, feature = "loom")))]
thread_local! {
    /// How many spin locks and pins the thread holds.
    static HELD: Cell<u32> = const { Cell::new(0) };
}

#[cfg(all(test, feature = "loom"))]
loom::thread_local! {
    static HELD: Cell<u32> = Cell::new(0);
}

/// Marks a stretch of code in which the thread must not block. It stays on its thread.
pub struct NoBlocking(PhantomData<std::sync::MutexGuard<'static, ()>>);

impl NoBlocking {
    #[inline(always)]
    pub fn begin() -> Self {
        if cfg!(debug_assertions) {
            HELD.with(|held| held.set(held.get() + 1));
        }
        Self(PhantomData)
    }
}

#[cfg(debug_assertions)]
impl Drop for NoBlocking {
    fn drop(&mut self) {
        HELD.with(|held| held.set(held.get() - 1));
    }
}

/// Panics, in a debug build, if the thread holds a spin lock or a pin. Call it before a driver
/// call, a callback or a sleep.
#[inline(always)]
#[track_caller]
pub fn assert_may_block() {
    debug_assert!(
        HELD.with(Cell::get) == 0,
        "a call that can block was made under a spin lock or a handle's pin"
    );
}

#[cfg(all(test, debug_assertions, not(feature = "loom")))]
mod tests {
    use super::*;
    use crate::threads::sync::Lock;

    #[test]
    fn blocking_is_refused_until_every_spin_lock_is_released() {
        let may_block = || std::panic::catch_unwind(assert_may_block).is_ok();
        let locks = [Lock::new(()), Lock::new(())];
        let [first, second] = locks.each_ref().map(Lock::lock);
        drop(first);
        assert!(!may_block());
        drop(second);
        assert!(may_block());
    }
}
