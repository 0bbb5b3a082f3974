//! Command queues, and the events that mark their progress.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use opencl3::command_queue::{self as commands, *};
use opencl3::event::{
    CL_COMPLETE, CL_PROFILING_COMMAND_END, get_event_profiling_data, wait_for_events,
};
use opencl3::types::{CL_NON_BLOCKING, cl_command_queue, cl_mem};

use super::context::{Context, create_queue};
use super::guard::enter;
use super::memory::Buffer;
use super::object::{Object, OwnedEvent, OwnedQueue};
use super::status::OrFail;
use super::transfer::{Transfer, enqueue_fill};
use super::{driver, kernel};
use crate::backend::{DriverStream, Launch, Marker, Pattern, Side, Stream};
use crate::error::{Result, bail, error};

pub struct Queue {
    raw: OwnedQueue,
    has_clock: bool,
    context: Arc<Context>,
}

impl Queue {
    fn new(context: &Arc<Context>, raw: OwnedQueue, properties: u64) -> Self {
        // rusticl returns placeholder values for profiling times.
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
            bail!(
                Unsupported,
                "the cl_command_queue runs commands out of order; create it without CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, since an in-order queue is needed"
            );
        }
        // SAFETY: the caller guarantees a live queue.
        Ok(Self::new(context, unsafe { Object::retain(queue) }?, properties))
    }

    /// Returns the root `cl_mem` and the offset in it, if `side` is device memory of this context.
    fn locate(&self, side: Side<'_>) -> Option<(cl_mem, usize)> {
        let Side::Device(memory, offset) = side else { return None };
        let buffer = (memory as &dyn Any).downcast_ref::<Buffer>()?;
        buffer.in_context(&self.context).and_then(|_| buffer.root(offset).ok())
    }
}

impl Stream for Queue {
    unsafe fn launch(&self, launches: &[Launch], words: &[u64]) -> Result<()> {
        let _guard = enter()?;
        let mut launches = launches.iter().filter(|launch| !launch.groups.contains(&0));
        // SAFETY: the caller gives the same guarantees.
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
        let _guard = enter()?;
        let queue = self.raw.raw();
        // SAFETY: the caller keeps both sides valid until the command is done.
        let event = unsafe {
            match (destination, self.locate(destination), source, self.locate(source)) {
                (_, Some((to, at)), _, Some((from, offset))) => Object::created(
                    enqueue_copy_buffer(queue, from, to, offset, at, size, 0, ptr::null()),
                    "clEnqueueCopyBuffer",
                ),
                (Side::Host(to), _, _, Some(from)) => {
                    Transfer::ToHost(to).enqueue(queue, from, size, CL_NON_BLOCKING)
                }
                (_, Some(to), Side::Host(from), _) => {
                    Transfer::FromHost(from).enqueue(queue, to, size, CL_NON_BLOCKING)
                }
                _ => bail!(Internal, "OpenCL was given a copy that it cannot do"),
            }
        };
        event.map(drop)
    }

    fn can_fill(&self, destination: Side<'_>, pattern: &Pattern) -> bool {
        self.locate(destination).is_some_and(|(_, offset)| offset.is_multiple_of(pattern.length))
    }

    unsafe fn fill(&self, destination: Side<'_>, size: usize, pattern: &Pattern) -> Result<()> {
        let _guard = enter()?;
        let place = self
            .locate(destination)
            .ok_or_else(|| error!(Internal, "OpenCL was given a fill that it cannot do"))?;
        // SAFETY: the caller guarantees the range.
        unsafe { enqueue_fill(self.raw.raw(), place, size, pattern) }.map(drop)
    }

    fn marker(&self, _timed: bool) -> Result<Arc<dyn Marker>> {
        let _guard = enter()?;
        // SAFETY: the call returns a new event. With no wait list, it waits for all earlier work.
        let event = unsafe {
            Object::created(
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
        let _guard = enter()?;
        // On a GPU, wait for a marker too. `clFinish` need not report a failed command, but a
        // marker behind that command does.
        let marker = self.context.info.gpu.then(|| self.marker(false));
        commands::finish(self.raw.raw()).or_fail("clFinish")?;
        marker.map_or(Ok(()), |marker| marker?.wait())
    }
}

struct Event(OwnedEvent);

impl Event {
    /// Returns the device's time, in nanoseconds, when the marker was reached.
    fn end(&self) -> Result<u64> {
        let _guard = enter()?;
        get_event_profiling_data(self.0.raw(), CL_PROFILING_COMMAND_END)
            .or_fail("clGetEventProfilingInfo")
            .map(|bytes| driver::number(&bytes))
    }
}

impl Marker for Event {
    fn is_reached(&self) -> Result<bool> {
        let _guard = enter()?;
        match self.0.status()? {
            code @ ..0 => Err(code).or_fail("a command"),
            // Wait anyway, because in OpenCL 1.2 only a wait makes the commands' writes visible.
            CL_COMPLETE => self.wait().map(|()| true),
            _ => Ok(false),
        }
    }

    fn wait(&self) -> Result<()> {
        let _guard = enter()?;
        wait_for_events(&[self.0.raw()]).or_fail("clWaitForEvents")
    }

    fn nanoseconds_since(&self, start: &dyn Marker) -> Result<i64> {
        let start = (start as &dyn Any)
            .downcast_ref::<Self>()
            .ok_or_else(|| error!(Internal, "the start marker belongs to another backend"))?;
        Ok(self.end()?.wrapping_sub(start.end()?) as i64)
    }
}
