//! The Rust API. Every check of a caller's input happens here, once, for all backends.
//!
//! Start with `device`, `buffer`, `kernel` and `queue`. A `Buffer` is a range of a block, which is
//! one allocation; freed blocks wait in the `pool`. A `launch` is checked by `launch_check`, with
//! `grid` and `arguments`, and stored in a `launch_list`. A copy or a fill is a `transfer`. A
//! `graph` checks each replay of its `recording`.
//!
//! No module here depends on one that depends on it. The architecture page gives their order, under
//! "Inside the runtime".

mod arguments;
mod buffer;
mod callback;
mod configure;
mod default_queue;
mod device;
mod device_core;
pub(crate) mod dlpack;
mod dtype;
mod executor;
mod extent;
mod external_memory;
mod file_reader;
mod graph;
mod grid;
mod image;
mod inline_run;
mod kernel;
mod launch;
mod launch_check;
mod launch_list;
mod load;
mod mapped_file;
mod mark;
mod parallel;
mod parent_device;
mod pool;
mod queue;
mod recording;
mod sequence;
mod signal;
mod slot;
mod timestamp;
mod trace;
mod transfer;

use std::sync::atomic::{AtomicU64, Ordering};

pub use arguments::Arg;
pub(crate) use arguments::Arguments;
pub(crate) use buffer::BlockPool;
pub use buffer::Buffer;
pub use configure::configure;
pub use device::{Device, compile};
pub(crate) use device_core::DeviceCore;
pub use dtype::DType;
pub(crate) use dtype::size_in_bytes;
pub(crate) use extent::Extents;
pub use external_memory::HostMemory;
pub use graph::{Graph, Op, Recorder};
pub use grid::Grid;
pub use image::{Channels, ImageOptions};
pub use kernel::Kernel;
pub use load::load;
pub(crate) use parallel::in_parallel;
pub use pool::PoolStats;
pub use queue::Queue;
pub(crate) use queue::{Backlog, LaunchSlot};
pub(crate) use sequence::Sequence;
pub use signal::Signal;
pub(crate) use signal::Timeline;
pub use timestamp::Timestamp;

/// Reserves `count` consecutive ids that are unique in this process, and returns the first. The ids
/// 0 and 1 are never returned, so they can stand for "none".
fn unique_ids(count: u64) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(2);
    NEXT.fetch_add(count, Ordering::Relaxed)
}
