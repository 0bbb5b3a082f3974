//! A fixed ring of staging slots. They are ordinary memory when the destination is on the host.
//! When a driver uploads the bytes, the slots are pinned memory, so that some slots are uploaded
//! while the file is read into others.

use std::any::Any;
use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::Arc;

use super::plan::{CHUNK, Chunk};
use crate::backend::{DriverStream, Marker, Side, Stream};
use crate::error::{Error, Result, error};
use crate::os::direct::ALIGNMENT;
use crate::os::memory::HugePages;

/// Room for one chunk, aligned for a direct read.
#[derive(Clone, Copy)]
pub struct Slot(pub *mut u8);

// SAFETY: only the thread that has the slot's chunk touches its bytes.
unsafe impl Sync for Slot {}

pub struct Ring {
    /// The free slots, oldest first. A marker means that an upload from the slot may still be in
    /// flight.
    free: VecDeque<(Slot, Option<Arc<dyn Marker>>)>,
    memory: Storage,
}

enum Storage {
    Plain { _pages: HugePages },
    Pinned(Pinned),
}

/// A device whose driver uploads the bytes that are read.
pub trait Uploader {
    /// Gives `size` bytes of pinned memory, and a new stream.
    fn pin(self: Arc<Self>, size: usize) -> Result<Pinned>;
}

pub struct Pinned {
    pub start: NonNull<u8>,
    pub stream: Box<dyn Stream>,
    /// Keeps the memory alive.
    pub _owner: Box<dyn Any>,
}

impl Ring {
    pub fn new(slots: usize, uploader: Option<Arc<dyn Uploader>>) -> Result<Self> {
        let size = slots * CHUNK;
        let (start, memory) = match uploader {
            None => {
                let pages = HugePages::new(size).map_err(|cause| {
                    Error::os("cannot allocate staging memory for the load", cause)
                })?;
                (pages.start(), Storage::Plain { _pages: pages })
            }
            Some(device) => {
                let pinned = device.pin(size + ALIGNMENT)?;
                (pinned.start, Storage::Pinned(pinned))
            }
        };
        let start = start.as_ptr().wrapping_add(start.align_offset(ALIGNMENT));
        let free =
            (0..slots).map(|index| (Slot(start.wrapping_add(index * CHUNK)), None)).collect();
        Ok(Self { free, memory })
    }

    fn driver(&self) -> Option<&dyn DriverStream> {
        match &self.memory {
            Storage::Plain { .. } => None,
            Storage::Pinned(pinned) => pinned.stream.driver(),
        }
    }

    /// Whether the destination is a driver's memory, in which case every chunk needs a slot.
    pub fn uploads(&self) -> bool {
        self.driver().is_some()
    }

    /// Takes the slot that has been free the longest, after waiting for its upload.
    pub fn take(&mut self) -> Result<Slot> {
        let (slot, upload) =
            self.free.pop_front().ok_or_else(|| error!(Internal, "a load ran out of slots"))?;
        upload.map_or(Ok(()), |upload| upload.wait()).map(|()| slot)
    }

    /// Starts any uploads of the pieces of `chunk` from `slot`, and returns the slot to the ring.
    ///
    /// # Safety
    /// The pieces' destinations stay valid until [`finish`](Self::finish) or the drop.
    pub unsafe fn upload_and_free(&mut self, slot: Slot, chunk: &Chunk<'_>) -> Result<()> {
        let upload = |driver: &dyn DriverStream| {
            for piece in &chunk.pieces {
                let source = Side::Host(chunk.locate(slot.0, piece.offset));
                // SAFETY: the piece is in the slot, which is not reused before the marker.
                unsafe { driver.copy(piece.destination, source, piece.size) }?;
            }
            driver.marker(false)
        };
        let upload = self.driver().map(upload).transpose()?;
        self.free.push_back((slot, upload));
        Ok(())
    }

    /// Waits for the uploads.
    pub fn finish(&self) -> Result<()> {
        self.driver().map_or(Ok(()), DriverStream::finish)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}
