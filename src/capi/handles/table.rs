//! A table of objects under checked handles.
//!
//! A handle is `kind | process | generation | slot`, and a live slot holds its whole handle, so
//! one comparison refuses a stale, made-up, inherited or wrong-kind handle. Slots never move and
//! are never freed, so looking one up takes no lock.

use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use crate::error::{Result, bail};
use crate::threads::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use crate::threads::sync::{Lock, UnsafeCell};

const SLOT_BITS: u32 = 26;
const GENERATION_BITS: u32 = 26;
const PROCESS_BITS: u32 = 7;
const KIND_SHIFT: u32 = SLOT_BITS + GENERATION_BITS + PROCESS_BITS;
const SLOT_MASK: u64 = (1 << SLOT_BITS) - 1;
const GENERATION_MASK: u64 = ((1 << GENERATION_BITS) - 1) << SLOT_BITS;

/// The size of the first segment of slots. Each one after it is twice the last.
const FIRST_SEGMENT: u64 = if cfg!(all(test, feature = "loom")) { 1 } else { 256 };

pub fn kind_of(handle: u64) -> u64 {
    handle >> KIND_SHIFT
}

pub struct Slot<T> {
    /// The live handle, or 0.
    handle: AtomicU64,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: a value is written before its handle is published, and taken only after the handle is
// invalidated and every reader has gone.
unsafe impl<T: Send + Sync> Sync for Slot<T> {}

pub struct Table<T> {
    segments: [AtomicPtr<Slot<T>>; SLOT_BITS as usize + 1],
    /// The kind and process bits of this table's handles.
    prefix: u64,
    free_list: Lock<FreeList>,
}

#[derive(Default)]
struct FreeList {
    /// The next handle of each slot that has been emptied.
    handles: Vec<u64>,
    /// How many slots have ever been used.
    used: u64,
}

impl<T> Table<T> {
    /// `kind` is from 1 to 15, and `process` tells a forked child's handles from its parent's.
    pub fn new(kind: u64, process: u32) -> Self {
        let process = u64::from(process) % (1 << PROCESS_BITS);
        Self {
            segments: std::array::from_fn(|_| AtomicPtr::new(ptr::null_mut())),
            prefix: kind << KIND_SHIFT | process << (SLOT_BITS + GENERATION_BITS),
            free_list: Lock::default(),
        }
    }

    /// Returns a handle's segment, and its index there. From the top, the slot bits are the index,
    /// then a one, then as many zeros as the segment's number. Counting trailing zeros takes one
    /// cycle, whereas leading zeros can take four. A null handle gets a segment that never exists.
    #[inline(always)]
    fn locate(handle: u64) -> (usize, usize) {
        let segment = (handle | 1 << SLOT_BITS).trailing_zeros();
        (segment as usize, ((handle & SLOT_MASK) >> 1 >> segment) as usize)
    }

    #[inline(always)]
    pub fn slot(&self, handle: u64) -> Option<&Slot<T>> {
        let (segment, index) = Self::locate(handle);
        let first = NonNull::new(self.segments[segment].load(Ordering::Acquire))?;
        // SAFETY: a published segment has a slot for every index, and is never freed.
        Some(unsafe { first.add(index).as_ref() })
    }

    #[inline(always)]
    fn live(&self, handle: u64) -> Option<&Slot<T>> {
        self.slot(handle).filter(|slot| slot.handle.load(Ordering::SeqCst) == handle)
    }

    /// Reserves an unused handle, for [`put`](Self::put).
    #[inline(never)]
    pub fn reserve(&self) -> Result<u64> {
        let mut free_list = self.free_list.lock();
        if let Some(handle) = free_list.handles.pop() {
            return Ok(handle);
        }
        let number = FIRST_SEGMENT + free_list.used;
        if number > SLOT_MASK {
            bail!(OutOfMemory, "all {} handles of this kind are in use; free some", free_list.used);
        }
        let bits = (number << 1 | 1) << (SLOT_BITS - 1 - number.ilog2()) & SLOT_MASK;
        let (segment, index) = Self::locate(bits);
        if index == 0 {
            let (mut slots, count) = (Vec::new(), number as usize);
            if slots.try_reserve_exact(count).is_err() {
                bail!(OutOfMemory, "there is no memory for more than {} handles", free_list.used);
            }
            slots.resize_with(count, || Slot {
                handle: AtomicU64::new(0),
                value: UnsafeCell::new(MaybeUninit::uninit()),
            });
            self.segments[segment].store(slots.leak().as_mut_ptr(), Ordering::Release);
        }
        free_list.used += 1;
        Ok(self.prefix | bits)
    }

