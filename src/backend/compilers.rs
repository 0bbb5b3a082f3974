//! Sends each request about code to the backend whose compiler handles it.
//!
//! These are the methods of [`Target`] and [`Binary`] that need the list of backends, which the
//! `compile` layer below cannot see.

use std::fmt::Display;
use std::str::FromStr;

use super::Device;
use super::registry::BACKENDS;
use crate::compile::{self, Binary, CompileOptions, Compiler, Format, Language, Target};
use crate::compile::{disassemble, elf, helpers};
use crate::error::{Error, Result, bail, error};

fn compilers() -> impl Iterator<Item = &'static dyn Compiler> {
    BACKENDS.iter().filter_map(|backend| backend.compiler)
}

/// Compiles one translation unit for `device`. Uses the device's driver if that compiles, and
/// otherwise the compiler for the device's target.
pub fn compile_for(device: &dyn Device, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    if let Some(compiled) = device.compile(source, options) {
        return compiled;
    }
    let (kind, languages) = (device.info().kind, &device.info().languages);
    let language =
        if options.language == Language::Native { languages[0] } else { options.language };
    if !languages.contains(&language) {
        return Err(unsupported(language, kind, languages));
    }
    let newest_compiler = device.newest_compiler();
    compile(
        &device.target()?,
        source,
        &CompileOptions { language, newest_compiler, ..options.clone() },
    )
}

/// Compiles one translation unit for `target`, through the cache.
pub fn compile(target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary> {
    let source = compile::prepare(source, options)?;
    let language = match options.language {
        Language::Native => target.arch().default_language(),
        stated => stated,
    };
    let compiler = compilers().find(|compiler| compiler.languages(target).contains(&language));
    let compiler = compiler.ok_or_else(|| {
        let mut supported: Vec<_> =
            compilers().flat_map(|it| it.languages(target)).copied().collect();
        supported.sort_by_key(|&it| (it != target.arch().default_language(), it as u32));
        unsupported(language, target.arch(), &supported)
    })?;
    let _first = (language != Language::LlvmIr).then(helpers::FirstCompile::begin);
    compiler.compile(target, &source, &CompileOptions { language, ..options.clone() })
}

fn unsupported(language: Language, destination: impl Display, supported: &[Language]) -> Error {
    let mut names: Vec<_> = supported.iter().map(Language::to_string).collect();
    let last_two = names.split_off(names.len().saturating_sub(2));
    names.push(last_two.join(" or "));
    error!(Unsupported, "{language} cannot be compiled for {destination}; use {}", names.join(", "))
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lowercase = name.trim().to_ascii_lowercase();
        let accelerator = || compilers().find_map(|compiler| compiler.parse_target(&lowercase));
        if let Some(target) = Self::parse_cpu(&lowercase)?.or_else(accelerator) {
            return Ok(target);
        }
        let others = compilers().filter_map(|compiler| compiler.describe_targets());
        let others: String = others.map(|names| format!(", or {names}")).collect();
        bail!(
            InvalidArgument,
            "unknown target {name:?}; use native, x86-64, x86-64-v2, x86-64-v3, x86-64-v4 or aarch64, with -linux, -windows or -macos for another system and +feature for each extension{others}"
        )
    }
}

impl Binary {
    /// Reads the stored form that [`as_bytes`](Self::as_bytes) returns, or code from another tool:
    /// a relocatable ELF object, a cubin, or an AMDGPU code object (bare or in an offload bundle).
    /// No compiler needs to be installed.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match compilers().find_map(|compiler| compiler.import(bytes)) {
            Some(imported) => imported,
            None if elf::is_elf(bytes) => elf::to_binary(bytes, 0, elf::Origin::Foreign),
            None => elf::refuse_other_formats(bytes).and_then(|()| Self::parse(bytes.into())),
        }
    }

    /// Returns the code as text. Runs `llvm-objdump` or `objdump`, or `nvdisasm` for a cubin.
    pub fn disassemble(&self) -> Result<String> {
        match compilers().find_map(|compiler| compiler.disassemble(self)) {
            Some(listing) => listing,
            None => disassemble::object(
                self.code(Format::Elf)?,
                Target::split_name(self.target()).0,
                &[],
            ),
        }
    }
}
