//! Moves pageable host memory to and from a GPU through a small ring of pinned buffers.
//!
//! A transfer is split into chunks. While the GPU transfers one chunk, the CPU copies the next.
//! There are several rings, called lanes, so that threads can transfer in parallel: one core's
//! `memcpy` is slower than the bus.

use std::sync::{Arc, Mutex, MutexGuard};

use super::context::{Context, call_in};
use super::event::Event;
use super::pinned::Pinned;
use super::raw_stream::RawStream;
use crate::error::Result;
use crate::threads::sync::locked;

const LANES: usize = 4;
/// The number of buffers in a lane's ring, and the size of each.
const SLOTS: usize = 2;
const SLOT_SIZE: usize = 1 << 20;

/// The staging buffers of one open device.
pub struct Staging {
    /// Each lane is created on first use.
    lanes: [Mutex<Option<Lane>>; LANES],
    pub context: Arc<Context>,
}

/// A ring of pinned buffers, with the stream that transfers them.
struct Lane {
    /// For each slot, an event recorded after its latest transfer.
    done: [Event; SLOTS],
    stream: Arc<RawStream>,
    ring: Pinned,
}

impl Lane {
    fn new(context: &Arc<Context>) -> Result<Self> {
        let stream = RawStream::create(context)?;
        let done = [Event::create(&stream, false)?, Event::create(&stream, false)?];
        Ok(Self { done, stream, ring: Pinned::allocate(context, SLOTS * SLOT_SIZE)? })
    }

    /// Returns the slot, the offset and the length of chunk `index` of a transfer of `size` bytes.
    fn chunk(&self, index: usize, size: usize) -> (*mut u8, usize, usize) {
        let slot = self.ring.start.as_ptr().wrapping_add(index % SLOTS * SLOT_SIZE);
        let offset = index * SLOT_SIZE;
        (slot, offset, (size - offset).min(SLOT_SIZE))
    }
}

impl Staging {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { lanes: Default::default(), context: context.clone() }
    }

    /// Runs `work` on a lane. Waits for the transfers that it started, even if it fails.
    fn with_lane(&self, work: impl FnOnce(&Lane) -> Result<()>) -> Result<()> {
        let free = self.lanes.iter().find_map(|lane| lane.try_lock().ok());
        let mut lane: MutexGuard<'_, _> = free.unwrap_or_else(|| locked(&self.lanes[0]));
        let _guard = self.context.enter()?;
        let lane = match &mut *lane {
            Some(lane) => lane,
            empty => empty.insert(Lane::new(&self.context)?),
        };
        work(lane).and(lane.stream.finish())
    }

    /// # Safety
    /// Both ranges are valid for `size` bytes.
    pub unsafe fn upload(&self, destination: u64, source: *const u8, size: usize) -> Result<()> {
        self.with_lane(|lane| {
            (0..size.div_ceil(SLOT_SIZE)).try_for_each(|index| {
                let (slot, offset, length) = lane.chunk(index, size);
                let (to, done) = (destination + offset as u64, &lane.done[index % SLOTS]);
                if index >= SLOTS {
                    done.wait()?;
                }
                // SAFETY: the chunk is inside both ranges, and the slot's last transfer is done.
                unsafe {
                    slot.copy_from_nonoverlapping(source.add(offset), length);
                    call_in!(self.context, upload(to, slot.cast(), length, lane.stream.handle))?;
                }
                done.record()
            })
        })
    }

    /// # Safety
    /// Both ranges are valid for `size` bytes.
    pub unsafe fn download(&self, destination: *mut u8, source: u64, size: usize) -> Result<()> {
        let chunks = size.div_ceil(SLOT_SIZE);
        self.with_lane(|lane| {
            let start = |index| {
                let (slot, offset, length) = lane.chunk(index, size);
                let (from, stream) = (source + offset as u64, lane.stream.handle);
                // SAFETY: the chunk is inside the source, and the slot has been emptied.
                unsafe { call_in!(self.context, download(slot.cast(), from, length, stream)) }?;
                lane.done[index % SLOTS].record()
            };
            (0..chunks.min(SLOTS)).try_for_each(start)?;
            (0..chunks).try_for_each(|index| {
                let (slot, offset, length) = lane.chunk(index, size);
                lane.done[index % SLOTS].wait()?;
                // SAFETY: the chunk is inside the destination, and its transfer is done.
                unsafe { destination.add(offset).copy_from_nonoverlapping(slot, length) };
                if index + SLOTS < chunks { start(index + SLOTS) } else { Ok(()) }
            })
        })
    }

    /// Fills device memory with zeros.
    ///
    /// # Safety
    /// The range is valid.
    pub unsafe fn clear(&self, address: u64, size: usize) -> Result<()> {
        // SAFETY: the caller guarantees the range.
        self.with_lane(|lane| unsafe {
            call_in!(self.context, fill_8(address, 0, size, lane.stream.handle))
        })
    }
}
