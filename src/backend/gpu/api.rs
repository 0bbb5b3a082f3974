//! The calls that CUDA and HIP have in common, and what each vendor must add to them.
//!
//! Every function returns a plain `u32`: a newer driver may know codes that we do not.

use std::ffi::{OsString, c_char, c_int, c_uint, c_void};

use crate::compile::{Binary, Language};
use crate::error::{Error, ErrorKind, Result, error};
use crate::os::library::Library;

pub type Handle = *mut c_void;

/// The flags and codes that the two vendors number alike.
pub mod shared {
    pub const STREAM_NON_BLOCKING: u32 = 1;
    pub const EVENT_BLOCKING_SYNC: u32 = 1;
    pub const EVENT_DISABLE_TIMING: u32 = 2;
    /// For allocating and for registering: pinned for every device, and mapped for kernels.
    pub const HOST_PORTABLE_AND_MAPPED: u32 = 3;
    pub const HOST_REGISTER_READ_ONLY: u32 = 8;
    pub const FUNCTION_MAX_THREADS: i32 = 0;
    pub const FUNCTION_SHARED_BYTES: i32 = 1;
    pub const LAUNCH_BUFFER_POINTER: usize = 1;
    pub const LAUNCH_BUFFER_SIZE: usize = 2;
    pub const NOT_READY: u32 = 600;
    pub const PEER_ACCESS_ALREADY_ENABLED: u32 = 704;
    pub const ALREADY_REGISTERED: u32 = 712;
}

/// One function of a driver, with its name for errors.
#[derive(Clone, Copy)]
pub struct Function<F> {
    pub name: &'static str,
    pub call: F,
}

impl<F: Copy> Function<F> {
    /// # Safety
    /// `F` is the type of the function `name`.
    pub unsafe fn find(library: &Library, name: &'static str) -> Result<Self> {
        // SAFETY: the caller vouches for the type.
        let symbol = unsafe { library.get::<F>(name) };
        let missing =
            |_| error!(Unavailable, "the driver has no function {name}; install a newer one");
        symbol.map(|call| Self { name, call }).map_err(missing)
    }
}

/// Declares a table of functions, each under one name for every vendor that uses the table.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident { $($field:ident [$($name:literal),+] ($($param:ty),*);)* }) => {
        $(#[$doc])*
        pub struct $table {
            $(pub $field: $crate::backend::gpu::api::Function<unsafe extern "C" fn($($param),*) -> u32>,)*
        }

        impl $table {
            /// `vendor` picks among each function's names.
            ///
            /// # Safety
            /// `library` is that vendor's driver.
            pub unsafe fn find(library: &$crate::os::library::Library, vendor: usize) -> $crate::error::Result<Self> {
                // SAFETY: a test holds these types to the vendors' headers.
                unsafe { Ok(Self { $($field: $crate::backend::gpu::api::Function::find(library, [$($name),+][vendor])?,)* }) }
            }

            /// Each function's name, and the sizes of its parameters.
            #[cfg(test)]
            pub fn declared(vendor: usize) -> Vec<(&'static str, Vec<usize>)> {
                vec![$(([$($name),+][vendor], vec![$(size_of::<$param>()),*]),)*]
            }
        }
    };
}
pub(in crate::backend) use functions;

/// Makes a call, and turns its code into a result. The caller answers for its arguments.
macro_rules! call {
    ($vendor:expr, $function:expr $(, $argument:expr)* $(,)?) => {
        match ($function.call)($($argument),*) {
            0 => Ok(()),
            code => Err($crate::backend::gpu::api::failure($vendor, $function.name, code)),
        }
    };
}
pub(in crate::backend) use call;

pub const CUDA: usize = 0;
pub const HIP: usize = 1;

