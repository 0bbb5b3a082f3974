//! The device, memory, stream and kernel code that GPU backends with a similar driver API share.
//!
//! This is not a backend, and it names no vendor. A vendor's folder fills the function tables and
//! constants of [`api`], implements the traits of [`vendor`], and hands them to [`driver::Driver`].

mod adopted;
pub mod api;
pub mod call;
pub mod compiler;
mod context;
mod convergence;
pub mod device;
pub mod driver;
mod event;
mod graph;
mod kernel;
pub mod lowering;
mod memory;
mod pin_registry;
mod pinned;
mod portable_launch;
mod raw_stream;
mod staging;
mod stream;
pub mod sub_groups;
pub mod vendor;

use super::Capabilities;

/// Freeing memory stalls a GPU, so a GPU's buffer pool has no fixed size limit.
pub const CAPABILITIES: Capabilities =
    Capabilities { max_pool_bytes: u64::MAX, ..Capabilities::BASIC };

/// The limit on the total size of a kernel's parameters. Every GPU accepts this much.
const MAX_PARAMETER_BYTES: usize = 4096;
