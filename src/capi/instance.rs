//! Instances: binding a bundle's inputs and running its functions.

use std::ffi::c_char;
use std::sync::Arc;

use super::boundary::boundary;
use super::convert::{self, Out};
use super::handles::{self, handles};
use super::launch::{CArguments, tg_arg};
use super::objects::{tg_buffer, tg_bundle, tg_instance, tg_queue};
use super::queue::live;
use super::status::tg_status;
use crate::error::Result;
use crate::runtime::Arguments;
use crate::{Arg, Buffer, Instance, Queue};

/// A name and a value for an input, output or variable, as in `tg_instance_bind`.
#[repr(C)]
pub struct tg_binding {
    pub name: *const c_char,
    pub value: tg_arg,
}

/// An argument that owns its buffer. Binding and running may call the application's release
/// functions, which is not allowed while the handle tables are borrowed.
struct OwnedArg {
    buffer: Option<(Buffer, usize)>,
    scalar: Arg<'static>,
}

impl OwnedArg {
    /// # Safety
    /// If `value` is a BYTES argument, its bytes must be readable.
    unsafe fn new(value: &tg_arg) -> Result<Self> {
        let borrow = handles().borrow();
        // SAFETY: the caller makes the same promise.
        let (buffer, scalar) = match unsafe { CArguments::new(&borrow, value, 1) }?.get(0)? {
            Arg::Buffer(buffer, offset) => (Some((buffer.clone(), offset)), Arg::Null),
            Arg::I32(value) => (None, Arg::I32(value)),
            Arg::I64(value) => (None, Arg::I64(value)),
            _ => (None, Arg::Null),
        };
        Ok(Self { buffer, scalar })
    }

    fn as_arg(&self) -> Arg<'_> {
        self.buffer.as_ref().map_or(self.scalar, |(buffer, offset)| Arg::Buffer(buffer, *offset))
    }
}

/// # Safety
/// `function` is null or a C string.
unsafe fn function_name<'a>(function: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: the caller promises that the string is valid.
    (!function.is_null()).then(|| unsafe { convert::text("function", function) }).transpose()
}

/// # Safety
/// `bindings` is readable for `count` items, whose pointers are valid.
unsafe fn owned<'a>(bindings: *const tg_binding, count: usize) -> Result<Vec<(&'a str, OwnedArg)>> {
    // SAFETY: the caller promises that each binding's pointers are valid.
    let convert = |binding: &tg_binding| unsafe {
        Ok((convert::text("name", binding.name)?, OwnedArg::new(&binding.value)?))
    };
    // SAFETY: the caller promises that the array is valid.
    unsafe { convert::slice("bindings", bindings, count) }?.iter().map(convert).collect()
}

fn queue_or_default(queue: *mut tg_queue, instance: &Instance) -> Result<Queue> {
    if queue.is_null() { instance.queue().cloned() } else { live(queue, "use an instance") }
}

/// Creates an instance of a bundle from `tg_bundle_load`, with its state set to the initial values.
/// Free it with `tg_instance_free`. It allocates on the device, and so can fail with
/// `TG_ERROR_OUT_OF_MEMORY`.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_instance_create(
    bundle: *mut tg_bundle,
    out: *mut *mut tg_instance,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `out` is writable.
        unsafe { Out::new("out", out) }?
            .create(|| Ok(Arc::new(handles::get(bundle)?.object.instantiate()?)))
    })
}

/// Binds a value to `name` for later runs of `function`. An input or output takes a BUFFER that is
/// on the instance's device and is at least the tensor's size. The instance keeps that buffer
/// alive. A variable takes an I32 or I64 within its range.
///
/// A dynamic tensor's buffer need only hold the shape that the tensor has in a run. Each run checks
/// that, and is refused if the buffer is too small.
///
/// The buffer's element type is not checked. `tg_bundle_describe` gives the type that is expected.
///
/// # Safety
/// `function` is NULL or a C string, and `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_instance_bind(
    instance: *mut tg_instance,
    function: *const c_char,
    name: *const c_char,
    value: tg_arg,
) -> tg_status {
    boundary(|| {
        let instance = handles::get(instance)?;
        // SAFETY: the caller promises that both strings and the argument are valid.
        let (function, name, value) = unsafe {
            (function_name(function)?, convert::text("name", name)?, OwnedArg::new(&value)?)
        };
        instance.bind(function, name, value.as_arg())
    })
}

