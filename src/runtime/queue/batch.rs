//! Batches: the commands that a queue has accepted and not yet completed, with the objects that
//! they use.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::backend::Marker;
use crate::error::{Error, Result};
use crate::runtime::launch_list::LaunchList;
use crate::runtime::recording::Recording;
use crate::runtime::signal::Timeline;
use crate::runtime::transfer::Transfer;
use crate::runtime::{Buffer, Timestamp};
use crate::threads::sync::locked;

/// A batch of this many commands, or of this many argument words, is full, and throttles
/// submitters.
const FULL_COMMANDS: usize = 4096;
const FULL_WORDS: usize = 32 << 10;
/// Extra room, since a submitter appends its command first and is throttled afterwards.
const SLACK_COMMANDS: usize = 64;
const SLACK_WORDS: usize = 4 << 10;

pub type Callback = Box<dyn FnOnce(Option<&Error>) -> Result<()> + Send>;

pub enum Command {
    /// Consecutive launches, as a range of the batch's list.
    Launches(Range<usize>),
    Transfer(Transfer),
    /// `values` is a range of the list's words. `buffers` has the parameters that transfers use.
    Replay {
        recording: Arc<Recording>,
        values: Range<usize>,
        buffers: Vec<Option<Buffer>>,
    },
    /// The signal is set once `after` is reached, or with no marker, once all earlier commands end.
    Signal {
        signal: Arc<Timeline>,
        value: u64,
        purpose: Purpose,
        after: Option<Arc<dyn Marker>>,
    },
    Wait {
        signal: Arc<Timeline>,
        value: u64,
        purpose: Purpose,
        before: Fence,
    },
    Timestamp(Timestamp),
    Callback(Callback),
    Scoped(ScopedCall),
    Fence(Fence),
}

/// Why a signal or a wait was queued.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The user asked for it. The other two are internal.
    Caller,
    /// A copy's source has been written. If that failed, so does the copy.
    SourceReady,
    /// The earlier commands no longer use their buffers. It is set even if they failed.
    Done,
}

/// A point in a batch at which the runner releases objects and advances `completed`.
#[derive(Clone, Copy)]
pub struct Fence {
    /// How many objects the batch has held since the previous fence.
    pub held: usize,
    /// The number of the last command before the fence.
    pub submitted: u64,
}

/// A command that borrows from the stack of its submitter, which waits until the command has run.
#[derive(Clone)]
pub struct ScopedCall(Arc<Mutex<Option<&'static mut Borrowed<'static>>>>);

/// It is given the queue's failure, if any. An error that it returns fails the queue.
pub type Borrowed<'a> = dyn FnMut(Option<&Error>) -> Result<()> + Send + 'a;

impl ScopedCall {
    /// Calls `wait` with a command that does `work`. Once `wait` returns or unwinds, the command
    /// does nothing, so a queue that still has it cannot reach the caller's stack.
    pub fn scope<T>(work: &mut Borrowed<'_>, wait: impl FnOnce(Self) -> T) -> T {
        struct Revoke(ScopedCall);
        impl Drop for Revoke {
            fn drop(&mut self) {
                *locked(&self.0.0) = None;
            }
        }
        // SAFETY: only the lifetimes change. The reference is used under the mutex, and `Revoke`
        // takes it away under that mutex before this function ends.
        let work = unsafe {
            std::mem::transmute::<&mut Borrowed<'_>, &'static mut Borrowed<'static>>(work)
        };
        let guard = Revoke(Self(Arc::new(Mutex::new(Some(work)))));
        wait(guard.0.clone())
    }

    pub fn run(&self, failure: Option<&Error>) -> Result<()> {
        locked(&self.0).as_mut().map_or(Ok(()), |work| work(failure))
    }
}

#[derive(Default)]
#[repr(C)]
pub struct Batch {
    pub commands: VecDeque<Command>,
    /// How many commands the batch stands for, counting each launch and each issued command.
    pub count: usize,
    /// How many of the list's held objects come before the last fence.
    fenced: usize,
    pub list: LaunchList,
}

impl Batch {
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.count >= FULL_COMMANDS || self.list.words.len() >= FULL_WORDS
    }

    /// Reserves all that a batch needs, so that later launches allocate nothing. The pages stay
    /// untouched until they are used.
    #[cold]
    pub fn reserve(&mut self) -> Result<()> {
        self.commands.reserve(16);
        self.list.held.reserve(64);
        self.list.grow(FULL_COMMANDS + SLACK_COMMANDS, FULL_WORDS + SLACK_WORDS)
    }

    pub fn fence(&mut self, submitted: u64) -> Fence {
        let held = self.list.held.len() - self.fenced;
        self.fenced += held;
        self.list.next_epoch();
        Fence { held, submitted }
    }

    /// Empties the batch. This may call the application, so no lock may be held.
    #[inline]
    pub fn clear(&mut self) {
        let count = std::mem::take(&mut self.count);
        self.fenced = 0;
        self.list.clear();
        // Give back the memory of a batch that grew large behind a wait.
        if count > 4 * FULL_COMMANDS || self.list.words.capacity() > 4 * FULL_WORDS {
            *self = Self::default();
            let _ = self.reserve();
        }
    }
}

#[cfg(all(test, not(feature = "loom")))]
mod tests {
    use super::*;
    use crate::error::catch_panic;

    #[test]
    fn a_scoped_call_does_nothing_once_its_owner_has_unwound() {
        let (mut calls, mut queued) = (0, None);
        let mut work = |_: Option<&Error>| {
            calls += 1;
            Ok(())
        };
        let outcome: Result<()> = catch_panic(|| {
            ScopedCall::scope(&mut work, |call| {
                queued.insert(call).run(None)?;
                panic!("while waiting")
            })
        });
        queued.unwrap().run(None).unwrap();
        assert!(outcome.is_err());
        assert_eq!(calls, 1);
    }
}
