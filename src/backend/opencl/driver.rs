//! Loading the ICD loader, owning its objects, and turning its codes into errors.
//!
//! opencl3's own owners panic when a release fails, so only its plain functions are used.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;

use once_cell::race::OnceBox;
use opencl3::error_codes::*;
use opencl3::{command_queue, context::context, event, kernel, memory, program};

use super::entry::enter;
use crate::backend::exit;
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::os::fork;
use crate::os::library::Library;
use crate::settings;

const SONAME: &str = "libOpenCL.so.1";

/// The loader's functions. A failure is not remembered, so installing a driver cures it.
pub fn load() -> Result<&'static cl3::OpenClRuntime> {
    static LOADED: OnceBox<(u32, Library)> = OnceBox::new();
    exit::check()?;
    let (generation, _) = LOADED.get_or_try_init(|| {
        open_library().map(|library| Box::new((fork::generation(), library)))
    })?;
    if *generation != fork::generation() {
        bail!(
            Unavailable,
            "OpenCL was in use before this process was forked, and no driver survives that"
        );
    }
    cl3::load_library()
        .as_ref()
        .map_err(|cause| error!(Unavailable, "cannot load {SONAME}: {cause}"))
}

/// opencl3 asks for the loader by its soname, and so gets whichever is in the process already.
fn open_library() -> Result<Library> {
    let path = settings::CL_LIB.get().unwrap_or_else(|| SONAME.into());
    let library = Library::open(&path).map_err(|cause| {
        error!(Unavailable, "{cause}; install an ICD loader (ocl-icd-libopencl1) and a driver (such as pocl-opencl-icd), or set TGRT_CL_LIB")
    })?;
    let entry = |library: &Library| {
        // SAFETY: the symbol is only compared.
        unsafe { library.get::<*const c_void>("clGetPlatformIDs") }.ok()
    };
    if entry(&library).is_none()
        || Library::open(SONAME.as_ref()).ok().and_then(|by_name| entry(&by_name))
            != entry(&library)
    {
        bail!(
            Unavailable,
            "TGRT_CL_LIB is {path:?}, which is not a {SONAME}, or another is loaded already"
        );
    }
    Ok(library)
}

pub trait Checked<T> {
    /// Names the call that failed, and classifies its code.
    fn or_fail(self, call: &str) -> Result<T>;
}

impl<T> Checked<T> for Result<T, i32> {
    #[inline]
    fn or_fail(self, call: &str) -> Result<T> {
        self.map_err(|code| failure(call, code))
    }
}

/// For what a driver may decline to give. Running out of memory is no such answer, and stays an error.
pub fn optional<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

#[cold]
fn failure(call: &str, code: i32) -> Error {
    let is_wait = matches!(call, "clFinish" | "clWaitForEvents" | "a command");
    let kind = match code {
        _ if is_wait => ErrorKind::DeviceFault,
        CL_MEM_OBJECT_ALLOCATION_FAILURE
        | CL_OUT_OF_RESOURCES
        | CL_OUT_OF_HOST_MEMORY
        | CL_INVALID_BUFFER_SIZE => ErrorKind::OutOfMemory,
        CL_DEVICE_NOT_AVAILABLE | CL_COMPILER_NOT_AVAILABLE | DLOPEN_FUNCTION_NOT_AVAILABLE => {
            ErrorKind::Unavailable
        }
        CL_IMAGE_FORMAT_NOT_SUPPORTED | CL_INVALID_BINARY | CL_INVALID_OPERATION => {
            ErrorKind::Unsupported
        }
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => ErrorKind::DeviceFault,
        CL_MISALIGNED_SUB_BUFFER_OFFSET | CL_INVALID_PROPERTY..=CL_INVALID_VALUE => {
            ErrorKind::InvalidArgument
        }
        _ => ErrorKind::Internal,
    };
    Error::new(kind, format_args!("{call} failed with {} ({code})", error_text(code)))
}

/// A handle that the host passed as a number.
pub fn handle(native: u64, what: &str) -> Result<*mut c_void> {
    if native == 0 {
        bail!(InvalidArgument, "the {what} is NULL");
    }
    Ok(ptr::with_exposed_provenance_mut(native as usize))
}

