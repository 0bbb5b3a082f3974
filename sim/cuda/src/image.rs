//! Reads the image that is passed to `cuModuleLoadDataEx`. It accepts only PTX that a real driver
//! of the simulated version would compile for the simulated device.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use tgrt_sim_machine::Vendor;
use tgrt_sim_machine::module::{Image, Kernel, MAX_THREADS, Param};
use tgrt_sim_machine::settings::SETTINGS;
use tgrt_sim_machine::status::*;
use tgrt_sim_ptx as ptx;

/// The simulated device's compute capability: 90 means sm_90.
pub const ARCHITECTURE: u32 = 90;
const MAX_PARAMS_SIZE: usize = 32764;
/// Where sm_90 starts a kernel's parameters in constant memory.
const PARAMS_START: usize = 0x210;
/// The first bytes of a cubin and of a fat binary. The stand-in can run neither.
const BINARY_MAGICS: [&[u8]; 2] = [b"\x7fELF", b"\x50\xed\x55\xba"];

/// A status, and the text for the error log.
type LoadError = (Status, String);

/// # Safety
/// `image` must be a cubin, a fat binary or a C string.
pub unsafe fn read(image: *const c_char) -> std::result::Result<Image, LoadError> {
    // SAFETY: guaranteed by the caller; both binary formats have a zero in their first bytes.
    let bytes = unsafe { CStr::from_ptr(image) }.to_bytes();
    if BINARY_MAGICS.iter().any(|magic| bytes.starts_with(magic)) {
        return Err((NO_BINARY_FOR_GPU, String::new()));
    }
    let code = ptx::Module::parse(&String::from_utf8_lossy(bytes))
        .map_err(|error| (INVALID_PTX, error.to_string()))?;
    check(&code).map_err(|(status, why)| (status, format!("ptxas fatal   : {why}")))?;
    Ok(Image { kernels: code.kernels().iter().map(kernel).collect(), code: Ok(Arc::new(code)) })
}

/// Returns the newest PTX version that a driver accepts. Its major number is CUDA's minus 4. From
/// CUDA 12.6 its minor number is one lower too, because that release added no PTX version.
fn newest_ptx(driver: i32) -> (u32, u32) {
    match (driver as u32 / 1000, driver as u32 % 1000 / 10) {
        (12, minor @ 6..) => (8, minor - 1),
        (major, minor) => (major.saturating_sub(4), minor),
    }
}

/// Makes the checks of version, target and size that ptxas would make.
fn check(code: &ptx::Module) -> std::result::Result<(), LoadError> {
    let (version @ (major, minor), newest) = (code.version(), newest_ptx(SETTINGS.cuda_version));
    if version > newest {
        let (newest_major, newest_minor) = newest;
        let why = format!(
            "Unsupported .version {major}.{minor}; current version is '{newest_major}.{newest_minor}'"
        );
        return Err((UNSUPPORTED_PTX_VERSION, why));
    }
    let (target, invalid) = (code.target(), |why| Err((INVALID_PTX, why)));
    if target > ARCHITECTURE {
        return invalid(format!(
            ".target sm_{target} is higher than the device's sm_{ARCHITECTURE}"
        ));
    }
    if target == ARCHITECTURE && version < (7, 8) {
        return invalid(format!(
            "PTX .version {major}.{minor} does not support .target sm_{target}"
        ));
    }
    let max_params = if version < (8, 1) { 4352 } else { MAX_PARAMS_SIZE };
    for kernel in code.kernels() {
        if kernel.static_shared > Vendor::Cuda.shared_limit() as usize {
            return invalid(format!("Entry function '{}' uses too much shared data", kernel.name));
        }
        if kernel.params_size() > max_params {
            return invalid(format!(
                "Entry function '{}' uses too much parameter space",
                kernel.name
            ));
        }
    }
    Ok(())
}

fn kernel(entry: &ptx::Kernel) -> Kernel {
    // ptxas aligns each parameter's place in constant memory, not its offset from the first.
    let mut end = PARAMS_START;
    let param = |it: &ptx::Param| {
        let start = end.next_multiple_of(it.alignment);
        end = start + it.size;
        Param { offset: start - PARAMS_START, size: it.size, is_buffer: false }
    };
    let max_block = entry.reqntid.or(entry.maxntid).unwrap_or([MAX_THREADS, 1, 1]);
    Kernel {
        name: entry.name.clone(),
        params: entry.params.iter().map(param).collect(),
        static_shared: entry.static_shared as u32,
        max_threads: max_block.into_iter().fold(1, u32::saturating_mul).min(MAX_THREADS),
        required_block: entry.reqntid,
    }
}
