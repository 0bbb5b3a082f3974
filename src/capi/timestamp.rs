//! Measuring device time.

use super::boundary::boundary;
use super::convert::{self, Out};
use super::handles::{self, handles};
use super::objects::{tg_queue, tg_timestamp};
use super::queue::live;
use super::status::tg_status;

/// Queues a command that records a timestamp. Timestamps before and after a launch measure its time
/// on the device. Free the timestamp with `tg_timestamp_free`.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_queue_timestamp(
    queue: *mut tg_queue,
    out: *mut *mut tg_timestamp,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `out` is writable.
        unsafe { Out::new("out", out) }?.create(|| live(queue, "take a timestamp")?.timestamp())
    })
}

/// Waits for two timestamps of the same device, and returns the nanoseconds from `start` to `end`.
/// The result is negative if `end` came first. The wait fails in the same ways as `tg_signal_wait`.
///
/// # Safety
/// `out_ns` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_timestamp_elapsed(
    start: *mut tg_timestamp,
    end: *mut tg_timestamp,
    timeout_ns: u64,
    out_ns: *mut i64,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `out_ns` is writable.
        let out = unsafe { Out::new("out_ns", out_ns) }?;
        out.put(
            handles::get(end)?
                .nanoseconds_since(&handles::get(start)?, convert::timeout(timeout_ns))?,
        )
    })
}

/// Like `tg_timestamp_elapsed`, but returns the number of instructions that the device's kernels
/// ran between the timestamps. The count is the same on every run. Only DSP:SIM counts
/// instructions; other devices return `TG_ERROR_UNSUPPORTED`.
///
/// # Safety
/// `out_count` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_timestamp_instructions(
    start: *mut tg_timestamp,
    end: *mut tg_timestamp,
    timeout_ns: u64,
    out_count: *mut i64,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `out_count` is writable.
        let out = unsafe { Out::new("out_count", out_count) }?;
        let (start, end) = (handles::get(start)?, handles::get(end)?);
        out.put(end.instructions_since(&start, convert::timeout(timeout_ns))?)
    })
}

/// Frees a timestamp, whether or not the queue has reached it. Freeing NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_timestamp_free(timestamp: *mut tg_timestamp) -> tg_status {
    boundary(|| handles().remove(timestamp))
}
