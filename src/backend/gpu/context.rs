//! A device's primary context, and making it current for a while.
//!
//! PyTorch and the CUDA runtime use the primary context too, so memory and streams can be shared
//! with the host. Each call makes it current and puts the host's back afterwards.

use std::ffi::c_int;

use super::api::{self, call, shared};
use super::driver::Driver;
use super::opencl;
use super::vendor::{Current, Vendor};
use crate::backend::{DeviceInfo, exit, numbered};
use crate::error::{ErrorKind, Result};
use crate::threads::sync::locked;

/// A reference to a device's primary context, and what is known of the device.
pub struct Context {
    pub driver: &'static Driver,
    device: c_int,
    pub current: Current,
    pub max_local: [u32; 3],
    pub info: DeviceInfo,
}

/// While this lives, a context is current on the thread.
pub struct Bound<'a> {
    pub vendor: &'a dyn Vendor,
    /// The host's own, if that was another.
    before: Option<Current>,
}

impl Drop for Bound<'_> {
    #[inline]
    fn drop(&mut self) {
        let _ = self.before.map(|before| self.vendor.make_current(before));
    }
}

/// While this lives, the thread may make any call in a context.
pub struct Entered<'a> {
    pub vendor: &'a dyn Vendor,
    api: &'a api::Api,
    /// The thread's own, if it was swapped.
    capture_mode: Option<u32>,
    _bound: Bound<'a>,
    _visit: exit::Visit,
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        if let Some(mode) = &mut self.capture_mode {
            // SAFETY: the mode is writable, and is one that the driver gave.
            let _ = unsafe { call!(self.vendor, self.api.swap_capture_mode, mode) };
        }
    }
}

/// Makes a call of the common table with a context current. The caller answers for its arguments.
macro_rules! call_in {
    ($context:expr, $function:ident $(, $argument:expr)* $(,)?) => {
        $context.enter().and_then(|entered| {
            $crate::backend::gpu::api::call!(entered.vendor, $context.driver.api.$function $(, $argument)*)
        })
    };
}
pub(super) use call_in;

impl Context {
    pub fn open(driver: &'static Driver, number: usize) -> Result<Self> {
        let (vendor, habits) = (&*driver.vendor, driver.vendor.habits());
        let properties = vendor.properties(number as c_int)?;
        let (device, mut name, mut memory_size) = (properties.device, [0_u8; 256], 0);
        // SAFETY: the name has the room that is stated, and the size is writable.
        unsafe {
            call!(
                vendor,
                driver.api.device_name,
                name.as_mut_ptr().cast(),
                name.len() as c_int,
                device
            )?;
            call!(vendor, driver.api.total_memory, &mut memory_size, device)?;
        }
        let (description, current) = (api::text(&name), vendor.retain(device)?);
        let info = DeviceInfo {
            name: numbered(habits.kind, number).into(),
            kind: habits.kind,
            simulated: description.contains("(simulated)"),
            description,
            architecture: properties.architecture,
            languages: habits.languages.into(),
            memory_size: memory_size as u64,
            max_buffer_size: memory_size as u64,
            alignment: 256,
            compute_units: properties.compute_units,
            max_arguments: (opencl::MAX_ARGUMENT_BYTES / 8) as u32,
            max_groups: properties.max_groups,
            max_local_size: properties.max_local_size,
            max_shared_bytes: properties.max_shared_bytes,
            gpu: true,
            native_device: device as u64,
            native_context: current as u64,
            ..DeviceInfo::default()
        };
        Ok(Self { driver, device, current, max_local: properties.max_local, info })
    }

    /// Enough for launching, which never blocks for long and which no capture objects to.
    #[inline]
    pub fn bind(&self) -> Result<Bound<'_>> {
        exit::check()?;
        let vendor = &*self.driver.vendor;
        let before = Some(vendor.current()?).filter(|&before| before != self.current);
        if before.is_some() {
            vendor.make_current(self.current)?;
        }
        Ok(Bound { vendor, before })
    }

    /// While the host captures a stream into a graph, allocating, freeing or waiting on any thread
    /// fails and ruins the capture, unless that thread's mode is relaxed.
    pub fn enter(&self) -> Result<Entered<'_>> {
        let (_visit, _bound) = (exit::Visit::begin()?, self.bind()?);
        let (vendor, api) = (_bound.vendor, &self.driver.api);
        let mut capture_mode = shared::CAPTURE_RELAXED;
        // SAFETY: the mode is writable.
        let swapped = unsafe { call!(vendor, api.swap_capture_mode, &mut capture_mode) };
        // Giving up here would leak what was to be freed, or skip a wait that guards memory.
        let capture_mode = swapped.ok().map(|()| capture_mode);
        Ok(Entered { vendor, api, capture_mode, _bound, _visit })
    }

    /// Waits for every stream of every GPU in use, the host's streams included. Any GPU may be
    /// reading pinned memory, or a peer's.
    pub fn finish_all_streams(&self) -> Result<()> {
        let entered = self.enter()?;
        let vendor = entered.vendor;
        (0..self.driver.devices as c_int).try_for_each(|number| {
            let Some(device) = vendor.active_device(number)? else { return Ok(()) };
            let finished = vendor.make_current(vendor.retain(device)?).and_then(|()| {
                // SAFETY: it takes nothing.
                unsafe { call!(vendor, self.driver.api.device_sync) }
            });
            let restored = vendor.make_current(self.current);
            vendor.release(device);
            // A fault has ended all of that device's work.
            let has_faulted = finished.as_ref().is_err_and(|e| e.kind() == ErrorKind::DeviceFault);
            if has_faulted { restored } else { finished.and(restored) }
        })
    }

    pub fn is_same_device(&self, other: &Self) -> bool {
        std::ptr::eq(self.driver, other.driver) && self.device == other.device
    }

    /// Whether this device can use `other`'s memory, turning that on if it can be.
    pub fn reaches(&self, other: &Self) -> bool {
        if !std::ptr::eq(self.driver, other.driver) || self.device == other.device {
            return self.is_same_device(other);
        }
        let enable = || {
            let mut possible = 0;
            // SAFETY: `possible` is writable.
            let asked = unsafe {
                call_in!(self, can_access_peer, &mut possible, self.device, other.device)
            };
            let enabled = |entered: Entered<'_>| {
                matches!(
                    entered.vendor.enable_peer(other.current),
                    0 | shared::PEER_ACCESS_ALREADY_ENABLED
                )
            };
            asked.is_ok() && possible != 0 && self.enter().is_ok_and(enabled)
        };
        *locked(&self.driver.peers).entry((self.device, other.device)).or_insert_with(enable)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // This may be the end of the context, and of its access to its peers.
        locked(&self.driver.peers)
            .retain(|&(from, to), _| from != self.device && to != self.device);
        if let Ok(_visit) = exit::Visit::begin() {
            self.driver.vendor.release(self.device);
        }
    }
}
