//! Runs `src/targets/names.rs` under libFuzzer.

#![no_main]

tgrt_fuzz::fuzz!(tgrt_fuzz::targets::names::FORMATS);
