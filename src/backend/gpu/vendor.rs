//! What each vendor must add to the calls that they have in common.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};

use super::api::{Api, Handle};
use crate::compile::{Binary, Language};
use crate::error::Result;

/// What a vendor's driver is like, whatever the device.
pub struct Habits {
    /// The kind's name, and its languages with its own first.
    pub kind: &'static str,
    pub languages: &'static [Language],
    /// The most work-items along one axis of a launch.
    pub max_items: u64,
    /// The most nodes in a graph.
    pub max_nodes: usize,
    /// The flag that registers memory for kernels to read only, if there is one.
    pub register_read_only: Option<u32>,
    /// Whether each update of a graph's node takes device memory until the graph is destroyed.
    pub updates_accumulate: bool,
    /// Whether a thread that waits for an event holds up every other call on that event.
    pub waiting_locks_an_event: bool,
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
    /// A pointer to each argument.
    pub params: *mut *mut c_void,
}

/// What a kernel's code does with a parameter, if that is a pointer.
#[derive(Clone, Copy)]
pub struct PointerUse {
    pub alignment: u32,
    pub only_read: bool,
}

/// For each kernel of a binary, one for each parameter.
pub type PointerUses = HashMap<String, Vec<PointerUse>>;

/// What a driver knows of one allocation, or of one mapping in a reserved range of addresses.
pub struct Mapping {
    /// What the current context's kernels may do to it, as the `ACCESS_` flags.
    pub access: u32,
    /// Mappings that follow one another are one buffer only if this is set, and is the same.
    pub reservation: Option<u64>,
}

/// What differs between the vendors. A device's context is current unless a method says otherwise.
pub trait Vendor: Send + Sync {
    fn habits(&self) -> &'static Habits;

    /// The driver's name and description of a code, if it knows it. Needs no context.
    fn describe(&self, code: u32) -> Option<String>;

    /// Makes the driver forget that the thread's last call failed, if the host would be told so.
    fn forget_failure(&self) {}

    /// The newest major version of the vendor's compiler whose code the driver takes, if there is
    /// such a limit. Needs no context.
    fn newest_compiler(&self) -> Option<u32> {
        None
    }

    /// Needs no context.
    fn properties(&self, number: c_int) -> Result<Properties>;

    /// Takes a reference to the device's primary context, which [`release`](Self::release) gives up.
    fn retain(&self, device: c_int) -> Result<Current>;
    fn release(&self, device: c_int);

    /// The driver's handle for device `number`, unless nothing in the process is using it.
    fn active_device(&self, number: c_int) -> Result<Option<c_int>> {
        Ok(Some(number))
    }

    /// Describes the memory at `address`, which is mapped and belongs to the current device.
    fn mapping(&self, api: &Api, address: u64) -> Result<Mapping>;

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

    /// What the kernels of `binary` do with their buffers, besides what their signatures say.
    fn pointer_uses(&self, _binary: &Binary) -> PointerUses {
        PointerUses::new()
    }

    /// Lets launches of `function` have up to `bytes` of dynamic shared memory.
    ///
    /// # Safety
    /// `function` is live.
    unsafe fn allow_shared(&self, _function: Handle, _bytes: u32) -> Result<()> {
        Ok(())
    }

    /// Whether the host's `stream` is one of the current context.
    ///
    /// # Safety
    /// `stream` is live.
    unsafe fn owns_stream(&self, stream: Handle) -> Result<bool>;

    /// Calls `with` on the vendor's own struct for `node`.
    fn with_node(
        &self,
        node: &Node,
        with: &mut dyn FnMut(*const c_void) -> Result<()>,
    ) -> Result<()>;
}
