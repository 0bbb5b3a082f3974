//! The Rust API. Every check of a caller's input happens here, once, for all backends.
//!
//! Start with `device`, `buffer`, `kernel` and `queue`. A `Buffer` is a range of a `block`, which
//! is one allocation; freed blocks wait in the `pool`. A `launch` is checked by `launch_check`,
//! with `grid` and `arguments`, and stored in a `launch_list`. A copy or a fill is a `transfer`. A
//! `graph` checks each replay of its `recording`.
//!
//! The modules that store work import each other, because their objects own each other: a block
//! keeps its device alive, and the device's pool and queues hold blocks. Closing the device empties
//! the pool and drains the queues, which breaks that cycle. None of them imports `arguments`.

mod arguments;
mod block;
mod buffer;
mod callback;
mod configure;
mod device;
mod device_core;
pub(crate) mod dlpack;
mod dtype;
mod extent;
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
pub use buffer::{Buffer, HostMemory};
pub use configure::configure;
pub use device::{Device, compile};
pub(crate) use device_core::DeviceCore;
pub use dtype::DType;
pub(crate) use dtype::size_in_bytes;
pub(crate) use extent::Extents;
pub use graph::{Graph, Op, Recorder};
pub use grid::Grid;
pub use image::{Channels, ImageOptions};
pub use kernel::Kernel;
pub use load::load;
pub(crate) use parallel::in_parallel;
pub(crate) use pool::Pool;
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
