//! HIP devices. HIP has no contexts to retain, so a [`ContextHandle`] is just a device's number.

use std::ffi::c_int;

use super::api::Hip;
use crate::backend::gpu::api::{self, ContextHandle, Status, StreamHandle};
use crate::backend::gpu::call::{call, status_of};
use crate::backend::gpu::vendor::{Properties, VendorDevice};
use crate::error::Result;

impl VendorDevice for Hip {
    fn properties(&self, device: c_int) -> Result<Properties> {
        // Much larger than either layout, in case a later release adds fields.
        let mut buffer = [0_u64; 512];
        // SAFETY: the buffer is aligned and large enough.
        unsafe { call!(self, self.get_properties(buffer.as_mut_ptr(), device)) }?;
        let (bytes, layout) = (object::pod::bytes_of_slice(&buffer), &self.layout);
        let number =
            |offset: usize| u32::from_ne_bytes(std::array::from_fn(|byte| bytes[offset + byte]));
        let limit = |index: usize| number(layout.limits + 4 * index);
        Ok(Properties {
            device,
            architecture: api::text(&bytes[layout.architecture..][..256]),
            compute_units: number(layout.compute_units),
            max_groups: [4, 5, 6].map(limit),
            max_local_per_axis: [1, 2, 3].map(limit),
            max_local_size: limit(0),
            max_shared_bytes: number(layout.shared_bytes),
        })
    }

    fn retain(&self, device: c_int) -> Result<ContextHandle> {
        Ok(ContextHandle(device as usize))
    }

    fn release(&self, _device: c_int) {}

    fn current(&self) -> Result<ContextHandle> {
        let mut device = 0;
        // SAFETY: `device` is writable.
        unsafe { call!(self, self.api.get_device(&mut device)) }?;
        Ok(ContextHandle(device as usize))
    }

    fn make_current(&self, device: ContextHandle) -> Result<()> {
        // SAFETY: the call takes no pointers.
        unsafe { call!(self, self.api.set_device(device.0 as c_int)) }
    }

    fn enable_peer(&self, peer: ContextHandle) -> Status {
        // SAFETY: the call takes no pointers.
        unsafe { status_of!(self, self.api.enable_peer_access(peer.0 as c_int, 0)) }
    }

    unsafe fn owns_stream(&self, stream: StreamHandle) -> Result<bool> {
        // Handles 0 and 1 are not objects. They mean the current device's default stream.
        // SAFETY: the caller guarantees a live stream.
        let owner = (stream.0 > 1).then(|| unsafe { (self.api.stream_device.call)(stream) });
        self.current().map(|current| owner.is_none_or(|owner| owner as usize == current.0))
    }
}
