//! Compiling, loading and querying kernels.

use std::ffi::c_char;

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::device;
use super::handles::{self, handles};
use super::launch::{
    TG_ARG_BUFFER, TG_ARG_BYTES, TG_ARG_F32, TG_ARG_F64, TG_ARG_I32, TG_ARG_I64, TG_ARG_LOCAL,
};
use super::objects::{DeviceKernel, tg_binary, tg_device, tg_kernel};
use super::status::tg_status;
use crate::error::{Result, bail};
use crate::{CompileOptions, DType, Language, ParamKind, Signature, os};

/// The device's default language, which `tg_device_info.native_language` gives.
pub const TG_LANG_NATIVE: u32 = 0;
pub const TG_LANG_C: u32 = 1;
pub const TG_LANG_LLVM_IR: u32 = 2;
pub const TG_LANG_CUDA: u32 = 3;
pub const TG_LANG_PTX: u32 = 4;
pub const TG_LANG_HIP: u32 = 5;
pub const TG_LANG_OPENCL: u32 = 6;

/// Options of `tg_compile` and `tg_binary_compile`.
#[repr(C)]
pub struct tg_compile_options {
    pub struct_size: u32,
    /// A `TG_LANG_` value.
    pub language: u32,
    /// Extra arguments for the compiler, one per string. They are not passed through a shell.
    pub flags: *const *const c_char,
    pub flag_count: usize,
    /// The alignment in bytes that the source assumes for every buffer, which each launch checks. 0
    /// for none.
    pub buffer_alignment: u64,
}
growable!(tg_compile_options, 32);

/// # Safety
/// `options` is null, or valid along with its flags.
pub(super) unsafe fn compile_options(options: *const tg_compile_options) -> Result<CompileOptions> {
    // SAFETY: the caller promises that the struct is valid.
    let options = unsafe { convert::options(options) }?;
    let language = match options.language {
        TG_LANG_NATIVE => Language::Native,
        TG_LANG_C => Language::C,
        TG_LANG_LLVM_IR => Language::LlvmIr,
        TG_LANG_CUDA => Language::Cuda,
        TG_LANG_PTX => Language::Ptx,
        TG_LANG_HIP => Language::Hip,
        TG_LANG_OPENCL => Language::OpenCl,
        other => bail!(InvalidArgument, "{other} is not a TG_LANG_ value"),
    };
    // SAFETY: the caller promises that the flags are valid.
    let flags = unsafe { convert::strings("flags", options.flags, options.flag_count) }?;
    let flags = flags.into_iter().map(|flag| os::text::from_bytes(flag).into()).collect();
    Ok(CompileOptions {
        language,
        flags,
        buffer_alignment: options.buffer_alignment,
        ..Default::default()
    })
}

/// The code does not record the kernel's signature, as with assembly, so arguments are passed
/// without checks.
pub const TG_KERNEL_UNCHECKED: u32 = 1;

/// A kernel's properties. The strings are valid until the kernel is freed.
#[repr(C)]
pub struct tg_kernel_info {
    pub struct_size: u32,
    /// `TG_KERNEL_` flags.
    pub flags: u32,
    pub name: *const c_char,
    /// How many parameters `tg_kernel_param` can describe.
    pub param_count: u32,
    /// The maximum number of work-items in a group of this kernel.
    pub max_local_size: u32,
    /// The backend's handle, borrowed: the function's address on the CPU, or the driver's kernel
    /// object.
    pub native: u64,
    /// For OpenCL C on a CPU or DSP: how many work-items run at once as the lanes of SIMD
    /// instructions. 1 means that the kernel was not vectorised. 0 for any other kernel.
    pub vector_width: u32,
    /// For OpenCL C: the number of work-items in a full sub-group. 0 for any other kernel, and on
    /// `CL`, where the driver decides.
    pub sub_group_size: u32,
    /// Why the kernel was not vectorised. Empty unless `vector_width` is 1.
    pub scalar_reason: *const c_char,
}
growable!(tg_kernel_info, 32);

