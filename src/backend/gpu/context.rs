//! A device's primary context, and the guards that make it current around driver calls.
//!
//! PyTorch and the vendors' own runtimes use the primary context too, so the application can share
//! memory and streams with us. Each guard restores the application's context when it is dropped.

use std::ffi::c_int;
use std::ptr;

use super::api::{self, Api, CaptureMode, ContextHandle, Status};
use super::call::call;
use super::driver::Driver;
use super::portable_launch::MAX_ARGUMENT_BYTES;
use super::vendor::Vendor;
use crate::backend::{DeviceInfo, MAX_SOFTWARE_IMAGE_SIDE, exit, numbered_name};
use crate::error::{ErrorKind, Result};
use crate::threads::sync::locked;

/// A reference to a device's primary context, with the device's properties.
pub struct Context {
    pub driver: &'static Driver,
    device: c_int,
    pub handle: ContextHandle,
    pub max_local_per_axis: [u32; 3],
    pub info: DeviceInfo,
}

/// Keeps a context current on this thread. See [`Context::make_current`].
pub struct CurrentGuard<'a> {
    pub vendor: &'a dyn Vendor,
    /// The context to restore, if a different one was current.
    previous: Option<ContextHandle>,
}

impl Drop for CurrentGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        let _ = self.previous.map(|previous| self.vendor.make_current(previous));
    }
}

/// Lets this thread make any driver call in a context. See [`Context::enter`].
pub struct DriverGuard<'a> {
    pub vendor: &'a dyn Vendor,
    pub api: &'a Api,
    /// The capture mode to restore, if it was swapped.
    previous_mode: Option<CaptureMode>,
    _current: CurrentGuard<'a>,
    _call_guard: exit::CallGuard,
}

impl Drop for DriverGuard<'_> {
    fn drop(&mut self) {
        if let Some(mode) = &mut self.previous_mode {
            // SAFETY: the mode is writable, and its value came from the driver.
            let _ = unsafe { call!(self.vendor, self.api.swap_capture_mode(mode)) };
        }
    }
}

/// Enters a context and calls a function of [`Api`]: `call_in!(context, free(address))`. The call
/// is unsafe.
macro_rules! call_in {
    ($context:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $context.enter().and_then(|guard| {
            $crate::backend::gpu::call::call!(guard.vendor, guard.api.$function($($argument),*))
        })
    };
}
pub(super) use call_in;

impl Context {
    pub fn open(driver: &'static Driver, number: usize) -> Result<Self> {
        let (vendor, api) = (&*driver.vendor, &driver.api);
        let properties = vendor.properties(number as c_int)?;
        let (device, mut name, mut memory_size) = (properties.device, [0_u8; 256], 0);
        // SAFETY: the name has the stated length, and the size is writable.
        unsafe {
            call!(vendor, api.device_name(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
            call!(vendor, api.total_memory(&mut memory_size, device))?;
        }
        let (description, handle) = (api::text(&name), vendor.retain(device)?);
        let info = DeviceInfo {
            name: numbered_name(vendor.kind(), number).into(),
            kind: vendor.kind(),
            simulated: description.contains("(simulated)"),
            description,
            architecture: properties.architecture,
            languages: vendor.languages().into(),
            memory_size: memory_size as u64,
            max_buffer_size: memory_size as u64,
            alignment: 256,
            compute_units: properties.compute_units,
            max_arguments: (MAX_ARGUMENT_BYTES / 8) as u32,
            max_groups: properties.max_groups,
            max_local_size: properties.max_local_size,
            max_shared_bytes: properties.max_shared_bytes,
            max_image_size: [MAX_SOFTWARE_IMAGE_SIDE; 2],
            image_pitch_alignment: 1,
            gpu: true,
            native_device: device as u64,
            native_context: handle.0 as u64,
            ..DeviceInfo::default()
        };
        Ok(Self { driver, device, handle, max_local_per_axis: properties.max_local_per_axis, info })
    }

    /// Makes the context current. This is cheaper than [`enter`](Self::enter), and is enough for a
    /// launch, which never blocks for long and is allowed during a stream capture.
    #[inline]
    pub fn make_current(&self) -> Result<CurrentGuard<'_>> {
        exit::check()?;
        let vendor = &*self.driver.vendor;
        let previous = Some(vendor.current()?).filter(|&previous| previous != self.handle);
        if previous.is_some() {
            vendor.make_current(self.handle)?;
        }
        Ok(CurrentGuard { vendor, previous })
    }

    /// Makes the context current and relaxes the thread's capture mode. If the process starts to
    /// exit, the exit handler waits for the guard to be dropped.
    ///
    /// While the application captures a stream into a graph, any thread that allocates, frees or
    /// waits gets an error and invalidates the capture, unless that thread's mode is relaxed.
    pub fn enter(&self) -> Result<DriverGuard<'_>> {
        let (_call_guard, _current) = (exit::CallGuard::begin()?, self.make_current()?);
        let (vendor, api) = (_current.vendor, &self.driver.api);
        let mut mode = self.driver.constants.capture_relaxed;
        // SAFETY: the mode is writable.
        let swap_result = unsafe { call!(vendor, api.swap_capture_mode(&mut mode)) };
        // Ignore a failure to swap. Returning it would make the caller skip its own call, which may
        // be a free, or a wait that must finish before memory is reused.
        Ok(DriverGuard {
            vendor,
            api,
            previous_mode: swap_result.ok().map(|()| mode),
            _current,
            _call_guard,
        })
    }

