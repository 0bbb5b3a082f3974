//! Queues, and the commands that are not about buffers or kernels.

use std::ffi::c_void;

use super::boundary::{boundary, report};
use super::convert::{self, Out};
use super::device;
use super::handles::handles;
pub(super) use super::objects::{AnyQueue, tg_device, tg_queue, tg_signal};
use super::status::{TG_FOREVER, TG_OK, from_host, tg_status};
use crate::Queue;
use crate::error::{Result, bail, error};

#[inline(always)]
pub(super) fn live(queue: *mut tg_queue, what: &str) -> Result<Queue> {
    handles().borrow().get(queue)?.live(what).cloned()
}

/// Called with `TG_OK` once the commands before it have finished, or with the queue's error (and
/// `tg_last_error` set) if they were skipped. Returning a failure fails the queue with that
/// status (`TG_ERROR_INTERNAL` for one that is not a `TG_ERROR_`).
pub type tg_callback =
    Option<unsafe extern "C" fn(user: *mut c_void, status: tg_status) -> tg_status>;

/// Makes a queue that is independent of the device's others. Free it with `tg_queue_free`.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_queue_create(
    device: *mut tg_device,
    out: *mut *mut tg_queue,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `out` is writable.
        unsafe { Out::new("out", out) }?
            .create(|| Ok(AnyQueue::Created(device::core(device)?.create_queue()?)))
    })
}

/// Frees a queue without blocking; its commands still run, `tg_sync` waits for them, and a failure
/// that no call has returned yet is returned by the next `tg_sync`. Freeing a
/// recorder discards the recording. A default queue is refused. NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_free(queue: *mut tg_queue) -> tg_status {
    boundary(|| {
        if !queue.is_null() && matches!(handles().borrow().get(queue)?, AnyQueue::Default(_)) {
            bail!(InvalidArgument, "a default queue is borrowed, and ends with its device");
        }
        handles().remove(queue)
    })
}

/// Waits for the commands submitted so far, and may run CPU work on this thread meanwhile. If the
/// queue has failed, it returns that error.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_sync(queue: *mut tg_queue) -> tg_status {
    tg_queue_sync_timeout(queue, TG_FOREVER)
}

/// As `tg_queue_sync`, but gives up with `TG_ERROR_TIMEOUT` after `timeout_ns`.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_sync_timeout(queue: *mut tg_queue, timeout_ns: u64) -> tg_status {
    boundary(|| live(queue, "be synced")?.sync(convert::timeout(timeout_ns)))
}

/// Makes a failed queue usable again, once it has skipped what it held. Waits for the signal
/// values that it would have set then wait again. On a healthy queue it does nothing.
///
/// `TG_ERROR_DEVICE_FAULT` cannot be reset, and is returned.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_reset(queue: *mut tg_queue) -> tg_status {
    boundary(|| live(queue, "be reset")?.reset())
}

/// Queues the raising of `signal` to `value`. If the queue fails first, so do waits for that value.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_signal(
    queue: *mut tg_queue,
    signal: *mut tg_signal,
    value: u64,
) -> tg_status {
    boundary(|| {
        let borrow = handles().borrow();
        let backlog =
            borrow.get(queue)?.live("set a signal")?.submit_signal(borrow.get(signal)?, value)?;
        drop(borrow);
        backlog.wait();
        Ok(())
    })
}

/// Holds back the queue's later commands until `signal` is at least `value`, which may be set
/// afterwards. It holds up no other queue, and no thread.
///
/// Up to 1,048,576 commands can pile up behind it; more are `TG_ERROR_OUT_OF_MEMORY`.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_wait(
    queue: *mut tg_queue,
    signal: *mut tg_signal,
    value: u64,
) -> tg_status {
    boundary(|| {
        let borrow = handles().borrow();
        let backlog = borrow
            .get(queue)?
            .live("wait for a signal")?
            .submit_wait(borrow.get(signal)?, value)?;
        drop(borrow);
        backlog.wait();
        Ok(())
    })
}

/// Queues a call to the host, on any thread; later commands wait for it to return. If this
/// succeeds, `callback` is called exactly once.
///
/// A callback may submit, set signals, poll and free. A call that could block is refused.
///
/// # Safety
/// `callback` must be safe to call with `user` on another thread, and must not unwind.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_queue_callback(
    queue: *mut tg_queue,
    callback: tg_callback,
    user: *mut c_void,
) -> tg_status {
    boundary(|| {
        let (queue, user) = (live(queue, "call the host")?, user.expose_provenance());
        let callback = callback.ok_or_else(|| error!(InvalidArgument, "`callback` is NULL"))?;
        queue.callback(move |failure| {
            // SAFETY: the caller vouches for the function and its argument.
            let status = unsafe {
                callback(std::ptr::with_exposed_provenance_mut(user), failure.map_or(TG_OK, report))
            };
            from_host(status, "a host callback failed the queue")
        })
    })
}