/// A number of any width that a query returned.
pub fn number(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The sizes or handles that a query returned.
pub fn words(bytes: &[u8]) -> impl Iterator<Item = usize> {
    bytes.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word))
}

/// A string that a query returned.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_matches(|c: char| c == '\0' || c.is_whitespace()).into()
}

/// A kind of object that the driver counts references to.
pub trait Kind {
    const RETAIN: unsafe fn(*mut c_void) -> Result<(), i32>;
    const RELEASE: unsafe fn(*mut c_void) -> Result<(), i32>;
}

/// One reference to a driver's object.
pub struct Object<K: Kind>(*mut c_void, PhantomData<K>);

// SAFETY: OpenCL's calls are thread-safe, but for setting a kernel's arguments, which is locked.
unsafe impl<K: Kind> Send for Object<K> {}
// SAFETY: as above.
unsafe impl<K: Kind> Sync for Object<K> {}

impl<K: Kind> Object<K> {
    /// # Safety
    /// `raw` is a reference to an object of this kind, which the caller gives up.
    pub unsafe fn own(raw: *mut c_void) -> Self {
        Self(raw, PhantomData)
    }

    /// # Safety
    /// `raw` is a live object of this kind.
    pub unsafe fn retain(raw: *mut c_void) -> Result<Self> {
        // SAFETY: the caller promises a live object, and the new reference is ours.
        unsafe { K::RETAIN(raw).or_fail("retaining the host's object").map(|()| Self::own(raw)) }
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
        let Ok(_inside) = enter() else { return };
        // SAFETY: the reference is ours. Nothing can be done about a failure.
        let _ = unsafe { K::RELEASE(self.0) };
    }
}

macro_rules! kinds {
    ($($owned:ident, $kind:ident: $retain:path, $release:path;)*) => {$(
        pub struct $kind;
        impl Kind for $kind {
            const RETAIN: unsafe fn(*mut c_void) -> Result<(), i32> = $retain;
            const RELEASE: unsafe fn(*mut c_void) -> Result<(), i32> = $release;
        }
        pub type $owned = Object<$kind>;
    )*};
}

kinds! {
    OwnedContext, ContextKind: context::retain_context, context::release_context;
    OwnedQueue, QueueKind: command_queue::retain_command_queue, command_queue::release_command_queue;
    OwnedMem, MemKind: memory::retain_mem_object, memory::release_mem_object;
    OwnedProgram, ProgramKind: program::retain_program, program::release_program;
    OwnedKernel, KernelKind: kernel::retain_kernel, kernel::release_kernel;
    OwnedEvent, EventKind: event::retain_event, event::release_event;
}

/// The event of a command that has been enqueued.
///
/// # Safety
/// `enqueued` is what an `enqueue_` function returned.
pub unsafe fn event(enqueued: Result<*mut c_void, i32>, call: &str) -> Result<OwnedEvent> {
    // SAFETY: such a function gives its caller a reference to a new event.
    enqueued.or_fail(call).map(|event| unsafe { Object::own(event) })
}

/// What has become of a command: `CL_COMPLETE`, a stage before that, or a negative error code.
pub fn status(command: &OwnedEvent) -> Result<i32> {
    event::get_event_data(command.raw(), event::CL_EVENT_COMMAND_EXECUTION_STATUS)
        .or_fail("clGetEventInfo")
        .map(|bytes| number(&bytes) as i32)
}

/// Waits for a command that `call` enqueued. One that was accepted may still fail, and a blocking
/// write promises only that its source is free again.
pub fn complete(command: OwnedEvent, call: &str) -> Result<()> {
    let Err(code) = event::wait_for_events(&[command.raw()]) else { return Ok(()) };
    // The wait says only that something failed; the status has the cause.
    match status(&command) {
        Ok(own) if own < 0 => Err(own).or_fail(call),
        _ => Err(code).or_fail(&format!("clWaitForEvents, after {call},")),
    }
}

/// For a function that is called directly, because opencl3's wrapper does not fit.
pub fn outcome(code: Option<i32>) -> Result<(), i32> {
    match code.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
        CL_SUCCESS => Ok(()),
        code => Err(code),
    }
}
