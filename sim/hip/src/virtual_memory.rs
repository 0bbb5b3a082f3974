//! Asks what access a device has to a mapping, which CUDA does with a pointer attribute.

use std::ffi::c_void;

use tgrt_sim_machine::abi::Out;
use tgrt_sim_machine::status::INVALID_VALUE;
use tgrt_sim_machine::vendor_types::*;
use tgrt_sim_machine::{context, memory, require, reservation};

use crate::call;
use crate::types::*;

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemGetAccess(
    flags: Out<u64>,
    location: *const Location,
    address: *mut c_void,
) -> hipError_t {
    call("hipMemGetAccess", || {
        // SAFETY: the caller passes null or a location.
        let device = reservation::device_at(unsafe { location.as_ref() }.ok_or(INVALID_VALUE)?)?;
        require!(
            device == context::device_of_primary(context::current()),
            INVALID_VALUE,
            "only the current device is simulated"
        );
        let pointer = memory::describe(address as u64, INVALID_VALUE)?;
        if pointer.is_reserved {
            flags.put(pointer.access_flags().into())
        } else {
            Err(INVALID_VALUE)
        }
    })
}
