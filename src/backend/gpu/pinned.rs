//! Pinned host memory, which a GPU can access directly. It is either allocated from the driver, or
//! is the application's memory registered with the driver.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::api::Status;
use super::call::{failure, status_of};
use super::context::{Context, call_in};
use super::pin_registry::{Origin, PinRegistry};
use super::vendor::Access;
use crate::error::{Error, Result, error};
use crate::os::memory::page_size;
use crate::threads::sync::locked;

/// A reference to pinned memory, which stays pinned at least until this is dropped.
pub struct Pinned {
    pub start: NonNull<u8>,
    /// The address at which kernels see `start`.
    pub address: u64,
    /// The key of the pin in the registry, if the range is recorded there.
    key: Option<usize>,
    registry: &'static PinRegistry,
}

// SAFETY: the bytes are only accessed through raw pointers, in the order that queues impose.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub fn allocate(context: &Arc<Context>, size: usize) -> Result<Self> {
        let (mut start, size) = (ptr::null_mut(), size.max(1));
        let flags = context.driver.constants.host_allocate_flags;
        // SAFETY: `start` is writable.
        unsafe { call_in!(context, host_allocate(&mut start, size, flags)) }?;
        let start = NonNull::new(start.cast())
            .ok_or_else(|| error!(OutOfMemory, "the driver returned no pinned memory"))?;
        let key = record(context, span(start, size), Origin::Allocated, Access::Write);
        Self::new(context, start, Some(key))
    }

    /// Pins the application's memory, unless it is pinned already.
    pub fn register(
        context: &Arc<Context>,
        start: NonNull<u8>,
        size: usize,
        access: Access,
    ) -> Result<Self> {
        if size == 0 {
            return Ok(Self { start, address: 0, key: None, registry: &context.driver.pins });
        }
        let key = find_or_register(context, start, size, access)?;
        Self::new(context, start, key)
    }

    fn new(context: &Context, start: NonNull<u8>, key: Option<usize>) -> Result<Self> {
        // Constructed first, so that a failure below releases the pin.
        let mut pinned = Self { start, address: 0, key, registry: &context.driver.pins };
        pinned.address = device_address(context, start)?;
        Ok(pinned)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.registry.release(key);
        }
    }
}

fn span(start: NonNull<u8>, size: usize) -> Range<usize> {
    let start = start.expose_provenance().get();
    start..start + size
}

/// Adds a pinned range to the registry, with the call that unpins it. Returns its key.
fn record(context: &Arc<Context>, range: Range<usize>, origin: Origin, access: Access) -> usize {
    let (owner, start) = (context.clone(), range.start);
    context.driver.pins.add(range, origin, access, move || {
        let start = ptr::with_exposed_provenance_mut(start);
        // SAFETY: `origin` says how the range was pinned, and its last use has finished.
        let _ = unsafe {
            match origin {
                Origin::Allocated => call_in!(owner, host_free(start)),
                Origin::Registered => call_in!(owner, host_unregister(start)),
                Origin::Application => Ok(()),
            }
        };
    })
}

/// Pins a range unless it is pinned already. Returns its key in the registry, or `None` if the
/// application pinned it and it overlaps a recorded range.
///
/// Some drivers let a range be registered twice, and unregistering it then also ends the first
/// registration. So before registering a range, this asks the driver whether its first or last byte
/// is pinned.
fn find_or_register(
    context: &Arc<Context>,
    start: NonNull<u8>,
    size: usize,
    access: Access,
) -> Result<Option<usize>> {
    let (registry, range) = (&context.driver.pins, span(start, size));
    let _registering = locked(&registry.registering);
    if let Some(key) = registry.share(range.clone(), access)? {
        return Ok(Some(key));
    }
    if registry.overlaps(range.clone(), |origin| origin != Origin::Application) {
        return Err(partly_registered());
    }
    // SAFETY: the last byte is inside the range.
    let last = unsafe { start.add(size - 1) };
    let pages = range.start / page_size() * page_size()..range.end.next_multiple_of(page_size());
    let is_disjoint = !registry.overlaps(range.clone(), |_| true);
    let ends_are_pinned = [start, last].map(|byte| device_address(context, byte).is_ok());
    match ends_are_pinned {
        [false, false] if is_disjoint => {
            let granted_access = register(context, start, size, access)?;
            Ok(Some(record(context, range, Origin::Registered, granted_access)))
        }
        // The application pinned the range. The condition excludes a range that only looks pinned
        // because it shares a page with one of our registrations, which can end at any time.
        [true, true] if !registry.overlaps(pages, |origin| origin == Origin::Registered) => {
            // The registry cannot hold overlapping ranges, so such a range is left out of it. Its
            // copies then go through a staging buffer.
            Ok(is_disjoint.then(|| record(context, range, Origin::Application, Access::Write)))
        }
        _ => Err(partly_registered()),
    }
}

fn partly_registered() -> Error {
    error!(
        Unsupported,
        "the memory overlaps a range that is registered with the driver already; create one buffer over the whole allocation, and use views for its parts"
    )
}

/// Registers a range with the driver. Returns the access granted, which is at least `access`.
fn register(context: &Context, start: NonNull<u8>, size: usize, access: Access) -> Result<Access> {
    let (guard, constants) = (context.enter()?, &context.driver.constants);
    let register_with = |extra_flags| {
        let (start, flags) = (start.as_ptr().cast(), constants.host_register_flags | extra_flags);
        // SAFETY: the application keeps the memory valid until its release callback runs.
        unsafe { status_of!(guard.vendor, guard.api.host_register(start, size, flags)) }
    };
    // Read-only pages need this flag. Try without it first, because not every GPU accepts it.
    let read_only = constants.host_register_read_only.filter(|_| access == Access::Read);
    match register_with(0) {
        Status::SUCCESS => Ok(Access::Write),
        status if status == constants.host_memory_already_registered => Err(partly_registered()),
        _ if read_only.map(register_with) == Some(Status::SUCCESS) => Ok(Access::Read),
        status => Err(failure(guard.vendor, guard.api.host_register.name, status)),
    }
}

/// Returns the address at which kernels see a host byte. Fails if the byte is not pinned.
fn device_address(context: &Context, start: NonNull<u8>) -> Result<u64> {
    let mut address = 0;
    // SAFETY: `address` is writable, and the driver does not dereference the pointer.
    unsafe { call_in!(context, host_address(&mut address, start.as_ptr().cast(), 0)) }?;
    Ok(address)
}
