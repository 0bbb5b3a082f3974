//! Asynchronous copies and fills. Pinned memory is touched only when the work runs.

use std::sync::Arc;

use crate::abi::Handle;
use crate::block::Block;
use crate::scheduler::{self, Work};
use crate::state::{Guard, Machine, lock};
use crate::status::{INVALID_VALUE, Result};
use crate::{refuse, require};

/// Pageable uploads up to this size are staged and return early; larger ones block.
const STAGING_LIMIT: usize = 64 << 10;

/// One end of a transfer, checked to hold all of its bytes.
pub(crate) enum Place {
    Block(Arc<Block>, usize),
    /// The caller's own memory. The call blocks until the transfer is done.
    Pageable(usize),
    /// A copy of a small pageable source, taken when the transfer was queued.
    Staged(Vec<u8>),
}

impl Place {
    fn bytes(&self, size: usize) -> *mut u8 {
        match self {
            Self::Block(block, offset) => block.bytes(*offset, size),
            Self::Pageable(address) => *address as *mut u8,
            Self::Staged(bytes) => bytes.as_ptr().cast_mut(),
        }
    }

    fn block(&self) -> Option<&Arc<Block>> {
        if let Self::Block(block, _) = self { Some(block) } else { None }
    }
}

pub(crate) struct Transfer {
    to: Place,
    from: Source,
    size: usize,
}

enum Source {
    Place(Place),
    Pattern(Vec<u8>),
}

impl Transfer {
    pub fn run(&self) {
        let to = self.to.bytes(self.size);
        match &self.from {
            // SAFETY: both places hold `size` bytes, and stay alive until the job is done.
            Source::Place(from) => unsafe { to.copy_from(from.bytes(self.size), self.size) },
            // SAFETY: the place holds `size` bytes, which is at least one pattern.
            Source::Pattern(pattern) => unsafe {
                to.copy_from(pattern.as_ptr(), pattern.len());
                // Double the filled part until it covers the range.
                let mut done = pattern.len();
                while done < self.size {
                    let more = done.min(self.size - done);
                    to.add(done).copy_from(to, more);
                    done += more;
                }
            },
        }
    }

    pub fn blocks(&self) -> Vec<Arc<Block>> {
        let from = if let Source::Place(from) = &self.from { from.block() } else { None };
        self.to.block().into_iter().chain(from).cloned().collect()
    }
}

impl Machine {
    fn device_place(&mut self, context: Handle, address: u64, size: usize) -> Result<Place> {
        let Some((block, offset)) = self.address_space.find(address, size) else {
            let message = format!("{size} bytes at {address:#x} are not inside a live allocation");
            return Err(refuse(INVALID_VALUE, message));
        };
        require!(
            block.is_reachable_from(context, &self.contexts[&context].peers),
            INVALID_VALUE,
            "context {context} has no access to {address:#x}, which belongs to {}",
            block.context
        );
        let is_mapped = block.permits(context, offset..offset + size, false);
        require!(is_mapped, INVALID_VALUE, "{size} bytes at {address:#x} are not all accessible");
        Ok(Place::Block(block.clone(), offset))
    }

    fn host_place(&self, context: Handle, host: usize, size: usize) -> Result<Place> {
        let on_host = host != 0 && !self.address_space.is_device_address(host as u64);
        require!(on_host, INVALID_VALUE, "{host:#x} is not a host address");
        match self
            .address_space
            .find_host(host, 1)
            .filter(|block| block.is_reachable_from(context, &[]))
        {
            Some(block) => {
                let offset = host - block.host;
                require!(size <= block.size - offset, INVALID_VALUE, "the range is partly pinned");
                Ok(Place::Block(block.clone(), offset))
            }
            None => Ok(Place::Pageable(host)),
        }
    }

