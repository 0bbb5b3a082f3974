//! The record of which host memory is pinned, and for how long.
//!
//! Only a pinned range can be copied without blocking, and a range must be registered only once,
//! so every such range of ours is on record.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr;
use std::sync::{Arc, Mutex};

use super::{Context, call_in};
use crate::error::{Result, error};
use crate::threads::sync::locked;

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
    pub registering: Mutex<()>,
}

/// One pinning, and how many buffers lie in it.
struct Pin {
    end: usize,
    how: How,
    access: Access,
    users: usize,
    context: Arc<Context>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum How {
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
    pub fn add(
        &self,
        context: &Arc<Context>,
        range: Range<usize>,
        how: How,
        access: Access,
    ) -> usize {
        let pin = Pin { end: range.end, how, access, users: 1, context: context.clone() };
        locked(&self.pins).insert(range.start, pin);
        range.start
    }

    /// Adds a user to the pin that has all of `range`, if there is one, and returns its key.
    pub fn share(&self, range: Range<usize>, access: Access) -> Result<Option<usize>> {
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
    pub fn has_part_of(&self, range: Range<usize>, counts: impl Fn(How) -> bool) -> bool {
        overlapping(&mut locked(&self.pins), range).any(|(_, pin)| counts(pin.how))
    }

    /// Takes a user from a pin, and undoes the pinning if that was the last.
    pub fn leave(&self, key: usize) {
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