functions! {
    /// What any driver must have.
    Api {
        init ["cuInit", "hipInit"] (c_uint);
        device_count ["cuDeviceGetCount", "hipGetDeviceCount"] (*mut c_int);
        device_name ["cuDeviceGetName", "hipDeviceGetName"] (*mut c_char, c_int, c_int);
        total_memory ["cuDeviceTotalMem_v2", "hipDeviceTotalMem"] (*mut usize, c_int);
        can_access_peer ["cuDeviceCanAccessPeer", "hipDeviceCanAccessPeer"] (*mut c_int, c_int, c_int);
        allocate ["cuMemAlloc_v2", "hipMalloc"] (*mut u64, usize);
        free ["cuMemFree_v2", "hipFree"] (u64);
        address_range ["cuMemGetAddressRange_v2", "hipMemGetAddressRange"] (*mut u64, *mut usize, u64);
        host_allocate ["cuMemHostAlloc", "hipHostMalloc"] (*mut *mut u8, usize, c_uint);
        host_free ["cuMemFreeHost", "hipHostFree"] (*mut u8);
        host_register ["cuMemHostRegister_v2", "hipHostRegister"] (*mut u8, usize, c_uint);
        host_unregister ["cuMemHostUnregister", "hipHostUnregister"] (*mut u8);
        host_address ["cuMemHostGetDevicePointer_v2", "hipHostGetDevicePointer"] (*mut u64, *mut u8, c_uint);
        upload ["cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync"] (u64, *const u8, usize, Handle);
        download ["cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"] (*mut u8, u64, usize, Handle);
        copy ["cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync"] (u64, u64, usize, Handle);
        fill_8 ["cuMemsetD8Async", "hipMemsetD8Async"] (u64, u8, usize, Handle);
        fill_16 ["cuMemsetD16Async", "hipMemsetD16Async"] (u64, u16, usize, Handle);
        fill_32 ["cuMemsetD32Async", "hipMemsetD32Async"] (u64, u32, usize, Handle);
        stream_create ["cuStreamCreate", "hipStreamCreateWithFlags"] (*mut Handle, c_uint);
        stream_destroy ["cuStreamDestroy_v2", "hipStreamDestroy"] (Handle);
        stream_sync ["cuStreamSynchronize", "hipStreamSynchronize"] (Handle);
        stream_wait ["cuStreamWaitEvent", "hipStreamWaitEvent"] (Handle, Handle, c_uint);
        event_create ["cuEventCreate", "hipEventCreateWithFlags"] (*mut Handle, c_uint);
        event_destroy ["cuEventDestroy_v2", "hipEventDestroy"] (Handle);
        event_record ["cuEventRecord", "hipEventRecord"] (Handle, Handle);
        event_query ["cuEventQuery", "hipEventQuery"] (Handle);
        event_sync ["cuEventSynchronize", "hipEventSynchronize"] (Handle);
        event_elapsed ["cuEventElapsedTime", "hipEventElapsedTime"] (*mut f32, Handle, Handle);
        module_load ["cuModuleLoadDataEx", "hipModuleLoadDataEx"] (*mut Handle, *const u8, c_uint, *mut c_uint, *mut *mut c_void);
        module_unload ["cuModuleUnload", "hipModuleUnload"] (Handle);
        module_function ["cuModuleGetFunction", "hipModuleGetFunction"] (*mut Handle, Handle, *const c_char);
        function_attribute ["cuFuncGetAttribute", "hipFuncGetAttribute"] (*mut c_int, c_int, Handle);
        launch ["cuLaunchKernel", "hipModuleLaunchKernel"] (Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void);
    }
}

functions! {
    /// Without these, a graph is replayed launch by launch.
    GraphApi {
        create ["cuGraphCreate", "hipGraphCreate"] (*mut Handle, c_uint);
        destroy ["cuGraphDestroy", "hipGraphDestroy"] (Handle);
        add_kernel ["cuGraphAddKernelNode", "hipGraphAddKernelNode"] (*mut Handle, Handle, *const Handle, usize, *const c_void);
        instantiate ["cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags"] (*mut Handle, Handle, u64);
        update_kernel ["cuGraphExecKernelNodeSetParams", "hipGraphExecKernelNodeSetParams"] (Handle, Handle, *const c_void);
        launch ["cuGraphLaunch", "hipGraphLaunch"] (Handle, Handle);
        destroy_executable ["cuGraphExecDestroy", "hipGraphExecDestroy"] (Handle);
    }
}

/// What a thread makes current to use a device: a CUDA context, or a HIP device number.
pub type Current = usize;

/// What a vendor knows of one of its devices.
pub struct Properties {
    /// The driver's number for it.
    pub device: c_int,
    pub architecture: String,
    pub compute_units: u32,
    pub max_groups: [u32; 3],
    pub max_local: [u32; 3],
    pub max_local_size: u32,
    pub max_shared_bytes: u32,
}

/// One launch, as both a launch call and a graph's node take it.
pub struct Node {
    pub function: Handle,
    pub groups: [u32; 3],
    pub local: [u32; 3],
    pub shared_bytes: u32,
    pub extra: *mut *mut c_void,
}

/// What differs between the vendors. A device's context is current unless a method says otherwise.
pub trait Vendor: Send + Sync {
    /// The kind's name, and its languages with its own first.
    fn kind(&self) -> (&'static str, &'static [Language]);

