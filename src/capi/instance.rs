//! Running a bundle.

use std::ffi::c_char;
use std::sync::Arc;

use super::boundary::boundary;
use super::convert::{self, Out};
use super::handles::{self, handles};
use super::launch::{CArguments, tg_arg};
pub(super) use super::objects::{tg_buffer, tg_bundle, tg_instance, tg_queue};
use super::queue::live;
use super::status::tg_status;
use crate::error::Result;
use crate::runtime::Arguments;
use crate::{Arg, Buffer, Instance, Queue};

/// A value for an input, output or variable, as `tg_instance_bind` takes it.
#[repr(C)]
pub struct tg_binding {
    pub name: *const c_char,
    pub value: tg_arg,
}

/// A bound value that needs no borrow of the handles. Binding and running may call the host, which
/// must not happen during one.
struct Value {
    buffer: Option<(Buffer, usize)>,
    other: Arg<'static>,
}

impl Value {
    /// # Safety
    /// If `value` is BYTES, they are readable.
    unsafe fn new(value: &tg_arg) -> Result<Self> {
        let borrow = handles().borrow();
        // SAFETY: the caller makes the same promise.
        let (buffer, other) = match unsafe { CArguments::new(&borrow, value, 1) }?.get(0)? {
            Arg::Buffer(buffer, offset) => (Some((buffer.clone(), offset)), Arg::Null),
            Arg::I32(value) => (None, Arg::I32(value)),
            Arg::I64(value) => (None, Arg::I64(value)),
            _ => (None, Arg::Null),
        };
        Ok(Self { buffer, other })
    }

    fn as_arg(&self) -> Arg<'_> {
        self.buffer.as_ref().map_or(self.other, |(buffer, offset)| Arg::Buffer(buffer, *offset))
    }
}

/// # Safety
/// `function` is null or a C string.
unsafe fn function_name<'a>(function: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: the caller vouches for the string.
    (!function.is_null()).then(|| unsafe { convert::text("function", function) }).transpose()
}

fn queue_or_default(queue: *mut tg_queue, instance: &Instance) -> Result<Queue> {
    if queue.is_null() { instance.queue().cloned() } else { live(queue, "take a bundle's work") }
}

/// Makes an instance of a loaded bundle, with its state at the initial value. Free it with
/// `tg_instance_free`. It can be `TG_ERROR_OUT_OF_MEMORY`.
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

/// Sets what later runs use for `name`. An input or output takes a BUFFER of the device with at
/// least its size, which the instance keeps alive. A variable takes an I32 or I64 in its range.
/// The buffer's element type is not checked; `tg_bundle_describe` gives the one that is needed.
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
        // SAFETY: the caller vouches for both strings, and for the argument.
        let (function, name, value) = unsafe {
            (function_name(function)?, convert::text("name", name)?, Value::new(&value)?)
        };
        instance.bind(function, name, value.as_arg())
    })
}

/// Gives the buffer of an input or output, making and binding one of zeros if none is bound; or
/// that of the state or weight called `name`. A weight's is read-only, as all instances share it.
/// Free the handle with `tg_free`.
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
        // SAFETY: the caller vouches for all three pointers.
        let (function, name, out) = unsafe {
            (function_name(function)?, convert::text("name", name)?, Out::new("out", out)?)
        };
        out.create(|| handles::get(instance)?.buffer(function, name))
    })
}

/// Queues a run of `function` with what is bound now. A NULL queue means the device's default one.
/// An input or variable with nothing bound is refused; an output gets a buffer of its own.
///
/// An input may overlap an output or state, and is then copied first. An output that overlaps
/// another output or state is refused.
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
        // SAFETY: the caller vouches for the string.
        let (instance, function) = (handles::get(instance)?, unsafe { function_name(function) }?);
        // SAFETY: the C caller answers for its kernels and for the order of its queues.
        unsafe { instance.run(&queue_or_default(queue, &instance)?, function) }
    })
}

/// As `tg_instance_run`, with `count` bindings in place of what is bound to their names, for this
/// run alone. Threads that share an instance use this, each with buffers of its own, since another
/// thread could bind between a `tg_instance_bind` and a `tg_instance_run`.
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
        // SAFETY: the caller vouches for the string and the array.
        let (function, bindings) =
            unsafe { (function_name(function)?, convert::slice("bindings", bindings, count)?) };
        // SAFETY: the caller vouches for what each binding points to.
        let convert = |binding: &tg_binding| unsafe {
            Ok((convert::text("name", binding.name)?, Value::new(&binding.value)?))
        };
        let values = bindings.iter().map(convert).collect::<Result<Vec<_>>>()?;
        let bindings: Vec<_> = values.iter().map(|(name, value)| (*name, value.as_arg())).collect();
        // SAFETY: the C caller answers for its kernels and for the order of its queues.
        unsafe { instance.run_with(&queue_or_default(queue, &instance)?, function, &bindings) }
    })
}

/// Queues the return of all state to its initial value. What is bound stays so. A NULL queue means
/// the device's default one.
#[unsafe(no_mangle)]
pub extern "C" fn tg_instance_reset(queue: *mut tg_queue, instance: *mut tg_instance) -> tg_status {
    boundary(|| {
        let instance = handles::get(instance)?;
        // SAFETY: the C caller answers for its kernels and for the order of its queues.
        unsafe { instance.reset(&queue_or_default(queue, &instance)?) }
    })
}

/// Frees an instance. Its queued runs still finish, and its buffers' handles stay valid. NULL
/// succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_instance_free(instance: *mut tg_instance) -> tg_status {
    boundary(|| handles().remove(instance))
}
