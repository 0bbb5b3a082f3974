//! Compile and run kernels on any device, from Rust or through a small C ABI.
//!
//! ```
//! use tgrt::{Arg, Device, Grid};
//!
//! let device = Device::open("CPU")?;
//! let source = "void square(char *x, int i) { x[i] *= x[i]; }";
//! let square = device.compile(source, "square", &Default::default())?;
//! let x = device.alloc(4, Default::default())?;
//! x.write(0, &[1, 2, 3, 4])?;
//! // SAFETY: each of the four groups touches one of the four bytes.
//! unsafe { device.queue().launch(&square, &Grid::new([4]), &[Arg::from(&x), Arg::GroupId(0)]) }?;
//! let mut result = [0; 4];
//! x.read(0, &mut result)?;
//! assert_eq!(result, [1, 4, 9, 16]);
//! # Ok::<(), tgrt::Error>(())
//! ```
//!
//! Every object keeps alive what it needs, and can be shared between threads. None of them may be
//! used in a forked child, which opens devices of its own.
//!
//! # Safety
//!
//! The API checks the arguments that it is given, but it cannot check what a kernel does with them.
//! So every call that runs a kernel is `unsafe`:
//!
//! ```compile_fail,E0133
//! fn run(queue: &tgrt::Queue, kernel: &tgrt::Kernel) {
//!     let _ = queue.launch(kernel, &tgrt::Grid::new([1]), &[]);
//! }
//! ```
//!
//! Buffers share their bytes between clones and threads. [`Buffer::read`], [`Buffer::write`] and
//! [`Buffer::copy_from`] are safe, because they take turns on the default queue of the buffer's
//! device. Calls that can use any queue are `unsafe`, with one **rule for queued work**: bytes that
//! a command writes are not used at the same time by another queue, the host or a mapping. Signals
//! and syncs give the order. Work on the default queue of its buffers' device is always in order
//! with the safe calls.
//!
//! ```compile_fail,E0133
//! fn race(one: &tgrt::Queue, other: &tgrt::Queue, buffer: &tgrt::Buffer) {
//!     let _ = (one.fill(buffer, &[1]), other.fill(buffer, &[2]));
//! }
//! ```
//!
//! A mapping is a second way to the same bytes, so making one is `unsafe` too:
//!
//! ```compile_fail,E0133
//! fn alias(device: &tgrt::Device, buffer: &tgrt::Buffer) {
//!     let _ = device.map(buffer, Default::default());
//! }
//! ```
//!
//! Drivers, compilers and the binaries that are given to a driver are trusted as linked libraries are.

mod backend;
mod capi;
mod compile;
mod error;
mod formats;
mod log;
mod os;
mod runtime;
mod settings;
mod threads;

pub use backend::{AllocOptions, DeviceInfo, MapOptions};
pub use compile::cache::DiskCache;
pub use compile::{
    Binary, CompileOptions, Entry, Language, Param, ParamKind, Signature, Target,
    set_compile_cancel_check,
};
pub use error::{Error, ErrorKind, Result};
pub use formats::bundle::{Bundle, BundleCode, BundleOptions, BundleTensor, Instance, Role};
pub use formats::safetensors::{Metadata, Tensor, Tensors};
pub use runtime::{
    Arg, Buffer, DType, Device, Graph, Grid, HostMemory, ImageOptions, Kernel, Op, PoolStats,
    Queue, Recorder, Signal, Timestamp, compile, configure, load,
};
