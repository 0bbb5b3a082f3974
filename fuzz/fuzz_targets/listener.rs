//! Runs `src/targets/listener.rs` under libFuzzer.

#![no_main]

tgrt_fuzz::fuzz!(tgrt_fuzz::targets::listener::FORMATS);
