//! Waiting on a word of memory, built from mutexes and condition variables.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const BUCKETS: usize = 61;

/// A word's address, and the condition variable of one thread that waits on it.
type Waiter = (usize, Arc<Condvar>);

pub struct WaitTable([Mutex<Vec<Waiter>>; BUCKETS]);

impl WaitTable {
    pub fn new() -> Self {
        Self([const { Mutex::new(Vec::new()) }; _])
    }

    fn bucket(&self, word: &AtomicU32) -> (usize, MutexGuard<'_, Vec<Waiter>>) {
        let address = word.as_ptr().addr();
        (address, self.0[address % BUCKETS].lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Sleeps while `word` holds `expected`. Spurious wake-ups are possible.
    pub fn wait(&self, word: &AtomicU32, expected: u32, timeout: Duration) {
        let own = Arc::new(Condvar::new());
        let (address, mut waiters) = self.bucket(word);
        // A waker changes the word before it takes the lock, so it is either seen or finds us.
        if word.load(Ordering::SeqCst) == expected {
            waiters.push((address, own.clone()));
            let woken = own.wait_timeout(waiters, timeout);
            let (mut waiters, _) = woken.unwrap_or_else(PoisonError::into_inner);
            waiters.retain(|(_, other)| !Arc::ptr_eq(other, &own));
        }
    }

    /// Wakes up to `count` waiting threads.
    pub fn wake(&self, word: &AtomicU32, count: u32) {
        let (address, mut waiters) = self.bucket(word);
        let chosen = waiters.extract_if(.., |(waited_on, _)| *waited_on == address);
        chosen.take(count as usize).for_each(|(_, waiter)| waiter.notify_one());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wake_takes_only_as_many_waiters_as_asked_and_only_of_its_word() {
        let (table, words) = (WaitTable::new(), [const { AtomicU32::new(0) }; BUCKETS + 1]);
        // These two share a bucket.
        let (word, other) = (&words[0], &words[BUCKETS]);
        let waiting = || table.bucket(word).1.len();
        table.wait(word, 1, Duration::MAX);
        table.wait(word, 0, Duration::from_millis(1));
        assert_eq!(waiting(), 0);
        let left = std::thread::scope(|scope| {
            for word in [other, word, word, word] {
                scope.spawn(|| table.wait(word, 0, Duration::from_secs(600)));
            }
            while waiting() < 4 {
                std::thread::yield_now();
            }
            [(word, 1), (word, u32::MAX), (other, 1)].map(|(word, count)| {
                table.wake(word, count);
                waiting()
            })
        });
        assert_eq!(left, [3, 1, 0]);
    }
}
