//! Reads a kernel's arguments, passed one by one or already packed.

use std::ffi::c_void;

use crate::module::Kernel;
use crate::state::Vendor;
use crate::status::{INVALID_VALUE, LAUNCH_OUT_OF_RESOURCES, Result};
use crate::{refuse, require};

// The keys of the `extra` list, which both vendors number alike.
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

/// Copies the arguments into the kernel's layout.
///
/// # Safety
/// `kernel_params` and `extra` must be null or as the vendor specifies for `kernelParams` and `extra`.
pub unsafe fn pack(
    vendor: Vendor,
    kernel: &Kernel,
    kernel_params: *const *mut c_void,
    extra: *const *mut c_void,
) -> Result<Vec<u8>> {
    require!(
        kernel_params.is_null() || extra.is_null(),
        INVALID_VALUE,
        "both kernelParams and extra are set"
    );
    let size = kernel.params.last().map_or(0, |last| last.offset + last.size);
    if !extra.is_null() {
        // SAFETY: guaranteed by the caller.
        return unsafe { read_extra(vendor, extra, size) };
    }
    require!(
        !kernel_params.is_null() || size == 0,
        INVALID_VALUE,
        "neither kernelParams nor extra is set"
    );
    let mut packed = vec![0u8; size];
    for (index, param) in kernel.params.iter().enumerate() {
        // SAFETY: the caller gives a pointer for each parameter.
        let value = unsafe { *kernel_params.add(index) };
        require!(!value.is_null(), INVALID_VALUE, "kernelParams[{index}] is null");
        // SAFETY: each points to a value of its parameter's size.
        let value = unsafe { std::slice::from_raw_parts(value.cast(), param.size) };
        packed[param.offset..][..param.size].copy_from_slice(value);
    }
    Ok(packed)
}

/// Copies `size` bytes of packed arguments from the buffer that the key-value list `extra` names.
unsafe fn read_extra(vendor: Vendor, extra: *const *mut c_void, size: usize) -> Result<Vec<u8>> {
    // HIP's callers pass a struct, which may have tail padding. CUDA rejects such padding.
    let (end_key, max_size, wrong_size_status) = match vendor {
        Vendor::Cuda => (0, size, LAUNCH_OUT_OF_RESOURCES),
        Vendor::Hip => (3, size.next_multiple_of(8), INVALID_VALUE),
    };
    // SAFETY: the list has a value after each key, and is read only up to its end or a bad key.
    let item = |index| unsafe { *extra.add(index) };
    let (mut buffer, mut buffer_size) = (None, None);
    for index in (0..).step_by(2) {
        match item(index) as usize {
            key if key == end_key => break,
            BUFFER_POINTER if index == 0 || vendor == Vendor::Cuda => {
                buffer = Some(item(index + 1));
            }
            BUFFER_SIZE => {
                // SAFETY: guaranteed by the caller.
                buffer_size = unsafe { item(index + 1).cast::<usize>().as_ref() }.copied();
            }
            key => return Err(refuse(INVALID_VALUE, format_args!("extra[{index}] is {key:#x}"))),
        }
    }
    let missing = || refuse(INVALID_VALUE, "extra lacks the buffer or its size");
    let (buffer, buffer_size) = buffer.zip(buffer_size).ok_or_else(missing)?;
    let fits = (size..=max_size).contains(&buffer_size);
    require!(
        fits,
        wrong_size_status,
        "{buffer_size} bytes of arguments, but the kernel takes {size}"
    );
    if size == 0 {
        return Ok(Vec::new());
    }
    require!(!buffer.is_null(), INVALID_VALUE, "the buffer of arguments is null");
    // SAFETY: the buffer holds `buffer_size` bytes, which is at least `size`.
    Ok(unsafe { std::slice::from_raw_parts(buffer.cast(), size) }.to_vec())
}
