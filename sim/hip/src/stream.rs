//! HIP's functions for streams, events and stream capture.

use std::ffi::{c_int, c_uint};

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::{capture, context, event, stream};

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
unsafe extern "C" fn hipStreamDestroy(stream: hipStream_t) -> hipError_t {
    call("hipStreamDestroy", || stream::destroy(stream))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipStreamSynchronize(stream: hipStream_t) -> hipError_t {
    call("hipStreamSynchronize", || stream::synchronize(stream))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipStreamWaitEvent(
    stream: hipStream_t,
    event: hipEvent_t,
    flags: c_uint,
) -> hipError_t {
    call("hipStreamWaitEvent", || {
        check_flags(flags, 0)?;
        event::wait_in_stream(stream, event)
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

#[unsafe(no_mangle)]
unsafe extern "C" fn hipEventDestroy(event: hipEvent_t) -> hipError_t {
    call("hipEventDestroy", || event::destroy(event))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipEventRecord(event: hipEvent_t, stream: hipStream_t) -> hipError_t {
    call("hipEventRecord", || event::record(event, stream))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipEventQuery(event: hipEvent_t) -> hipError_t {
    call("hipEventQuery", || event::query(event))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipEventSynchronize(event: hipEvent_t) -> hipError_t {
    call("hipEventSynchronize", || event::synchronize(event))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipEventElapsedTime(
    milliseconds: Out<f32>,
    start: hipEvent_t,
    end: hipEvent_t,
) -> hipError_t {
    call("hipEventElapsedTime", || milliseconds.put(event::elapsed(start, end)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipThreadExchangeStreamCaptureMode(
    mode: *mut hipStreamCaptureMode,
) -> hipError_t {
    // SAFETY: the caller passes null or a writable pointer.
    call("hipThreadExchangeStreamCaptureMode", || capture::swap_mode(unsafe { mode.as_mut() }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipStreamBeginCapture(
    stream: hipStream_t,
    mode: hipStreamCaptureMode,
) -> hipError_t {
    call("hipStreamBeginCapture", || capture::begin(stream, mode))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipStreamEndCapture(
    stream: hipStream_t,
    graph: Out<hipGraph_t>,
) -> hipError_t {
    call("hipStreamEndCapture", || graph.put(capture::end(stream)?))
}
