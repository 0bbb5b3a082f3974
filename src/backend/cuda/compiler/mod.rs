//! Compiles CUDA C++, PTX and OpenCL C for NVIDIA's GPUs, and reads cubins that were made elsewhere.

pub mod cubin;
mod cuda_cpp;
mod disassemble;
pub mod lexer;
mod nvcc;
mod nvrtc;
pub mod ptx;
mod signature;
mod toolkit;
mod types;

use super::lowering::PtxLowering;
use super::sm::Sm;
use crate::compile::{Binary, CompileOptions, Compiler, Format, Language, Target, elf, portable};
use crate::error::{Result, error};

/// The output of NVRTC or nvcc.
struct Code {
    ptx: Vec<u8>,
    /// Empty if the architecture was virtual (`compute_NN`).
    cubin: Vec<u8>,
}

pub struct CudaCompiler;

impl Compiler for CudaCompiler {
    fn parse_target(&self, name: &str) -> Option<Target> {
        Sm::parse(name).map(Sm::to_target)
    }

    fn describe_targets(&self) -> Option<&'static str> {
        Some("an NVIDIA GPU such as sm_90")
    }

    fn languages(&self, target: &Target) -> &'static [Language] {
        Sm::of(target).map_or(&[], |_| &[Language::Cuda, Language::Ptx, Language::OpenCl])
    }

    fn compile(&self, target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary> {
        let sm = Sm::of(target).ok_or_else(|| error!(Internal, "{target} is not an NVIDIA GPU"))?;
        match options.language {
            Language::OpenCl => portable::compile(&PtxLowering(sm), target, source, options),
            Language::Ptx => ptx::compile(sm, source, options),
            _ => cuda_cpp::compile(sm, source, options),
        }
    }

    fn import(&self, bytes: &[u8]) -> Option<Result<Binary>> {
        (elf::machine(bytes)? == object::elf::EM_CUDA).then(|| cubin::to_binary(bytes))
    }

    fn disassemble(&self, binary: &Binary) -> Option<Result<String>> {
        let (ptx, cubin) = (binary.code(Format::Ptx).ok(), binary.code(Format::Cubin).ok());
        ptx.or(cubin).map(|_| disassemble::listing(ptx, cubin))
    }
}
