//! Tests compiling C for Hexagon, by running the results on the emulator.

#![cfg(all(target_os = "linux", feature = "dsp"))]

#[allow(dead_code)]
#[path = "../robustness/kernel.rs"]
mod kernel;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../robustness/sandbox.rs"]
mod sandbox;
#[path = "../support/mod.rs"]
mod support;

mod calling;
mod emulator;
mod linking;
mod routines;
mod vectors;
