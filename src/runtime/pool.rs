//! The pool: an allocator that caches freed blocks by size class for later requests.
//!
//! A block enters the pool only when nothing refers to it, not even a queued command, so any queue
//! can reuse a cached block at once. The exception is GPU memory that was exported through DLPack.
//! A consumer releases a tensor as soon as it has queued its last use, on a stream that libtgrt
//! does not know. Such blocks are cached in separate classes, and become reusable after a wait for
//! the whole device.
//!
//! The pool knows a block only through the trait [`Cacheable`].

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::Result;
use crate::threads::sync::{Lock, LockGuard};

/// Statistics of a device's pool. Each buffer counts as its size rounded up to its size class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// Bytes in buffers that have not been freed, or that queued work still uses.
    pub used_bytes: u64,
    /// The highest value of `used_bytes` so far.
    pub peak_bytes: u64,
    /// Bytes that are free and kept for reuse.
    pub cached_bytes: u64,
    /// The limit on `cached_bytes`.
    pub limit_bytes: u64,
    /// Allocations served from the cache.
    pub hits: u64,
    /// Allocations that went to the system or driver.
    pub misses: u64,
}

/// A size class. Bit 0 marks pinned host memory, bit 1 marks exported memory, and the other bits
/// give the size. There are four sizes per power of two, so less than a fifth of a block is wasted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Class(u16);

impl Class {
    const SMALLEST: usize = 64;
    const EXPORTED: u16 = 2;
    /// Any size up to this has a class whose capacity does not overflow.
    pub const MAX_SIZE: usize = 1 << 62;

    #[inline]
    pub fn of(size: usize, host: bool) -> Self {
        let last_byte = size.max(Self::SMALLEST) - 1;
        let shift = last_byte.ilog2() as usize - 2;
        Self(((shift * 4 + (last_byte >> shift)) * 4 + usize::from(host)) as u16)
    }

    pub fn capacity(self) -> usize {
        let size_index = usize::from(self.0 / 4) - 4;
        (size_index % 4 + 5) << (size_index / 4)
    }

    #[inline(always)]
    fn exported_if(self, is_exported: bool) -> Self {
        Self(self.0 | (u16::from(is_exported) * Self::EXPORTED))
    }
}

/// A class's exported blocks are reclaimed once it has this many blocks, or this many bytes. Until
/// then new memory is allocated, because waiting for the device stalls the work of its other users.
const RECLAIM_COUNT: usize = 8;
const RECLAIM_BYTES: usize = 64 << 20;

/// What the pool needs from the blocks that it caches.
pub trait Cacheable {
    /// The block's size in bytes.
    fn capacity(&self) -> usize;
    /// Whether streams that libtgrt does not know may still be using the block.
    fn exported(&self) -> &AtomicBool;
    /// Waits for every stream of the block's device, including those that libtgrt does not know.
    fn wait_for_device(&self) -> Result<()>;
}

pub struct Pool<B>(Lock<FreeLists<B>>);

struct FreeLists<B> {
    /// The most recently freed block. It is the most likely to be requested next, and keeping it
    /// out of `classes` saves three dependent loads.
    newest: Option<(Class, Arc<B>)>,
    /// A free list for each class, oldest first. Each block is paired with the value that `clock`
    /// had when the block was freed.
    classes: Vec<VecDeque<(u64, Arc<B>)>>,
    clock: u64,
    /// Bytes allocated from the system and not yet returned, whether in use or cached.
    allocated_bytes: u64,
    stats: PoolStats,
    /// `stats.limit_bytes`, or 0 after the pool has been closed.
    effective_limit: u64,
    closed: bool,
}

impl<B: Cacheable> Pool<B> {
    pub fn new(limit: u64) -> Self {
        Self(Lock::new(FreeLists {
            newest: None,
            classes: Vec::new(),
            clock: 0,
            allocated_bytes: 0,
            stats: PoolStats { limit_bytes: limit, ..PoolStats::default() },
            effective_limit: limit,
            closed: false,
        }))
    }

    /// Takes the most recently freed block of `class`, which is the most likely to be in a CPU
    /// cache.
    #[inline(always)]
    pub fn take(&self, class: Class) -> Option<Arc<B>> {
        let mut lists = self.0.lock();
        let block = match lists.newest.take_if(|(newest, _)| *newest == class) {
            Some((_, block)) => block,
            None => match lists.pop_from_list(class) {
                Some(block) => block,
                None => return self.reclaim(lists, class),
            },
        };
        lists.stats.cached_bytes -= block.capacity() as u64;
        lists.stats.hits += 1;
        lists.update_peak();
        Some(block)
    }

    /// Makes the exported blocks of `class` reusable if there are enough, and takes one.
    #[cold]
    fn reclaim(&self, mut lists: LockGuard<'_, FreeLists<B>>, class: Class) -> Option<Arc<B>> {
        let exported = class.exported_if(true);
        if let Some((_, block)) = lists.newest.take_if(|(newest, _)| *newest == exported) {
            lists.push_to_list(exported, block);
        }
        let list = lists.classes.get_mut(usize::from(exported.0))?;
        if list.len() < RECLAIM_COUNT.min(RECLAIM_BYTES.div_ceil(class.capacity())) {
            return None;
        }
        let blocks = std::mem::take(list);
        lists.stats.cached_bytes -= (blocks.len() * class.capacity()) as u64;
        drop(lists);
        // If the wait fails, the blocks are freed. That is safe, since the driver does not reuse
        // memory that is still in use.
        blocks[0].1.wait_for_device().ok()?;
        for (_, block) in blocks {
            block.exported().store(false, Relaxed);
            // SAFETY: the block came from this pool, which `self` keeps alive.
            unsafe { Self::recycle(self, class, block) };
        }
        self.take(class)
    }

