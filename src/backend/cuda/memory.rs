//! Queries about CUDA device pointers, and copies between devices.

use cudarc::driver::sys::CUDA_POINTER_ATTRIBUTE_ACCESS_FLAGS::*;
use cudarc::driver::sys::CUpointer_attribute::{self, *};
use cudarc::driver::sys::CUresult::CUDA_ERROR_INVALID_VALUE;

use super::api::Cuda;
use crate::backend::gpu::api::{Status, StreamHandle};
use crate::backend::gpu::call::{call, failure, status_of};
use crate::backend::gpu::vendor::{Access, Mapping, PeerAddress, VendorMemory};
use crate::error::Result;

impl Cuda {
    /// Returns an integer attribute of `address`, or `None` if the current context cannot access
    /// that memory, since the driver then refuses to describe it.
    fn query_pointer(&self, attribute: CUpointer_attribute, address: u64) -> Result<Option<u64>> {
        let mut value = 0_u64;
        let result = (&raw mut value).cast();
        // SAFETY: each attribute that this file asks for is an integer of up to 8 bytes.
        match unsafe { status_of!(self, self.pointer_attribute(result, attribute, address)) } {
            Status::SUCCESS => Ok(Some(value)),
            Status(code) if code == CUDA_ERROR_INVALID_VALUE as u32 => Ok(None),
            status => Err(failure(self, self.pointer_attribute.name, status)),
        }
    }
}

impl VendorMemory for Cuda {
    fn mapping(&self, address: u64) -> Result<Mapping> {
        const READ: u64 = CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ as _;
        const READ_WRITE: u64 = CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE as _;
        let ask = |attribute| self.query_pointer(attribute, address);
        let is_mapped = ask(CU_POINTER_ATTRIBUTE_DEVICE_POINTER)?.is_some();
        let access = match ask(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS)?.filter(|_| is_mapped) {
            Some(READ) => Some(Access::Read),
            Some(READ_WRITE) => Some(Access::Write),
            _ => None,
        };
        Ok(Mapping { access, reservation: ask(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)? })
    }

    unsafe fn copy_peer(
        &self,
        to: PeerAddress,
        from: PeerAddress,
        size: usize,
        stream: StreamHandle,
    ) -> Result<()> {
        // SAFETY: the caller guarantees both ranges.
        unsafe {
            call!(
                self,
                self.peer_copy(to.address, to.context, from.address, from.context, size, stream)
            )
        }
    }
}