    /// What ends the `extra` list of a launch.
    fn end_of_list(&self) -> usize;

    /// The driver's name and description of a code, if it knows it. Needs no context.
    fn describe(&self, code: u32) -> Option<String>;

    /// Needs no context.
    fn properties(&self, number: c_int) -> Result<Properties>;

    /// Takes a reference to the device's primary context, which [`release`](Self::release) gives up.
    fn retain(&self, device: c_int) -> Result<Current>;
    fn release(&self, device: c_int);

    fn current(&self) -> Result<Current>;
    fn make_current(&self, current: Current) -> Result<()>;

    /// Returns the driver's code.
    fn enable_peer(&self, peer: Current) -> u32;

    /// # Safety
    /// Both ranges are live memory of their devices until the copy is done.
    unsafe fn copy_between(
        &self,
        to: (u64, Current),
        from: (u64, Current),
        size: usize,
        stream: Handle,
    ) -> Result<()>;

    /// Loads the best form of `binary` that a device of `architecture` takes.
    fn load(&self, api: &Api, binary: &Binary, architecture: &str) -> Result<Handle>;

    /// Lets launches of `function` have up to `bytes` of dynamic shared memory.
    ///
    /// # Safety
    /// `function` is live.
    unsafe fn allow_shared(&self, _function: Handle, _bytes: u32) -> Result<()> {
        Ok(())
    }

    /// Whether the host's `stream` is one of the current context, as far as the driver can tell.
    ///
    /// # Safety
    /// `stream` is live.
    unsafe fn owns_stream(&self, _stream: Handle) -> Result<bool> {
        Ok(true)
    }

    /// Calls `with` on the vendor's own struct for `node`.
    fn with_node(
        &self,
        node: &Node,
        with: &mut dyn FnMut(*const c_void) -> Result<()>,
    ) -> Result<()>;
}

/// Opens the first of `names` that exists. `advice` says how to get one.
pub fn open_library(names: &[OsString], advice: &str) -> Result<Library> {
    let mut causes = Vec::new();
    for name in names {
        match Library::open(name) {
            Ok(library) => return Ok(library),
            Err(cause) => causes.push(cause.to_string()),
        }
    }
    Err(error!(Unavailable, "{}; {advice}", summarize(&causes)))
}

/// Joins the loader's messages, each `file: reason`, giving a reason once for a run of files.
fn summarize(causes: &[String]) -> String {
    let reason = |cause: &'_ String| cause.split_once(": ").map(|(_, reason)| reason.to_owned());
    let alike = causes.chunk_by(|a, b| reason(a).is_some() && reason(a) == reason(b));
    let merge = |run: &[String]| {
        let (earlier, last) = run.split_at(run.len() - 1);
        let files = earlier.iter().filter_map(|cause| cause.split(": ").next());
        files.chain([&*last[0]]).collect::<Vec<_>>().join(", ")
    };
    alike.map(merge).collect::<Vec<_>>().join("; ")
}

/// The vendors number their codes alike, as far as both have them.
#[cold]
pub fn failure(vendor: &dyn Vendor, function: &str, code: u32) -> Error {
    let kind = match code {
        1 | 9 | 400 | 701 => ErrorKind::InvalidArgument,
        2 => ErrorKind::OutOfMemory,
        3 | 4 | 34 | 35 | 46 | 100..=102 | 802..=804 => ErrorKind::Unavailable,
        200 | 209 | 221..=223 | 712 | 800 | 801 => ErrorKind::Unsupported,
        218 | 300 | 302 => ErrorKind::Compile,
        500 => ErrorKind::NotFound,
        214 | 700 | 702 | 710 | 714..=719 => ErrorKind::DeviceFault,
        _ => ErrorKind::Internal,
    };
    let described =
        vendor.describe(code).unwrap_or_else(|| "a code that the driver cannot name".into());
    Error::new(kind, format_args!("{function} failed with {described} ({code})"))
}

/// Joins the two strings that a driver has for a code.
///
/// # Safety
/// Each is null or a C string.
pub unsafe fn join_description(name: *const c_char, text: *const c_char) -> Option<String> {
    let read = |string: *const c_char| {
        // SAFETY: the caller vouches for both.
        (!string.is_null()).then(|| unsafe { std::ffi::CStr::from_ptr(string) }.to_string_lossy())
    };
    let name = read(name)?;
    Some(
        read(text)
            .filter(|text| *text != name)
            .map_or_else(|| name.to_string(), |text| format!("{name}: {text}")),
    )
}

/// The text before the first NUL of a buffer that a driver has filled.
pub fn text(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default())
        .trim()
        .into()
}
