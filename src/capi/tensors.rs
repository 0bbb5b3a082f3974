//! The tensors of a safetensors file.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use super::boundary::boundary;
use super::buffer::tg_buffer;
use super::convert::{self, Info, Out, growable};
use super::handles::{self, handles};
use super::status::tg_status;
use crate::Tensors;

/// Named tensors, numbered in the order of their bytes in the file.
pub struct tg_tensors;

/// One tensor: dense, row-major and little-endian. The pointers last until `tg_tensors_free`.
#[repr(C)]
pub struct tg_tensor_info {
    pub struct_size: u32,
    /// A `TG_DTYPE_` value.
    pub dtype: u32,
    pub name: *const c_char,
    /// Its length along each of `rank` axes. A scalar has rank 0.
    pub shape: *const u64,
    pub rank: usize,
    /// Its size in bytes.
    pub size: u64,
}
growable!(tg_tensor_info, 40);

/// Reads the header of a safetensors file, and checks each tensor against the file's size.
///
/// Free the result with `tg_tensors_free`. A missing file is `TG_ERROR_NOT_FOUND`; one that is
/// truncated or is something else is `TG_ERROR_INVALID_ARGUMENT`, and the message says what it is.
///
/// # Safety
/// `path` is a C string, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_tensors_open(
    path: *const c_char,
    out: *mut *mut tg_tensors,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for both pointers.
        let (path, out) = unsafe { (convert::bytes("path", path)?, Out::new("out", out)?) };
        out.create(|| Ok(Arc::new(Tensors::open(OsStr::from_bytes(path))?).into()))
    })
}

/// Gives the number of tensors.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_tensors_count(tensors: *mut tg_tensors, out: *mut usize) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `out` is writable.
        unsafe { Out::new("out", out) }?.put(handles::get(tensors)?.object.as_slice().len())
    })
}

/// Gives the index of the tensor called `name`, or `TG_ERROR_NOT_FOUND`.
///
/// # Safety
/// `name` is a C string, and `out_index` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_tensors_find(
    tensors: *mut tg_tensors,
    name: *const c_char,
    out_index: *mut usize,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for both pointers.
        let (name, out) =
            unsafe { (convert::text("name", name)?, Out::new("out_index", out_index)?) };
        out.put(handles::get(tensors)?.object.find(name)?)
    })
}

/// Describes tensor `index` in `info`, whose `struct_size` the caller sets.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_tensors_query(
    tensors: *mut tg_tensors,
    index: usize,
    info: *mut tg_tensor_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for `info`.
        let (out, described) = (unsafe { Info::new(info) }?, handles::get(tensors)?);
        let tensor = convert::item("tensor", described.object.as_slice(), index)?;
        out.put(tg_tensor_info {
            struct_size: 0,
            dtype: tensor.dtype.code(),
            name: described.strings.lend(&tensor.name),
            shape: tensor.shape.as_ptr(),
            rank: tensor.shape.len(),
            size: tensor.data.size() as u64,
        })
    })
}

/// Makes a buffer of the bytes of tensor `index`: a view of the file, to read or copy from.
/// Free it with `tg_free`; it may outlive `tensors`.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_tensors_view(
    tensors: *mut tg_tensors,
    index: usize,
    out: *mut *mut tg_buffer,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `out` is writable.
        let (out, described) = (unsafe { Out::new("out", out) }?, handles::get(tensors)?);
        out.create(|| Ok(convert::item("tensor", described.object.as_slice(), index)?.data.clone()))
    })
}

/// Frees the tensors. The file closes with their last view. NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_tensors_free(tensors: *mut tg_tensors) -> tg_status {
    boundary(|| handles().remove(tensors))
}
