//! Faults that other runtimes have shipped, provoked for real wherever that is possible.
//!
//! It is one program, with a module for each topic, because linking is slower than the tests.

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
