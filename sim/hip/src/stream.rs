//! HIP's functions for creating streams and events. `exports` has the rest.

use std::ffi::{c_int, c_uint};

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::{context, event, stream};

use crate::call;
use crate::types::*;

#[unsafe(no_mangle)]
unsafe extern "C" fn hipStreamCreateWithFlags(
    stream: Out<hipStream_t>,
    flags: c_uint,
) -> hipError_t {
    call("hipStreamCreateWithFlags", || {
        check_flags(flags, hipStreamNonBlocking)?;
        stream.put(stream::create(flags & hipStreamNonBlocking != 0)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGetStreamDeviceId(stream: hipStream_t) -> c_int {
    let mut device = -1;
    call("hipGetStreamDeviceId", || {
        stream::context(stream).map(|it| device = context::device_of_primary(it))
    });
    device
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipEventCreateWithFlags(event: Out<hipEvent_t>, flags: c_uint) -> hipError_t {
    call("hipEventCreateWithFlags", || {
        check_flags(flags, hipEventBlockingSync | hipEventDisableTiming | hipEventReleaseToSystem)?;
        event.put(event::create(flags & hipEventDisableTiming == 0)?)
    })
}
