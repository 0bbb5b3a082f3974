//! The C ABI. An export converts its arguments, calls the safe API and hands the result back.
//!
//! cbindgen makes `include/tgrt.h` from this folder, so the comments on exports are the C
//! reference: each says who owns what, and what can fail beyond a bad handle or argument.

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

mod interop;

mod native;
