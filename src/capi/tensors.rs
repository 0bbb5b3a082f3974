//! The tensors of a safetensors model, in its files or loaded into a device.

use std::ffi::c_char;
use std::sync::Arc;

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::device;
use super::handles::{self, handles};
use super::load::{self, tg_load_options};
pub(super) use super::objects::{tg_buffer, tg_device, tg_tensors};
use super::status::tg_status;
use crate::Tensors;

/// What a model holds.
#[repr(C)]
pub struct tg_tensors_info {
    pub struct_size: u32,
    /// How many tensors.
    pub count: usize,
    /// How many entries of metadata.
    pub metadata_count: usize,
    /// The sum of the tensors' sizes, in bytes.
    pub size: u64,
}
growable!(tg_tensors_info, 32);

/// One tensor: dense, row-major and little-endian. The pointers last until `tg_tensors_free`.
#[repr(C)]
pub struct tg_tensor_info {
    pub struct_size: u32,
    /// A `TG_DTYPE_` value.
    pub dtype: u32,
    /// UTF-8: `name_size` bytes, which may include NULs, and then a NUL.
    pub name: *const c_char,
    pub name_size: usize,
    /// Its length along each of `rank` axes. A scalar has rank 0.
    pub shape: *const u64,
    pub rank: usize,
    /// Its size in bytes.
    pub size: u64,
}
growable!(tg_tensor_info, 48);

/// `tg_metadata_info` flag: the value is not a string, and is given as its JSON text.
pub const TG_METADATA_JSON: u32 = 1;

/// One entry of metadata. The key and the value are UTF-8: as many bytes as their sizes say, which
/// may include NULs, and then a NUL. The pointers last until `tg_tensors_free`.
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

/// Reads the headers of a safetensors model, and checks each tensor against its file's size.
///
/// `path` is a safetensors file, a sharded model's index file, or a folder that holds either.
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
        let (path, out) = unsafe { (convert::path(path)?, Out::new("out", out)?) };
        out.create(|| Ok(Arc::new(Tensors::open(path)?).into()))
    })
}

/// Loads all that `tg_tensors_open` finds at `path` into `device`, as one `tg_load`.
///
/// Each tensor starts at a multiple of 256 bytes and of the device's alignment. They share as few
/// allocations as the device allows, and one goes back to the system when the tensors and all
/// views of it are freed. A failure or a cancelled load leaves nothing allocated.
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
        // SAFETY: the caller vouches for the pointers.
        let (path, progress, out) =
            unsafe { (convert::path(path)?, load::progress(options)?, Out::new("out", out)?) };
        let device = device::core(device)?;
        out.create(|| Ok(Arc::new(Tensors::load_into(&device, path, progress)?).into()))
    })
}

/// Fills in `info`, whose `struct_size` the caller sets.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_tensors_query(
    tensors: *mut tg_tensors,
    info: *mut tg_tensors_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for `info`.
        let (out, model) = (unsafe { Info::new(info) }?, handles::get(tensors)?.object);
        out.put(tg_tensors_info {
            struct_size: 0,
            count: model.as_slice().len(),
            metadata_count: model.metadata().len(),
            size: model.size(),
        })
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
pub unsafe extern "C" fn tg_tensors_describe(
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
            name: described.strings.intern_with_nuls(&tensor.name),
            name_size: tensor.name.len(),
            shape: tensor.shape.as_ptr(),
            rank: tensor.shape.len(),
            size: tensor.data.size() as u64,
        })
    })
}

/// Gives entry `index` of the metadata in `info`, whose `struct_size` the caller sets.
///
/// An index file's `metadata` comes first, then each shard's `__metadata__`. An entry that they
/// repeat is given once, but a key comes again for each different value.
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
        // SAFETY: the caller vouches for `info`.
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

/// Makes a buffer of the bytes of tensor `index`: a read-only view of its file after
/// `tg_tensors_open`, and a view of the device's memory after `tg_tensors_load`.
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

/// Frees the tensors. Their files or memory last as long as a view does. NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_tensors_free(tensors: *mut tg_tensors) -> tg_status {
    boundary(|| handles().remove(tensors))
}
