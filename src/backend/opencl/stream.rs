//! Command queues, and the events that mark their progress.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use opencl3::command_queue::{self as commands, *};
use opencl3::event::{
    CL_COMPLETE, CL_PROFILING_COMMAND_END, get_event_profiling_data, wait_for_events,
};
use opencl3::types::{CL_NON_BLOCKING, cl_command_queue, cl_mem};

use super::devices::DeviceId;
use super::driver::{self, Checked, Object, OwnedContext, OwnedEvent, OwnedQueue};
use super::entry::enter;
use super::memory::{self, Buffer};
use super::{Context, kernel};
use crate::backend::{DriverStream, Launch, Marker, Pattern, Side, Stream};
use crate::error::{Result, bail, error};

pub fn create_queue(
    context: &OwnedContext,
    device: DeviceId,
    properties: u64,
) -> Result<OwnedQueue> {
    // SAFETY: the device is one of the context's, and the new reference is ours.
    unsafe {
        Ok(Object::own(
            create_command_queue(context.raw(), device.0, properties)
                .or_fail("clCreateCommandQueue")?,
        ))
    }
}

pub struct Queue {
    raw: OwnedQueue,
    has_clock: bool,
    context: Arc<Context>,
}

impl Queue {
    fn new(context: &Arc<Context>, raw: OwnedQueue, properties: u64) -> Self {
        // rusticl answers with made-up times.
        let has_clock = properties & CL_QUEUE_PROFILING_ENABLE != 0
            && context.device.platform_name().is_ok_and(|name| name != "rusticl");
        Self { raw, has_clock, context: context.clone() }
    }

    pub fn create(context: &Arc<Context>) -> Result<Self> {
        Ok(Self::new(
            context,
            create_queue(&context.raw, context.device, CL_QUEUE_PROFILING_ENABLE)?,
            CL_QUEUE_PROFILING_ENABLE,
        ))
    }

    /// # Safety
    /// `queue` is a live command queue.
    pub unsafe fn adopt(context: &Arc<Context>, queue: cl_command_queue) -> Result<Self> {
        let ask = |what| {
            get_command_queue_data(queue, what)
                .or_fail("clGetCommandQueueInfo")
                .map(|bytes| driver::number(&bytes))
        };
        if (ask(CL_QUEUE_CONTEXT)?, ask(CL_QUEUE_DEVICE)?)
            != (context.info.native_context, context.info.native_device)
        {
            bail!(
                InvalidArgument,
                "the cl_command_queue belongs to another context or device; adopt that with tg_device_adopt"
            );
        }
        let properties = ask(CL_QUEUE_PROPERTIES)?;
        if properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            bail!(Unsupported, "the cl_command_queue runs out of order; an in-order one is needed");
        }
        // SAFETY: the caller promises a live queue.
        Ok(Self::new(context, unsafe { Object::retain(queue) }?, properties))
    }

    /// The outermost `cl_mem` and the offset in it, if a side is a buffer of this context.
    fn locate(&self, side: Side<'_>) -> Option<(cl_mem, usize)> {
        let Side::Device(memory, offset) = side else { return None };
        let buffer = (memory as &dyn Any).downcast_ref::<Buffer>()?;
        buffer.in_context(&self.context).and_then(|_| buffer.root(offset).ok())
    }
}

impl Stream for Queue {
    unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()> {
        let _inside = enter()?;
        let mut launches = launches.iter().filter(|launch| !launch.groups.contains(&0));
        // SAFETY: the caller makes the same promises.
        launches.try_for_each(|launch| unsafe { kernel::enqueue(self.raw.raw(), launch, words) })
    }

    fn driver(&self) -> Option<&dyn DriverStream> {
        Some(self)
    }
}

impl DriverStream for Queue {
    fn native(&self) -> u64 {
        self.raw.native()
    }

    fn can_copy(&self, destination: Side<'_>, source: Side<'_>, size: usize) -> bool {
        match (destination, self.locate(destination), source, self.locate(source)) {
            // OpenCL refuses ranges that overlap.
            (_, Some((to, at)), _, Some((from, offset))) => {
                to != from || at.abs_diff(offset) >= size
            }
            (Side::Host(_), _, _, Some(_)) | (_, Some(_), Side::Host(_), _) => true,
            _ => false,
        }
    }

