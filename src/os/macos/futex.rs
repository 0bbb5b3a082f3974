//! Sleeps until another thread changes a word of memory.
//!
//! The public calls for this came with macOS 14.4, and dyld refuses to load a library whose imports
//! are missing. So they are looked up on first use, and older systems get a [`WaitTable`].

use std::ffi::{CStr, c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use super::wait_table::WaitTable;
use crate::os::process_local::ProcessLocal;

/// The address, the expected value, its size, flags, a clock and a timeout in nanoseconds.
type Wait = unsafe extern "C" fn(*mut u32, u64, usize, u32, u32, u64) -> c_int;
/// The address, the size of its value, and flags. It fails with `ENOENT` if no thread waits.
type Wake = unsafe extern "C" fn(*mut u32, usize, u32) -> c_int;

/// `OS_CLOCK_MACH_ABSOLUTE_TIME`, the only clock that the call accepts.
const CLOCK: u32 = 32;
/// The flags for a word that no other process shares.
const PRIVATE: u32 = 0;
const SIZE: usize = size_of::<u32>();
/// A longer wait ends with a spurious wake-up, so that no deadline can overflow.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

enum Waits {
    System { wait: Wait, wake_one: Wake, wake_all: Wake },
    Table(Box<WaitTable>),
}

static WAITS: ProcessLocal<Waits> =
    ProcessLocal::new(|| system_calls().unwrap_or_else(|| Waits::Table(WaitTable::new().into())));

fn system_calls() -> Option<Waits> {
    let find = |name: &CStr| {
        // SAFETY: the name is a C string.
        Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }).filter(|it| !it.is_null())
    };
    // SAFETY: the types are those in <os/os_sync_wait_on_address.h>.
    Some(unsafe {
        Waits::System {
            wait: transmute::<*mut c_void, Wait>(find(c"os_sync_wait_on_address_with_timeout")?),
            wake_one: transmute::<*mut c_void, Wake>(find(c"os_sync_wake_by_address_any")?),
            wake_all: transmute::<*mut c_void, Wake>(find(c"os_sync_wake_by_address_all")?),
        }
    })
}

/// Sleeps while `word` holds `expected`. Spurious wake-ups are possible.
pub fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let timeout = timeout.map_or(LONGEST_WAIT, |timeout| timeout.min(LONGEST_WAIT));
    match WAITS.get() {
        // Every error tells the caller to check the word again. A timeout of zero is one of them.
        // SAFETY: the address is that of an aligned word, which the call only reads.
        Waits::System { wait, .. } => unsafe {
            wait(word.as_ptr(), expected.into(), SIZE, PRIVATE, CLOCK, timeout.as_nanos() as u64);
        },
        Waits::Table(table) => table.wait(word, expected, timeout),
    }
}

/// Wakes up to `count` waiting threads.
pub fn wake(word: &AtomicU32, count: u32) {
    match WAITS.get() {
        Waits::System { wake_one, wake_all, .. } => {
            // SAFETY: the address only identifies the waiters.
            let woke = |wake: &Wake| unsafe { wake(word.as_ptr(), SIZE, PRIVATE) } == 0;
            if count == u32::MAX {
                woke(wake_all);
            } else {
                (0..count).all(|_| woke(wake_one));
            }
        }
        Waits::Table(table) => table.wake(word, count),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    #[test]
    fn two_threads_that_take_turns_lose_no_wake_up() {
        let turn = AtomicU32::new(0);
        let play = |first: u32, count| {
            for own in (first..2000).step_by(2) {
                while let seen = turn.load(SeqCst)
                    && seen != own
                {
                    wait(&turn, seen, None);
                }
                turn.store(own + 1, SeqCst);
                wake(&turn, count);
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(|| play(0, 1));
            play(1, u32::MAX);
        });
        assert_eq!(turn.into_inner(), 2000);
    }
}
