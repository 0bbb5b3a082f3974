//! The languages that kernels are written in, and the options of a compile.

use std::ffi::OsString;
use std::fmt;

/// A language that kernels are written in. Each value equals the `TG_LANG_` of the same name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// The device's default language.
    #[default]
    Native = 0,
    /// C.
    C = 1,
    /// LLVM's text IR.
    LlvmIr = 2,
    /// CUDA C++.
    Cuda = 3,
    /// NVIDIA's PTX.
    Ptx = 4,
    /// HIP C++.
    Hip = 5,
    /// OpenCL C.
    OpenCl = 6,
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Native => "the native language",
            Self::C => "C",
            Self::LlvmIr => "LLVM IR",
            Self::Cuda => "CUDA",
            Self::Ptx => "PTX",
            Self::Hip => "HIP",
            Self::OpenCl => "OpenCL C",
        })
    }
}

/// How to compile. Start from `Default::default()` and set the fields that you need.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompileOptions {
    /// The language of the source.
    pub language: Language,
    /// Extra arguments for the compiler, one argument in each element.
    pub flags: Vec<OsString>,
    /// The alignment that the source assumes of every buffer, checked at launch; 0 for none.
    pub buffer_alignment: u64,
    /// The newest major version of the vendor's compiler whose output the device's driver can load.
    pub(crate) newest_compiler: Option<u32>,
}
