//! Enqueues the commands that move bytes between host memory and a `cl_mem`, or fill a `cl_mem`.

use std::ptr;

use opencl3::command_queue::{enqueue_fill_buffer, enqueue_read_buffer, enqueue_write_buffer};
use opencl3::types::{cl_bool, cl_command_queue, cl_mem};

use super::object::{Object, OwnedEvent};
use crate::backend::Pattern;
use crate::error::Result;

/// The direction of a transfer, with the host memory that it uses.
#[derive(Clone, Copy)]
pub enum Transfer {
    ToHost(*mut u8),
    FromHost(*const u8),
}

impl Transfer {
    /// The OpenCL function that does this transfer on a buffer.
    pub fn call(self) -> &'static str {
        match self {
            Self::ToHost(_) => "clEnqueueReadBuffer",
            Self::FromHost(_) => "clEnqueueWriteBuffer",
        }
    }

    /// # Safety
    /// The range is inside `mem`, and `size` bytes of host memory stay valid until the command
    /// ends.
    pub unsafe fn enqueue(
        self,
        queue: cl_command_queue,
        (mem, offset): (cl_mem, usize),
        size: usize,
        blocking: cl_bool,
    ) -> Result<OwnedEvent> {
        let no_events = ptr::null();
        // SAFETY: the caller guarantees both ranges, and each call returns a new event.
        unsafe {
            let event = match self {
                Self::ToHost(to) => {
                    enqueue_read_buffer(queue, mem, blocking, offset, size, to.cast(), 0, no_events)
                }
                Self::FromHost(from) => {
                    let from = from.cast();
                    enqueue_write_buffer(queue, mem, blocking, offset, size, from, 0, no_events)
                }
            };
            Object::created(event, self.call())
        }
    }
}

/// # Safety
/// The range is inside `mem`, and holds a whole number of patterns.
pub unsafe fn enqueue_fill(
    queue: cl_command_queue,
    (mem, offset): (cl_mem, usize),
    size: usize,
    pattern: &Pattern,
) -> Result<OwnedEvent> {
    let (bytes, length) = (pattern.bytes.as_ptr().cast(), pattern.length);
    // SAFETY: the caller guarantees the range. The driver copies the pattern, and returns an event.
    unsafe {
        let event = enqueue_fill_buffer(queue, mem, bytes, length, offset, size, 0, ptr::null());
        Object::created(event, "clEnqueueFillBuffer")
    }
}
