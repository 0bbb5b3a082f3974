//! CUDA's functions for streams, events and stream capture.

use std::ffi::c_uint;

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::calls::call;
use tgrt_sim_machine::{capture, event, stream};

use crate::types::*;

#[unsafe(no_mangle)]
unsafe extern "C" fn cuStreamCreate(stream: Out<CUstream>, flags: c_uint) -> CUresult {
    call("cuStreamCreate", || {
        check_flags(flags, CU_STREAM_NON_BLOCKING)?;
        stream.put(stream::create(flags & CU_STREAM_NON_BLOCKING != 0)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuStreamDestroy_v2(stream: CUstream) -> CUresult {
    call("cuStreamDestroy_v2", || stream::destroy(stream))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuStreamSynchronize(stream: CUstream) -> CUresult {
    call("cuStreamSynchronize", || stream::synchronize(stream))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuStreamWaitEvent(
    stream: CUstream,
    event: CUevent,
    flags: c_uint,
) -> CUresult {
    call("cuStreamWaitEvent", || {
        check_flags(flags, 0)?;
        event::wait_in_stream(stream, event)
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

#[unsafe(no_mangle)]
unsafe extern "C" fn cuEventDestroy_v2(event: CUevent) -> CUresult {
    call("cuEventDestroy_v2", || event::destroy(event))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuEventRecord(event: CUevent, stream: CUstream) -> CUresult {
    call("cuEventRecord", || event::record(event, stream))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuEventQuery(event: CUevent) -> CUresult {
    call("cuEventQuery", || event::query(event))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuEventSynchronize(event: CUevent) -> CUresult {
    call("cuEventSynchronize", || event::synchronize(event))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuEventElapsedTime(
    milliseconds: Out<f32>,
    start: CUevent,
    end: CUevent,
) -> CUresult {
    call("cuEventElapsedTime", || milliseconds.put(event::elapsed(start, end)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode) -> CUresult {
    // SAFETY: the caller passes null or a writable pointer.
    call("cuThreadExchangeStreamCaptureMode", || capture::swap_mode(unsafe { mode.as_mut() }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuStreamBeginCapture_v2(
    stream: CUstream,
    mode: CUstreamCaptureMode,
) -> CUresult {
    call("cuStreamBeginCapture_v2", || capture::begin(stream, mode))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuStreamEndCapture(stream: CUstream, graph: Out<CUgraph>) -> CUresult {
    call("cuStreamEndCapture", || graph.put(capture::end(stream)?))
}
