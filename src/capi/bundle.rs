//! Bundles: exported models, in one file.

use std::ffi::c_char;

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::device;
use super::handles::{self, handles};
use super::objects::{tg_buffer, tg_bundle, tg_device};
use super::status::tg_status;
use crate::error::Result;
use crate::{Bundle, BundleAxis, BundleOptions, Role};

/// Do not verify the weights' checksums.
pub const TG_BUNDLE_TRUST_WEIGHTS: u32 = 1;
/// On CPU and LLVM, map the weights as `tg_map` does, so that processes share one copy. While they
/// are mapped, replace the file only by renaming another over it. If `TG_BUNDLE_TRUST_WEIGHTS` is
/// also set, a weight is not read until a kernel uses it.
pub const TG_BUNDLE_MAP_WEIGHTS: u32 = 2;

/// Options of `tg_bundle_load`.
#[repr(C)]
pub struct tg_bundle_options {
    pub struct_size: u32,
    /// `TG_BUNDLE_` flags.
    pub flags: u32,
}
growable!(tg_bundle_options, 8);

/// A summary of a bundle. The pointers are valid until `tg_bundle_free`.
#[repr(C)]
pub struct tg_bundle_info {
    pub struct_size: u32,
    /// The names of the bundle's functions.
    pub functions: *const *const c_char,
    pub function_count: usize,
    /// How many tensors `tg_bundle_describe` can describe.
    pub tensor_count: usize,
}
growable!(tg_bundle_info, 32);

/// A tensor that one function reads.
pub const TG_ROLE_INPUT: u32 = 1;
/// A tensor that one function writes.
pub const TG_ROLE_OUTPUT: u32 = 2;
/// An integer argument of one function, limited to a range.
pub const TG_ROLE_VARIABLE: u32 = 3;
/// A tensor that keeps its contents from one run to the next. Each instance has its own copy.
pub const TG_ROLE_STATE: u32 = 4;
/// A constant tensor, which all instances share.
pub const TG_ROLE_WEIGHT: u32 = 5;
/// Scratch memory for a run's intermediate results. Each instance has its own.
pub const TG_ROLE_ARENA: u32 = 6;

/// The axis always has the length that `shape` gives.
pub const TG_AXIS_FIXED: i64 = -1;
/// The axis has a length that is computed from the variables. `tg_instance_shape` gives it.
pub const TG_AXIS_COMPUTED: i64 = -2;

/// One tensor of a bundle. Its data is dense, row-major and little-endian. The pointers are valid
/// until `tg_bundle_free`.
#[repr(C)]
pub struct tg_bundle_tensor_info {
    pub struct_size: u32,
    /// A `TG_ROLE_` value.
    pub role: u32,
    /// The tensor's name. It may be empty for a weight, state or arena.
    pub name: *const c_char,
    /// For an input, output or variable, the name of its function. Otherwise NULL.
    pub function: *const c_char,
    /// A `TG_DTYPE_` value.
    pub dtype: u32,
    /// The length of each of the `rank` axes. A length that depends on a variable is given as its
    /// maximum.
    pub shape: *const u64,
    pub rank: usize,
    /// The size in bytes, at `shape`.
    pub size: u64,
    /// For a variable, `min` and `max` are its range, inclusive. Otherwise both are 0.
    pub min: i64,
    pub max: i64,
    /// NULL, unless the tensor is a dynamic input or output, which is dense at the lengths that a
    /// run's variables give. Then each of the `rank` items is a `TG_AXIS_` value, or the index of
    /// the variable whose value is that axis's length.
    pub axes: *const i64,
}
growable!(tg_bundle_tensor_info, 72);

/// Verifies a bundle file, and copies its kernels and weights to `device`. The file may be changed
/// or deleted afterwards, unless `TG_BUNDLE_MAP_WEIGHTS` is set. A compiler is used only if no
/// stored binary suits the device and the bundle includes its source. Free the bundle with
/// `tg_bundle_free`.
///
/// A truncated or damaged file is `TG_ERROR_INVALID_ARGUMENT`. A newer format version, or code that
/// needs CPU features that this machine lacks, is `TG_ERROR_UNSUPPORTED`.
///
/// # Safety
/// `path` is a C string, `options` is NULL or valid, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_bundle_load(
    device: *mut tg_device,
    path: *const c_char,
    options: *const tg_bundle_options,
    out: *mut *mut tg_bundle,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the pointers are valid.
        let (path, options, out) =
            unsafe { (convert::path(path)?, convert::options(options)?, Out::new("out", out)?) };
        let known = TG_BUNDLE_TRUST_WEIGHTS | TG_BUNDLE_MAP_WEIGHTS;
        let flags = convert::flags("tg_bundle_options", options.flags, known)?;
        let options = BundleOptions {
            trust_weights: flags & TG_BUNDLE_TRUST_WEIGHTS != 0,
            map_weights: flags & TG_BUNDLE_MAP_WEIGHTS != 0,
        };
        out.create(|| Ok(Bundle::load_into(&device::core(device)?, path, options)?.into()))
    })
}

