//! NVIDIA's driver API. All that it shares with HIP is in `gpu`.
//!
//! cudarc supplies the types and constants. Its own calls are not used: they panic on a missing
//! symbol, and return an enum, for which a newer driver's code would be undefined behaviour.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr;

use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS_st, CUdevice_attribute as Attribute, CUfunction_attribute,
    CUjit_option, CUpointer_attribute,
};

use super::pointers;
use crate::backend::cuda::compiler::sm::Sm;
use crate::backend::gpu::api::{self, Api, Handle, attempt, call, functions, shared};
use crate::backend::gpu::driver::{LazyDriver, open_library};
use crate::backend::gpu::status;
use crate::backend::gpu::vendor::{
    Current, Habits, Mapping, Node, PointerUses, Properties, Vendor,
};
use crate::compile::{Binary, Format, Language};
use crate::error::{ErrorKind, Result, bail, error};
use crate::log::log;
use crate::os::library::Library;
use crate::settings;

pub static DRIVER: LazyDriver = LazyDriver::new(api::CUDA, find);

static HABITS: Habits = Habits {
    kind: "CUDA",
    languages: &[Language::Cuda, Language::Ptx, Language::OpenCl],
    max_items: u64::MAX,
    max_nodes: usize::MAX,
    register_read_only: Some(8),
    updates_accumulate: false,
    waiting_locks_an_event: false,
};

functions! {
    Cuda {
        version ["cuDriverGetVersion"] (*mut c_int);
        error_name ["cuGetErrorName"] (u32, *mut *const c_char);
        error_text ["cuGetErrorString"] (u32, *mut *const c_char);
        device ["cuDeviceGet"] (*mut c_int, c_int);
        attribute ["cuDeviceGetAttribute"] (*mut c_int, Attribute, c_int);
        retain ["cuDevicePrimaryCtxRetain"] (*mut Current, c_int);
        release ["cuDevicePrimaryCtxRelease_v2"] (c_int);
        primary_state ["cuDevicePrimaryCtxGetState"] (c_int, *mut c_uint, *mut c_int);
        current ["cuCtxGetCurrent"] (*mut Current);
        make_current ["cuCtxSetCurrent"] (Current);
        enable_peer ["cuCtxEnablePeerAccess"] (Current, c_uint);
        copy_between ["cuMemcpyPeerAsync"] (u64, Current, u64, Current, usize, Handle);
        set_attribute ["cuFuncSetAttribute"] (Handle, CUfunction_attribute, c_int);
        stream_context ["cuStreamGetCtx"] (Handle, *mut Current);
    }
}

fn find() -> Result<(Library, Box<dyn Vendor>)> {
    let name = settings::CUDA_LIB.get().unwrap_or_else(|| "libcuda.so.1".into());
    let library = open_library(&[name], "install the NVIDIA driver or set TGRT_CUDA_LIB")?;
    // SAFETY: it is the CUDA driver, and stays loaded.
    let vendor = unsafe { Cuda::find(&library, 0) }?;
    Ok((library, Box::new(vendor)))
}

impl Cuda {
    /// The version of CUDA that the driver belongs to.
    fn driver_version(&self) -> Option<(u32, u32)> {
        let mut version = 0;
        // SAFETY: `version` is writable.
        unsafe { call!(self, self.version, &mut version) }.ok()?;
        Some((version as u32 / 1000, version as u32 % 1000 / 10))
    }

    /// Loads one form of a binary. An error carries the driver's log.
    fn load_image(&self, api: &Api, code: &[u8]) -> Result<Handle> {
        // PTX needs its NUL, and a cubin does not mind one.
        let (image, mut log, mut module) =
            ([code, &[0]].concat(), vec![0_u8; 16 << 10], ptr::null_mut());
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER as c_uint,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES as c_uint,
        ];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
        // SAFETY: the image is whole, and the log has the room that is stated.
        let loaded = unsafe {
            call!(
                self,
                api.module_load,
                &mut module,
                image.as_ptr(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            )
        };
        loaded.map(|()| module).map_err(|error| {
            crate::Error::new(error.kind(), format!("{error}\n{}", api::text(&log)).trim_end())
        })
    }
}

