//! The Rust API. Every check of a caller's input happens here, once, for all backends.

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
mod launch_list;
mod load;
mod mapped_file;
#[allow(dead_code)]
mod mark;
mod parallel;
mod pool;
mod queue;
mod read_only;
mod signal;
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
pub use image::ImageOptions;
pub use kernel::Kernel;
pub use load::load;
pub(crate) use parallel::in_parallel;
pub(crate) use pool::Pool;
pub use pool::PoolStats;
pub use queue::Queue;
pub(crate) use queue::Sequence;
pub use signal::Signal;
pub use timestamp::Timestamp;

/// The first of `count` numbers that nothing else in this process has had. None is below 2.
fn unique_ids(count: u64) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(2);
    NEXT.fetch_add(count, Ordering::Relaxed)
}