    /// Waits for every stream of every GPU in use, including the application's streams. Other GPUs
    /// are included because any of them may be reading pinned memory or a peer's memory.
    pub fn finish_all_gpus(&self) -> Result<()> {
        let guard = self.enter()?;
        let vendor = guard.vendor;
        (0..self.driver.device_count as c_int).try_for_each(|number| {
            let Some(device) = vendor.active_device(number)? else { return Ok(()) };
            let sync_result = vendor.make_current(vendor.retain(device)?).and_then(|()| {
                // SAFETY: the call takes no arguments.
                unsafe { call!(vendor, guard.api.device_sync()) }
            });
            let restore_result = vendor.make_current(self.handle);
            vendor.release(device);
            // A device that has faulted runs no more work, so it counts as finished.
            let has_faulted =
                sync_result.as_ref().is_err_and(|e| e.kind() == ErrorKind::DeviceFault);
            if has_faulted { restore_result } else { sync_result.and(restore_result) }
        })
    }

    pub fn is_same_device(&self, other: &Self) -> bool {
        ptr::eq(self.driver, other.driver) && self.device == other.device
    }

    /// Enables peer access if necessary, and returns whether this device can use `other`'s memory.
    pub fn try_enable_access(&self, other: &Self) -> bool {
        if !ptr::eq(self.driver, other.driver) || self.device == other.device {
            return self.is_same_device(other);
        }
        let mut cache = locked(&self.driver.peer_access);
        *cache.entry((self.device, other.device)).or_insert_with(|| self.enable_peer(other))
    }

    fn enable_peer(&self, peer: &Self) -> bool {
        let mut is_possible = 0;
        // SAFETY: `is_possible` is writable.
        let query_result =
            unsafe { call_in!(self, can_access_peer(&mut is_possible, self.device, peer.device)) };
        let success_codes = [Status::SUCCESS, self.driver.constants.peer_access_already_enabled];

        query_result.is_ok()
            && is_possible != 0
            && self
                .enter()
                .is_ok_and(|guard| success_codes.contains(&guard.vendor.enable_peer(peer.handle)))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // Releasing the last reference resets the context, which disables its peer access.
        locked(&self.driver.peer_access)
            .retain(|&(from, to), _| from != self.device && to != self.device);
        if let Ok(_call_guard) = exit::CallGuard::begin() {
            self.driver.vendor.release(self.device);
        }
    }
}
