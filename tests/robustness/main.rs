//! Tests under adverse conditions: broken compilers, restricted systems, damaged files, full disks
//! and `fork`. Wherever possible the fault is real, not mocked.
//!
//! All topics are modules of one test program, because linking takes longer than the tests do.

// Some helpers are used only by the modules that need the DISK device.
#![cfg_attr(not(feature = "disk"), allow(dead_code))]

mod binaries;
mod buffer_chains;
#[cfg(feature = "disk")]
mod bundles;
mod cache;
mod cancelling;
mod compiler;
mod dependencies;
#[cfg(feature = "disk")]
mod disk;
#[cfg(feature = "dsp")]
mod dsp_emulator;
#[cfg(feature = "dsp")]
mod fastrpc;
mod fault_injection;
#[cfg(all(feature = "cuda", feature = "hip"))]
mod gpu;
mod hardening;
mod helpers;
mod host_process;
mod kernel;
mod limits;
mod loader;
#[cfg(feature = "opencl")]
mod opencl;
mod processes;
mod queues;
mod restrictions;
#[cfg(feature = "disk")]
mod safetensors;
mod sandbox;
#[cfg(feature = "disk")]
mod shards;
mod signatures;
mod source;
mod structs;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod tool;
mod trace;
