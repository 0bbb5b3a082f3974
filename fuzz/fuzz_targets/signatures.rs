//! Runs `src/targets/signatures.rs` under libFuzzer.

#![no_main]

tgrt_fuzz::fuzz!(tgrt_fuzz::targets::signatures::FORMATS);
