//! Runs `src/targets/npy.rs` under libFuzzer.

#![no_main]

tgrt_fuzz::fuzz!(tgrt_fuzz::targets::npy::FORMATS);