/// Returns the buffer of the input, output, state or weight called `name`. For an input or output
/// with nothing bound, this allocates a zeroed buffer for its largest shape and binds it. A
/// weight's buffer is read-only, because all instances share it. Free the returned handle with
/// `tg_free`.
///
/// # Safety
/// `function` is NULL or a C string, `name` is a C string, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_instance_buffer(
    instance: *mut tg_instance,
    function: *const c_char,
    name: *const c_char,
    out: *mut *mut tg_buffer,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the pointers are valid.
        let (function, name, out) = unsafe {
            (function_name(function)?, convert::text("name", name)?, Out::new("out", out)?)
        };
        out.create(|| handles::get(instance)?.buffer(function, name))
    })
}

/// Queues a run of `function` with the current bindings. A NULL `queue` means the device's default
/// queue. The call is refused if an input or variable is unbound. An unbound output gets a new
/// buffer.
///
/// An input may overlap an output or state, in which case the input is copied first. An output must
/// not overlap another output or state.
///
/// # Safety
/// `function` is NULL or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_instance_run(
    queue: *mut tg_queue,
    instance: *mut tg_instance,
    function: *const c_char,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the string is valid.
        let (instance, function) = (handles::get(instance)?, unsafe { function_name(function) }?);
        // SAFETY: the C caller is responsible for its kernels and for ordering its queues.
        unsafe { instance.run(&queue_or_default(queue, &instance)?, function) }
    })
}

/// Like `tg_instance_run`, but `bindings` override the instance's bindings for this run only.
/// Threads that share an instance should use this with their own buffers, because another thread
/// could rebind a name between `tg_instance_bind` and `tg_instance_run`.
///
/// # Safety
/// `function` is NULL or a C string, `bindings` is readable for `count` items, and each name is a
/// C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_instance_run_with(
    queue: *mut tg_queue,
    instance: *mut tg_instance,
    function: *const c_char,
    bindings: *const tg_binding,
    count: usize,
) -> tg_status {
    boundary(|| {
        let instance = handles::get(instance)?;
        // SAFETY: the caller promises that the string and the array are valid.
        let (function, values) = unsafe { (function_name(function)?, owned(bindings, count)?) };
        let bindings: Vec<_> = values.iter().map(|(name, value)| (*name, value.as_arg())).collect();
        // SAFETY: the C caller is responsible for its kernels and for ordering its queues.
        unsafe { instance.run_with(&queue_or_default(queue, &instance)?, function, &bindings) }
    })
}

/// Computes the shape that the input or output `name` has in a run. As in `tg_instance_run_with`,
/// `bindings` override the instance's bindings. This writes the number of axes to `rank`, and the
/// lengths of the first `capacity` of them to `shape`.
///
/// It is `TG_ERROR_INVALID_ARGUMENT` if the shape depends on a variable that has no value, or if a
/// length would be negative or above its maximum.
///
/// # Safety
/// `function`, `bindings` and `count` are as for `tg_instance_run_with`, and `name` is a C string.
/// `shape` must be valid for writing `capacity` items, and `rank` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_instance_shape(
    instance: *mut tg_instance,
    function: *const c_char,
    name: *const c_char,
    bindings: *const tg_binding,
    count: usize,
    shape: *mut u64,
    capacity: usize,
    rank: *mut usize,
) -> tg_status {
    boundary(|| {
        let instance = handles::get(instance)?;
        // SAFETY: the caller promises that the pointers are valid.
        let (function, name, values, rank) = unsafe {
            (
                function_name(function)?,
                convert::text("name", name)?,
                owned(bindings, count)?,
                Out::new("rank", rank)?,
            )
        };
        let shape = convert::memory("shape", shape.cast(), capacity)?;
        let bindings: Vec<_> = values.iter().map(|(name, value)| (*name, value.as_arg())).collect();
        let lengths = instance.shape(function, name, &bindings)?;
        let size = lengths.len().min(capacity) * size_of::<u64>();
        // SAFETY: the caller promises room for `capacity` lengths.
        unsafe { shape.as_ptr().copy_from(lengths.as_ptr().cast(), size) };
        rank.put(lengths.len())
    })
}

/// Queues commands that restore all of the instance's state to its initial values. Bindings are
/// kept. A NULL `queue` means the device's default queue.
#[unsafe(no_mangle)]
pub extern "C" fn tg_instance_reset(queue: *mut tg_queue, instance: *mut tg_instance) -> tg_status {
    boundary(|| {
        let instance = handles::get(instance)?;
        // SAFETY: the C caller is responsible for its kernels and for ordering its queues.
        unsafe { instance.reset(&queue_or_default(queue, &instance)?) }
    })
}

/// Frees an instance. Its queued runs still finish, and handles from `tg_instance_buffer` stay
/// valid. Freeing NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_instance_free(instance: *mut tg_instance) -> tg_status {
    boundary(|| handles().remove(instance))
}
