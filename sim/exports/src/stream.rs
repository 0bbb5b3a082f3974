//! Streams, events and stream capture.

use std::ffi::c_uint;

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::vendor_types::*;
use tgrt_sim_machine::{capture, event, stream};

exports! {
    fn cuStreamDestroy_v2 | hipStreamDestroy(stream: StreamHandle) {
        stream::destroy(stream)
    }

    fn cuStreamSynchronize | hipStreamSynchronize(stream: StreamHandle) {
        stream::synchronize(stream)
    }

    fn cuStreamWaitEvent | hipStreamWaitEvent(
        stream: StreamHandle,
        event: EventHandle,
        flags: c_uint,
    ) {
        check_flags(flags, 0)?;
        event::wait_in_stream(stream, event)
    }

    fn cuEventDestroy_v2 | hipEventDestroy(event: EventHandle) {
        event::destroy(event)
    }

    fn cuEventRecord | hipEventRecord(event: EventHandle, stream: StreamHandle) {
        event::record(event, stream)
    }

    fn cuEventQuery | hipEventQuery(event: EventHandle) {
        event::query(event)
    }

    fn cuEventSynchronize | hipEventSynchronize(event: EventHandle) {
        event::synchronize(event)
    }

    fn cuEventElapsedTime | hipEventElapsedTime(
        milliseconds: Out<f32>,
        start: EventHandle,
        end: EventHandle,
    ) {
        milliseconds.put(event::elapsed(start, end)?)
    }

    fn cuThreadExchangeStreamCaptureMode | hipThreadExchangeStreamCaptureMode(
        mode: *mut CaptureMode,
    ) {
        // SAFETY: the caller passes null or a writable pointer.
        capture::swap_mode(unsafe { mode.as_mut() })
    }

    fn cuStreamBeginCapture_v2 | hipStreamBeginCapture(stream: StreamHandle, mode: CaptureMode) {
        capture::begin(stream, mode)
    }

    fn cuStreamEndCapture | hipStreamEndCapture(stream: StreamHandle, graph: Out<GraphHandle>) {
        graph.put(capture::end(stream)?)
    }
}
