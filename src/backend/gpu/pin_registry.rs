//! Tracks which ranges of host memory are pinned, with a reference count for each.
//!
//! A copy consults the registry because only a pinned range can be copied asynchronously. Wrapping
//! host memory consults it because a range must be registered with the driver only once, however
//! many buffers use it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use super::vendor::Access;
use crate::error::{Result, bail};
use crate::threads::sync::locked;

#[derive(Default)]
pub struct PinRegistry {
    /// Keyed by start address. No two pins overlap. The driver is never called under this lock,
    /// because every copy takes it and unpinning can wait for the whole device.
    pins: Mutex<Pins>,
    /// Held while registering or unregistering, when the driver's records differ from `pins`.
    pub registering: Mutex<()>,
}

type Pins = BTreeMap<usize, Pin>;

/// One pinned range.
struct Pin {
    end: usize,
    origin: Origin,
    access: Access,
    /// The number of buffers inside the range.
    users: usize,
    unpin: Box<dyn FnOnce() + Send>,
}

/// How a range came to be pinned.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// We allocated it from the driver.
    Allocated,
    /// We registered the application's memory.
    Registered,
    /// The application pinned it.
    Application,
}

/// Returns the pin that contains all of `range`, and its key.
fn containing(pins: &mut Pins, range: Range<usize>) -> Option<(usize, &mut Pin)> {
    let (&start, pin) = pins.range_mut(..=range.start).next_back()?;
    (range.end <= pin.end).then_some((start, pin))
}

impl PinRegistry {
    /// Whether one pin contains the whole range, and allows `access`.
    pub fn covers(&self, start: *mut u8, size: usize, access: Access) -> bool {
        containing(&mut locked(&self.pins), start.addr()..start.addr() + size)
            .is_some_and(|(_, pin)| pin.access >= access)
    }

    /// Records a pin with one user, and returns its key. `unpin` runs after its last release.
    pub fn add(
        &self,
        range: Range<usize>,
        origin: Origin,
        access: Access,
        unpin: impl FnOnce() + Send + 'static,
    ) -> usize {
        let pin = Pin { end: range.end, origin, access, users: 1, unpin: Box::new(unpin) };
        locked(&self.pins).insert(range.start, pin);
        range.start
    }

    /// Adds a user to the pin that contains all of `range`, if there is one, and returns its key.
    pub fn share(&self, range: Range<usize>, access: Access) -> Result<Option<usize>> {
        let mut pins = locked(&self.pins);
        let Some((start, pin)) = containing(&mut pins, range) else { return Ok(None) };
        if pin.access < access {
            bail!(
                Unsupported,
                "the memory is in a range that is wrapped as read-only; wrap this part as read-only too, or free that buffer first"
            );
        }
        pin.users += 1;
        Ok(Some(start))
    }

    /// Whether `range` overlaps a pin whose origin passes `filter`.
    pub fn overlaps(&self, range: Range<usize>, filter: impl Fn(Origin) -> bool) -> bool {
        let pins = locked(&self.pins);
        let before_end = pins.range(..range.end).rev().map(|(_, pin)| pin);
        before_end.take_while(|pin| pin.end > range.start).any(|pin| filter(pin.origin))
    }

    /// Removes a user from a pin, and unpins the range if that was its last user.
    pub fn release(&self, key: usize) {
        let is_registered =
            locked(&self.pins).get(&key).is_some_and(|pin| pin.origin == Origin::Registered);
        let _registering = is_registered.then(|| locked(&self.registering));
        let mut pins = locked(&self.pins);
        let is_last = pins.get_mut(&key).is_some_and(|pin| {
            pin.users -= 1;
            pin.users == 0
        });
        let Some(pin) = is_last.then(|| pins.remove(&key)).flatten() else { return };
        drop(pins);
        (pin.unpin)();
    }
}
