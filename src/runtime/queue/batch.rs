//! The commands that a queue has taken and not yet run.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::backend::Marker;
use crate::error::{Error, Result};
use crate::runtime::launch_list::LaunchList;
use crate::runtime::signal::Timeline;
use crate::runtime::transfer::Transfer;
use crate::runtime::{Buffer, Graph, Timestamp};
use crate::threads::sync::locked;

/// A batch of this many commands, or of this many argument words, slows its submitter.
const FULL_COMMANDS: usize = 4096;
const FULL_WORDS: usize = 32 << 10;
/// Room for the submissions that find a batch full, and only then wait.
const SLACK_COMMANDS: usize = 64;
const SLACK_WORDS: usize = 4 << 10;

pub type Callback = Box<dyn FnOnce(Option<&Error>) -> Result<()> + Send>;

pub enum Command {
    /// Neighbouring launches, as a range of the batch's list.
    Launches(Range<usize>),
    Transfer(Transfer),
    /// `values` is a range of the list's words. `buffers` has the parameters that transfers use.
    Replay {
        graph: Graph,
        values: Range<usize>,
        buffers: Vec<Option<Buffer>>,
    },
    /// With a marker, it waits for that alone, and later commands have not waited for it.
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
    Turn(Turn),
    Fence(Fence),
}

/// Why a signal is used. The last two are the runtime's own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Caller,
    /// A copy's source has been written. If that failed, so does the copy.
    SourceReady,
    /// The commands before no longer use their buffers, whether or not they worked.
    Done,
}

/// A point up to which objects can be released and progress reported.
#[derive(Clone, Copy)]
pub struct Fence {
    /// How many objects were taken hold of since the last fence.
    pub held: usize,
    /// How many commands the queue had been given.
    pub submitted: u64,
}

/// Work that borrows from a host thread, which waits until it has run or been skipped.
#[derive(Clone)]
pub struct Turn(Arc<Mutex<Option<&'static mut Borrowed<'static>>>>);

/// It is told of the queue's failure, if any, and returns one that is to fail the queue.
pub type Borrowed<'a> = dyn FnMut(Option<&Error>) -> Result<()> + Send + 'a;

impl Turn {
    /// Calls `wait` with a turn that does `work`. Once that returns or unwinds, the turn does
    /// nothing, so a queue that still has it cannot reach the caller's stack.
    pub fn scope<T>(work: &mut Borrowed<'_>, wait: impl FnOnce(Self) -> T) -> T {
        struct Revoke(Turn);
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
pub struct Batch {
    pub commands: VecDeque<Command>,
    pub list: LaunchList,
    /// How many commands it has taken, counting each launch.
    pub count: usize,
    /// How many of the list's held objects are behind a fence.
    fenced: usize,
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

    /// Makes it empty again. This may call the host, so no lock may be held.
    #[inline]
    pub fn clear(&mut self) {
        let count = std::mem::take(&mut self.count);
        self.fenced = 0;
        self.list.clear();
        // What piled up behind a wait must not stay allocated for ever.
        if count > 4 * FULL_COMMANDS || self.list.words.capacity() > 4 * FULL_WORDS {
            *self = Self::default();
            let _ = self.reserve();
        }
    }
}

#[cfg(all(test, not(feature = "loom")))]
mod tests {
    use super::*;
    use crate::error::contain;

    #[test]
    fn a_turn_does_nothing_once_its_owner_has_unwound() {
        let (mut calls, mut queued) = (0, None);
        let mut work = |_: Option<&Error>| {
            calls += 1;
            Ok(())
        };
        let outcome: Result<()> = contain(|| {
            Turn::scope(&mut work, |turn| {
                queued.insert(turn).run(None)?;
                panic!("while waiting")
            })
        });
        queued.unwrap().run(None).unwrap();
        assert!(outcome.is_err());
        assert_eq!(calls, 1);
    }
}
