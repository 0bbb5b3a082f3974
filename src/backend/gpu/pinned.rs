//! Host memory that a GPU can reach: allocated so, or the host's own, registered.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::api::{attempt, shared};
use super::registry::{Access, How, Registry};
use super::{Context, call_in, status};
use crate::error::{Error, Result, error};
use crate::os::memory::page_size;
use crate::threads::sync::locked;

/// Pinned bytes, and where kernels see them.
pub struct Pinned {
    pub start: NonNull<u8>,
    pub address: u64,
    /// The key of its pin, if it has one.
    key: Option<usize>,
    registry: &'static Registry,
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
        let key =
            context.driver.pinned.add(context, span(start, size), How::Allocated, Access::Write);
        Self::new(context, start, Some(key))
    }

    /// Pins the host's own bytes, unless they are pinned already.
    pub fn register(
        context: &Arc<Context>,
        start: NonNull<u8>,
        size: usize,
        access: Access,
    ) -> Result<Self> {
        if size == 0 {
            return Ok(Self { start, address: 0, key: None, registry: &context.driver.pinned });
        }
        let key = find_or_register(context, start, size, access)?;
        Self::new(context, start, key)
    }

    fn new(context: &Context, start: NonNull<u8>, key: Option<usize>) -> Result<Self> {
        let mut pinned = Self { start, address: 0, key, registry: &context.driver.pinned };
        pinned.address = device_address(context, start)?;
        Ok(pinned)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.registry.leave(key);
        }
    }
}

fn span(start: NonNull<u8>, size: usize) -> Range<usize> {
    let start = start.expose_provenance().get();
    start..start + size
}

/// HIP registers a range again without complaint, and unregistering then takes away the first
/// registration. So the driver is asked about both ends first.
fn find_or_register(
    context: &Arc<Context>,
    start: NonNull<u8>,
    size: usize,
    access: Access,
) -> Result<Option<usize>> {
    let (registry, wanted) = (&context.driver.pinned, span(start, size));
    let _registering = locked(&registry.registering);
    if let Some(key) = registry.share(wanted.clone(), access)? {
        return Ok(Some(key));
    }
    if registry.has_part_of(wanted.clone(), |how| how != How::Borrowed) {
        return Err(partly_registered());
    }
    // SAFETY: the last byte is inside the range.
    let last = unsafe { start.add(size - 1) };
    let pages = wanted.start / page_size() * page_size()..wanted.end.next_multiple_of(page_size());
    let is_apart = !registry.has_part_of(wanted.clone(), |_| true);
    match [start, last].map(|byte| device_address(context, byte).is_ok()) {
        [false, false] if is_apart => {
            let granted = register(context, start, size, access)?;
            Ok(Some(registry.add(context, wanted, How::Registered, granted)))
        }
        // A driver that goes by pages may mean a registration of ours, which can end at any time.
        [true, true] if !registry.has_part_of(pages, |how| how == How::Registered) => {
            // Parts of what the host has pinned may overlap. One that is off the record is staged.
            Ok(is_apart.then(|| registry.add(context, wanted, How::Borrowed, Access::Write)))
        }
        _ => Err(partly_registered()),
    }
}

fn partly_registered() -> Error {
    error!(
        Unsupported,
        "the memory overlaps a range that is registered with the driver already; wrap the whole of it once, and take views"
    )
}

/// Returns the access that was granted, which is at least `access`.
fn register(context: &Context, start: NonNull<u8>, size: usize, access: Access) -> Result<Access> {
    let (entered, function) = (context.enter()?, context.driver.api.host_register);
    // SAFETY: the host keeps the bytes valid until it is told that they are released.
    let with = |flags| unsafe {
        attempt!(
            entered.vendor,
            function,
            start.as_ptr(),
            size,
            shared::HOST_PORTABLE_AND_MAPPED | flags
        )
    };
    // Pages that the host cannot write need this flag, which not every GPU takes.
    let read_only = entered.vendor.habits().register_read_only.filter(|_| access == Access::Read);
    match with(0) {
        0 => Ok(Access::Write),
        shared::ALREADY_REGISTERED => Err(partly_registered()),
        _ if read_only.is_some_and(|flag| with(flag) == 0) => Ok(Access::Read),
        code => Err(status::failure(entered.vendor, function.name, code)),
    }
}

fn device_address(context: &Context, start: NonNull<u8>) -> Result<u64> {
    let mut address = 0;
    // SAFETY: `address` is writable, and the driver only looks the pointer up.
    unsafe { call_in!(context, host_address, &mut address, start.as_ptr(), 0) }.map(|()| address)
}
