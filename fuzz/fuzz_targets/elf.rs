//! Runs `src/targets/elf.rs` under libFuzzer.

#![no_main]

tgrt_fuzz::fuzz!(tgrt_fuzz::targets::elf::FORMATS);