    /// Gives back a handle that [`reserve`](Self::reserve) or [`Slot::empty`] returned.
    #[inline(never)]
    pub fn release_unused(&self, handle: u64) {
        self.free_list.lock().handles.push(handle);
    }

    /// # Safety
    /// `handle` is reserved in this table, and is used once.
    #[inline(always)]
    pub unsafe fn put(&self, handle: u64, value: T) {
        if let Some(slot) = self.slot(handle) {
            // SAFETY: the caller makes the same promise.
            unsafe { slot.fill(handle, value) };
        }
    }

    /// # Safety
    /// The calling thread is pinned for as long as it uses the result.
    #[inline(always)]
    pub unsafe fn get(&self, handle: u64) -> Option<&T> {
        let slot = self.live(handle)?;
        // SAFETY: the handle was live after the pin, so the value stays until the pin ends.
        Some(slot.value.with(|value| unsafe { (*value).assume_init_ref() }))
    }

    /// Makes `handle` invalid. Of any racing calls, one gets the slot.
    #[inline(always)]
    pub fn invalidate(&self, handle: u64) -> Option<&Slot<T>> {
        self.slot(handle).filter(|slot| {
            slot.handle.compare_exchange(handle, 0, Ordering::SeqCst, Ordering::Relaxed).is_ok()
        })
    }
}

impl<T> Slot<T> {
    /// # Safety
    /// `handle` is reserved for this slot, and is used once.
    #[inline(always)]
    pub unsafe fn fill(&self, handle: u64, value: T) {
        // SAFETY: the slot is empty, so nobody reads it.
        self.value.with_mut(|place| unsafe { place.cast::<T>().write(value) });
        self.handle.store(handle, Ordering::Release);
    }

    /// Drops the value. Returns the slot's next handle, reserved, unless its generations are used
    /// up.
    ///
    /// # Safety
    /// `handle` has been invalidated in this slot, no reader of it is left, and this is called
    /// once.
    #[inline(always)]
    pub unsafe fn empty(&self, handle: u64) -> Option<u64> {
        // In place, since a wide load of fields that were stored singly a moment ago would stall.
        // SAFETY: the caller promises that the value is there, and that no other thread uses it.
        self.value.with_mut(|value| unsafe { (*value).assume_init_drop() });
        (handle & GENERATION_MASK != GENERATION_MASK).then(|| handle + (1 << SLOT_BITS))
    }
}

#[cfg(all(test, not(feature = "loom")))]
mod tests {
    use super::*;

    #[test]
    fn a_table_whose_slots_are_all_used_refuses_more_until_one_is_freed() {
        let table = Table::<u8>::new(1, 0);
        let handle = table.reserve().unwrap();
        table.free_list.lock().used = 67_108_864;
        assert_eq!(table.reserve().unwrap_err().kind(), crate::ErrorKind::OutOfMemory);
        table.release_unused(handle);
        assert_eq!(table.reserve().unwrap(), handle);
    }

    #[test]
    fn a_slot_is_retired_before_a_handle_could_repeat() {
        let table = Table::new(1, 0);
        let last = table.reserve().unwrap() | GENERATION_MASK;
        for (handle, next) in [(last - (1 << SLOT_BITS), Some(last)), (last, None)] {
            // SAFETY: the slot is empty, and there is no other thread.
            unsafe {
                table.put(handle, 7);
                let slot = table.invalidate(handle).unwrap();
                assert!(table.invalidate(handle).is_none());
                assert_eq!(slot.empty(handle), next);
            }
        }
    }
}
