//! Running a bundle.

use std::ffi::c_char;
use std::sync::Arc;

use super::boundary::boundary;
use super::buffer::tg_buffer;
use super::bundle::tg_bundle;
use super::convert::{self, Out};
use super::handles::{self, handles};
use super::launch::{CArguments, tg_arg};
use super::queue::{live, tg_queue};
use super::status::tg_status;
use crate::error::Result;
use crate::runtime::Arguments;
use crate::{Arg, Instance, Queue};

/// A bundle that can run: it shares the weights, and has its own state, arenas and bindings. Its
/// runs must not overlap, so give them to one queue. Where a call takes a `function`, NULL means
/// the bundle's only one, and a name that it lacks is `TG_ERROR_NOT_FOUND`.
pub struct tg_instance;

/// # Safety
/// `function` is null or a C string.
unsafe fn function_name<'a>(function: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: the caller vouches for the string.
    (!function.is_null()).then(|| unsafe { convert::text("function", function) }).transpose()
}

fn chosen(queue: *mut tg_queue, instance: &Instance) -> Result<Queue> {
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
        let (instance, borrow) = (handles::get(instance)?, handles().borrow());
        // SAFETY: the caller vouches for both strings, and the argument is ours.
        let (function, name, value) = unsafe {
            (
                function_name(function)?,
                convert::text("name", name)?,
                CArguments::new(&borrow, &value, 1)?,
            )
        };
        // Binding lets go of a buffer, which may call the host, so the borrow must end first.
        let (buffer, value) = match value.get(0)? {
            Arg::Buffer(buffer, offset) => (Some((buffer.clone(), offset)), Arg::Null),
            Arg::I32(value) => (None, Arg::I32(value)),
            Arg::I64(value) => (None, Arg::I64(value)),
            _ => (None, Arg::Null),
        };
        drop(borrow);
        instance.bind(
            function,
            name,
            buffer.as_ref().map_or(value, |(buffer, offset)| Arg::Buffer(buffer, *offset)),
        )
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
        instance.run(&chosen(queue, &instance)?, function)
    })
}

/// Queues the return of all state to its initial value. What is bound stays so. A NULL queue means
/// the device's default one.
#[unsafe(no_mangle)]
pub extern "C" fn tg_instance_reset(queue: *mut tg_queue, instance: *mut tg_instance) -> tg_status {
    boundary(|| {
        let instance = handles::get(instance)?;
        instance.reset(&chosen(queue, &instance)?)
    })
}

/// Frees an instance. Its queued runs still finish, and its buffers' handles stay valid. NULL
/// succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_instance_free(instance: *mut tg_instance) -> tg_status {
    boundary(|| handles().remove(instance))
}
