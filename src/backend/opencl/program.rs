//! Builds OpenCL programs, and loads a compiled binary as a [`Module`].

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BUILD_OPTIONS};
use opencl3::program::{CL_PROGRAM_BUILD_LOG, create_program_with_binary, get_program_build_data};

use super::context::Context;
use super::guard::enter;
use super::object::{Object, OwnedProgram};
use super::status::{OrFail, outcome};
use super::{driver, kernel};
use crate::backend::{self, Module};
use crate::compile::{Binary, Format, Param};
use crate::error::{Result, bail};

/// Builds a program that was created from source or from a binary. For a binary, `None` keeps the
/// options that it was compiled with, whereas an empty string would replace them.
pub fn build(
    context: &Context,
    program: OwnedProgram,
    options: Option<&CStr>,
) -> Result<OwnedProgram> {
    let build_result = outcome(driver::load()?.clBuildProgram(
        program.raw(),
        1,
        &context.device.0,
        options.map_or(ptr::null(), CStr::as_ptr),
        None,
        ptr::null_mut(),
    ));
    let log = || {
        driver::text(
            &get_program_build_data(program.raw(), context.device.0, CL_PROGRAM_BUILD_LOG)
                .unwrap_or_default(),
        )
    };
    match build_result {
        Err(CL_BUILD_PROGRAM_FAILURE) => bail!(Compile, "the OpenCL compiler failed:\n{}", log()),
        Err(CL_INVALID_BUILD_OPTIONS) => {
            let options = options.unwrap_or_default();
            bail!(Compile, "the OpenCL compiler refused the flags {options:?}\n{}", log())
        }
        other => other.or_fail("clBuildProgram").map(|()| program),
    }
}

pub struct Program {
    raw: OwnedProgram,
    context: Arc<Context>,
}

impl Program {
    /// Loads a binary that was compiled for this device. Drivers crash on a damaged binary, so this
    /// relies on `Binary` having verified its checksum.
    pub fn load(context: &Arc<Context>, binary: &Binary) -> Result<Self> {
        if binary.target() != context.info.architecture {
            bail!(
                Unsupported,
                "the binary is for {}, but this device is {}; compile it again",
                binary.target(),
                context.info.architecture
            );
        }
        let code = binary.code(Format::OpenCl)?;
        // SAFETY: the device belongs to the context, and the call returns a new reference.
        let created = unsafe {
            let program =
                create_program_with_binary(context.raw.raw(), &[context.device.0], &[code]);
            Object::created(program, "clCreateProgramWithBinary")
        }?;
        Ok(Self { raw: build(context, created, None)?, context: context.clone() })
    }
}

impl Module for Program {
    fn kernel(&self, name: &str, params: &[Param]) -> Result<backend::Kernel> {
        let _guard = enter()?;
        kernel::prepare(&self.context, &self.raw, name, params)
    }
}
