//! Runs `src/targets/ir.rs` under libFuzzer.

#![no_main]

tgrt_fuzz::fuzz!(tgrt_fuzz::targets::ir::FORMATS);
