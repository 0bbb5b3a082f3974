//! Copies and fills between any two kinds of memory, built from the reads and writes that every
//! backend supplies. An `owner` parameter is the queue that the work belongs to. Its waiting
//! threads may help, and its limit on threads applies.

use std::ops::Range;
use std::ptr;

use super::Buffer;
use super::file_reader::{self, BULK, Piece, Route};
use super::parallel::in_parallel;
use crate::backend::{DriverStream, Pattern, Side};
use crate::error::{Result, bail, error};
use crate::os::memory::HUGE_PAGE;
use crate::threads::workers::{self, LoopOwner};

/// Large transfers are split between threads in pieces of this size. With smaller pieces, two
/// threads could fault on the same huge page, and each would clear a page for it.
const PIECE_BYTES: usize = HUGE_PAGE;
/// The size of the host buffer through which a copy between two devices passes.
const STAGING_BYTES: usize = 4 << 20;

/// A checked copy or fill, as queues and graphs hold it.
#[derive(Clone)]
pub struct Transfer {
    pub destination: Buffer,
    pub source: Source,
}

#[derive(Clone)]
pub enum Source {
    Buffer(Buffer),
    Pattern(Pattern),
}

impl Transfer {
    pub fn copy(destination: &Buffer, source: &Buffer) -> Result<Self> {
        if destination.size != source.size {
            bail!(
                InvalidArgument,
                "cannot copy {} bytes to a buffer of {}; take views of the same size",
                source.size,
                destination.size
            );
        }
        destination.check_writable()?;
        destination.check_whole_elements().and(source.check_whole_elements())?;
        Ok(Self { destination: destination.clone(), source: Source::Buffer(source.clone()) })
    }

    pub fn fill(destination: &Buffer, pattern: &[u8]) -> Result<Self> {
        let length = pattern.len();
        if !matches!(length, 1 | 2 | 4 | 8 | 16) {
            bail!(InvalidArgument, "a fill pattern has 1, 2, 4, 8 or 16 bytes, not {length}");
        }
        if !destination.size.is_multiple_of(length) {
            bail!(
                InvalidArgument,
                "{} bytes are not a whole number of {length}-byte patterns",
                destination.size
            );
        }
        destination.check_writable().and(destination.check_whole_elements())?;
        let pattern = Pattern { bytes: std::array::from_fn(|at| pattern[at % length]), length };
        Ok(Self { destination: destination.clone(), source: Source::Pattern(pattern) })
    }

    pub fn source_buffer(&self) -> Option<&Buffer> {
        match &self.source {
            Source::Buffer(buffer) => Some(buffer),
            Source::Pattern(_) => None,
        }
    }

    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        [&self.destination].into_iter().chain(self.source_buffer())
    }

    /// Fails if either buffer is the placeholder of a graph's parameter.
    pub fn check_no_parameters(&self) -> Result<()> {
        self.buffers().try_for_each(|buffer| buffer.memory().map(drop))
    }

    /// Whether the driver can run this transfer on `stream`, in order with the stream's other work.
    pub fn suits(&self, stream: &dyn DriverStream) -> bool {
        let (Ok(destination), size @ 1..) = (self.destination.side(), self.destination.size) else {
            return false;
        };
        match &self.source {
            Source::Buffer(source) => {
                source.side().is_ok_and(|source| stream.can_copy(destination, source, size))
            }
            Source::Pattern(pattern) => stream.can_fill(destination, pattern),
        }
    }

    /// Submits the transfer to a driver's stream.
    ///
    /// # Safety
    /// [`suits`](Self::suits) must be true of `stream`, and the buffers must stay alive until the
    /// stream has finished the transfer.
    pub unsafe fn start(&self, stream: &dyn DriverStream) -> Result<()> {
        let (destination, size) = (self.destination.side()?, self.destination.size);
        // SAFETY: both buffers are `size` bytes long, and the caller keeps them alive.
        unsafe {
            match &self.source {
                Source::Buffer(source) => stream.copy(destination, source.side()?, size),
                Source::Pattern(pattern) => stream.fill(destination, size, pattern),
            }
        }
    }

    /// The transfer as a job for the file reader, if it copies from a file to memory.
    pub(super) fn file_route(&self) -> Option<Route<'_>> {
        let (destination, source) = (&self.destination, self.source_buffer()?);
        let (file, to) = (source.memory().ok()?.file()?, destination.side().ok()?);
        let uploader = match to {
            _ if destination.place_in_file().is_some() => return None,
            Side::Host(_) => None,
            Side::Device(memory, _) if memory.image().is_none() => {
                Some(destination.block.device.clone().uploader()?)
            }
            _ => return None,
        };
        let pieces =
            vec![Piece { offset: source.offset as u64, size: source.size, destination: to }];
        Some(Route { file, uploader, pieces })
    }

    /// Runs the transfer on the host and waits for it. Worker threads may share the work.
    pub fn run(&self, owner: &LoopOwner) -> Result<()> {
        let (destination, size) = (self.destination.side()?, self.destination.size);
        // SAFETY: both buffers are alive and `size` bytes long.
        unsafe {
            let source = match &self.source {
                Source::Buffer(source) => source,
                Source::Pattern(pattern) => return fill(owner, destination, size, pattern),
            };
            let has_rows =
                |it: &Buffer| it.image_storage().is_some() && it.dense_storage().is_none();
            if self.buffers().any(has_rows) && self.destination.overlaps(source) {
                return copy_through_temporary(owner, destination, source.side()?, size);
            }
            // Two opens or mappings of one file can overlap without their addresses showing it.
            if let Some(((file, to), (source_file, from))) =
                self.destination.place_in_file().zip(source.place_in_file())
                && file == source_file
                && to.abs_diff(from) < size
            {
                return copy_staged(destination, source.side()?, size, to > from);
            }
            match (size >= BULK).then(|| self.file_route()).flatten() {
                Some(route) => file_reader::read(owner, route, &mut |_| Ok(())),
                None => copy(owner, destination, source.side()?, size),
            }
        }
    }
}

