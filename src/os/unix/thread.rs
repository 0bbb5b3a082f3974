//! Starts threads that do not receive the host's signals.

use std::mem::MaybeUninit;
use std::thread::Builder;

/// Calls `spawn` with a builder whose thread will never receive the host's signals.
pub fn with_builder<T>(name: &str, spawn: impl FnOnce(Builder) -> T) -> T {
    let builder = Builder::new().name(name.into()).stack_size(8 << 20);
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // A thread inherits its creator's mask, so blocking here leaves no window in the new thread.
    // Faults stay unblocked, so that the host's crash handler sees a kernel that crashes.
    // SAFETY: `sigfillset` initialises `blocked`, and `pthread_sigmask` initialises `before`.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for fault in
            [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS]
        {
            libc::sigdelset(blocked.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let spawned = spawn(builder);
    // SAFETY: `before` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    spawned
}