/// The parameter is a signed integer.
pub const TG_PARAM_SIGNED: u32 = 1;
/// The parameter is an unsigned integer or a bool.
pub const TG_PARAM_UNSIGNED: u32 = 2;
/// The parameter is a floating-point number of any width.
pub const TG_PARAM_FLOAT: u32 = 4;
/// The parameter is a pointer to const, or a read-only image.
pub const TG_PARAM_READ_ONLY: u32 = 8;
/// The parameter takes an image from `tg_image_create`.
pub const TG_PARAM_IMAGE: u32 = 16;
/// The parameter is a `sampler_t`. It takes a `TG_ARG_I32` of `TG_SAMPLER_` flags.
pub const TG_PARAM_SAMPLER: u32 = 32;

/// One parameter of a kernel. The strings may be empty, and are valid until the kernel is freed.
#[repr(C)]
pub struct tg_param_info {
    pub struct_size: u32,
    /// `TG_PARAM_` flags.
    pub flags: u32,
    pub name: *const c_char,
    /// The parameter's type as it is written in the source.
    pub type_name: *const c_char,
    /// The `TG_ARG_` kind to pass. If the code records only a size, as PTX may, this is
    /// `TG_ARG_BYTES`, and a buffer or any scalar of that size is also accepted unless `dtypes`
    /// rules it out.
    pub kind: u32,
    /// The parameter's size in bytes.
    pub size: u32,
    /// For a buffer, the alignment that a launch requires. Otherwise 1.
    pub alignment: u64,
    /// A static array of `TG_DTYPE_` values. For a buffer, the element types that the kernel can
    /// read, starting with the declared type. For a number, its type, or both the signed and the
    /// unsigned type if either is accepted.
    pub dtypes: *const u32,
    /// The length of `dtypes`. 0 if any type is accepted, or if the code does not record the type.
    pub dtype_count: usize,
}
growable!(tg_param_info, 40);

/// Compiles `source`, or finds it in the cache, and loads the function named `entry`. Free the
/// kernel with `tg_kernel_free`.
///
/// `TG_ERROR_COMPILE` means that the source has errors, and the message includes the compiler's
/// log. `TG_ERROR_UNAVAILABLE` means that no compiler was found, and `TG_ERROR_NOT_FOUND` that the
/// source has no such function. `TG_ERROR_UNSUPPORTED` means that the device does not support the
/// language or the function's signature.
///
/// # Safety
/// `source` and `entry` are C strings, `options` is NULL or valid, and `out` is valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_compile(
    device: *mut tg_device,
    source: *const c_char,
    entry: *const c_char,
    options: *const tg_compile_options,
    out: *mut *mut tg_kernel,
) -> tg_status {
    boundary(|| {
        let device = device::core(device)?;
        // SAFETY: the caller promises that the pointers are valid.
        let (source, entry, options, out) = unsafe {
            (
                convert::bytes("source", source)?,
                convert::text("entry", entry)?,
                compile_options(options)?,
                Out::new("out", out)?,
            )
        };
        out.create(|| {
            let binary = device.compile(source, &options)?;
            DeviceKernel::load(device, &binary, entry)
        })
    })
}

/// Loads the function named `entry` from `binary`. No compiler is needed. Free the kernel with
/// `tg_kernel_free`; the binary may be freed first. Kernels that are loaded from one binary onto
/// one device share its static variables.
///
/// `TG_ERROR_UNSUPPORTED` means that the code needs a feature that the device lacks, and
/// `TG_ERROR_COMPILE` that it uses an undefined symbol. The message names the feature or symbol.
///
/// # Safety
/// `entry` is a C string, and `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_kernel_load(
    device: *mut tg_device,
    binary: *mut tg_binary,
    entry: *const c_char,
    out: *mut *mut tg_kernel,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the pointers are valid.
        let (entry, out) = unsafe { (convert::text("entry", entry)?, Out::new("out", out)?) };
        out.create(|| {
            DeviceKernel::load(device::core(device)?, &handles::get(binary)?.object, entry)
        })
    })
}

