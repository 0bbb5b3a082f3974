//! Tests under adverse conditions: broken compilers, restricted systems, damaged files, full disks
//! and `fork`. Wherever possible the fault is real, not mocked.
//!
//! All topics are modules of one test program, because linking takes longer than the tests do.

// Some helpers are used only by the modules that need Linux or the DISK device.
#![cfg_attr(not(all(target_os = "linux", feature = "disk")), allow(dead_code))]
#![cfg_attr(not(target_os = "linux"), allow(unused_imports))]

mod binaries;
mod buffer_chains;
#[cfg(feature = "disk")]
mod bundles;
#[cfg(feature = "disk")]
mod disk;
mod kernel;
mod limits;
mod queues;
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
mod tool;
mod trace;

// These cause or observe their faults with shell scripts, /proc, mounts, seccomp, ptrace or Linux's
// builds of the drivers. ctests/windows has the counterparts for Windows.
#[cfg(target_os = "linux")]
mod cache;
#[cfg(target_os = "linux")]
mod cancelling;
#[cfg(target_os = "linux")]
mod compiler;
#[cfg(target_os = "linux")]
mod dependencies;
#[cfg(all(target_os = "linux", feature = "dsp"))]
mod dsp_emulator;
#[cfg(all(target_os = "linux", feature = "dsp"))]
mod fastrpc;
#[cfg(target_os = "linux")]
mod fault_injection;
#[cfg(all(target_os = "linux", feature = "cuda", feature = "hip"))]
mod gpu;
#[cfg(target_os = "linux")]
mod hardening;
#[cfg(target_os = "linux")]
mod helpers;
#[cfg(target_os = "linux")]
mod host_process;
#[cfg(target_os = "linux")]
mod loader;
#[cfg(all(target_os = "linux", feature = "opencl"))]
mod opencl;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(target_os = "linux")]
mod restrictions;
#[cfg(target_os = "linux")]
mod threads;
