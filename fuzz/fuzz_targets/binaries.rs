//! Runs `src/targets/binaries.rs` under libFuzzer.

#![no_main]

tgrt_fuzz::fuzz!(tgrt_fuzz::targets::binaries::FORMATS);
