//! Runs `src/targets/bundles.rs` under libFuzzer.

#![no_main]

tgrt_fuzz::fuzz!(tgrt_fuzz::targets::bundles::FORMATS);
