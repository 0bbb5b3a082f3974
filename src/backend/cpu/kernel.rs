//! Loads a binary, and chooses how each of its kernels is called: as an OpenCL C work-group
//! function, as a C function that takes a struct by value, or as a C function of scalars.

use super::placement::Placement;
use super::{loader, scalars, structs, work_group_launch};
use crate::backend::{Kernel, Module};
use crate::compile::portable::OWN_SUFFIX;
use crate::compile::target::Arch;
use crate::compile::{Binary, Format, Param};
use crate::error::{Result, bail};
use crate::os::call::Convention;

pub struct CpuModule {
    image: loader::Image,
    binary: Binary,
}

impl CpuModule {
    pub fn load(binary: &Binary, host: Arch) -> Result<Self> {
        Ok(Self { image: loader::load(binary.code(Format::Elf)?, host)?, binary: binary.clone() })
    }
}

impl Module for CpuModule {
    fn kernel(&self, name: &str, params: &[Param]) -> Result<Kernel> {
        if let Some(group_info) = self.binary.group_info(name) {
            let renamed = self.image.entry(&format!("{name}{OWN_SUFFIX}"));
            let entry = renamed.or_else(|_| self.image.entry(name))?;
            return work_group_launch::kernel(name, entry, params, group_info);
        }
        if let Some(param) = params.iter().find(|param| !scalars::can_pass(param)) {
            bail!(
                Unsupported,
                "kernel {name:?} has a parameter (`{param}`) that a CPU cannot take"
            );
        }
        let (entry, placement) =
            (self.image.entry(name)?, Placement::new(Convention::HOST, params));
        match placement.as_whole_words() {
            Some(layout) => Ok(scalars::kernel(name, entry, layout)),
            None => structs::kernel(name, entry, params, placement),
        }
    }
}
