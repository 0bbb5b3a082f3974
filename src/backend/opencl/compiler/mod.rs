//! Compiles OpenCL C with a device's own driver, and caches the driver's binary.
//!
//! Compiling needs an open device, so the [`Compiler`] that this backend registers has no targets.
//! It only disassembles.

mod disassemble;
mod signature;
mod source;

use opencl3::program::{
    CL_PROGRAM_BINARIES, CL_PROGRAM_DEVICES, get_program_data, get_program_info,
};

use super::context::Context;
use super::driver;
use super::object::OwnedProgram;
use super::status::OrFail;
use crate::compile::cache::{self, Key};
use crate::compile::{self, Binary, CompileOptions, Compiler, Format, Language, Target};
use crate::error::{Result, bail, error};
use crate::log::log;
use source::{DRIVER_VARIABLES, Source};

pub struct OpenClCompiler;

impl Compiler for OpenClCompiler {
    fn languages(&self, _target: &Target) -> &'static [Language] {
        &[]
    }

    fn compile(&self, target: &Target, _: &[u8], _: &CompileOptions) -> Result<Binary> {
        bail!(Internal, "an OpenCL driver was asked to compile for {target}")
    }

    fn disassemble(&self, binary: &Binary) -> Option<Result<String>> {
        Some(disassemble::to_assembly(binary.code(Format::OpenCl).ok()?, binary.target()))
    }
}

pub fn compile(context: &Context, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    let text = compile::prepare(source, options)?;
    if !matches!(options.language, Language::Native | Language::OpenCl) {
        bail!(Unsupported, "{} cannot be compiled for CL; use OpenCL C", options.language);
    }
    let (source, target) = (Source::new(&text, options)?, &context.info.architecture);
    let mut key = Key::new("opencl");
    key.add(target)
        .add(&source.text)
        .add(source.options.as_bytes())
        .add(options.buffer_alignment.to_le_bytes())
        .add_variables(&DRIVER_VARIABLES);
    cache::get_or_make(&key, || {
        let started = std::time::Instant::now();
        let program = source.build(context, "")?;
        let entries = signature::entries(context, &source, &program)?;
        let binary = Binary::new(
            target,
            options.buffer_alignment,
            &entries,
            &[(Format::OpenCl, &code(context, &program)?)],
        )?;
        log!(Info, "compiled {} bytes of OpenCL C in {:.1?}", text.len(), started.elapsed());
        if !source.is_self_contained() {
            cache::inputs::add_unknown();
        }
        Ok(binary)
    })
}

/// Returns the program's binary for our device. An adopted context may have other devices too.
fn code(context: &Context, program: &OwnedProgram) -> Result<Vec<u8>> {
    let devices =
        get_program_data(program.raw(), CL_PROGRAM_DEVICES).or_fail("clGetProgramInfo")?;
    let binaries: Vec<Vec<u8>> =
        get_program_info(program.raw(), CL_PROGRAM_BINARIES).or_fail("clGetProgramInfo")?.into();
    let ours = driver::words(&devices)
        .zip(binaries)
        .find(|(device, code)| *device == context.device.0.addr() && !code.is_empty());
    ours.map(|(_, code)| code).ok_or_else(|| {
        error!(Unsupported, "the OpenCL driver built the program, but does not provide its binary")
    })
}