    unsafe fn copy(&self, destination: Side<'_>, source: Side<'_>, size: usize) -> Result<()> {
        let _inside = enter()?;
        let queue = self.raw.raw();
        // SAFETY: the caller vouches for both sides until the command is done.
        unsafe {
            match (destination, self.locate(destination), source, self.locate(source)) {
                (_, Some((to, at)), _, Some((from, offset))) => driver::event(
                    enqueue_copy_buffer(queue, from, to, offset, at, size, 0, ptr::null()),
                    "clEnqueueCopyBuffer",
                )
                .map(drop),
                (Side::Host(to), _, _, Some((from, offset))) => {
                    memory::enqueue_read(queue, from, CL_NON_BLOCKING, offset, to, size).map(drop)
                }
                (_, Some((to, at)), Side::Host(from), _) => {
                    memory::enqueue_write(queue, to, CL_NON_BLOCKING, at, from, size).map(drop)
                }
                _ => bail!(Internal, "OpenCL was given a copy that it cannot do"),
            }
        }
    }

    fn can_fill(&self, destination: Side<'_>, pattern: &Pattern) -> bool {
        self.locate(destination).is_some_and(|(_, offset)| offset.is_multiple_of(pattern.length))
    }

    unsafe fn fill(&self, destination: Side<'_>, size: usize, pattern: &Pattern) -> Result<()> {
        let _inside = enter()?;
        let (mem, offset) = self
            .locate(destination)
            .ok_or_else(|| error!(Internal, "OpenCL was given a fill that it cannot do"))?;
        // SAFETY: the caller vouches for the range, and the driver copies the pattern.
        unsafe {
            let filled = enqueue_fill_buffer(
                self.raw.raw(),
                mem,
                pattern.bytes.as_ptr().cast(),
                pattern.length,
                offset,
                size,
                0,
                ptr::null(),
            );
            driver::event(filled, "clEnqueueFillBuffer").map(drop)
        }
    }

    fn marker(&self, _timed: bool) -> Result<Arc<dyn Marker>> {
        let _inside = enter()?;
        // SAFETY: an empty wait list means all that came before.
        let event = unsafe {
            driver::event(
                enqueue_marker_with_wait_list(self.raw.raw(), 0, ptr::null()),
                "clEnqueueMarkerWithWaitList",
            )
        }?;
        flush(self.raw.raw()).or_fail("clFlush")?;
        Ok(Arc::new(Event(event)))
    }

    fn has_clock(&self) -> bool {
        self.has_clock
    }

    fn finish(&self) -> Result<()> {
        let _inside = enter()?;
        // `clFinish` need not say that a command failed, but a marker that waited for it does.
        let marker = self.context.info.gpu.then(|| self.marker(false));
        commands::finish(self.raw.raw()).or_fail("clFinish")?;
        marker.map_or(Ok(()), |marker| marker?.wait())
    }
}

struct Event(OwnedEvent);

impl Event {
    fn end(&self) -> Result<u64> {
        let _inside = enter()?;
        get_event_profiling_data(self.0.raw(), CL_PROFILING_COMMAND_END)
            .or_fail("clGetEventProfilingInfo")
            .map(|bytes| driver::number(&bytes))
    }
}

impl Marker for Event {
    fn is_reached(&self) -> Result<bool> {
        let _inside = enter()?;
        match driver::status(&self.0)? {
            code @ ..0 => Err(code).or_fail("a command"),
            // In OpenCL 1.2 only a wait makes what the commands wrote visible.
            CL_COMPLETE => self.wait().map(|()| true),
            _ => Ok(false),
        }
    }

    fn wait(&self) -> Result<()> {
        let _inside = enter()?;
        wait_for_events(&[self.0.raw()]).or_fail("clWaitForEvents")
    }

    fn nanoseconds_since(&self, start: &dyn Marker) -> Result<i64> {
        let start = (start as &dyn Any)
            .downcast_ref::<Self>()
            .ok_or_else(|| error!(Internal, "a marker of another driver"))?;
        Ok(self.end()?.wrapping_sub(start.end()?) as i64)
    }
}
