//! Reads many ranges of one file into memory, at the speed of the drive or of the page cache.
//!
//! `plan` splits the ranges into chunks. Chunks that are in the page cache are copied by all the
//! workers in parallel. Other (*cold*) chunks are read with direct I/O, with several reads always
//! in flight. `ring` is the staging memory for chunks that cannot be read straight to their
//! destination.
//!
//! A direct read that fails for any reason is repeated with `pread`, so all read errors are
//! reported from one place.

mod plan;
mod ring;

use std::sync::Arc;

pub use plan::Piece;
use plan::{CHUNK, Chunk};
pub use ring::{Pinned, Uploader};
use ring::{Ring, Slot};

use super::parallel::in_parallel;
use crate::backend::{OpenFile, Side};
use crate::error::{Error, Result};
use crate::log::log;
use crate::os::direct::DirectReads;
use crate::settings;
use crate::threads::workers::LoopOwner;

/// Reads smaller than this are not worth checking the page cache for, or pipelining.
pub const BULK: usize = 4 << 20;
/// The number of direct reads in flight. The ring has twice this many slots, so that it also holds
/// the chunks that are being delivered.
const READS_IN_FLIGHT: usize = 8;
/// The number of chunks that are classified together as cached or cold. Cached chunks are also
/// copied in batches of this size, with a progress report after each.
const WINDOW_CHUNKS: usize = (64 << 20) / CHUNK;

/// The ranges of one file that go to the host, or to one device.
pub struct Route<'a> {
    pub file: &'a OpenFile,
    /// The device whose driver uploads the bytes, if the host cannot address their destination.
    pub uploader: Option<Arc<dyn Uploader>>,
    pub pieces: Vec<Piece<'a>>,
}

pub fn direct_reads_allowed() -> Result<bool> {
    settings::DIRECT_READS.switch().map(|allowed| allowed.unwrap_or(true))
}

/// Reads the pieces of `route`, and calls `on_progress` with the size of each part that is done.
///
/// # Safety
/// Each piece's destination is valid for its size.
pub unsafe fn read(
    owner: &LoopOwner,
    route: Route<'_>,
    on_progress: &mut dyn FnMut(usize) -> Result<()>,
) -> Result<()> {
    let (file, chunks) = (route.file, plan::split_into_chunks(route.pieces));
    let is_bulk = chunks.iter().map(Chunk::requested_bytes).sum::<usize>() >= BULK;
    let may_go_direct = is_bulk && direct_reads_allowed()?;
    let ring = Ring::new(chunks.len().min(2 * READS_IN_FLIGHT), route.uploader)?;
    let mut reader = Reader { file, ring, owner, on_progress };
    let is_cold = |window: &[Chunk<'_>]| {
        let ranges: Vec<_> = window.iter().map(|chunk| chunk.range.clone()).collect();
        may_go_direct && !file.seems_cached(&ranges)
    };
    let window_is_cold: Vec<_> = chunks.chunks(WINDOW_CHUNKS).map(is_cold).collect();
    let mut rest = &chunks[..];
    for run in window_is_cold.chunk_by(PartialEq::eq) {
        let stretch;
        (stretch, rest) = rest.split_at(rest.len().min(run.len() * WINDOW_CHUNKS));
        if run[0] { reader.read_cold(stretch) } else { reader.read_cached(stretch) }?;
    }
    reader.ring.finish()
}

/// The state of one [`read`]. Its methods assume that the safety condition of [`read`] holds.
struct Reader<'a> {
    file: &'a OpenFile,
    ring: Ring,
    owner: &'a LoopOwner,
    on_progress: &'a mut dyn FnMut(usize) -> Result<()>,
}

/// A chunk that is being read or delivered.
struct PendingChunk<'a> {
    chunk: &'a Chunk<'a>,
    /// The chunk's staging memory. `None` if it is read straight to its destination.
    slot: Option<Slot>,
    /// Whether a direct read has succeeded. If not, the chunk still needs `pread`.
    is_read: bool,
}

