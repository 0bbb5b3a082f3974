//! Compiling and loading kernels, and asking about them.

use std::ffi::c_char;

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::device;
use super::handles::{self, handles};
use super::launch::{
    TG_ARG_BUFFER, TG_ARG_BYTES, TG_ARG_F32, TG_ARG_F64, TG_ARG_I32, TG_ARG_I64, TG_ARG_LOCAL,
};
pub(super) use super::objects::{tg_binary, tg_device, tg_kernel};
use super::status::tg_status;
use crate::error::{Result, bail};
use crate::{CompileOptions, DType, Kernel, Language, ParamKind, Signature, os};

/// Whichever language is the device's own.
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
    /// Further arguments for the compiler, one word each. No shell sees them.
    pub flags: *const *const c_char,
    pub flag_count: usize,
    /// The alignment that the source assumes of every buffer, checked at launch; 0 for none.
    pub buffer_alignment: u64,
}
growable!(tg_compile_options, 32);

/// # Safety
/// `options` is null, or valid along with its flags.
pub(super) unsafe fn compile_options(options: *const tg_compile_options) -> Result<CompileOptions> {
    // SAFETY: the caller vouches for the struct.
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
    // SAFETY: the caller vouches for the flags.
    let flags = unsafe { convert::strings("flags", options.flags, options.flag_count) }?;
    let flags = flags.into_iter().map(|flag| os::text::from_bytes(flag).into()).collect();
    Ok(CompileOptions {
        language,
        flags,
        buffer_alignment: options.buffer_alignment,
        ..Default::default()
    })
}

/// The code records no signature, as in assembly, so arguments are passed as given.
pub const TG_KERNEL_UNCHECKED: u32 = 1;

/// What a kernel is. The name lasts until it is freed.
#[repr(C)]
pub struct tg_kernel_info {
    pub struct_size: u32,
    /// `TG_KERNEL_` flags.
    pub flags: u32,
    pub name: *const c_char,
    /// How many parameters `tg_kernel_param` can describe.
    pub param_count: u32,
    /// The most work-items in one of its groups.
    pub max_local_size: u32,
    /// The backend's own handle, borrowed: a CPU function's address, or the driver's object.
    pub native: u64,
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
/// The parameter takes a buffer that `tg_image_create` made.
pub const TG_PARAM_IMAGE: u32 = 16;

/// One parameter of a kernel. The strings last until the kernel is freed, and may be empty.
#[repr(C)]
pub struct tg_param_info {
    pub struct_size: u32,
    /// `TG_PARAM_` flags.
    pub flags: u32,
    pub name: *const c_char,
    /// Its type as the source spells it.
    pub type_name: *const c_char,
    /// The `TG_ARG_` kind that fits it. Where the code records only a size, as PTX may, this is
    /// BYTES, and a buffer or any scalar of that size fits too, unless `dtypes` says otherwise.
    pub kind: u32,
    /// Its size in bytes.
    pub size: u32,
    /// For a buffer, the alignment that a launch checks. Otherwise 1.
    pub alignment: u64,
    /// `TG_DTYPE_` values, which last for ever. For a buffer, the element types that the kernel can
    /// read, starting with the declared one. For a number, its type, or two if either sign fits.
    pub dtypes: *const u32,
    /// 0 if any type fits, or if the code does not record it.
    pub dtype_count: usize,
}
growable!(tg_param_info, 40);

/// Compiles `source`, through the cache, and loads its function `entry`.
///
/// Free the kernel with `tg_kernel_free`. `TG_ERROR_COMPILE` carries the compiler's log,
/// `TG_ERROR_UNAVAILABLE` means that there is no compiler, `TG_ERROR_NOT_FOUND` that there is no
/// such entry, and `TG_ERROR_UNSUPPORTED` that the device lacks the language or cannot call it.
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
        // SAFETY: the caller vouches for every pointer.
        let (source, entry, options, out) = unsafe {
            (
                convert::bytes("source", source)?,
                convert::text("entry", entry)?,
                compile_options(options)?,
                Out::new("out", out)?,
            )
        };
        out.create(|| Ok(Kernel::load(&device, &device.compile(source, &options)?, entry)?.into()))
    })
}

