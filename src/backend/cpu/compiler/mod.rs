//! Compiles C and OpenCL C for x86-64 and aarch64, to a relocatable ELF object.

mod aligned_moves;
mod bit_fields;

use std::ffi::OsString;

use super::lowering::CpuLowering;
use super::systems::{self, Input};
use crate::compile::{Binary, CompileOptions, Compiler, Language, Target};
use crate::compile::{cache, elf, passes, portable};
use crate::error::Result;

pub struct CpuCompiler;

impl Compiler for CpuCompiler {
    fn languages(&self, target: &Target) -> &'static [Language] {
        if target.arch().family().is_none() { &[Language::C, Language::OpenCl] } else { &[] }
    }

    fn compile(&self, target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary> {
        match options.language {
            Language::OpenCl => portable::compile(&CpuLowering, target, source, options),
            _ => compile_c(target, source, options),
        }
    }
}

fn compile_c(target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    let input = Input::new(target, source, &options.flags);
    let job = input.job(target)?;
    let mut key = job.key("c");
    key.add(options.buffer_alignment.to_le_bytes()).add(passes::REVISION);
    cache::get_or_make(&key, || {
        let object = systems::object(&job, target)?;
        let binary = elf::to_binary(&object, options.buffer_alignment, elf::Origin::Ours);
        let binary = binary.map_err(|cause| job.unusable(cause))?;
        let binary = aligned_moves::remove(binary, &job, (target, &input), options)?;
        bit_fields::check(binary, |appended| {
            let source = [&input.source, appended.as_bytes()].concat();
            let flags = [&input.flags[..], &bit_fields::FLAGS.map(OsString::from)].concat();
            systems::object(&Input { source, flags, ..input }.job(target)?, target)
        })
    })
}
