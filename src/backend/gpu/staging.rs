//! Moves pageable memory to and from a GPU through a bounded ring of pinned buffers.
//!
//! While the GPU transfers one buffer, the host copies the next. Each thread that transfers has a
//! lane of its own, since one core's `memcpy` is slower than the bus.

use std::sync::{Arc, Mutex, MutexGuard};

use super::event::Event;
use super::pinned::Pinned;
use super::stream::GpuStream;
use super::{Context, call_in};
use crate::backend::DriverStream;
use crate::error::Result;
use crate::threads::sync::locked;

const LANES: usize = 4;
const SLOTS: usize = 2;
const SLOT_SIZE: usize = 1 << 20;

pub struct Staging {
    /// Each is made when it is first needed.
    lanes: [Mutex<Option<Lane>>; LANES],
    context: Arc<Context>,
}

struct Lane {
    /// For each slot, the end of its last transfer.
    done: [Event; SLOTS],
    stream: GpuStream,
    ring: Pinned,
}

impl Lane {
    fn new(context: &Arc<Context>) -> Result<Self> {
        let stream = GpuStream::create(context)?;
        let done = [Event::create(&stream.raw, false)?, Event::create(&stream.raw, false)?];
        Ok(Self { done, stream, ring: Pinned::allocate(context, SLOTS * SLOT_SIZE)? })
    }

    /// The slot, the offset and the length of piece `index` of a transfer of `size` bytes.
    fn piece(&self, index: usize, size: usize) -> (*mut u8, usize, usize) {
        let offset = index * SLOT_SIZE;
        (
            self.ring.start.as_ptr().wrapping_add(index % SLOTS * SLOT_SIZE),
            offset,
            (size - offset).min(SLOT_SIZE),
        )
    }
}

impl Staging {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { lanes: Default::default(), context: context.clone() }
    }

    /// Runs `work` on a lane, and waits for all that it started even if it fails.
    fn with_lane(&self, work: impl FnOnce(&Lane) -> Result<()>) -> Result<()> {
        let free = self.lanes.iter().find_map(|lane| lane.try_lock().ok());
        let mut lane: MutexGuard<'_, _> = free.unwrap_or_else(|| locked(&self.lanes[0]));
        let _entered = self.context.enter()?;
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
                let ((slot, offset, length), done) =
                    (lane.piece(index, size), &lane.done[index % SLOTS]);
                if index >= SLOTS {
                    done.wait()?;
                }
                // SAFETY: the piece is inside both ranges, and the slot's last transfer is done.
                unsafe {
                    slot.copy_from_nonoverlapping(source.add(offset), length);
                    call_in!(
                        self.context,
                        upload,
                        destination + offset as u64,
                        slot,
                        length,
                        lane.stream.raw.handle()
                    )?;
                }
                done.record()
            })
        })
    }

    /// # Safety
    /// Both ranges are valid for `size` bytes.
    pub unsafe fn download(&self, destination: *mut u8, source: u64, size: usize) -> Result<()> {
        let pieces = size.div_ceil(SLOT_SIZE);
        self.with_lane(|lane| {
            let start = |index| {
                let (slot, offset, length) = lane.piece(index, size);
                // SAFETY: the piece is inside the source, and the slot has been emptied.
                unsafe {
                    call_in!(
                        self.context,
                        download,
                        slot,
                        source + offset as u64,
                        length,
                        lane.stream.raw.handle()
                    )
                }?;
                lane.done[index % SLOTS].record()
            };
            (0..pieces.min(SLOTS)).try_for_each(start)?;
            (0..pieces).try_for_each(|index| {
                let (slot, offset, length) = lane.piece(index, size);
                lane.done[index % SLOTS].wait()?;
                // SAFETY: the piece is inside the destination, and has arrived.
                unsafe { destination.add(offset).copy_from_nonoverlapping(slot, length) };
                if index + SLOTS < pieces { start(index + SLOTS) } else { Ok(()) }
            })
        })
    }

    /// # Safety
    /// The range is valid.
    pub unsafe fn clear(&self, address: u64, size: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.with_lane(|lane| unsafe {
            call_in!(self.context, fill_8, address, 0, size, lane.stream.raw.handle())
        })
    }
}
