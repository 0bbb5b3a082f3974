//! Checked launches in the form that a backend runs, with all that they use kept alive.
//!
//! Counting a reference for every argument of every launch would cost more than the launch itself,
//! especially when another core releases them. So a list *holds* (keeps one reference to) each
//! object once per *epoch*, a stretch of commands that are released together. Each object's `Mark`
//! records the last epoch that held it, so a launch usually only compares two numbers.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Kernel;
use super::buffer::{BlockRef, Origin};
use super::mark::Mark;
use crate::backend::Launch;
use crate::error::{Result, bail};
use crate::os::cpu::prefetch_for_write;

/// An object that a list keeps alive.
pub enum Held {
    Block(BlockRef),
    Kernel(Kernel),
    /// A graph's recording, which the list only needs to drop. It is held only on a driver's queue,
    /// where a replay goes on after its command has been dropped.
    Graph {
        _recording: Arc<dyn Send + Sync>,
    },
}

impl Held {
    /// Whether dropping the object might call one of the application's release functions.
    pub fn may_call_application(&self) -> bool {
        match self {
            Self::Block(block) => {
                matches!(block.origin, Origin::Wrapped { .. } | Origin::Mapped { .. })
            }
            Self::Kernel(_) => false,
            Self::Graph { .. } => true,
        }
    }
}

pub struct LaunchList {
    pub launches: Vec<Launch>,
    /// The argument blocks of all the launches.
    pub words: Vec<u64>,
    /// Oldest first, so that each finished epoch can be released from the front.
    pub held: VecDeque<Held>,
    /// The total size of the newly allocated blocks that this epoch holds.
    pub fresh_bytes: usize,
    /// The present epoch's id, followed by the unused ids that this list has reserved.
    epochs: Range<u64>,
}

impl Default for LaunchList {
    fn default() -> Self {
        Self {
            launches: Vec::new(),
            words: Vec::new(),
            held: VecDeque::new(),
            fresh_bytes: 0,
            epochs: reserve_epochs(),
        }
    }
}

fn reserve_epochs() -> Range<u64> {
    const AT_ONCE: u64 = 1 << 10;
    let first = super::unique_ids(AT_ONCE);
    first..first + AT_ONCE
}

impl LaunchList {
    /// Starts an epoch. Later commands take their own references, so those so far can be released.
    #[inline]
    pub fn next_epoch(&mut self) {
        self.fresh_bytes = 0;
        self.epochs.start += 1;
        if self.epochs.is_empty() {
            self.epochs = reserve_epochs();
        }
    }

    /// Removes the launches and releases every object. This may call the application, so no lock may be
    /// held.
    #[inline]
    pub fn clear(&mut self) {
        self.launches.clear();
        self.words.clear();
        self.held.clear();
        self.next_epoch();
    }

    /// Keeps `block` alive until the present epoch is released.
    #[inline(always)]
    pub fn hold(&mut self, block: &BlockRef) {
        let last = block.mark.0.load(Relaxed);
        if last != self.epochs.start {
            block.mark.0.store(self.epochs.start, Relaxed);
            self.fresh_bytes = self.fresh_bytes.saturating_add(if last == Mark::FRESH {
                block.capacity
            } else {
                0
            });
            self.held.push_back(Held::Block(block.clone()));
        }
    }

    /// Keeps `kernel` alive until the present epoch is released.
    #[inline(always)]
    pub fn hold_kernel(&mut self, kernel: &Kernel) {
        if kernel.0.mark.0.load(Relaxed) != self.epochs.start {
            kernel.0.mark.0.store(self.epochs.start, Relaxed);
            self.held.push_back(Held::Kernel(kernel.clone()));
        }
    }

    /// Removes the last launch, and moves its arguments to `words`. Its objects stay held.
    #[inline(always)]
    pub fn pop_into(&mut self, words: &mut Vec<u64>) -> Option<Launch> {
        let launch = self.launches.pop()?;
        words.clear();
        // One at a time: a wide load of words that have just been stored singly would stall.
        for word in self.words.drain(launch.first_word as usize..) {
            words.push(word);
        }
        Some(Launch { first_word: 0, ..launch })
    }

    /// How long the list is now, for [`undo`](Self::undo).
    #[inline(always)]
    pub fn checkpoint(&self) -> [usize; 3] {
        [self.launches.len(), self.words.len(), self.held.len()]
    }

    /// Returns the list to a checkpoint. The caller still has references to the objects that this
    /// releases, so none is destroyed, and a spin lock may be held.
    #[cold]
    pub fn undo(&mut self, [launches, words, held]: [usize; 3]) {
        self.launches.truncate(launches);
        self.words.truncate(words);
        for object in self.held.drain(held..) {
            let mark = match &object {
                Held::Block(block) => &block.mark,
                Held::Kernel(kernel) => &kernel.0.mark,
                Held::Graph { .. } => continue,
            };
            mark.0.store(Mark::NO_EPOCH, Relaxed);
        }
    }

    /// Makes room for one launch and `words` words.
    #[inline(always)]
    pub fn make_room(&mut self, words: usize) -> Result<()> {
        // The runner's core read these cache lines last. Missing on each would double a launch's
        // cost.
        prefetch_for_write(self.words.as_ptr_range().end.cast::<u8>().wrapping_add(512));
        prefetch_for_write(self.launches.as_ptr_range().end.cast::<u8>().wrapping_add(256));
        let fits = self.words.capacity() - self.words.len() >= words
            && self.launches.len() < self.launches.capacity();
        if fits { Ok(()) } else { self.grow(1, words) }
    }

    #[cold]
    pub fn grow(&mut self, launches: usize, words: usize) -> Result<()> {
        // Even after the vector doubles, every index then fits in 32 bits.
        let addressable = self.words.len() + words <= 1 << 31;
        if addressable
            && self.launches.try_reserve(launches).is_ok()
            && self.words.try_reserve(words).is_ok()
        {
            return Ok(());
        }
        bail!(
            OutOfMemory,
            "there is no memory for the arguments of more than {} launches",
            self.launches.len()
        )
    }
}
