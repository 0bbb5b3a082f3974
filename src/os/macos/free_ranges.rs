//! A first-fit allocator of offsets.

use std::ops::Range;

/// The free ranges, in order. No two of them touch.
pub struct FreeRanges(Vec<Range<usize>>);

impl FreeRanges {
    pub fn new(all: Range<usize>) -> Self {
        Self(Vec::from([all]))
    }

    pub fn take(&mut self, size: usize) -> Option<Range<usize>> {
        let free = self.0.iter_mut().find(|free| free.len() >= size)?;
        let start = free.start;
        free.start += size;
        Some(start..start + size)
    }

    pub fn give_back(&mut self, range: Range<usize>) {
        self.0.push(range);
        self.0.retain(|free| !free.is_empty());
        self.0.sort_unstable_by_key(|free| free.start);
        self.0.dedup_by(|next, previous| {
            let touch = previous.end == next.start;
            if touch {
                previous.end = next.end;
            }
            touch
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_that_are_given_back_join_their_neighbours() {
        let mut free = FreeRanges::new(10..40);
        let [first, second, third] = [10, 10, 10].map(|size| free.take(size).unwrap());
        assert_eq!((first.start, second.start, third.start, free.take(1)), (10, 20, 30, None));
        free.give_back(third);
        free.give_back(first);
        assert_eq!(free.take(11), None);
        free.give_back(second);
        assert_eq!(free.take(30), Some(10..40));
    }
}
