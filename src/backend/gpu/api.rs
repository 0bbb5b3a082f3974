//! The driver functions, handle types and flags that the shared GPU code uses.
//!
//! The tables here give each function a neutral name and a signature. Each vendor's folder fills
//! them with its own symbols and values, and checks the signatures against its own declarations.

use std::ffi::{c_char, c_int, c_uint, c_void};

use crate::error::{Result, error};
use crate::os::library::Library;

/// Declares types that cross the C boundary as the integer or pointer that they wrap.
macro_rules! newtypes {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq)]
        pub struct $name(pub $inner);
    )*};
}

newtypes! {
    /// A driver's result code. It is not an enum, because a newer driver may return new codes.
    Status(u32);
    /// What a thread makes current to use a device: a context, or just the device's number.
    ContextHandle(usize);
    StreamHandle(usize);
    EventHandle(usize);
    ModuleHandle(usize);
    FunctionHandle(usize);
    GraphHandle(usize);
    NodeHandle(usize);
    /// An instantiated graph, which can be launched.
    ExecutableHandle(usize);
    /// Which calls a thread may make while a stream is being captured into a graph.
    CaptureMode(u32);
    FunctionAttribute(u32);
    PointerAttribute(u32);
}

impl Status {
    pub const SUCCESS: Self = Self(0);
}

/// The vendor's struct that describes a graph's kernel node. It is only used behind a pointer.
pub enum NodeParams {}

/// A vendor's values for the flags, attributes and codes that the shared code uses.
pub struct Constants {
    /// Creates a stream that does not synchronize with the default stream.
    pub stream_non_blocking: c_uint,
    /// The handle that means a different default stream on each thread.
    pub per_thread_stream: StreamHandle,
    /// The mode in which a thread may allocate, free and wait during another thread's capture.
    pub capture_relaxed: CaptureMode,
    /// Creates an event whose waiters sleep instead of spinning.
    pub event_blocking_sync: c_uint,
    pub event_disable_timing: c_uint,
    /// Pins new host memory for every device, and maps it for kernels.
    pub host_allocate_flags: c_uint,
    /// Pins existing host memory in the same way.
    pub host_register_flags: c_uint,
    /// The extra flag that registers memory for kernels to read only, if the driver has one.
    pub host_register_read_only: Option<c_uint>,
    pub function_max_threads: FunctionAttribute,
    pub function_static_shared_bytes: FunctionAttribute,
    /// Asks which device a pointer belongs to.
    pub pointer_device: PointerAttribute,
    pub not_ready: Status,
    pub peer_access_already_enabled: Status,
    pub host_memory_already_registered: Status,
}

/// A pointer to a driver function, with the symbol's name for error messages.
#[derive(Clone, Copy)]
pub struct Function<F> {
    pub name: &'static str,
    pub call: F,
}

impl<F: Copy> Function<F> {
    /// # Safety
    /// `F` is the type of the function `name`.
    pub unsafe fn find(library: &Library, name: &'static str) -> Result<Self> {
        // SAFETY: the caller guarantees the type.
        let symbol = unsafe { library.get::<F>(name) };
        let missing =
            |_| error!(Unavailable, "the driver has no function {name}; install a newer one");
        symbol.map(|call| Self { name, call }).map_err(missing)
    }
}

/// A function's return type, which is [`Status`] unless its table says otherwise.
pub type Returns<T = Status> = T;

/// Declares a struct with one [`Function`] for each line.
macro_rules! function_table {
    ($(#[$doc:meta])* $table:ident { $($field:ident($($param:ty),*) $(-> $result:ty)?;)* }) => {
        $(#[$doc])*
        pub struct $table {
            $(pub $field: $crate::backend::gpu::api::Function<
                unsafe extern "C" fn($($param),*) -> $crate::backend::gpu::api::Returns<$($result)?>
            >,)*
        }
    };
}
pub(in crate::backend) use function_table;

function_table! {
    /// The functions that every driver must have. A device address is a `u64`.
    Api {
        init(c_uint);
        device_count(*mut c_int);
        device_name(*mut c_char, c_int, c_int);
        total_memory(*mut usize, c_int);
        can_access_peer(*mut c_int, c_int, c_int);
        device_sync();
        allocate(*mut u64, usize);
        free(u64);
        address_range(*mut u64, *mut usize, u64);
        pointer_attribute(*mut c_void, PointerAttribute, u64);
        host_allocate(*mut *mut c_void, usize, c_uint);
        host_free(*mut c_void);
        host_register(*mut c_void, usize, c_uint);
        host_unregister(*mut c_void);
        host_address(*mut u64, *mut c_void, c_uint);
        upload(u64, *const c_void, usize, StreamHandle);
        download(*mut c_void, u64, usize, StreamHandle);
        copy(u64, u64, usize, StreamHandle);
        fill_8(u64, u8, usize, StreamHandle);
        fill_16(u64, u16, usize, StreamHandle);
        fill_32(u64, u32, usize, StreamHandle);
        stream_create(*mut StreamHandle, c_uint);
        stream_destroy(StreamHandle);
        stream_sync(StreamHandle);
        stream_wait(StreamHandle, EventHandle, c_uint);
        swap_capture_mode(*mut CaptureMode);
        event_create(*mut EventHandle, c_uint);
        event_destroy(EventHandle);
        event_record(EventHandle, StreamHandle);
        event_query(EventHandle);
        event_sync(EventHandle);
        event_elapsed(*mut f32, EventHandle, EventHandle);
        module_unload(ModuleHandle);
        module_function(*mut FunctionHandle, ModuleHandle, *const c_char);
        function_attribute(*mut c_int, FunctionAttribute, FunctionHandle);
        launch(
            FunctionHandle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, StreamHandle,
            *mut *mut c_void, *mut *mut c_void
        );
    }
}

function_table! {
    /// Optional. If a driver lacks any of these, the runtime replays graphs launch by launch.
    GraphApi {
        create(*mut GraphHandle, c_uint);
        destroy(GraphHandle);
        add_kernel(*mut NodeHandle, GraphHandle, *const NodeHandle, usize, *const NodeParams);
        instantiate(*mut ExecutableHandle, GraphHandle, u64);
        update_kernel(ExecutableHandle, NodeHandle, *const NodeParams);
        launch(ExecutableHandle, StreamHandle);
        destroy_executable(ExecutableHandle);
    }
}

/// Returns the text before the first NUL of a buffer that a driver has filled.
pub fn text(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default())
        .trim()
        .into()
}
