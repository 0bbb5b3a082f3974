//! A best-fit allocator of offsets, for memory that is mapped once and handed out in parts.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Adjacent free ranges are always merged.
pub struct FreeRanges {
    /// The same ranges indexed two ways: start to size, and `(size, start)` in order.
    by_start: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
}

impl FreeRanges {
    pub fn new(all: Range<usize>) -> Self {
        let mut free = Self { by_start: BTreeMap::new(), by_size: BTreeSet::new() };
        free.add(all);
        free
    }

    fn remove(&mut self, start: usize, size: usize) {
        self.by_start.remove(&start);
        self.by_size.remove(&(size, start));
    }

    pub fn add(&mut self, Range { mut start, mut end }: Range<usize>) {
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
    pub fn take(&mut self, size: usize, alignment: usize) -> Option<Range<usize>> {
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
            let (mut gaps, mut live) = (FreeRanges::new(3..5000), Vec::<Range<usize>>::new());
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
