//! Host memory that a GPU can reach, and the record of which memory that is.
//!
//! Only a pinned range can be copied without blocking, and a range must be registered only once,
//! so every such range of ours is on record.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex};

use super::api::{attempt, shared};
use super::{Context, call_in, status};
use crate::error::{Error, Result, error};
use crate::os::memory::page_size;
use crate::sync::locked;

/// What a GPU may do to pinned memory.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    Read,
    Write,
}

#[derive(Default)]
pub struct Registry {
    /// By where each starts. None overlaps another. Every copy looks here, and unpinning waits for
    /// the whole device, so the driver is never called under this lock.
    pins: Mutex<BTreeMap<usize, Pin>>,
    /// Held while the driver's record of a registered range differs from ours.
    registering: Mutex<()>,
}

/// One pinning, and how many of [`Pinned`] lie in it.
struct Pin {
    end: usize,
    how: How,
    access: Access,
    users: usize,
    context: Arc<Context>,
}

#[derive(Clone, Copy, PartialEq)]
enum How {
    Allocated,
    Registered,
    /// The host has pinned it itself.
    Borrowed,
}

type Pins = BTreeMap<usize, Pin>;

/// The pins that have any of `range`, from the last.
fn overlapping(pins: &mut Pins, range: Range<usize>) -> impl Iterator<Item = (&usize, &mut Pin)> {
    pins.range_mut(..range.end).rev().take_while(move |(_, pin)| pin.end > range.start)
}

/// The pin that has all of `range`, and where it starts.
fn around(pins: &mut Pins, range: Range<usize>) -> Option<(usize, &mut Pin)> {
    let (&start, pin) = pins.range_mut(..=range.start).next_back()?;
    (range.end <= pin.end).then_some((start, pin))
}

impl Registry {
    pub fn covers(&self, start: *mut u8, size: usize, access: Access) -> bool {
        around(&mut locked(&self.pins), start.addr()..start.addr() + size)
            .is_some_and(|(_, pin)| pin.access >= access)
    }

    /// Puts a pinning on record with one user, and returns its key.
    fn add(&self, context: &Arc<Context>, range: Range<usize>, how: How, access: Access) -> usize {
        let pin = Pin { end: range.end, how, access, users: 1, context: context.clone() };
        locked(&self.pins).insert(range.start, pin);
        range.start
    }

    /// Adds a user to the pin that has all of `range`, if there is one, and returns its key.
    fn share(&self, range: Range<usize>, access: Access) -> Result<Option<usize>> {
        let mut pins = locked(&self.pins);
        let Some((start, pin)) = around(&mut pins, range) else { return Ok(None) };
        if pin.access < access {
            return Err(error!(
                Unsupported,
                "the memory is in a range that is wrapped as read-only"
            ));
        }
        pin.users += 1;
        Ok(Some(start))
    }

    /// Whether any of `range` is in a pin that `counts`.
    fn has_part_of(&self, range: Range<usize>, counts: impl Fn(How) -> bool) -> bool {
        overlapping(&mut locked(&self.pins), range).any(|(_, pin)| counts(pin.how))
    }

    /// Takes a user from a pin, and undoes the pinning if that was the last.
    fn leave(&self, key: usize) {
        let is_registered =
            locked(&self.pins).get(&key).is_some_and(|pin| pin.how == How::Registered);
        let _registering = is_registered.then(|| locked(&self.registering));
        let mut pins = locked(&self.pins);
        let is_last = pins.get_mut(&key).is_some_and(|pin| {
            pin.users -= 1;
            pin.users == 0
        });
        let Some(pin) = is_last.then(|| pins.remove(&key)).flatten() else { return };
        drop(pins);
        let start = ptr::with_exposed_provenance_mut(key);
        // SAFETY: we pinned it in this way, and the runtime has seen its last use finish.
        let _ = unsafe {
            match pin.how {
                How::Allocated => call_in!(pin.context, host_free, start),
                How::Registered => call_in!(pin.context, host_unregister, start),
                How::Borrowed => Ok(()),
            }
        };
    }
}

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
