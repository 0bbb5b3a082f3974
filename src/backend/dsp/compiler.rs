//! Compiles C and OpenCL C for Qualcomm's Hexagon DSP.

use super::hexagon::{self, target};
use super::lowering::DspLowering;
use crate::compile::{Binary, CompileOptions, Compiler, Format, Language, Target};
use crate::compile::{disassemble, elf, portable};
use crate::error::{Result, error};

pub struct HexagonCompiler;

impl Compiler for HexagonCompiler {
    fn parse_target(&self, name: &str) -> Option<Target> {
        target::parse(name)
    }

    fn describe_targets(&self) -> Option<&'static str> {
        Some("a DSP: hexagonv65, v66, v67, v68, v69, v71 or v73")
    }

    fn languages(&self, target: &Target) -> &'static [Language] {
        target.arch().model_in(&target::FAMILY).map_or(&[], |_| &[Language::C, Language::OpenCl])
    }

    fn compile(&self, target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary> {
        match options.language {
            Language::OpenCl => portable::compile(&DspLowering, target, source, options),
            _ => hexagon::compile_c(target, source, options),
        }
    }

    fn import(&self, bytes: &[u8]) -> Option<Result<Binary>> {
        (elf::machine(bytes)? == object::elf::EM_HEXAGON).then(|| Err(error!(
            Unsupported,
            "a Hexagon ELF file lacks the dispatcher that libtgrt generates; compile its source with libtgrt, as `tgrt compile --target hexagon` does"
        )))
    }

    fn disassemble(&self, binary: &Binary) -> Option<Result<String>> {
        let code = binary.code(Format::SharedObject).ok()?;
        // The disassembler decodes HVX instructions only if their version is named.
        let hvx = format!("--mattr=+hvx{}", binary.target().trim_start_matches("hexagon"));
        Some(disassemble::object(code, binary.target(), &[&hvx]))
    }
}
