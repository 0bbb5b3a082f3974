//! CUDA devices and their primary contexts.

use std::ffi::c_int;

use cudarc::driver::sys::CUdevice_attribute::*;

use super::api::Cuda;
use crate::backend::gpu::api::{ContextHandle, Status, StreamHandle};
use crate::backend::gpu::call::{call, status_of};
use crate::backend::gpu::vendor::{Properties, VendorDevice};
use crate::error::Result;

impl VendorDevice for Cuda {
    fn properties(&self, number: c_int) -> Result<Properties> {
        let mut device = 0;
        // SAFETY: `device` is writable.
        unsafe { call!(self, self.device(&mut device, number)) }?;
        let ask = |attribute| {
            let mut value = 0;
            // SAFETY: `value` is writable.
            unsafe { call!(self, self.device_attribute(&mut value, attribute, device)) }
                .map(|()| value as u32)
        };
        let major = ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok(Properties {
            device,
            architecture: format!("sm_{major}{minor}"),
            compute_units: ask(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            max_groups: [
                ask(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                ask(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                ask(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            max_local_per_axis: [
                ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            max_local_size: ask(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            // A GPU with no extra shared memory to opt in to may report 0 for the opt-in limit.
            max_shared_bytes: ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                .max(ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?),
        })
    }

    fn retain(&self, device: c_int) -> Result<ContextHandle> {
        let mut context = ContextHandle::default();
        // SAFETY: `context` is writable.
        unsafe { call!(self, self.retain_primary(&mut context, device)) }.map(|()| context)
    }

    fn release(&self, device: c_int) {
        // SAFETY: this drops a reference that `retain` took.
        unsafe { status_of!(self, self.release_primary(device)) };
    }

    fn active_device(&self, number: c_int) -> Result<Option<c_int>> {
        let (mut device, mut flags, mut is_active) = (0, 0, 0);
        // SAFETY: each result is writable.
        unsafe {
            call!(self, self.device(&mut device, number))?;
            call!(self, self.primary_state(device, &mut flags, &mut is_active))?;
        }
        Ok((is_active != 0).then_some(device))
    }

    fn current(&self) -> Result<ContextHandle> {
        let mut context = ContextHandle::default();
        // SAFETY: `context` is writable.
        unsafe { call!(self, self.get_current(&mut context)) }.map(|()| context)
    }

    fn make_current(&self, context: ContextHandle) -> Result<()> {
        // SAFETY: we have retained the context, or it was current on this thread a moment ago.
        unsafe { call!(self, self.set_current(context)) }
    }

    fn enable_peer(&self, peer: ContextHandle) -> Status {
        // SAFETY: we have retained the peer's context.
        unsafe { status_of!(self, self.enable_peer_access(peer, 0)) }
    }

    unsafe fn owns_stream(&self, stream: StreamHandle) -> Result<bool> {
        let mut context = ContextHandle::default();
        // SAFETY: the caller guarantees a live stream, and `context` is writable.
        unsafe { call!(self, self.stream_context(stream, &mut context)) }?;
        Ok(context == self.current()?)
    }
}
