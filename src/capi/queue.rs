//! Creating, syncing and resetting queues, and queueing signals, waits and callbacks.

use std::ffi::c_void;
use std::sync::Arc;

use super::boundary::{boundary, report};
use super::convert::{self, Out};
use super::device;
use super::handles::handles;
use super::objects::{AnyQueue, tg_device, tg_queue, tg_signal};
use super::status::{TG_FOREVER, TG_OK, from_callback, tg_status};
use crate::Queue;
use crate::error::{Result, bail, error};
use crate::runtime::{Backlog, Timeline};

/// Returns the queue behind a handle. For a recorder, fails with "a recorder cannot `action`".
#[inline(always)]
pub(super) fn live(queue: *mut tg_queue, action: &str) -> Result<Queue> {
    handles().borrow().get(queue)?.live(action).cloned()
}

/// Calls `submit`, which queues a signal or a wait. If that may call a driver, the borrow of the
/// handles ends first.
#[inline(always)]
fn submit_with_signal(
    queue: *mut tg_queue,
    signal: *mut tg_signal,
    action: &str,
    submit: impl FnOnce(&Queue, &Arc<Timeline>) -> Result<Backlog>,
) -> Result<()> {
    let borrow = handles().borrow();
    let (queue, signal) = (borrow.get(queue)?.live(action)?, borrow.get(signal)?.timeline());
    if queue.has_driver() {
        let (queue, signal) = (queue.clone(), signal.clone());
        drop(borrow);
        return submit(&queue, &signal).map(Backlog::wait);
    }
    let backlog = submit(queue, signal)?;
    drop(borrow);
    backlog.wait();
    Ok(())
}

/// An application function that a queue calls. `status` is `TG_OK` if the earlier commands
/// finished. If they failed or were skipped, it is the queue's error, and `tg_last_error` has the
/// message.
///
/// Returning anything but `TG_OK` fails the queue with that status. An unknown status becomes
/// `TG_ERROR_INTERNAL`.
pub type tg_callback =
    Option<unsafe extern "C" fn(user: *mut c_void, status: tg_status) -> tg_status>;

/// Creates a queue that runs independently of the device's other queues. Free it with
/// `tg_queue_free`.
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

/// Frees a queue without blocking. Its commands still run, and `tg_sync` waits for them. If the
/// queue fails and no call has returned the error yet, the next `tg_sync` returns it.
///
/// Freeing a recorder discards the recording. A device's default queue cannot be freed. Freeing
/// NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_free(queue: *mut tg_queue) -> tg_status {
    boundary(|| {
        if !queue.is_null() && matches!(handles().borrow().get(queue)?, AnyQueue::Default(_)) {
            bail!(
                InvalidArgument,
                "a default queue is borrowed from its device and cannot be freed; close the device instead"
            );
        }
        handles().remove(queue)
    })
}

/// Waits for the commands that have been submitted to the queue so far. The calling thread may run
/// some of the queued CPU work itself. If the queue has failed, this returns the queue's error.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_sync(queue: *mut tg_queue) -> tg_status {
    tg_queue_sync_timeout(queue, TG_FOREVER)
}

/// Like `tg_queue_sync`, but returns `TG_ERROR_TIMEOUT` if the queue has not finished after
/// `timeout_ns`.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_sync_timeout(queue: *mut tg_queue, timeout_ns: u64) -> tg_status {
    boundary(|| live(queue, "be synced")?.sync(convert::timeout(timeout_ns)))
}

/// Clears a queue's failure, after waiting for the queue to skip its remaining commands. Waits for
/// signal values that the queue would have set stop returning its error, and block again. This does
/// nothing to a queue that has not failed.
///
/// `TG_ERROR_DEVICE_FAULT` cannot be cleared, and this call returns it.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_reset(queue: *mut tg_queue) -> tg_status {
    boundary(|| live(queue, "be reset")?.reset())
}

/// Limits how many host threads one launch, copy or fill of the queue may use, including those in a
/// graph replay. 0, the default, leaves only the limit of `TGRT_THREADS`, which always applies.
///
/// This call is not queued, and does not block. The limit applies to commands that start after the
/// call, even if they were submitted before it. It has no effect on kernels that do not run on
/// libtgrt's threads, such as a GPU's. A recorder refuses it.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_set_threads(queue: *mut tg_queue, threads: u32) -> tg_status {
    boundary(|| {
        handles().borrow().get(queue)?.live("limit its threads")?.set_threads(threads);
        Ok(())
    })
}

/// Queues a command that raises `signal` to `value`. If the queue fails before that command runs,
/// waits for that value return the queue's error.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_signal(
    queue: *mut tg_queue,
    signal: *mut tg_signal,
    value: u64,
) -> tg_status {
    boundary(|| {
        submit_with_signal(queue, signal, "set a signal", |queue, signal| {
            queue.submit_timeline_signal(signal, value)
        })
    })
}

/// Makes the queue's later commands wait until `signal` is at least `value`. The signal may be set
/// before or after this call. The wait blocks no thread and no other queue.
///
/// Up to 1,048,576 commands can be queued behind an unsatisfied wait. Further commands are refused
/// with `TG_ERROR_OUT_OF_MEMORY`.
#[unsafe(no_mangle)]
pub extern "C" fn tg_queue_wait(
    queue: *mut tg_queue,
    signal: *mut tg_signal,
    value: u64,
) -> tg_status {
    boundary(|| {
        submit_with_signal(queue, signal, "wait for a signal", |queue, signal| {
            queue.submit_timeline_wait(signal, value)
        })
    })
}

/// Queues a call of `callback(user, status)`, which may run on any thread. Later commands wait for
/// it to return. If this call succeeds, `callback` is called exactly once.
///
/// A callback may submit commands, set signals, poll and free objects. Calls that could block fail
/// with `TG_ERROR_INVALID_ARGUMENT` inside a callback.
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
        let (queue, user) = (live(queue, "run a callback")?, user.expose_provenance());
        let callback = callback.ok_or_else(|| error!(InvalidArgument, "`callback` is NULL"))?;
        queue.callback(move |failure| {
            // SAFETY: the caller promises that the function can be called with `user`.
            let status = unsafe {
                callback(std::ptr::with_exposed_provenance_mut(user), failure.map_or(TG_OK, report))
            };
            from_callback(status, "a host callback failed the queue")
        })
    })
}