/// Copies between any two kinds of memory. The ranges may overlap, as in `memmove`.
///
/// # Safety
/// Both sides are valid for `size` bytes.
pub unsafe fn copy(
    owner: &LoopOwner,
    destination: Side<'_>,
    source: Side<'_>,
    size: usize,
) -> Result<()> {
    if let (Side::Host(_), Side::Device(memory, offset), BULK..) = (destination, source, size)
        && let Some(file) = memory.file()
    {
        let pieces = vec![Piece { offset: offset as u64, size, destination }];
        // SAFETY: the caller promises that the destination is valid.
        return unsafe {
            file_reader::read(owner, Route { file, uploader: None, pieces }, &mut |_| Ok(()))
        };
    }
    if is_in_image(destination, source, size) || is_in_image(source, destination, size) {
        // SAFETY: the caller makes the same promise.
        return unsafe { copy_through_temporary(owner, destination, source, size) };
    }
    let addresses = host_address(destination).zip(host_address(source));
    let overlap = addresses.filter(|&(to, from)| to.abs_diff(from) < size);
    // SAFETY: every range is within the `size` bytes that the caller promises are valid.
    unsafe {
        match (destination, source, overlap) {
            (Side::Host(_), Side::Host(_), Some(_)) => copy_piece(destination, source, size),
            (_, _, Some((to, from))) => copy_staged(destination, source, size, to > from),
            (Side::Device(..), Side::Device(..), _) => copy_piece(destination, source, size),
            _ => in_pieces(owner, size, |range| {
                copy_piece(destination.skip(range.start), source.skip(range.start), range.len())
            }),
        }
    }
}

/// Whether `host` is `size` bytes of host memory that overlap the storage of `image`.
fn is_in_image(host: Side<'_>, image: Side<'_>, size: usize) -> bool {
    let (Side::Host(host), Side::Device(memory, _)) = (host, image) else { return false };
    memory.host_storage().is_some_and(|it| host.addr() < it.end && it.start < host.addr() + size)
}

/// Reads all of the source before it writes anything. Where an image overlaps the other side, the
/// distance between the sides changes with each row, so neither direction of copying is safe.
///
/// # Safety
/// Both sides are valid for `size` bytes.
unsafe fn copy_through_temporary(
    owner: &LoopOwner,
    destination: Side<'_>,
    source: Side<'_>,
    size: usize,
) -> Result<()> {
    let mut temporary = Vec::<u8>::new();
    temporary.try_reserve_exact(size).map_err(|_| {
        error!(OutOfMemory, "cannot allocate {size} bytes to copy an image that overlaps the other side; copy to separate memory")
    })?;
    let middle = Side::Host(temporary.as_mut_ptr());
    // SAFETY: the temporary has room for `size` bytes, and the first copy sets them all.
    unsafe {
        copy(owner, middle, source, size).and_then(|()| copy(owner, destination, middle, size))
    }
}