    fn peer_place(&mut self, (context, address): (Handle, u64), size: usize) -> Result<Place> {
        self.require_no_fault(context)?;
        let place = self.device_place(context, address, size)?;
        let foreign = |block: &Arc<Block>| !block.is_host() && block.context != context;
        require!(
            !place.block().is_some_and(foreign),
            INVALID_VALUE,
            "{address:#x} belongs to a peer's context"
        );
        Ok(place)
    }
}

/// Checks the stream. Unless `size` is zero, queues a transfer to the destination and from the
/// source that `ends` returns.
fn transfer(
    stream: Handle,
    size: usize,
    ends: impl FnOnce(&mut Guard, Handle) -> Result<(Place, Source)>,
) -> Result {
    let mut machine = lock()?;
    let (stream, context) = machine.find_stream(stream)?;
    machine.require_owner(context)?;
    if size == 0 {
        return Ok(());
    }
    let (to, from) = ends(&mut machine, context)?;
    if let Place::Block(block, at) = &to {
        let is_writable = block.permits(context, *at..at + size, true);
        require!(is_writable, INVALID_VALUE, "the destination is read-only");
    }
    if let (Place::Block(a, at), Source::Place(Place::Block(b, from))) = (&to, &from) {
        let overlap = Arc::ptr_eq(a, b) && at.abs_diff(*from) < size;
        require!(!overlap, INVALID_VALUE, "the source and the destination overlap");
    }
    let must_wait =
        matches!((&to, &from), (Place::Pageable(_), _) | (_, Source::Place(Place::Pageable(_))));
    let point = machine.submit(stream, Work::Transfer(Transfer { to, from, size }), None);
    if must_wait {
        return scheduler::wait(machine, point).require_no_fault(context).map(drop);
    }
    scheduler::throttle(machine, point);
    Ok(())
}

/// Copies from host to device.
///
/// # Safety
/// `from` must hold `size` bytes until the call returns or, if it is pinned, the copy is done.
pub unsafe fn upload(to: u64, from: *const u8, size: usize, stream: Handle) -> Result {
    transfer(stream, size, |machine, context| {
        let to = machine.device_place(context, to, size)?;
        let from = match machine.host_place(context, from as usize, size)? {
            Place::Pageable(_) if size <= STAGING_LIMIT => {
                // SAFETY: guaranteed by the caller.
                Place::Staged(unsafe { std::slice::from_raw_parts(from, size) }.to_vec())
            }
            place => place,
        };
        Ok((to, Source::Place(from)))
    })
}

/// Copies from device to host.
///
/// # Safety
/// `to` must hold `size` bytes until the call returns or, if it is pinned, the copy is done.
pub unsafe fn download(to: *mut u8, from: u64, size: usize, stream: Handle) -> Result {
    transfer(stream, size, |machine, context| {
        let from = machine.device_place(context, from, size)?;
        Ok((machine.host_place(context, to as usize, size)?, Source::Place(from)))
    })
}

/// Copies between addresses that the stream's context can reach.
pub fn copy(to: u64, from: u64, size: usize, stream: Handle) -> Result {
    transfer(stream, size, |machine, context| {
        let from = machine.device_place(context, from, size)?;
        Ok((machine.device_place(context, to, size)?, Source::Place(from)))
    })
}

/// Copies between contexts, with or without peer access. It is ordered only in `stream`.
pub fn copy_peer(to: (Handle, u64), from: (Handle, u64), size: usize, stream: Handle) -> Result {
    transfer(stream, size, |machine, _| {
        Ok((machine.peer_place(to, size)?, Source::Place(machine.peer_place(from, size)?)))
    })
}

/// Writes `count` copies of `pattern`.
pub fn fill(to: u64, pattern: &[u8], count: usize, stream: Handle) -> Result {
    let (width, size) = (pattern.len() as u64, count.saturating_mul(pattern.len()));
    transfer(stream, size, |machine, context| {
        require!(to.is_multiple_of(width), INVALID_VALUE, "{to:#x} is not aligned to {width}");
        Ok((machine.device_place(context, to, size)?, Source::Pattern(pattern.to_vec())))
    })
}
