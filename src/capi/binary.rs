//! Binaries: compiling ahead of time, serialising the result, and loading it again.

use std::ffi::{c_char, c_void};

use super::boundary::boundary;
use super::convert::{self, Info, Out, growable};
use super::device;
use super::handles::{self, handles};
use super::kernel::{compile_options, tg_compile_options};
use super::objects::{tg_binary, tg_device};
use super::status::tg_status;
use crate::error::{Result, bail};
use crate::{Binary, Target};

/// A binary's contents. The pointers are valid until the binary is freed.
#[repr(C)]
pub struct tg_binary_info {
    pub struct_size: u32,
    /// The serialised binary, which `tg_binary_load` accepts. It has a version and a checksum.
    pub bytes: *const c_void,
    pub size: usize,
    /// The target that the code runs on, with every feature that it needs, such as
    /// "x86-64+avx+avx2".
    pub target: *const c_char,
    /// The names of the entry points.
    pub entries: *const *const c_char,
    pub entry_count: usize,
}
growable!(tg_binary_info, 48);

/// Compiles `count` sources in parallel, using the cache. Each source is a separate translation
/// unit.
///
/// Pass either an open `device`, or a `target` such as "x86-64-v3", "x86-64-v3-windows",
/// "aarch64-macos", "sm_90" or "gfx1100". The target need not match this machine. If both are NULL,
/// the target is this machine's CPU.
///
/// `out` receives one binary per source; free each with `tg_binary_free`. Compiling fails in the
/// same ways as `tg_compile`. If any source fails, no binaries are returned, and the message names
/// that source.
///
/// # Safety
/// `target` is NULL or a C string, `sources` holds `count` C strings, `options` is NULL or valid,
/// and `out` has room for `count` handles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_binary_compile(
    device: *mut tg_device,
    target: *const c_char,
    sources: *const *const c_char,
    count: usize,
    options: *const tg_compile_options,
    out: *mut *mut tg_binary,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the pointers are valid.
        let (target, sources, options) = unsafe {
            (
                convert::optional(target),
                convert::strings("sources", sources, count)?,
                compile_options(options)?,
            )
        };
        let out = convert::memory("out", out.cast(), count)?.cast::<*mut tg_binary>();
        let binaries = match (device.is_null(), target) {
            (false, Some(_)) => bail!(InvalidArgument, "give a device or a target, not both"),
            (false, None) => device::core(device)?.compile_all(&sources, &options)?,
            (true, Some(name)) => {
                crate::compile(&name.to_string_lossy().parse()?, &sources, &options)?
            }
            (true, None) => crate::compile(&Target::native(), &sources, &options)?,
        };
        let mut created = Vec::<*mut tg_binary>::new();
        let outcome: Result<()> = binaries.into_iter().try_for_each(|binary| {
            handles().insert(|| Ok(binary.into())).map(|handle| created.push(handle))
        });
        if outcome.is_err() {
            created.into_iter().try_for_each(|handle| handles().remove(handle))?;
            return outcome;
        }
        // SAFETY: the caller promises room for one handle per source.
        unsafe {
            out.cast::<u8>().as_ptr().copy_from(created.as_ptr().cast(), size_of_val(&created[..]))
        };
        Ok(())
    })
}

/// Returns 0 to let a compile continue, or any other value to cancel it. It must not unwind.
pub type tg_cancel_check = Option<unsafe extern "C" fn(user: *mut c_void) -> u32>;

/// Sets the calling thread's cancel check, or removes it if `check` is NULL. An application that
/// handles Ctrl-C can use this to stop a compile.
///
/// While a call on this thread waits for a compiler, `check(user)` is called on this thread about
/// every 20 ms. If it returns nonzero, the call kills its compilers and fails with
/// `TG_ERROR_CANCELLED`. A cache hit does not call the check. An OpenCL driver's compiler runs
/// inside the driver, and cannot be cancelled.
///
/// # Safety
/// `check` must be safe to call with `user` until it is replaced or the thread ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_compile_set_cancel_check(
    check: tg_cancel_check,
    user: *mut c_void,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the function can be called with `user`.
        let check = check.map(|check| Box::new(move || unsafe { check(user) } != 0) as Box<_>);
        crate::compile::set_compile_cancel_check(check);
        Ok(())
    })
}

/// Creates a binary from the bytes that `tg_binary_query` returned, or from a relocatable ELF
/// object, cubin or AMD code object built by any tool. The bytes are copied, and no compiler is
/// needed. Free the binary with `tg_binary_free`.
///
/// Truncated or damaged bytes are `TG_ERROR_INVALID_ARGUMENT`, and a newer format version is
/// `TG_ERROR_UNSUPPORTED`. A binary is native code, so load only binaries that you would trust as a
/// shared library.
///
/// # Safety
/// `bytes` must be readable for `size` bytes, and `out` valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_binary_load(
    bytes: *const c_void,
    size: usize,
    out: *mut *mut tg_binary,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that the pointers are valid.
        let (bytes, out) =
            unsafe { (convert::slice("bytes", bytes.cast(), size)?, Out::new("out", out)?) };
        out.create(|| Ok(Binary::from_bytes(bytes)?.into()))
    })
}

/// Describes the binary in `info`. Set `info->struct_size` first.
///
/// # Safety
/// `info` must be valid for `struct_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_binary_query(
    binary: *mut tg_binary,
    info: *mut tg_binary_info,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `info` is valid.
        let (out, described) = (unsafe { Info::new(info) }?, handles::get(binary)?);
        let binary = &described.object;
        out.put(tg_binary_info {
            struct_size: 0,
            bytes: binary.as_bytes().as_ptr().cast(),
            size: binary.as_bytes().len(),
            target: described.strings.intern(binary.target()),
            entries: described
                .strings
                .intern_list(binary.entries().iter().map(|entry| &entry.name)),
            entry_count: binary.entries().len(),
        })
    })
}

/// Returns the binary's disassembly. The text is valid until the binary is freed. This runs
/// `llvm-objdump` or `objdump`, and is `TG_ERROR_UNAVAILABLE` if neither supports the architecture.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_binary_disassemble(
    binary: *mut tg_binary,
    out: *mut *const c_char,
) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises that `out` is writable.
        let (out, described) = (unsafe { Out::new("out", out) }?, handles::get(binary)?);
        out.put(described.strings.intern(described.object.disassemble()?))
    })
}

/// Frees a binary. Kernels that were loaded from it stay valid. Freeing NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_binary_free(binary: *mut tg_binary) -> tg_status {
    boundary(|| handles().remove(binary))
}
