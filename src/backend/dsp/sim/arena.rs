//! The memory that the host shares with qemu: one sparse file that covers nearly all of the guest's
//! 32-bit address space. Both sides map it once, and a buffer is a range of it, so a launch maps
//! and copies nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use crate::backend::Memory;
use crate::error::{Error, Result, error};
use crate::os::memory::SharedPages;
use crate::threads::sync::locked;

/// The guest's address of the arena, and its size. `guest.c` must have the same values.
const BASE: usize = 0x1000_0000;
const SIZE: usize = 0xe000_0000;
/// The space for the mailbox at the start. It is larger than needed, so that a kernel that writes a
/// little before its buffer does not corrupt the mailbox.
const RESERVED: usize = 1 << 20;
pub const CAPACITY: usize = SIZE - RESERVED;

pub struct Arena {
    pages: SharedPages,
    gaps: Mutex<Gaps>,
}

/// The free ranges, which contain only zeros. Adjacent ranges are always merged.
#[derive(Default)]
struct Gaps {
    /// The same ranges indexed two ways: start to size, and `(size, start)` in order.
    by_start: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
}

impl Gaps {
    fn remove(&mut self, start: usize, size: usize) {
        self.by_start.remove(&start);
        self.by_size.remove(&(size, start));
    }

    fn add(&mut self, Range { mut start, mut end }: Range<usize>) {
        if start == end {
            return;
        }
        if let Some((&before, &size)) = self.by_start.range(..start).next_back()
            && before + size == start
        {
            self.remove(before, size);
            start = before;
        }
        if let Some(&size) = self.by_start.get(&end) {
            self.remove(end, size);
            end += size;
        }
        self.by_start.insert(start, end - start);
        self.by_size.insert((end - start, start));
    }

    /// Allocates from the smallest gap that fits.
    fn take(&mut self, size: usize, alignment: usize) -> Option<Range<usize>> {
        let fits = |&&(gap, start): &&(usize, usize)| {
            start.next_multiple_of(alignment) + size <= start + gap
        };
        let &(gap, start) = self.by_size.range((size, 0)..).find(fits)?;
        let aligned = start.next_multiple_of(alignment);
        self.remove(start, gap);
        self.add(start..aligned);
        self.add(aligned + size..start + gap);
        Some(aligned..aligned + size)
    }
}

impl Arena {
    pub fn new() -> Result<Self> {
        let pages = SharedPages::new(c"tgrt-dsp", SIZE).map_err(|cause| {
            Error::os("cannot make 3.5 GiB of sparse memory to share with qemu", cause)
        })?;
        let mut gaps = Gaps::default();
        gaps.add(RESERVED..SIZE);
        Ok(Self { pages, gaps: Mutex::new(gaps) })
    }

    pub fn file(&self) -> &File {
        &self.pages.file
    }

    /// The host's address of the arena, and so of the mailbox.
    pub fn start(&self) -> NonNull<u8> {
        self.pages.start()
    }

    /// Allocates zeroed memory. The size is rounded up to `alignment` too.
    pub fn allocate(self: &Arc<Self>, size: usize, alignment: usize) -> Result<Region> {
        let rounded = (size <= CAPACITY).then(|| size.max(1).next_multiple_of(alignment));
        let range = rounded.and_then(|size| locked(&self.gaps).take(size, alignment)).ok_or_else(|| {
            error!(
                OutOfMemory,
                "the DSP's 32-bit address space has room for {CAPACITY} bytes, and no gap of {size} is left"
            )
        })?;
        Ok(Region { range, arena: self.clone() })
    }
}

pub struct Region {
    range: Range<usize>,
    arena: Arc<Arena>,
}

impl Region {
    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: the range is inside the arena.
        unsafe { self.arena.start().add(self.range.start) }
    }

    pub fn guest_range(&self) -> Range<u32> {
        (BASE + self.range.start) as u32..(BASE + self.range.end) as u32
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.arena.pages.clear(self.range.clone());
        locked(&self.arena.gaps).add(self.range.clone());
    }
}

impl Memory for Region {
    fn host(&self) -> Option<NonNull<u8>> {
        Some(self.start())
    }

    fn address(&self) -> Option<u64> {
        Some(self.guest_range().start.into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn ranges_are_aligned_and_apart_and_merge_when_freed(
            steps in prop::collection::vec((1..300usize, 0..6u32, any::<prop::sample::Index>(), any::<bool>()), 1..80)
        ) {
            let (mut gaps, mut live) = (Gaps::default(), Vec::<Range<usize>>::new());
            gaps.add(3..5000);
            for (size, shift, victim, frees) in steps {
                if let Some(new) = gaps.take(size, 1 << shift) {
                    prop_assert!(new.len() == size && new.start % (1 << shift) == 0 && new.start >= 3 && new.end <= 5000);
                    prop_assert!(live.iter().all(|old| old.end <= new.start || new.end <= old.start));
                    live.push(new);
                }
                if frees && !live.is_empty() {
                    gaps.add(live.swap_remove(victim.index(live.len())));
                }
            }
            live.into_iter().for_each(|range| gaps.add(range));
            prop_assert_eq!(gaps.take(4997, 1), Some(3..5000));
        }
    }
}
