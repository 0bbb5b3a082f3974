//! Bundles: exported models, in one file.

use std::ffi::c_char;

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::device;
use super::handles::{self, handles};
pub(super) use super::objects::{tg_buffer, tg_bundle, tg_device};
use super::status::tg_status;
use crate::error::Result;
use crate::{Bundle, BundleOptions, Role};

/// Skip the weights' checksums.
pub const TG_BUNDLE_TRUST_WEIGHTS: u32 = 1;
/// On CPU and LLVM, map the weights as `tg_map` does, so that processes share them. The file must
/// then be replaced only by renaming. With both flags, no weight is read until a kernel reads it.
pub const TG_BUNDLE_MAP_WEIGHTS: u32 = 2;

/// Options of `tg_bundle_load`.
#[repr(C)]
pub struct tg_bundle_options {
    pub struct_size: u32,
    /// `TG_BUNDLE_` flags.
    pub flags: u32,
}
growable!(tg_bundle_options, 8);

/// What a bundle holds. The pointers last until `tg_bundle_free`.
#[repr(C)]
pub struct tg_bundle_info {
    pub struct_size: u32,
    /// The names of its functions.
    pub functions: *const *const c_char,
    pub function_count: usize,
    /// How many tensors `tg_bundle_describe` can describe.
    pub tensor_count: usize,
}
growable!(tg_bundle_info, 32);

/// One function reads it.
pub const TG_ROLE_INPUT: u32 = 1;
/// One function writes it.
pub const TG_ROLE_OUTPUT: u32 = 2;
/// An integer that one function takes, within a range.
pub const TG_ROLE_VARIABLE: u32 = 3;
/// It lasts from run to run. Each instance has its own.
pub const TG_ROLE_STATE: u32 = 4;
/// It never changes, and all instances share it.
pub const TG_ROLE_WEIGHT: u32 = 5;
/// Room for what a run needs along the way. Each instance has its own.
pub const TG_ROLE_ARENA: u32 = 6;

/// A tensor of a bundle: dense, row-major and little-endian. The pointers last until
/// `tg_bundle_free`.
#[repr(C)]
pub struct tg_bundle_tensor_info {
    pub struct_size: u32,
    /// A `TG_ROLE_` value.
    pub role: u32,
    /// That of a weight, state or arena may be empty.
    pub name: *const c_char,
    /// For an input, output or variable, the name of its function. Else NULL.
    pub function: *const c_char,
    /// A `TG_DTYPE_` value.
    pub dtype: u32,
    /// Its length along each of `rank` axes, at the most where that depends on a variable.
    pub shape: *const u64,
    pub rank: usize,
    /// Its size in bytes.
    pub size: u64,
    /// For a variable, its least and greatest value. Else 0.
    pub min: i64,
    pub max: i64,
}
growable!(tg_bundle_tensor_info, 72);

/// Checks a bundle, and copies its kernels and weights to `device`. Afterwards the file may be
/// changed or deleted. A compiler is needed only if no stored binary suits the device and the bundle
/// keeps its source.
///
/// Free it with `tg_bundle_free`. A truncated or damaged file is `TG_ERROR_INVALID_ARGUMENT`. A
/// newer format, or code for CPU features that this machine lacks, is `TG_ERROR_UNSUPPORTED`.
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
        // SAFETY: the caller vouches for all three pointers.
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

/// Reads only what a bundle says of itself. That needs no device, and the result makes no
/// instances. Free it with `tg_bundle_free`. It fails as `tg_bundle_load` does for a bad header.
///
/// # Safety
/// `path` is a C string, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_bundle_open(
    path: *const c_char,
    out: *mut *mut tg_bundle,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for both pointers.
        let (path, out) = unsafe { (convert::path(path)?, Out::new("out", out)?) };
        out.create(|| Ok(Bundle::open(path)?.into()))
    })
}

/// Fills in `info`, whose `struct_size` the caller sets.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_bundle_query(
    bundle: *mut tg_bundle,
    info: *mut tg_bundle_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for `info`.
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

/// Describes tensor `index` in `info`, whose `struct_size` the caller sets.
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
        // SAFETY: the caller vouches for `info`.
        let (out, described) = (unsafe { Info::new(info) }?, handles::get(bundle)?);
        let (bundle, strings) = (&described.object, &described.strings);
        let tensor = convert::item("tensor", bundle.tensors(), index)?;
        let function = tensor.function.and_then(|index| bundle.functions().nth(index));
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
        })
    })
}

/// Frees a bundle. Its instances stay valid. NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_bundle_free(bundle: *mut tg_bundle) -> tg_status {
    boundary(|| handles().remove(bundle))
}

/// Writes a bundle, for an exporter. `manifest` is the JSON that docs/reference/formats.md describes, and
/// refers by index to `blobs`, which may be on any device and stay the caller's.
///
/// Any file at `path`, or at the end of a link there, is replaced in one step and keeps its mode.
/// After a failure it is the old file or the new one, whole. A manifest that does not hold together
/// is `TG_ERROR_INVALID_ARGUMENT`, and a full disk `TG_ERROR_IO`.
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
        // SAFETY: the caller vouches for all three pointers.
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