/// Frees a kernel. Launches that are already queued or recorded still run. Freeing NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_kernel_free(kernel: *mut tg_kernel) -> tg_status {
    boundary(|| handles().remove(kernel))
}

/// Returns a new handle to the binary that the kernel was loaded from. Free it with
/// `tg_binary_free`.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_kernel_binary(
    kernel: *mut tg_kernel,
    out: *mut *mut tg_binary,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `out` is writable.
        unsafe { Out::new("out", out) }?
            .create(|| Ok(handles::get(kernel)?.kernel.binary().clone().into()))
    })
}

/// Describes the kernel in `info`. Set `info->struct_size` first.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_kernel_query(
    kernel: *mut tg_kernel,
    info: *mut tg_kernel_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `info` is valid.
        let (out, loaded) = (unsafe { Info::new(info) }?, handles::get(kernel)?);
        let kernel = &loaded.kernel;
        let group_info = kernel.binary().group_info(&kernel.entry().name);
        out.put(tg_kernel_info {
            struct_size: 0,
            flags: convert::to_flags([(
                kernel.entry().signature == Signature::Unknown,
                TG_KERNEL_UNCHECKED,
            )]),
            name: loaded.strings.intern(&kernel.entry().name),
            param_count: kernel.params().len() as u32,
            max_local_size: kernel.max_local_size(),
            native: kernel.native() as u64,
            vector_width: group_info.map_or(0, |it| it.vector_width),
            sub_group_size: group_info.map_or(0, |it| it.sub_group_size),
            scalar_reason: loaded.strings.intern(group_info.map_or("", |it| &it.scalar_reason)),
        })
    })
}

/// Describes parameter `index` of the kernel in `info`. Set `info->struct_size` first.
///
/// An `index` that is not below `param_count` is `TG_ERROR_INVALID_ARGUMENT`.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_kernel_param(
    kernel: *mut tg_kernel,
    index: u32,
    info: *mut tg_param_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `info` is valid.
        let (out, loaded) = (unsafe { Info::new(info) }?, handles::get(kernel)?);
        let param = convert::item("parameter", loaded.kernel.params(), index as usize)?;
        let integer = kind_for_size(param.size, TG_ARG_I32, TG_ARG_I64);
        let float = kind_for_size(param.size, TG_ARG_F32, TG_ARG_F64);
        let read_only = convert::to_flags([(param.read_only, TG_PARAM_READ_ONLY)]);
        let (kind, flags) = match param.kind {
            ParamKind::Buffer => (TG_ARG_BUFFER, read_only),
            ParamKind::Image => (TG_ARG_BUFFER, TG_PARAM_IMAGE | read_only),
            ParamKind::Sampler => (TG_ARG_I32, TG_PARAM_SAMPLER),
            ParamKind::Local => (TG_ARG_LOCAL, 0),
            ParamKind::Bytes | ParamKind::Untyped => (TG_ARG_BYTES, 0),
            ParamKind::Float => (float, TG_PARAM_FLOAT),
            ParamKind::Signed => (integer, TG_PARAM_SIGNED),
            ParamKind::Integer => (integer, 0),
            ParamKind::Unsigned => (integer, TG_PARAM_UNSIGNED),
        };
        let alignment = loaded.kernel.binary().buffer_alignment().max(param.alignment.into());
        let mut dtypes = DType::readable_as(param.element);
        if kind != TG_ARG_BUFFER && !param.element.has_either_sign() {
            dtypes = &dtypes[..dtypes.len().min(1)];
        }
        out.put(tg_param_info {
            struct_size: 0,
            flags,
            name: loaded.strings.intern(&param.name),
            type_name: loaded.strings.intern(&param.type_name),
            kind,
            size: param.size,
            alignment: if kind == TG_ARG_BUFFER { alignment } else { 1 },
            dtypes: dtypes.as_ptr().cast(),
            dtype_count: dtypes.len(),
        })
    })
}

fn kind_for_size(size: u32, four_bytes: u32, eight_bytes: u32) -> u32 {
    match size {
        4 => four_bytes,
        8 => eight_bytes,
        _ => TG_ARG_BYTES,
    }
}
