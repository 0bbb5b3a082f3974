//! Owned references to OpenCL's reference-counted objects, and waiting for events.
//!
//! opencl3 has owning types too, but they panic when a release fails.

use std::ffi::c_void;
use std::marker::PhantomData;

use cl3::sampler;
use opencl3::{command_queue, context::context, event, kernel, memory, program};

use super::driver::number;
use super::guard::enter;
use super::status::OrFail;
use crate::error::Result;

/// A type of OpenCL object, with its functions for reference counting.
pub trait Kind {
    /// The name of the function that `RETAIN` calls.
    const RETAIN_NAME: &str;
    const RETAIN: unsafe fn(*mut c_void) -> Result<(), i32>;
    const RELEASE: unsafe fn(*mut c_void) -> Result<(), i32>;
}

/// One reference to a driver's object.
pub struct Object<K: Kind>(*mut c_void, PhantomData<K>);

// SAFETY: OpenCL's calls are thread-safe, except `clSetKernelArg`, which we call under a lock.
unsafe impl<K: Kind> Send for Object<K> {}
// SAFETY: as above.
unsafe impl<K: Kind> Sync for Object<K> {}

impl<K: Kind> Object<K> {
    /// # Safety
    /// `raw` is a reference to an object of this kind, which the caller gives up.
    pub unsafe fn own(raw: *mut c_void) -> Self {
        Self(raw, PhantomData)
    }

    /// Takes ownership of the object or event that `call` returned, or converts its error.
    ///
    /// # Safety
    /// As for [`own`](Self::own), if `result` is `Ok`.
    pub unsafe fn created(result: Result<*mut c_void, i32>, call: &str) -> Result<Self> {
        // SAFETY: the caller gives up the reference.
        result.or_fail(call).map(|raw| unsafe { Self::own(raw) })
    }

    /// # Safety
    /// `raw` is a live object of this kind.
    pub unsafe fn retain(raw: *mut c_void) -> Result<Self> {
        // SAFETY: the caller guarantees a live object, and we own the new reference.
        unsafe { K::RETAIN(raw).or_fail(K::RETAIN_NAME).map(|()| Self::own(raw)) }
    }

    pub fn raw(&self) -> *mut c_void {
        self.0
    }

    pub fn native(&self) -> u64 {
        self.0.expose_provenance() as u64
    }
}

impl<K: Kind> Drop for Object<K> {
    fn drop(&mut self) {
        let Ok(_guard) = enter() else { return };
        // SAFETY: we own the reference.
        let _ = unsafe { K::RELEASE(self.0) };
    }
}

macro_rules! kinds {
    ($($owned:ident, $kind:ident: $name:literal, $retain:path, $release:path;)*) => {$(
        pub struct $kind;
        impl Kind for $kind {
            const RETAIN_NAME: &str = $name;
            const RETAIN: unsafe fn(*mut c_void) -> Result<(), i32> = $retain;
            const RELEASE: unsafe fn(*mut c_void) -> Result<(), i32> = $release;
        }
        pub type $owned = Object<$kind>;
    )*};
}

kinds! {
    OwnedContext, ContextKind: "clRetainContext",
        context::retain_context, context::release_context;
    OwnedQueue, QueueKind: "clRetainCommandQueue",
        command_queue::retain_command_queue, command_queue::release_command_queue;
    OwnedMem, MemKind: "clRetainMemObject",
        memory::retain_mem_object, memory::release_mem_object;
    OwnedProgram, ProgramKind: "clRetainProgram",
        program::retain_program, program::release_program;
    OwnedKernel, KernelKind: "clRetainKernel",
        kernel::retain_kernel, kernel::release_kernel;
    OwnedSampler, SamplerKind: "clRetainSampler",
        sampler::retain_sampler, sampler::release_sampler;
    OwnedEvent, EventKind: "clRetainEvent",
        event::retain_event, event::release_event;
}

impl OwnedEvent {
    /// Returns the command's state: `CL_COMPLETE`, an earlier stage, or a negative error code.
    pub fn status(&self) -> Result<i32> {
        event::get_event_data(self.0, event::CL_EVENT_COMMAND_EXECUTION_STATUS)
            .or_fail("clGetEventInfo")
            .map(|bytes| number(&bytes) as i32)
    }

    /// Waits for the command, which `call` enqueued. Even a blocking command needs this: it may
    /// fail after it is accepted, and a blocking write only guarantees that its source can be
    /// reused.
    pub fn complete(self, call: &str) -> Result<()> {
        let Err(code) = event::wait_for_events(&[self.0]) else { return Ok(()) };
        // The wait reports only that something failed. The command's status has the cause.
        match self.status() {
            Ok(own) if own < 0 => Err(own).or_fail(call),
            _ => Err(code).or_fail(&format!("clWaitForEvents, after {call},")),
        }
    }
}