impl Reader<'_> {
    fn read_cached(&mut self, chunks: &[Chunk<'_>]) -> Result<()> {
        let uploads = self.ring.uploads();
        for group in chunks.chunks(if uploads { READS_IN_FLIGHT } else { WINDOW_CHUNKS }) {
            let pending = |chunk| {
                let slot = uploads.then(|| self.ring.take()).transpose()?;
                Ok(PendingChunk { chunk, slot, is_read: false })
            };
            let batch = group.iter().map(pending).collect::<Result<Vec<_>>>()?;
            self.deliver(&batch)?;
        }
        Ok(())
    }

    fn read_cold(&mut self, chunks: &[Chunk<'_>]) -> Result<()> {
        let mut reads = match self.file.direct_reads(READS_IN_FLIGHT) {
            Ok(reads) => reads,
            Err(cause) => {
                log!(Info, "{cause}; reading through the page cache");
                return self.read_cached(chunks);
            }
        };
        // An entry for each submitted read, which becomes `None` when the read completes.
        let mut submitted: Vec<Option<PendingChunk<'_>>> = Vec::new();
        let mut completed = Vec::new();
        loop {
            while let Some(chunk) =
                chunks.get(submitted.len()).filter(|_| reads.pending() < READS_IN_FLIGHT)
            {
                submitted.push(Some(self.submit_read(&mut reads, submitted.len(), chunk)?));
            }
            // Submit the next reads first, so that the drive stays busy during delivery.
            let started = reads.submit(0);
            self.deliver(&completed)?;
            completed.clear();
            if reads.pending() == 0 {
                return Ok(());
            }
            if let Err(cause) = started.and_then(|()| reads.submit(1)) {
                log!(Info, "io_uring failed: {cause}; reading through the page cache");
                #[allow(clippy::drop_non_drop, reason = "only Linux has direct reads")]
                drop(reads);
                let rest = &chunks[submitted.len()..];
                self.deliver(&submitted.into_iter().flatten().collect::<Vec<_>>())?;
                return self.read_cached(rest);
            }
            while let Some((index, size)) = reads.collect() {
                completed.extend(submitted[index].take().map(|pending| {
                    let is_read =
                        pending.chunk.aligned().0 + size as u64 >= pending.chunk.range.end;
                    PendingChunk { is_read, ..pending }
                }));
            }
        }
    }

    fn submit_read<'a>(
        &mut self,
        reads: &mut DirectReads,
        read_index: usize,
        chunk: &'a Chunk<'a>,
    ) -> Result<PendingChunk<'a>> {
        let (start, slot) = match chunk.direct_destination() {
            Some(start) => (start, None),
            None => self.ring.take().map(|slot| (slot.0, Some(slot)))?,
        };
        let (offset, size) = chunk.aligned();
        // SAFETY: a slot or a direct destination has that size, and both outlive `reads`.
        unsafe { reads.push(read_index, offset, start, size as u32) }
            .map_err(|cause| Error::os("cannot queue a read", cause))?;
        Ok(PendingChunk { chunk, slot, is_read: false })
    }

    /// Copies or uploads each chunk to its destinations, after reading it if that is still needed.
    fn deliver(&mut self, batch: &[PendingChunk<'_>]) -> Result<()> {
        let (file, uploads) = (self.file, self.ring.uploads());
        let with_host_work: Vec<_> = batch
            .iter()
            .filter(|pending| !pending.is_read || (pending.slot.is_some() && !uploads))
            .collect();
        // SAFETY: the destinations are valid, and each chunk has its slot to itself.
        in_parallel(self.owner, with_host_work.len(), |index| unsafe {
            with_host_work[index].copy_on_host(file)
        })?;
        for pending in batch {
            if let Some(slot) = pending.slot {
                // SAFETY: as above.
                unsafe { self.ring.upload_and_free(slot, pending.chunk) }?;
            }
        }
        match batch.iter().map(|pending| pending.chunk.requested_bytes()).sum() {
            0 => Ok(()),
            bytes => (self.on_progress)(bytes),
        }
    }
}

impl PendingChunk<'_> {
    /// Puts each piece in its destination if that is host memory, and otherwise in the chunk's
    /// slot.
    ///
    /// # Safety
    /// The destinations and the slot are valid, and nothing else uses them.
    unsafe fn copy_on_host(&self, file: &OpenFile) -> Result<()> {
        for piece in &self.chunk.pieces {
            let in_slot = self.slot.map(|slot| self.chunk.locate(slot.0, piece.offset));
            // SAFETY: the piece fits both its destination and its place in the slot.
            unsafe {
                match (piece.destination, in_slot) {
                    (Side::Host(to), Some(from)) if self.is_read => {
                        to.copy_from_nonoverlapping(from, piece.size)
                    }
                    (Side::Host(to), _) | (_, Some(to)) if !self.is_read => {
                        file.read(piece.offset, to, piece.size)?
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