fn host_address(side: Side<'_>) -> Option<usize> {
    match side {
        Side::Host(start) => Some(start.addr()),
        Side::Device(memory, offset) => Some(memory.host()?.addr().get() + offset),
    }
}

/// Copies on this thread alone.
///
/// # Safety
/// Both sides are valid for `size` bytes.
unsafe fn copy_piece(destination: Side<'_>, source: Side<'_>, size: usize) -> Result<()> {
    // SAFETY: the caller makes the same promise.
    unsafe {
        match (destination, source) {
            (Side::Host(to), Side::Host(from)) => {
                ptr::copy(from, to, size);
                Ok(())
            }
            (Side::Host(to), Side::Device(memory, offset)) => memory.read(offset, to, size),
            (Side::Device(memory, offset), Side::Host(from)) => memory.write(offset, from, size),
            (Side::Device(to_memory, to), Side::Device(from_memory, from)) => {
                // Two adopted pointers can overlap, so addresses decide the direction, not offsets.
                let [to, from] = [(to_memory, to), (from_memory, from)]
                    .map(|(memory, offset)| memory.address().unwrap_or(0) + offset as u64);
                copy_staged(destination, source, size, to > from)
            }
        }
    }
}

/// Copies through a staging buffer on the host. If the ranges overlap and the destination is
/// higher, `backwards` must be true.
///
/// # Safety
/// Both sides are valid for `size` bytes.
unsafe fn copy_staged(
    destination: Side<'_>,
    source: Side<'_>,
    size: usize,
    backwards: bool,
) -> Result<()> {
    let mut staging = Vec::<u8>::with_capacity(size.min(STAGING_BYTES));
    let (staging_side, pieces) = (Side::Host(staging.as_mut_ptr()), size.div_ceil(STAGING_BYTES));
    for piece in 0..pieces {
        let start = STAGING_BYTES * if backwards { pieces - 1 - piece } else { piece };
        let length = (size - start).min(STAGING_BYTES);
        // SAFETY: the piece is inside both ranges and fits the staging area.
        unsafe {
            copy_piece(staging_side, source.skip(start), length)?;
            copy_piece(destination.skip(start), staging_side, length)?;
        }
    }
    Ok(())
}

/// # Safety
/// The destination is valid for `size` bytes.
pub unsafe fn fill(
    owner: &LoopOwner,
    destination: Side<'_>,
    size: usize,
    pattern: &Pattern,
) -> Result<()> {
    let Side::Host(_) = destination else {
        let block = pattern.bytes.repeat(size.min(STAGING_BYTES).div_ceil(16));
        let source = Side::Host(block.as_ptr().cast_mut());
        // SAFETY: each piece is inside the destination, and no longer than the block.
        let write = |start| unsafe {
            copy(owner, destination.skip(start), source, (size - start).min(STAGING_BYTES))
        };
        return (0..size).step_by(STAGING_BYTES).try_for_each(write);
    };
    in_pieces(owner, size, |range| {
        if let Side::Host(start) = destination.skip(range.start) {
            // SAFETY: the range is inside the destination, and starts at a whole pattern.
            unsafe { fill_host(start, range.len(), pattern) };
        }
        Ok(())
    })
}

/// # Safety
/// `start` is writable for `size` bytes.
unsafe fn fill_host(start: *mut u8, size: usize, Pattern { bytes, .. }: &Pattern) {
    // SAFETY: every write ends at or before `size`.
    unsafe {
        if bytes.iter().all(|&byte| byte == bytes[0]) {
            return start.write_bytes(bytes[0], size);
        }
        (0..size / 16).for_each(|index| start.cast::<[u8; 16]>().add(index).write(*bytes));
        start.add(size - size % 16).copy_from(bytes.as_ptr(), size % 16);
    }
}

/// Calls `work` on ranges that cover `0..size`, in parallel if `size` is large enough to benefit.
fn in_pieces(
    owner: &LoopOwner,
    size: usize,
    work: impl Fn(Range<usize>) -> Result<()> + Sync,
) -> Result<()> {
    if size < 2 * PIECE_BYTES || !workers::get().has_started() {
        return work(0..size);
    }
    in_parallel(owner, size.div_ceil(PIECE_BYTES), |piece| {
        work(piece * PIECE_BYTES..size.min((piece + 1) * PIECE_BYTES))
    })
}
