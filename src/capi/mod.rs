//! The C ABI. Each exported function converts its arguments, calls the safe API and writes the
//! result.
//!
//! cbindgen generates `include/tgrt.h` from this folder, so the comments on exports are the C
//! reference. Each says what the function does, who owns what, and what can fail apart from a bad
//! handle or argument.

#![allow(non_camel_case_types)]

mod convert;
mod handles;
mod objects;
mod strings;

// In the order of the header. The blank lines keep rustfmt from sorting them.
mod status;

mod boundary;

mod settings;

mod log;

mod device;

mod buffer;

mod kernel;

mod launch;

mod binary;

mod queue;

mod signal;

mod timestamp;

mod graph;

mod dtype;

mod load;

mod tensors;

mod bundle;

mod instance;

mod image;

mod sampler;

mod interop;

mod native;
