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
//! Every object keeps the objects that it depends on alive, and can be shared between threads. A
//! forked child process must not use inherited objects; it opens its own devices.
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
//! Clones of a buffer share its bytes, across threads too. [`Buffer::read`], [`Buffer::write`] and
//! [`Buffer::copy_from`] are safe, because they run in order on the default queue of the buffer's
//! device. Calls that can use any queue are `unsafe`, with one **rule for queued work**: while a
//! command writes some bytes, no other queue, host access or mapping may use those bytes. Use
//! signals and syncs to order such accesses. A command on the default queue of its buffers' device
//! is always ordered with the safe calls.
//!
//! ```compile_fail,E0133
//! fn race(one: &tgrt::Queue, other: &tgrt::Queue, buffer: &tgrt::Buffer) {
//!     let _ = (one.fill(buffer, &[1]), other.fill(buffer, &[2]));
//! }
//! ```
//!
//! A mapping aliases the bytes of another buffer, so creating a mapping is `unsafe` too:
//!
//! ```compile_fail,E0133
//! fn alias(device: &tgrt::Device, buffer: &tgrt::Buffer) {
//!     let _ = device.map(buffer, Default::default());
//! }
//! ```
//!
//! Drivers, compilers and the binaries passed to a driver are trusted, like any linked library.

// A build that leaves out a backend leaves some of the shared code unused.
#![cfg_attr(
    not(all(
        feature = "llvm",
        feature = "cuda",
        feature = "hip",
        feature = "opencl",
        feature = "dsp",
        feature = "disk"
    )),
    allow(dead_code, unused_imports, unused_macros)
)]

mod backend;
mod capi;
mod compile;
mod error;
mod formats;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod log;
mod os;
mod runtime;
mod settings;
mod threads;

pub use backend::{AllocOptions, DeviceInfo, ImageType, MapOptions};
pub use compile::cache::DiskCache;
pub use compile::{
    Binary, CompileOptions, Entry, GroupInfo, Language, Param, ParamKind, Signature, Target,
    set_compile_cancel_check,
};
pub use error::{Error, ErrorKind, Result};
pub use formats::bundle::{
    Bundle, BundleAxis, BundleCode, BundleOptions, BundleTensor, Instance, Role,
};
pub use formats::safetensors::{Metadata, Tensor, Tensors};
pub use runtime::{
    Arg, Buffer, Channels, DType, Device, Graph, Grid, HostMemory, ImageOptions, Kernel, Op,
    PoolStats, Queue, Recorder, Signal, Timestamp, compile, configure, load,
};
