//! CUDA's functions for creating streams and events. `exports` has the rest.

use std::ffi::c_uint;

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::calls::call;
use tgrt_sim_machine::{event, stream};

use crate::types::*;

#[unsafe(no_mangle)]
unsafe extern "C" fn cuStreamCreate(stream: Out<CUstream>, flags: c_uint) -> CUresult {
    call("cuStreamCreate", || {
        check_flags(flags, CU_STREAM_NON_BLOCKING)?;
        stream.put(stream::create(flags & CU_STREAM_NON_BLOCKING != 0)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuStreamGetCtx(stream: CUstream, context: Out<CUcontext>) -> CUresult {
    call("cuStreamGetCtx", || context.put(stream::context(stream)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuEventCreate(event: Out<CUevent>, flags: c_uint) -> CUresult {
    call("cuEventCreate", || {
        check_flags(flags, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)?;
        event.put(event::create(flags & CU_EVENT_DISABLE_TIMING == 0)?)
    })
}
