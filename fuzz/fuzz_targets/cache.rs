//! Runs `src/targets/cache.rs` under libFuzzer.

#![no_main]

tgrt_fuzz::fuzz!(tgrt_fuzz::targets::cache::FORMATS);
