//! The operations in which GPU drivers differ by more than a symbol's name.
//!
//! A vendor's folder implements each trait in the file of the same topic: `status.rs`, `device.rs`,
//! `memory.rs` and `kernel.rs`. Unless a method says otherwise, the caller has made the device's
//! context current.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};

use super::api::{ContextHandle, FunctionHandle, ModuleHandle, NodeParams, Status, StreamHandle};
use crate::compile::{Binary, Language};
use crate::error::{ErrorKind, Result};

/// Limits and unusual behaviour of a vendor's driver, which hold for all of its devices.
pub struct DriverQuirks {
    /// The maximum number of work-items along one axis of a launch.
    pub max_items_per_axis: u64,
    /// The maximum number of nodes in a graph.
    pub max_graph_nodes: usize,
    /// Whether each update of a graph's node holds device memory until the graph is destroyed.
    pub graph_updates_accumulate: bool,
    /// Whether a thread that waits for an event blocks every other call on that event.
    pub waiting_locks_event: bool,
}

/// Everything that the shared code needs from one vendor, besides the function tables.
pub trait Vendor: VendorStatus + VendorDevice + VendorMemory + VendorKernel + Send + Sync {
    /// The name of the kind of device, as users write it.
    fn kind(&self) -> &'static str;

    /// The languages that its devices compile, the vendor's own first.
    fn languages(&self) -> &'static [Language];
}

/// Interprets the driver's result codes. These methods need no context.
pub trait VendorStatus {
    fn error_kind(&self, status: Status) -> ErrorKind;

    /// Returns the driver's name and explanation of a code, if it knows the code.
    fn describe(&self, status: Status) -> Option<String>;

    /// Runs after each call that returned `status` rather than success. A driver that records each
    /// thread's last error clears it here, so that the application does not see our failures.
    fn clear_last_error(&self, _status: Status) {}
}

/// The properties and limits of one device.
pub struct Properties {
    /// The driver's handle for the device.
    pub device: c_int,
    pub architecture: String,
    pub compute_units: u32,
    pub max_groups: [u32; 3],
    pub max_local_per_axis: [u32; 3],
    pub max_local_size: u32,
    pub max_shared_bytes: u32,
}

/// Describes devices and manages their contexts.
pub trait VendorDevice {
    /// Queries device `number`. Needs no context.
    fn properties(&self, number: c_int) -> Result<Properties>;

    /// Takes a reference to the device's primary context, which [`release`](Self::release) drops.
    fn retain(&self, device: c_int) -> Result<ContextHandle>;
    fn release(&self, device: c_int);

    /// Returns the driver's handle for device `number`, or `None` if the process is not using it.
    fn active_device(&self, number: c_int) -> Result<Option<c_int>> {
        Ok(Some(number))
    }

    fn current(&self) -> Result<ContextHandle>;
    fn make_current(&self, context: ContextHandle) -> Result<()>;

    /// Lets the current context use the memory of `peer`.
    fn enable_peer(&self, peer: ContextHandle) -> Status;

    /// Whether `stream` belongs to the current context.
    ///
    /// # Safety
    /// `stream` is live.
    unsafe fn owns_stream(&self, stream: StreamHandle) -> Result<bool>;
}

/// What a GPU may do to some memory. `Write` includes reading.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    Read,
    Write,
}

/// One allocation, or one mapped chunk of a reserved address range.
pub struct Mapping {
    /// What the current context's kernels may do to it, if anything.
    pub access: Option<Access>,
    /// Identifies the reserved range. Adjacent chunks form one buffer only if they are in the same
    /// range.
    pub reservation: Option<u64>,
}

/// A device address, and the context that it belongs to.
#[derive(Clone, Copy)]
pub struct PeerAddress {
    pub address: u64,
    pub context: ContextHandle,
}

/// Describes device memory, and copies it between devices.
pub trait VendorMemory {
    /// Describes the memory at `address`, which is mapped and belongs to the current device.
    fn mapping(&self, address: u64) -> Result<Mapping>;

    /// # Safety
    /// Both ranges stay allocated until the copy is done.
    unsafe fn copy_peer(
        &self,
        to: PeerAddress,
        from: PeerAddress,
        size: usize,
        stream: StreamHandle,
    ) -> Result<()>;
}

/// The arguments of one launch by the driver, whether it is direct or a graph's node.
pub struct DriverLaunch {
    pub function: FunctionHandle,
    pub groups: [u32; 3],
    pub local: [u32; 3],
    pub shared_bytes: u32,
    /// An array with a pointer to each kernel argument.
    pub params: *mut *mut c_void,
}

/// How a kernel's code uses a parameter, if that parameter is a pointer.
#[derive(Clone, Copy)]
pub struct PointerUse {
    /// The alignment that the code assumes.
    pub alignment: u32,
    pub read_only: bool,
}

/// Maps each kernel's name to one [`PointerUse`] for each of its parameters.
pub type PointerUses = HashMap<String, Vec<PointerUse>>;

/// Loads and prepares kernels.
pub trait VendorKernel {
    /// Returns the newest major version of the vendor's compiler whose output the driver accepts,
    /// if there is such a limit. Needs no context.
    fn newest_compiler(&self) -> Option<u32> {
        None
    }

    /// Loads the best form of `binary` that a device of `architecture` can run.
    fn load(&self, binary: &Binary, architecture: &str) -> Result<ModuleHandle>;

    /// Finds what the kernels of `binary` do with their buffers, beyond what their signatures say.
    fn pointer_uses(&self, _binary: &Binary) -> PointerUses {
        PointerUses::new()
    }

    /// Lets launches of `function` use up to `bytes` of dynamic shared memory.
    ///
    /// # Safety
    /// `function` is live.
    unsafe fn allow_shared(&self, _function: FunctionHandle, _bytes: u32) -> Result<()> {
        Ok(())
    }

    /// Builds the vendor's struct for a graph node that runs `launch`, and passes it to `callback`.
    fn with_node_params(&self, launch: &DriverLaunch, callback: NodeCallback<'_>) -> Result<()>;
}

/// Receives a pointer that is valid only during the call.
pub type NodeCallback<'a> = &'a mut dyn FnMut(*const NodeParams) -> Result<()>;
