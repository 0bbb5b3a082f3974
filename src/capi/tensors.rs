//! The tensors of a safetensors model, in its files or loaded into a device.

use std::ffi::c_char;
use std::sync::Arc;

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::device;
use super::handles::{self, handles};
use super::load::{self, tg_load_options};
use super::objects::{tg_buffer, tg_device, tg_tensors};
use super::status::tg_status;
use crate::Tensors;

/// A summary of a model.
#[repr(C)]
pub struct tg_tensors_info {
    pub struct_size: u32,
    /// The number of tensors.
    pub count: usize,
    /// The number of metadata entries.
    pub metadata_count: usize,
    /// The sum of the tensors' sizes, in bytes.
    pub size: u64,
}
growable!(tg_tensors_info, 32);

/// One tensor. Its data is dense, row-major and little-endian. The pointers are valid until
/// `tg_tensors_free`.
#[repr(C)]
pub struct tg_tensor_info {
    pub struct_size: u32,
    /// A `TG_DTYPE_` value.
    pub dtype: u32,
    /// The name: `name_size` bytes of UTF-8, which may include NULs, followed by a NUL.
    pub name: *const c_char,
    pub name_size: usize,
    /// The length of each of the `rank` axes. A scalar has rank 0.
    pub shape: *const u64,
    pub rank: usize,
    /// The size in bytes.
    pub size: u64,
}
growable!(tg_tensor_info, 48);

/// The metadata value is not a string, so `value` holds its JSON text.
pub const TG_METADATA_JSON: u32 = 1;

/// One metadata entry. `key` and `value` are UTF-8 of `key_size` and `value_size` bytes. Each may
/// include NULs, and is followed by a NUL. The pointers are valid until `tg_tensors_free`.
#[repr(C)]
pub struct tg_metadata_info {
    pub struct_size: u32,
    /// `TG_METADATA_` flags.
    pub flags: u32,
    pub key: *const c_char,
    pub key_size: usize,
    pub value: *const c_char,
    pub value_size: usize,
}
growable!(tg_metadata_info, 40);

/// Reads the headers of a safetensors model, and checks that each tensor lies inside its file.
/// `path` is a safetensors file, the index file of a sharded model, or a folder that contains
/// either. Free the result with `tg_tensors_free`.
///
/// A missing file is `TG_ERROR_NOT_FOUND`. A file that is truncated or in another format is
/// `TG_ERROR_INVALID_ARGUMENT`, and the message says what was found.
///
/// # Safety
/// `path` is a C string, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_tensors_open(
    path: *const c_char,
    out: *mut *mut tg_tensors,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the pointers are valid.
        let (path, out) = unsafe { (convert::path(path)?, Out::new("out", out)?) };
        out.create(|| Ok(Arc::new(Tensors::open(path)?).into()))
    })
}

/// Opens a model as `tg_tensors_open` does, and copies all of its tensors to `device` with one
/// `tg_load`. Free the result with `tg_tensors_free`.
///
/// Each tensor is aligned to 256 bytes and to the device's alignment. The tensors share as few
/// allocations as the device allows. An allocation returns to the system once the result and every
/// view into that allocation have been freed. A load that fails or is cancelled leaves nothing
/// allocated.
///
/// # Safety
/// `path` is a C string, `options` is NULL or valid, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_tensors_load(
    device: *mut tg_device,
    path: *const c_char,
    options: *const tg_load_options,
    out: *mut *mut tg_tensors,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the pointers are valid.
        let (path, progress, out) =
            unsafe { (convert::path(path)?, load::progress(options)?, Out::new("out", out)?) };
        let device = device::core(device)?;
        out.create(|| Ok(Arc::new(Tensors::load_into(&device, path, progress)?).into()))
    })
}

/// Summarises the model in `info`. Set `info->struct_size` first.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_tensors_query(
    tensors: *mut tg_tensors,
    info: *mut tg_tensors_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `info` is valid.
        let (out, model) = (unsafe { Info::new(info) }?, handles::get(tensors)?.object);
        out.put(tg_tensors_info {
            struct_size: 0,
            count: model.as_slice().len(),
            metadata_count: model.metadata().len(),
            size: model.size(),
        })
    })
}

/// Returns the index of the tensor called `name`. An unknown name is `TG_ERROR_NOT_FOUND`.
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
        // SAFETY: the caller promises that the pointers are valid.
        let (name, out) =
            unsafe { (convert::text("name", name)?, Out::new("out_index", out_index)?) };
        out.put(handles::get(tensors)?.object.find(name)?)
    })
}

/// Describes tensor `index` in `info`. Set `info->struct_size` first.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_tensors_describe(
    tensors: *mut tg_tensors,
    index: usize,
    info: *mut tg_tensor_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `info` is valid.
        let (out, described) = (unsafe { Info::new(info) }?, handles::get(tensors)?);
        let tensor = convert::item("tensor", described.object.as_slice(), index)?;
        out.put(tg_tensor_info {
            struct_size: 0,
            dtype: tensor.dtype.code(),
            name: described.strings.intern_with_nuls(&tensor.name),
            name_size: tensor.name.len(),
            shape: tensor.shape.as_ptr(),
            rank: tensor.shape.len(),
            size: tensor.data.size() as u64,
        })
    })
}

/// Writes metadata entry `index` to `info`. Set `info->struct_size` first.
///
/// The index file's `metadata` comes first, followed by each shard's `__metadata__`. Identical
/// entries are listed once. A key that has different values is listed once for each value.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_tensors_metadata(
    tensors: *mut tg_tensors,
    index: usize,
    info: *mut tg_metadata_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `info` is valid.
        let (out, described) = (unsafe { Info::new(info) }?, handles::get(tensors)?);
        let entry = convert::item("metadata entry", described.object.metadata(), index)?;
        out.put(tg_metadata_info {
            struct_size: 0,
            flags: convert::to_flags([(entry.json, TG_METADATA_JSON)]),
            key: described.strings.intern_with_nuls(&entry.key),
            key_size: entry.key.len(),
            value: described.strings.intern_with_nuls(&entry.value),
            value_size: entry.value.len(),
        })
    })
}

/// Returns a buffer that views the bytes of tensor `index`. After `tg_tensors_open` it is a
/// read-only view of the file, and after `tg_tensors_load` a view of device memory. Free it with
/// `tg_free`; it may outlive `tensors`.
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

/// Frees the tensors. Views from `tg_tensors_view` stay valid. Freeing NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_tensors_free(tensors: *mut tg_tensors) -> tg_status {
    boundary(|| handles().remove(tensors))
}
