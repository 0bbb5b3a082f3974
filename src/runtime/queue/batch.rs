//! The commands that a queue has taken and not yet run.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use crate::backend::Marker;
use crate::error::{Error, Result};
use crate::runtime::launch_list::LaunchList;
use crate::runtime::signal::Timeline;
use crate::runtime::transfer::Transfer;
use crate::runtime::{Buffer, Graph, Timestamp};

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

/// Why a signal is used. The last two order a copy against its source's queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Caller,
    /// The source has been written. If that failed, so does the copy.
    SourceReady,
    /// The source is no longer needed, whether or not the copy worked.
    SourceFree,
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
pub struct Turn(pub *mut Borrowed<'static>);

/// It is told of the queue's failure, if any, and returns one that is to fail the queue.
pub type Borrowed<'a> = dyn FnMut(Option<&Error>) -> Result<()> + Send + 'a;

// SAFETY: the closure is `Send`, and its owner does not touch it while it is queued.
unsafe impl Send for Turn {}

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
        self.list.clear();
        // What piled up behind a wait must not stay allocated for ever.
        if self.count > 4 * FULL_COMMANDS || self.list.words.capacity() > 4 * FULL_WORDS {
            *self = Self::default();
            let _ = self.reserve();
        }
        (self.count, self.fenced) = (0, 0);
    }
}
