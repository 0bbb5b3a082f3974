//! AMD's HIP runtime, from ROCm 5, 6 or 7. All that it shares with CUDA is in `gpu`.

use std::ffi::{OsString, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::ptr;

use crate::backend::gpu::api::{self, Api, Function, Handle, attempt, call, functions, shared};
use crate::backend::gpu::driver::{LazyDriver, open_library};
use crate::backend::gpu::status;
use crate::backend::gpu::vendor::{Current, Habits, Mapping, Node, Properties, Vendor};
use crate::compile::{Binary, Format, Language};
use crate::error::{Result, bail};
use crate::os::library::{self, Library};
use crate::settings;

pub static DRIVER: LazyDriver = LazyDriver::new(api::HIP, find);

static HABITS: Habits = Habits {
    kind: "HIP",
    languages: &[Language::Hip, Language::OpenCl],
    max_items: u32::MAX as u64,
    // Making an executable recurses once for each node of a chain, on the caller's stack.
    max_nodes: 4096,
    // ROCm 5 and 6 ignore the one that they define, and 7 refuses it.
    register_read_only: None,
    updates_accumulate: true,
    waiting_locks_an_event: true,
};

functions! {
    Functions {
        take_last_error ["hipGetLastError"] ();
        stream_device ["hipGetStreamDeviceId"] (Handle);
        current ["hipGetDevice"] (*mut c_int);
        make_current ["hipSetDevice"] (c_int);
        enable_peer ["hipDeviceEnablePeerAccess"] (c_int, c_uint);
        copy_between ["hipMemcpyPeerAsync"] (u64, c_int, u64, c_int, usize, Handle);
    }
}

functions! {
    /// The first releases of ROCm 5 have no virtual memory.
    VirtualMemory {
        access ["hipMemGetAccess"] (*mut u64, *const [c_int; 2], u64);
    }
}

/// The first half of a `hipMemLocation` whose second half is a device.
const LOCATION_DEVICE: c_int = 1;

/// Where the fields that we read are in `hipDeviceProp_t`, which ROCm 6 rearranged.
struct Layout {
    shared_bytes: usize,
    /// The most threads, then the most along each axis, then the most groups along each axis.
    limits: usize,
    compute_units: usize,
    architecture: usize,
}

const ROCM_5: Layout =
    Layout { shared_bytes: 264, limits: 280, compute_units: 336, architecture: 396 };
const ROCM_6: Layout =
    Layout { shared_bytes: 296, limits: 320, compute_units: 388, architecture: 1160 };

/// `hipKernelNodeParams`
#[repr(C)]
struct NodeParams {
    local: [u32; 3],
    extra: *mut *mut c_void,
    function: Handle,
    groups: [u32; 3],
    params: *mut *mut c_void,
    shared_bytes: u32,
}

type Describe = Function<unsafe extern "C" fn(u32) -> *const c_char>;

struct Hip {
    functions: Functions,
    virtual_memory: Option<VirtualMemory>,
    error_name: Describe,
    error_text: Describe,
    properties: Function<unsafe extern "C" fn(*mut u64, c_int) -> u32>,
    layout: Layout,
}

fn find() -> Result<(Library, Box<dyn Vendor>)> {
    let names = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"]
        .map(OsString::from);
    let rocm = std::env::var_os("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into());
    let usual =
        names.into_iter().chain([Path::new(&rocm).join("lib/libamdhip64.so").into()]).collect();
    // Two runtimes in one process know nothing of each other's memory and streams. PyTorch brings
    // its own, under a name that the loader would not match with those above.
    let chosen = settings::HIP_LIB.get().or_else(|| library::loaded_with_prefix("libamdhip64"));
    let library = open_library(
        &chosen.map_or(usual, |name| vec![name]),
        "install ROCm's HIP runtime or set TGRT_HIP_LIB",
    )?;
    // SAFETY: it is the HIP runtime, which stays loaded, and each type is that function's.
    let hip = unsafe {
        let newer = Function::find(&library, "hipGetDevicePropertiesR0600")
            .map(|function| (function, ROCM_6));
        let (properties, layout) = newer.or_else(|_| {
            Function::find(&library, "hipGetDeviceProperties").map(|function| (function, ROCM_5))
        })?;
        Hip {
            functions: Functions::find(&library, 0)?,
            virtual_memory: VirtualMemory::find(&library, 0).ok(),
            error_name: Function::find(&library, "hipGetErrorName")?,
            error_text: Function::find(&library, "hipGetErrorString")?,
            properties,
            layout,
        }
    };
    Ok((library, Box::new(hip)))
}

/// A name without its features, as in `gfx90a` for `gfx90a:sramecc+:xnack-`.
fn model(architecture: &str) -> &str {
    architecture.split(':').next().unwrap_or_default()
}

impl Vendor for Hip {
    fn habits(&self) -> &'static Habits {
        &HABITS
    }

    /// From ROCm 7 on it would stay until asked for, as PyTorch does after each of its launches.
    fn forget_failure(&self) {
        // SAFETY: it takes nothing.
        unsafe { (self.functions.take_last_error.call)() };
    }

    fn describe(&self, code: u32) -> Option<String> {
        // SAFETY: both return static strings, for any code.
        unsafe {
            status::join_description((self.error_name.call)(code), (self.error_text.call)(code))
        }
    }

    fn properties(&self, device: c_int) -> Result<Properties> {
        // Far more than either layout needs, in case a later one grows.
        let mut buffer = [0_u64; 512];
        // SAFETY: the buffer is aligned and large enough.
        unsafe { call!(self, self.properties, buffer.as_mut_ptr(), device) }?;
        let (bytes, layout) = (object::pod::bytes_of_slice(&buffer), &self.layout);
        let number =
            |offset: usize| u32::from_ne_bytes(std::array::from_fn(|byte| bytes[offset + byte]));
        let limit = |index: usize| number(layout.limits + 4 * index);
        Ok(Properties {
            device,
            architecture: api::text(&bytes[layout.architecture..][..256]),
            compute_units: number(layout.compute_units),
            max_groups: [4, 5, 6].map(limit),
            max_local: [1, 2, 3].map(limit),
            max_local_size: limit(0),
            max_shared_bytes: number(layout.shared_bytes),
        })
    }

    fn retain(&self, device: c_int) -> Result<Current> {
        Ok(device as Current)
    }

    fn release(&self, _device: c_int) {}

    /// HIP does not say which reservation a mapping is in. Only virtual memory has access flags.
    fn mapping(&self, _api: &Api, address: u64) -> Result<Mapping> {
        // Some releases report success for any address, and leave the result alone.
        const UNSET: u64 = u64::MAX;
        let (location, mut access) = ([LOCATION_DEVICE, self.current()? as c_int], UNSET);
        let is_virtual = self.virtual_memory.as_ref().is_some_and(|functions| {
            // SAFETY: `access` is writable, and the runtime only looks the address up.
            unsafe { attempt!(self, functions.access, &mut access, &location, address) == 0 }
        });
        Ok(match is_virtual && access != UNSET {
            true => Mapping { access: access as u32, reservation: Some(0) },
            false => Mapping { access: shared::ACCESS_READ_WRITE, reservation: None },
        })
    }

    fn current(&self) -> Result<Current> {
        let mut device = 0;
        // SAFETY: `device` is writable.
        unsafe { call!(self, self.functions.current, &mut device) }.map(|()| device as Current)
    }

    fn make_current(&self, device: Current) -> Result<()> {
        // SAFETY: it takes only a number.
        unsafe { call!(self, self.functions.make_current, device as c_int) }
    }

    fn enable_peer(&self, peer: Current) -> u32 {
        // SAFETY: it takes only numbers.
        unsafe { attempt!(self, self.functions.enable_peer, peer as c_int, 0) }
    }

    unsafe fn copy_between(
        &self,
        to: (u64, Current),
        from: (u64, Current),
        size: usize,
        stream: Handle,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe {
            call!(
                self,
                self.functions.copy_between,
                to.0,
                to.1 as c_int,
                from.0,
                from.1 as c_int,
                size,
                stream
            )
        }
    }

    fn load(&self, api: &Api, binary: &Binary, architecture: &str) -> Result<Handle> {
        if model(binary.target()) != model(architecture) {
            bail!(
                Unsupported,
                "the binary is for {}, but this device is {architecture}; compile it again",
                binary.target()
            );
        }
        let (code, mut module) = (binary.code(Format::CodeObject)?, ptr::null_mut());
        // SAFETY: the image is whole, and the runtime keeps the binary for as long as the module.
        unsafe {
            call!(
                self,
                api.module_load,
                &mut module,
                code.as_ptr(),
                0,
                ptr::null_mut(),
                ptr::null_mut()
            )
        }
        .map(|()| module)
    }

    unsafe fn owns_stream(&self, stream: Handle) -> Result<bool> {
        // The two smallest handles are not objects, but name the current device's default stream.
        // SAFETY: the caller promises a live stream.
        let owner =
            (stream.addr() > 1).then(|| unsafe { (self.functions.stream_device.call)(stream) });
        self.current().map(|current| owner.is_none_or(|owner| owner as Current == current))
    }

    fn with_node(
        &self,
        node: &Node,
        with: &mut dyn FnMut(*const c_void) -> Result<()>,
    ) -> Result<()> {
        let &Node { function, groups, local, shared_bytes, params } = node;
        let params =
            NodeParams { local, extra: ptr::null_mut(), function, groups, params, shared_bytes };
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
        let facts = [
            ("hipStreamNonBlocking", STREAM_NON_BLOCKING as usize),
            ("hipStreamPerThread", STREAM_PER_THREAD as usize),
            ("hipStreamCaptureModeRelaxed", CAPTURE_RELAXED as usize),
            ("hipEventBlockingSync", EVENT_BLOCKING_SYNC as usize),
            ("hipEventDisableTiming", EVENT_DISABLE_TIMING as usize),
            ("hipHostMallocPortable | hipHostMallocMapped", HOST_PORTABLE_AND_MAPPED as usize),
            ("hipHostRegisterPortable | hipHostRegisterMapped", HOST_PORTABLE_AND_MAPPED as usize),
            ("HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK", FUNCTION_MAX_THREADS as usize),
            ("HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES", FUNCTION_SHARED_BYTES as usize),
            ("HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL", POINTER_DEVICE_ORDINAL as usize),
            ("hipMemAccessFlagsProtRead", ACCESS_READ as usize),
            ("hipMemAccessFlagsProtReadWrite", ACCESS_READ_WRITE as usize),
            ("hipMemLocationTypeDevice", LOCATION_DEVICE as usize),
            ("offsetof(hipMemLocation, id)", size_of::<c_int>()),
            ("hipErrorNotReady", NOT_READY as usize),
            ("hipErrorPeerAccessAlreadyEnabled", PEER_ACCESS_ALREADY_ENABLED as usize),
            ("hipErrorHostMemoryAlreadyRegistered", ALREADY_REGISTERED as usize),
            ("offsetof(hipKernelNodeParams, extra)", offset_of!(NodeParams, extra)),
            ("offsetof(hipKernelNodeParams, kernelParams)", offset_of!(NodeParams, params)),
            ("offsetof(hipKernelNodeParams, func)", offset_of!(NodeParams, function)),
            ("offsetof(hipKernelNodeParams, gridDim)", offset_of!(NodeParams, groups)),
            ("offsetof(hipKernelNodeParams, sharedMemBytes)", offset_of!(NodeParams, shared_bytes)),
            ("offsetof(hipDeviceProp_t, sharedMemPerBlock)", ROCM_5.shared_bytes),
            ("offsetof(hipDeviceProp_t, maxThreadsPerBlock)", ROCM_5.limits),
            ("offsetof(hipDeviceProp_t, maxThreadsDim)", ROCM_5.limits + 4),
            ("offsetof(hipDeviceProp_t, maxGridSize)", ROCM_5.limits + 16),
            ("offsetof(hipDeviceProp_t, multiProcessorCount)", ROCM_5.compute_units),
            ("offsetof(hipDeviceProp_t, gcnArchName)", ROCM_5.architecture),
        ];
        let functions = [
            Api::declared(api::HIP),
            GraphApi::declared(api::HIP),
            Functions::declared(0),
            VirtualMemory::declared(0),
        ]
        .concat();
        header_check::check("TGRT_HIP_INCLUDE", "hip/hip_runtime_api.h", &functions, &facts);
    }
}
