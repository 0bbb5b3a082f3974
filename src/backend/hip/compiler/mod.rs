//! Compiles HIP C++ and OpenCL C for AMD's GPUs, and reads code objects that were made elsewhere.

pub mod bundle;
pub mod code_object;
mod hip_cpp;
mod rocm;
mod types;

use super::lowering::AmdLowering;
use crate::compile::target::{Family, LlvmTarget};
use crate::compile::{Binary, CompileOptions, Compiler, Format, Language, Target};
use crate::compile::{disassemble, elf, portable};
use crate::error::{Result, error};

/// A model number is the digits of the target's name, read as hexadecimal: `0x90a` for gfx90a.
static FAMILY: Family = Family {
    default_language: Language::Hip,
    llvm: Some(LlvmTarget { code_generator: "AMDGPU", kernel_convention: 91 }),
    ..Family::new("amdgcn-amd-amdhsa", |model| format!("gfx{model:x}"))
};

pub struct HipCompiler;

impl Compiler for HipCompiler {
    /// Parses a name such as `gfx90a:sramecc+:xnack-`. The modes after the colons are dropped,
    /// because code that is compiled without naming a mode runs with either setting of it.
    fn parse_target(&self, name: &str) -> Option<Target> {
        let mut parts = name.strip_prefix("gfx")?.split(':');
        let digits = parts.next().filter(|digits| !digits.starts_with('+'))?;
        let is_mode =
            |mode: &str| matches!(mode.strip_suffix(['+', '-']), Some("sramecc" | "xnack"));
        let model = u16::from_str_radix(digits, 16).ok().filter(|_| parts.all(is_mode))?;
        Some(Target::accelerator(&FAMILY, model.into()))
    }

    fn describe_targets(&self) -> Option<&'static str> {
        Some("an AMD GPU such as gfx1100")
    }

    fn languages(&self, target: &Target) -> &'static [Language] {
        target.arch().model_in(&FAMILY).map_or(&[], |_| &[Language::Hip, Language::OpenCl])
    }

    fn compile(&self, target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary> {
        let model = target.arch().model_in(&FAMILY);
        let model = model.ok_or_else(|| error!(Internal, "{target} is not an AMD GPU"))?;
        match options.language {
            Language::OpenCl => portable::compile(&AmdLowering, target, source, options),
            _ => hip_cpp::compile(model, source, options),
        }
    }

    fn import(&self, bytes: &[u8]) -> Option<Result<Binary>> {
        if bundle::is_bundle(bytes) {
            return Some(
                bundle::only_code_object(bytes).and_then(|code| code_object::to_binary(code, 0)),
            );
        }
        (elf::machine(bytes)? == object::elf::EM_AMDGPU).then(|| code_object::to_binary(bytes, 0))
    }

    fn disassemble(&self, binary: &Binary) -> Option<Result<String>> {
        Some(disassemble::object(binary.code(Format::CodeObject).ok()?, "amdgcn", &[]))
    }
}
