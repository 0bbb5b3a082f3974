//! Queries about HIP device pointers, and copies between devices.

use std::ffi::c_int;

use super::api::{
    ACCESS_READ, ACCESS_READ_WRITE, Hip, LOCATION_DEVICE, Location, VirtualMemoryApi,
};
use crate::backend::gpu::api::{Status, StreamHandle};
use crate::backend::gpu::call::{call, status_of};
use crate::backend::gpu::vendor::{Access, Mapping, PeerAddress, VendorDevice, VendorMemory};
use crate::error::Result;

impl VendorMemory for Hip {
    /// Only virtual memory has access flags, so anything else is an ordinary allocation. HIP does
    /// not say which reservation a mapping is in, so all virtual memory counts as one reservation.
    fn mapping(&self, address: u64) -> Result<Mapping> {
        // Some releases report success for any address, without writing the result.
        const UNSET: u64 = u64::MAX;
        let location = Location { kind: LOCATION_DEVICE, id: self.current()?.0 as c_int };
        let mut flags = UNSET;
        // SAFETY: `flags` is writable, and the runtime does not dereference the address.
        let ask = |api: &VirtualMemoryApi| unsafe {
            status_of!(self, api.get_access(&mut flags, &location, address))
        };
        if self.virtual_memory.as_ref().map(ask) != Some(Status::SUCCESS) || flags == UNSET {
            return Ok(Mapping { access: Some(Access::Write), reservation: None });
        }
        // The flags are a 32-bit enum, although the parameter has 64 bits.
        let access = match flags & u64::from(u32::MAX) {
            ACCESS_READ => Some(Access::Read),
            ACCESS_READ_WRITE => Some(Access::Write),
            _ => None,
        };
        Ok(Mapping { access, reservation: Some(0) })
    }

    unsafe fn copy_peer(
        &self,
        to: PeerAddress,
        from: PeerAddress,
        size: usize,
        stream: StreamHandle,
    ) -> Result<()> {
        let [to_device, from_device] = [to, from].map(|side| side.context.0 as c_int);
        // SAFETY: the caller guarantees both ranges.
        unsafe {
            call!(
                self,
                self.api.peer_copy(to.address, to_device, from.address, from_device, size, stream)
            )
        }
    }
}
