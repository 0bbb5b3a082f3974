//! Compiling for NVIDIA's and AMD's GPUs, with the real compilers and no GPU.

#![cfg(all(target_os = "linux", feature = "cuda", feature = "hip"))]

mod caching;
mod cuda;
mod finding;
mod helper;
mod hip;
mod prebuilt;
#[allow(dead_code)]
#[path = "../robustness/processes.rs"]
mod processes;
mod ptx;
#[allow(dead_code)]
#[path = "../robustness/sandbox.rs"]
mod sandbox;
#[path = "../support/mod.rs"]
mod support;
mod tools;
