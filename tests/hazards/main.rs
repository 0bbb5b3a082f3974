//! Tests under adverse conditions: broken compilers, restricted systems, damaged files, full disks
//! and `fork`. Wherever possible the fault is real, not mocked.
//!
//! All topics are modules of one test program, because linking takes longer than the tests do.

mod binaries;
mod bundles;
mod cache;
mod cancelling;
mod chains;
mod compiler;
mod dependencies;
mod disk;
mod emulator;
mod fastrpc;
mod faults;
mod gpu;
mod guest;
mod hardening;
mod helpers;
mod kernel;
mod limits;
mod loader;
mod opencl;
mod processes;
mod queues;
mod safetensors;
mod sandbox;
mod shards;
mod signatures;
mod source;
mod structs;
#[path = "../support/mod.rs"]
mod support;
mod sweep;
mod threads;
mod tool;
mod trace;