/// Loads the function `entry` of `binary`, with no compiler.
///
/// Free the kernel with `tg_kernel_free`; the binary may be freed first. Kernels of one binary on
/// one device share its static variables. `TG_ERROR_UNSUPPORTED` names what the device lacks,
/// and `TG_ERROR_COMPILE` a symbol that is undefined.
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
        // SAFETY: the caller vouches for both pointers.
        let (entry, out) = unsafe { (convert::text("entry", entry)?, Out::new("out", out)?) };
        out.create(|| {
            Ok(Kernel::load(&device::core(device)?, &handles::get(binary)?.object, entry)?.into())
        })
    })
}

/// Frees a kernel. Launches of it that are queued or recorded still run. NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_kernel_free(kernel: *mut tg_kernel) -> tg_status {
    boundary(|| handles().remove(kernel))
}

/// Gives the binary that a kernel came from. Free it with `tg_binary_free`.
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
            .create(|| Ok(handles::get(kernel)?.object.binary().clone().into()))
    })
}

/// Fills in `info`, whose `struct_size` the caller sets.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_kernel_query(
    kernel: *mut tg_kernel,
    info: *mut tg_kernel_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller vouches for `info`.
        let (out, described) = (unsafe { Info::new(info) }?, handles::get(kernel)?);
        let kernel = &described.object;
        out.put(tg_kernel_info {
            struct_size: 0,
            flags: convert::to_flags([(
                kernel.entry().signature == Signature::Unknown,
                TG_KERNEL_UNCHECKED,
            )]),
            name: described.strings.intern(&kernel.entry().name),
            param_count: kernel.params().len() as u32,
            max_local_size: kernel.max_local_size(),
            native: kernel.native() as u64,
        })
    })
}

/// Describes parameter `index` in `info`, whose `struct_size` the caller sets.
///
/// An `index` past the last parameter is refused.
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
        // SAFETY: the caller vouches for `info`.
        let (out, described) = (unsafe { Info::new(info) }?, handles::get(kernel)?);
        let param = convert::item("parameter", described.object.params(), index as usize)?;
        let (kind, flag) = match (param.kind, param.size) {
            (ParamKind::Buffer, _) => {
                (TG_ARG_BUFFER, convert::to_flags([(param.read_only, TG_PARAM_READ_ONLY)]))
            }
            (ParamKind::Image, _) => (
                TG_ARG_BUFFER,
                TG_PARAM_IMAGE | convert::to_flags([(param.read_only, TG_PARAM_READ_ONLY)]),
            ),
            (ParamKind::Local, _) => (TG_ARG_LOCAL, 0),
            (ParamKind::Bytes | ParamKind::Untyped, _) => (TG_ARG_BYTES, 0),
            (ParamKind::Float, size) => (by_size(size, TG_ARG_F32, TG_ARG_F64), TG_PARAM_FLOAT),
            (ParamKind::Signed, size) => (by_size(size, TG_ARG_I32, TG_ARG_I64), TG_PARAM_SIGNED),
            (ParamKind::Integer, size) => (by_size(size, TG_ARG_I32, TG_ARG_I64), 0),
            (ParamKind::Unsigned, size) => {
                (by_size(size, TG_ARG_I32, TG_ARG_I64), TG_PARAM_UNSIGNED)
            }
        };
        let assumed = described.object.binary().buffer_alignment();
        let mut dtypes = DType::readable_as(param.element);
        if kind != TG_ARG_BUFFER && !param.element.has_either_sign() {
            dtypes = &dtypes[..dtypes.len().min(1)];
        }
        out.put(tg_param_info {
            struct_size: 0,
            flags: flag,
            name: described.strings.intern(&param.name),
            type_name: described.strings.intern(&param.type_name),
            kind,
            size: param.size,
            alignment: if kind == TG_ARG_BUFFER { assumed.max(param.alignment.into()) } else { 1 },
            dtypes: dtypes.as_ptr().cast(),
            dtype_count: dtypes.len(),
        })
    })
}

fn by_size(size: u32, four_bytes: u32, eight_bytes: u32) -> u32 {
    match size {
        4 => four_bytes,
        8 => eight_bytes,
        _ => TG_ARG_BYTES,
    }
}
