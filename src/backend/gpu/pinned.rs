//! Host memory that a GPU can reach, and the record of which memory that is.
//!
//! Only a pinned range can be copied without blocking, and a driver registers a range only once,
//! so every such range of ours is on record.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex};

use super::api::{self, shared};
use super::{Context, call_in};
use crate::error::{Result, bail, error};
use crate::os::memory::page_size;
use crate::sync::locked;

/// The range of each live [`Pinned`], and what keeps it pinned.
#[derive(Default)]
pub struct Registry(Mutex<Vec<(Range<usize>, Arc<Pin>)>>);

impl Registry {
    pub fn covers(&self, start: *const u8, size: usize) -> bool {
        locked(&self.0)
            .iter()
            .any(|(range, _)| contains(range, &(start.addr()..start.addr() + size)))
    }
}

fn contains(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// What undoes a pinning, when its last user has gone.
struct Pin {
    start: usize,
    how: How,
    context: Arc<Context>,
}

#[derive(PartialEq)]
enum How {
    Allocated,
    Registered,
    /// The host has pinned it itself, or it has no bytes.
    Borrowed,
}

impl Drop for Pin {
    fn drop(&mut self) {
        let start = ptr::with_exposed_provenance_mut(self.start);
        // SAFETY: we pinned it in this way, and the runtime has seen its last use finish.
        let _ = unsafe {
            match self.how {
                How::Allocated => call_in!(self.context, host_free, start),
                How::Registered => call_in!(self.context, host_unregister, start),
                How::Borrowed => Ok(()),
            }
        };
    }
}

/// Pinned bytes, and where kernels see them.
pub struct Pinned {
    pub start: NonNull<u8>,
    pub address: u64,
    range: Range<usize>,
    context: Arc<Context>,
}

// SAFETY: the bytes are only reached through raw pointers, in the order that queues give.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub fn allocate(context: &Arc<Context>, size: usize) -> Result<Self> {
        let (mut start, size) = (ptr::null_mut(), size.max(1));
        // SAFETY: `start` is writable.
        unsafe {
            call_in!(context, host_allocate, &mut start, size, shared::HOST_PORTABLE_AND_MAPPED)
        }?;
        let start = NonNull::new(start)
            .ok_or_else(|| error!(OutOfMemory, "the driver gave no pinned memory"))?;
        Self::new(context, start, size, |_| Ok(Self::pin(context, start, How::Allocated)))
    }

    /// Pins the host's own bytes, unless they are pinned already.
    pub fn register(context: &Arc<Context>, start: NonNull<u8>, size: usize) -> Result<Self> {
        let wanted = start.addr().get()..start.addr().get() + size;
        Self::new(context, start, size, |ours| {
            if let Some((_, pin)) = ours.iter().find(|(range, _)| contains(range, &wanted)) {
                return Ok(pin.clone());
            }
            let how = if size == 0 { How::Borrowed } else { register(context, start, size)? };
            let page = page_size();
            let touches = |(range, pin): &(Range<usize>, Arc<Pin>)| {
                pin.how == How::Registered
                    && range.start / page <= (wanted.end - 1) / page
                    && wanted.start / page < range.end.div_ceil(page)
            };
            // SAFETY: the last byte is inside the range.
            let last = unsafe { start.add(size.saturating_sub(1)) };
            // Another buffer's registration may end before this buffer does.
            if how == How::Borrowed
                && size > 0
                && (ours.iter().any(touches) || device_address(context, last).is_err())
            {
                bail!(
                    Unsupported,
                    "the memory overlaps a range that is registered with the driver already; wrap the whole of it once, and take views"
                );
            }
            Ok(Self::pin(context, start, how))
        })
    }

    fn pin(context: &Arc<Context>, start: NonNull<u8>, how: How) -> Arc<Pin> {
        Arc::new(Pin { start: start.expose_provenance().get(), how, context: context.clone() })
    }

    fn new(
        context: &Arc<Context>,
        start: NonNull<u8>,
        size: usize,
        pin: impl FnOnce(&[(Range<usize>, Arc<Pin>)]) -> Result<Arc<Pin>>,
    ) -> Result<Self> {
        let mut ours = locked(&context.driver.pinned.0);
        let (pin, range) = (pin(&ours)?, start.addr().get()..start.addr().get() + size);
        let address = if size == 0 { 0 } else { device_address(context, start)? };
        ours.push((range.clone(), pin));
        Ok(Self { start, address, range, context: context.clone() })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // Under the lock, so that nobody finds the range gone from here but still registered.
        let mut ours = locked(&self.context.driver.pinned.0);
        ours.iter()
            .position(|(range, _)| *range == self.range)
            .map(|index| ours.swap_remove(index));
    }
}

fn register(context: &Context, start: NonNull<u8>, size: usize) -> Result<How> {
    let (entered, function) = (context.enter()?, context.driver.api.host_register);
    // SAFETY: the host keeps the bytes valid until it is told that they are released.
    let attempt = |flags| unsafe {
        (function.call)(start.as_ptr(), size, shared::HOST_PORTABLE_AND_MAPPED | flags)
    };
    match attempt(0) {
        0 => Ok(How::Registered),
        shared::ALREADY_REGISTERED => Ok(How::Borrowed),
        // What the driver allocated is refused in other words.
        _ if device_address(context, start).is_ok() => Ok(How::Borrowed),
        // So are pages that the host itself cannot write.
        _ if attempt(shared::HOST_REGISTER_READ_ONLY) == 0 => Ok(How::Registered),
        code => Err(api::failure(entered.vendor, function.name, code)),
    }
}

fn device_address(context: &Context, start: NonNull<u8>) -> Result<u64> {
    let mut address = 0;
    // SAFETY: `address` is writable, and the driver only looks the pointer up.
    unsafe { call_in!(context, host_address, &mut address, start.as_ptr(), 0) }.map(|()| address)
}