    /// Caches an unused block, evicting older blocks if the pool would exceed its limit.
    ///
    /// # Safety
    /// `pool` must be the pool that counts the block. It is a raw pointer because the block may be
    /// the only thing that keeps the pool alive: once the block is stored, another thread can free
    /// the pool as soon as the lock is released.
    #[inline(always)]
    pub unsafe fn recycle(pool: *const Self, class: Class, block: Arc<B>) {
        let class = class.exported_if(block.exported().load(Relaxed));
        // SAFETY: the caller promises that the block keeps the pool alive.
        let mut lists = unsafe { (*pool).0.lock() };
        let cached = lists.stats.cached_bytes + block.capacity() as u64;
        if cached > lists.effective_limit {
            return Self::evict_and_cache(lists, class, block);
        }
        lists.stats.cached_bytes = cached;
        lists.put(class, block);
    }

    #[inline(never)]
    fn evict_and_cache(mut lists: LockGuard<'_, FreeLists<B>>, class: Class, block: Arc<B>) {
        let size = block.capacity() as u64;
        let Some(keep) = lists.effective_limit.checked_sub(size) else { return drop(lists) };
        let _evicted = lists.evict(keep);
        lists.stats.cached_bytes += size;
        lists.put(class, block);
        drop(lists);
    }

    pub fn count_allocation(&self, size: usize) {
        let mut lists = self.0.lock();
        lists.allocated_bytes += size as u64;
        lists.stats.misses += 1;
        lists.update_peak();
    }

    pub fn count_release(&self, size: usize) {
        self.0.lock().allocated_bytes -= size as u64;
    }

    /// Frees the oldest blocks until at most `keep` bytes are cached. Returns whether it freed any.
    pub fn trim(&self, keep: u64) -> bool {
        let evicted = self.0.lock().evict(keep);
        !evicted.is_empty()
    }

    pub fn set_limit(&self, limit: u64) {
        let mut lists = self.0.lock();
        lists.stats.limit_bytes = limit;
        lists.effective_limit = if lists.closed { 0 } else { limit };
        drop(lists);
        self.trim(limit);
    }

    /// Empties the pool, and stops it from caching anything more.
    pub fn close(&self) {
        let mut lists = self.0.lock();
        (lists.closed, lists.effective_limit) = (true, 0);
        drop(lists);
        self.trim(0);
    }

    pub fn stats(&self) -> PoolStats {
        let lists = self.0.lock();
        PoolStats { used_bytes: lists.allocated_bytes - lists.stats.cached_bytes, ..lists.stats }
    }
}

impl<B: Cacheable> FreeLists<B> {
    #[inline(always)]
    fn put(&mut self, class: Class, block: Arc<B>) {
        if let Some((class, block)) = self.newest.replace((class, block)) {
            self.push_to_list(class, block);
        }
    }

    #[inline(never)]
    fn push_to_list(&mut self, class: Class, block: Arc<B>) {
        let class = usize::from(class.0);
        if class >= self.classes.len() {
            self.classes.resize_with(class + 1, VecDeque::new);
        }
        self.clock += 1;
        self.classes[class].push_back((self.clock, block));
    }

    #[inline]
    fn pop_from_list(&mut self, class: Class) -> Option<Arc<B>> {
        Some(self.classes.get_mut(usize::from(class.0))?.pop_back()?.1)
    }

    #[inline]
    fn update_peak(&mut self) {
        self.stats.peak_bytes =
            self.stats.peak_bytes.max(self.allocated_bytes - self.stats.cached_bytes);
    }

    /// Removes the oldest blocks until at most `keep` bytes are cached. The caller must drop them
    /// after unlocking, because freeing a block is slow and takes the lock.
    #[cold]
    fn evict(&mut self, keep: u64) -> Vec<Arc<B>> {
        if let Some((class, block)) = self.newest.take() {
            self.push_to_list(class, block);
        }
        let mut evicted = Vec::new();
        while self.stats.cached_bytes > keep {
            let lists = self.classes.iter_mut().filter_map(|list| Some((list.front()?.0, list)));
            let Some((_, block)) =
                lists.min_by_key(|&(freed, _)| freed).and_then(|(_, list)| list.pop_front())
            else {
                break;
            };
            self.stats.cached_bytes -= block.capacity() as u64;
            evicted.push(block);
        }
        evicted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_holds_its_sizes_with_little_waste() {
        let near_powers = (13..62).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 1]);
        for size in (0..5000).chain(near_powers).chain([Class::MAX_SIZE]) {
            let (class, capacity) = (Class::of(size, false), Class::of(size, false).capacity());
            assert!(
                capacity >= size && capacity <= (size + size / 4).max(Class::SMALLEST),
                "{size}: {capacity}"
            );
            assert_eq!(Class::of(capacity, false).0, class.0);
            assert_ne!(Class::of(size, true).0, class.0);
            assert_eq!(Class::of(size, true).exported_if(true).capacity(), capacity);
        }
    }
}