/// Reads only a bundle's header, which needs no device. The result can be queried, but cannot be
/// instantiated. Free it with `tg_bundle_free`. A bad header fails as it does in `tg_bundle_load`.
///
/// # Safety
/// `path` is a C string, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_bundle_open(
    path: *const c_char,
    out: *mut *mut tg_bundle,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the pointers are valid.
        let (path, out) = unsafe { (convert::path(path)?, Out::new("out", out)?) };
        out.create(|| Ok(Bundle::open(path)?.into()))
    })
}

/// Summarises the bundle in `info`. Set `info->struct_size` first.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_bundle_query(
    bundle: *mut tg_bundle,
    info: *mut tg_bundle_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `info` is valid.
        let (out, described) = (unsafe { Info::new(info) }?, handles::get(bundle)?);
        let bundle = &described.object;
        out.put(tg_bundle_info {
            struct_size: 0,
            functions: described.strings.intern_list(bundle.functions()),
            function_count: bundle.functions().len(),
            tensor_count: bundle.tensors().len(),
        })
    })
}

/// Describes tensor `index` in `info`. Set `info->struct_size` first.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_bundle_describe(
    bundle: *mut tg_bundle,
    index: usize,
    info: *mut tg_bundle_tensor_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `info` is valid.
        let (out, described) = (unsafe { Info::new(info) }?, handles::get(bundle)?);
        let (bundle, strings) = (&described.object, &described.strings);
        let tensor = convert::item("tensor", bundle.tensors(), index)?;
        let function = tensor.function.and_then(|index| bundle.functions().nth(index));
        let code = |axis: &BundleAxis| match *axis {
            BundleAxis::Fixed => TG_AXIS_FIXED,
            BundleAxis::Computed => TG_AXIS_COMPUTED,
            BundleAxis::Variable(index) => index as i64,
        };
        let axes: Vec<_> = tensor.axes.iter().map(code).collect();
        out.put(tg_bundle_tensor_info {
            struct_size: 0,
            role: match tensor.role {
                Role::Input => TG_ROLE_INPUT,
                Role::Output => TG_ROLE_OUTPUT,
                Role::Variable => TG_ROLE_VARIABLE,
                Role::State => TG_ROLE_STATE,
                Role::Weight => TG_ROLE_WEIGHT,
                Role::Arena => TG_ROLE_ARENA,
            },
            name: strings.intern(&tensor.name),
            function: function.map_or(std::ptr::null(), |name| strings.intern(name)),
            dtype: tensor.dtype.code(),
            shape: tensor.shape.as_ptr(),
            rank: tensor.shape.len(),
            size: tensor.size as u64,
            min: tensor.range.0,
            max: tensor.range.1,
            axes: if axes.is_empty() { std::ptr::null() } else { strings.intern_integers(&axes) },
        })
    })
}

/// Frees a bundle. Its instances stay valid. Freeing NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_bundle_free(bundle: *mut tg_bundle) -> tg_status {
    boundary(|| handles().remove(bundle))
}

/// Writes a bundle file, for use by exporters. `manifest` is the JSON that
/// docs/reference/formats.md describes. It refers by index to `blobs`, which may be on any device,
/// and which the caller still owns afterwards.
///
/// An existing file at `path` is replaced atomically and keeps its permissions. A symbolic link is
/// followed. After a failure, `path` holds either the complete old file or the complete new one. An
/// inconsistent manifest is `TG_ERROR_INVALID_ARGUMENT`, and a full disk is `TG_ERROR_IO`.
///
/// # Safety
/// `path` and `manifest` are C strings, and `blobs` is readable for `count` handles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_bundle_write(
    path: *const c_char,
    manifest: *const c_char,
    blobs: *const *mut tg_buffer,
    count: usize,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the pointers are valid.
        let (path, manifest, blobs) = unsafe {
            (
                convert::path(path)?,
                convert::text("manifest", manifest)?,
                convert::slice("blobs", blobs, count)?,
            )
        };
        let blobs = blobs.iter().map(|&blob| handles::get(blob)).collect::<Result<Vec<_>>>()?;
        Bundle::write(path, manifest, &blobs)
    })
}
