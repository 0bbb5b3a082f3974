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
//! device.queue().launch(&square, &Grid::new([4]), &[Arg::from(&x), Arg::GroupId(0)])?;
//! let mut result = [0; 4];
//! x.read(0, &mut result)?;
//! assert_eq!(result, [1, 4, 9, 16]);
//! # Ok::<(), tgrt::Error>(())
//! ```
//!
//! Every object keeps alive what it needs, and can be shared between threads. None of them may be
//! used in a forked child, which opens devices of its own.
//!
//! The API checks everything that it is given, but a kernel is native code, and is trusted as a
//! linked library would be: one that indexes out of bounds can corrupt the process.

// libFuzzer has its own.
#![cfg_attr(fuzzing, no_main)]

// The fuzz targets include a file of the tool, which knows the library by this name.
#[cfg(test)]
extern crate self as tgrt;

mod backend;
mod bundle;
mod capi;
mod compile;
mod error;
#[cfg(test)]
mod fuzz;
mod log;
mod os;
mod runtime;
mod settings;
mod sync;
mod workers;

pub use backend::{AllocOptions, DeviceInfo, MapOptions};
pub use bundle::{Bundle, BundleCode, BundleOptions, BundleTensor, Instance, Role};
pub use compile::cache::DiskCache;
pub use compile::{
    Binary, CompileOptions, Entry, Language, Param, ParamKind, Signature, Target,
    set_compile_cancel_check,
};
pub use error::{Error, ErrorKind, Result};
pub use runtime::{
    Arg, Buffer, DType, Device, Graph, Grid, HostMemory, ImageOptions, Kernel, Metadata, Op,
    PoolStats, Queue, Recorder, Signal, Tensor, Tensors, Timestamp, compile, configure, load,
};