impl Vendor for Cuda {
    fn habits(&self) -> &'static Habits {
        &HABITS
    }

    /// A cubin loads on any driver of its major version or a later one.
    fn newest_compiler(&self) -> Option<u32> {
        self.driver_version().map(|(major, _)| major)
    }

    fn describe(&self, code: u32) -> Option<String> {
        let (mut name, mut text) = (ptr::null(), ptr::null());
        // SAFETY: each is left null, or is set to a static string.
        unsafe {
            (self.error_name.call)(code, &mut name);
            (self.error_text.call)(code, &mut text);
            status::join_description(name, text)
        }
    }

    fn properties(&self, number: c_int) -> Result<Properties> {
        use Attribute::*;
        let mut device = 0;
        // SAFETY: `device` is writable.
        unsafe { call!(self, self.device, &mut device, number) }?;
        let ask = |attribute| {
            let mut value = 0;
            // SAFETY: `value` is writable.
            unsafe { call!(self, self.attribute, &mut value, attribute, device) }
                .map(|()| value as u32)
        };
        let (major, minor) = (
            ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        );
        Ok(Properties {
            device,
            architecture: format!("sm_{major}{minor}"),
            compute_units: ask(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            max_groups: [
                ask(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                ask(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                ask(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            max_local: [
                ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            max_local_size: ask(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            // A GPU that has no more to opt in to may report 0.
            max_shared_bytes: ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                .max(ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?),
        })
    }

    fn retain(&self, device: c_int) -> Result<Current> {
        let mut context = 0;
        // SAFETY: `context` is writable.
        unsafe { call!(self, self.retain, &mut context, device) }.map(|()| context)
    }

    fn release(&self, device: c_int) {
        // SAFETY: it gives up a reference that `retain` took.
        unsafe { (self.release.call)(device) };
    }

    fn active_device(&self, number: c_int) -> Result<Option<c_int>> {
        let (mut device, mut flags, mut is_active) = (0, 0, 0);
        // SAFETY: each result is writable.
        unsafe {
            call!(self, self.device, &mut device, number)?;
            call!(self, self.primary_state, device, &mut flags, &mut is_active)?;
        }
        Ok((is_active != 0).then_some(device))
    }

    fn mapping(&self, api: &Api, address: u64) -> Result<Mapping> {
        use CUpointer_attribute::*;
        // The driver refuses to describe memory that the current context cannot reach.
        let ask = |attribute: CUpointer_attribute| {
            let (function, mut value) = (api.pointer_attribute, 0_u64);
            let result = (&raw mut value).cast();
            // SAFETY: each of these attributes is an integer of up to 8 bytes.
            match unsafe { attempt!(self, function, result, attribute as c_uint, address) } {
                code @ (0 | shared::INVALID_VALUE) => Ok((code == 0).then_some(value)),
                code => Err(status::failure(self, function.name, code)),
            }
        };
        let is_reachable = ask(CU_POINTER_ATTRIBUTE_DEVICE_POINTER)?.is_some();
        let access = ask(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS)?.filter(|_| is_reachable);
        let reservation = ask(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)?;
        Ok(Mapping { access: access.unwrap_or(0) as u32, reservation })
    }

    fn current(&self) -> Result<Current> {
        let mut context = 0;
        // SAFETY: `context` is writable.
        unsafe { call!(self, self.current, &mut context) }.map(|()| context)
    }

    fn make_current(&self, context: Current) -> Result<()> {
        // SAFETY: it is ours, or what was current a moment ago.
        unsafe { call!(self, self.make_current, context) }
    }

    fn enable_peer(&self, peer: Current) -> u32 {
        // SAFETY: it is a context that we have retained.
        unsafe { (self.enable_peer.call)(peer, 0) }
    }

    unsafe fn copy_between(
        &self,
        to: (u64, Current),
        from: (u64, Current),
        size: usize,
        stream: Handle,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { call!(self, self.copy_between, to.0, to.1, from.0, from.1, size, stream) }
    }

    fn load(&self, api: &Api, binary: &Binary, architecture: &str) -> Result<Handle> {
        let target = binary.target();
        if !Sm::parse(architecture)
            .zip(Sm::parse(target))
            .is_some_and(|(gpu, needed)| gpu.runs(needed))
        {
            bail!(
                Unsupported,
                "the binary is for {target}, but this device is {architecture}; compile it again"
            );
        }
        let mut outcome = Err(error!(Unsupported, "the binary holds neither a cubin nor PTX"));
        for code in [Format::Cubin, Format::Ptx].into_iter().flat_map(|format| binary.code(format))
        {
            outcome = self.load_image(api, code);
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

    unsafe fn allow_shared(&self, function: Handle, bytes: u32) -> Result<()> {
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the caller promises a live function.
        unsafe { call!(self, self.set_attribute, function, attribute, bytes as c_int) }
    }

    unsafe fn owns_stream(&self, stream: Handle) -> Result<bool> {
        let mut context = 0;
        // SAFETY: the caller promises a live stream, and `context` is writable.
        unsafe { call!(self, self.stream_context, stream, &mut context) }?;
        Ok(context == Vendor::current(self)?)
    }

    fn with_node(
        &self,
        node: &Node,
        with: &mut dyn FnMut(*const c_void) -> Result<()>,
    ) -> Result<()> {
        let params = CUDA_KERNEL_NODE_PARAMS_st {
            func: node.function.cast(),
            gridDimX: node.groups[0],
            gridDimY: node.groups[1],
            gridDimZ: node.groups[2],
            blockDimX: node.local[0],
            blockDimY: node.local[1],
            blockDimZ: node.local[2],
            sharedMemBytes: node.shared_bytes,
            kernelParams: node.params,
            extra: ptr::null_mut(),
        };
        with((&raw const params).cast())
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;
    use crate::backend::gpu::api::{GraphApi, shared::*};
    use crate::backend::gpu::header_check;

    #[test]
    fn our_declarations_match_the_real_header() {
        type Params = CUDA_KERNEL_NODE_PARAMS_st;
        let facts = [
            ("CU_STREAM_NON_BLOCKING", STREAM_NON_BLOCKING as usize),
            ("CU_EVENT_BLOCKING_SYNC", EVENT_BLOCKING_SYNC as usize),
            ("CU_EVENT_DISABLE_TIMING", EVENT_DISABLE_TIMING as usize),
            (
                "CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP",
                HOST_PORTABLE_AND_MAPPED as usize,
            ),
            (
                "CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP",
                HOST_PORTABLE_AND_MAPPED as usize,
            ),
            ("CU_MEMHOSTREGISTER_READ_ONLY", HABITS.register_read_only.unwrap() as usize),
            ("CU_STREAM_PER_THREAD", STREAM_PER_THREAD as usize),
            ("CU_STREAM_CAPTURE_MODE_RELAXED", CAPTURE_RELAXED as usize),
            ("CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK", FUNCTION_MAX_THREADS as usize),
            ("CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES", FUNCTION_SHARED_BYTES as usize),
            ("CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL", POINTER_DEVICE_ORDINAL as usize),
            ("CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ", ACCESS_READ as usize),
            ("CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE", ACCESS_READ_WRITE as usize),
            ("CUDA_ERROR_INVALID_VALUE", INVALID_VALUE as usize),
            ("CUDA_ERROR_NOT_READY", NOT_READY as usize),
            ("CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", PEER_ACCESS_ALREADY_ENABLED as usize),
            ("CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", ALREADY_REGISTERED as usize),
            (
                "offsetof(CUDA_KERNEL_NODE_PARAMS_v1, kernelParams)",
                offset_of!(Params, kernelParams),
            ),
            ("sizeof(CUDA_KERNEL_NODE_PARAMS_v1)", size_of::<Params>()),
        ];
        let functions =
            [Api::declared(api::CUDA), GraphApi::declared(api::CUDA), Cuda::declared(0)].concat();
        header_check::check("TGRT_CUDA_INCLUDE", "cuda.h", &functions, &facts);
    }
}
