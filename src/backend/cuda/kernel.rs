//! Loads a binary's cubin or PTX into the CUDA driver, and describes its kernels to the driver.

use std::ffi::{c_int, c_void};
use std::ptr;

use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS, CUfunction_attribute, CUjit_option};

use super::api::Cuda;
use super::pointers;
use super::sm::Sm;
use crate::backend::gpu::api::{self, FunctionHandle, ModuleHandle};
use crate::backend::gpu::call::call;
use crate::backend::gpu::vendor::{DriverLaunch, NodeCallback, PointerUses, VendorKernel};
use crate::compile::{Binary, Format};
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::log::log;

impl Cuda {
    /// Returns the major and minor version of CUDA that the driver belongs to.
    fn driver_version(&self) -> Option<(u32, u32)> {
        let mut version = 0;
        // SAFETY: `version` is writable.
        unsafe { call!(self, self.version(&mut version)) }.ok()?;
        Some((version as u32 / 1000, version as u32 % 1000 / 10))
    }

    /// Loads a cubin or PTX. An error includes the driver's log.
    fn load_image(&self, code: &[u8]) -> Result<ModuleHandle> {
        // PTX must end with a NUL, which is harmless after a cubin.
        let image = [code, &[0]].concat();
        let (mut log, mut module) = (vec![0_u8; 16 << 10], ModuleHandle::default());
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: the image is complete, there are two options, and the log has the stated size.
        let loaded = unsafe {
            call!(self, self.module_load(&mut module, image.as_ptr().cast(), 2, options, values))
        };
        loaded.map(|()| module).map_err(|error| {
            Error::new(error.kind(), format!("{error}\n{}", api::text(&log)).trim_end())
        })
    }
}

impl VendorKernel for Cuda {
    /// A cubin loads on any driver of the same major version or a later one.
    fn newest_compiler(&self) -> Option<u32> {
        self.driver_version().map(|(major, _)| major)
    }

    /// Tries the cubin first. If the driver rejects the cubin, gives it the PTX to compile.
    fn load(&self, binary: &Binary, architecture: &str) -> Result<ModuleHandle> {
        let target = binary.target();
        let models = Sm::parse(architecture).zip(Sm::parse(target));
        if !models.is_some_and(|(gpu, needed)| gpu.runs(needed)) {
            bail!(
                Unsupported,
                "the binary is for {target}, but this device is {architecture}; compile it again"
            );
        }
        let mut outcome = Err(error!(Unsupported, "the binary holds neither a cubin nor PTX"));
        for code in [Format::Cubin, Format::Ptx].into_iter().flat_map(|format| binary.code(format))
        {
            outcome = self.load_image(code);
            match &outcome {
                Err(error)
                    if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Compile) =>
                {
                    log!(Debug, "{error}")
                }
                _ => break,
            }
        }
        outcome.map_err(|error| match (error.kind(), self.driver_version()) {
            (ErrorKind::Unsupported, Some((major, minor))) => error!(
                Unsupported,
                "{error}\nthe driver is for CUDA {major}.{minor}; if the code is newer, update the driver or compile with that version"
            ),
            _ => error,
        })
    }

    fn pointer_uses(&self, binary: &Binary) -> PointerUses {
        pointers::of_binary(binary)
    }

    unsafe fn allow_shared(&self, function: FunctionHandle, bytes: u32) -> Result<()> {
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the caller guarantees a live function.
        unsafe { call!(self, self.set_function_attribute(function, attribute, bytes as c_int)) }
    }

    fn with_node_params(&self, launch: &DriverLaunch, callback: NodeCallback<'_>) -> Result<()> {
        let params = CUDA_KERNEL_NODE_PARAMS {
            func: ptr::with_exposed_provenance_mut(launch.function.0),
            gridDimX: launch.groups[0],
            gridDimY: launch.groups[1],
            gridDimZ: launch.groups[2],
            blockDimX: launch.local[0],
            blockDimY: launch.local[1],
            blockDimZ: launch.local[2],
            sharedMemBytes: launch.shared_bytes,
            kernelParams: launch.params,
            extra: ptr::null_mut(),
            // CUDA 12 appended these. The unversioned symbols that we load do not read them.
            kern: ptr::null_mut(),
            ctx: ptr::null_mut(),
        };
        callback((&raw const params).cast())
    }
}
