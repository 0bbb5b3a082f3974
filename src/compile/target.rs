//! Processors that code is compiled for: an architecture and a set of features.
//!
//! The host's features are resolved here and passed to the compiler one by one. `-march=native`
//! would describe the compiler's processor, which under an emulator is not ours, and would leave
//! no exact record of what a binary needs.

use std::fmt;
use std::str::FromStr;

use crate::backend::cuda::compiler::sm::Sm;
use crate::error::{Error, Result, bail, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arch {
    X86_64,
    Aarch64,
    /// With the hexadecimal digits of its name: `0x90a` for gfx90a.
    AmdGpu(u16),
    Nvidia(Sm),
    /// With the digits of its version, as ELF has them: `0x65` for v65.
    Hexagon(u8),
}

impl Arch {
    pub const HOST: Self = if cfg!(target_arch = "x86_64") { Self::X86_64 } else { Self::Aarch64 };

    /// The name that GNU tools and clang know.
    pub fn triple(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64-linux-gnu",
            Self::Aarch64 => "aarch64-linux-gnu",
            Self::AmdGpu(_) => "amdgcn-amd-amdhsa",
            Self::Nvidia(_) => "nvptx64-nvidia-cuda",
            Self::Hexagon(_) => "hexagon-unknown-elf",
        }
    }

    pub fn features(self) -> &'static [Feature] {
        match self {
            Self::X86_64 => X86_64,
            Self::Aarch64 => AARCH64,
            Self::AmdGpu(_) | Self::Nvidia(_) | Self::Hexagon(_) => &[],
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::X86_64 => f.write_str("x86-64"),
            Self::Aarch64 => f.write_str("aarch64"),
            Self::AmdGpu(model) => write!(f, "gfx{model:x}"),
            Self::Nvidia(sm) => sm.fmt(f),
            Self::Hexagon(version) => write!(f, "hexagonv{version:x}"),
        }
    }
}

/// An extension of an instruction set.
pub(crate) struct Feature {
    /// As gcc and clang spell it in flags.
    pub name: &'static str,
    /// The macro that they define when it is on.
    pub macro_name: &'static str,
    /// The first major versions that know it.
    since_gcc: u32,
    since_clang: u32,
    on_host: fn() -> bool,
}

macro_rules! features {
    ($arch:literal, $detect:ident: $($name:literal $macro:literal $gcc:literal $clang:literal $rust:tt,)*) => {
        &[$(Feature {
            name: $name,
            macro_name: $macro,
            since_gcc: $gcc,
            since_clang: $clang,
            #[cfg(target_arch = $arch)]
            on_host: || std::arch::$detect!($rust),
            #[cfg(not(target_arch = $arch))]
            on_host: || false,
        }),*]
    };
}

/// The psABI's levels 2, 3 and 4 are the first 6, 15 and 20 of these.
static X86_64: &[Feature] = features! { "x86_64", is_x86_feature_detected:
    "sse3" "__SSE3__" 0 0 "sse3",
    "ssse3" "__SSSE3__" 0 0 "ssse3",
    "sse4.1" "__SSE4_1__" 0 0 "sse4.1",
    "sse4.2" "__SSE4_2__" 0 0 "sse4.2",
    "popcnt" "__POPCNT__" 0 0 "popcnt",
    "cx16" "__GCC_HAVE_SYNC_COMPARE_AND_SWAP_16" 0 0 "cmpxchg16b",
    "xsave" "__XSAVE__" 0 0 "xsave",
    "avx" "__AVX__" 0 0 "avx",
    "avx2" "__AVX2__" 0 0 "avx2",
    "fma" "__FMA__" 0 0 "fma",
    "f16c" "__F16C__" 0 0 "f16c",
    "bmi" "__BMI__" 0 0 "bmi1",
    "bmi2" "__BMI2__" 0 0 "bmi2",
    "lzcnt" "__LZCNT__" 0 0 "lzcnt",
    "movbe" "__MOVBE__" 0 0 "movbe",
    "avx512f" "__AVX512F__" 0 0 "avx512f",
    "avx512cd" "__AVX512CD__" 0 0 "avx512cd",
    "avx512bw" "__AVX512BW__" 0 0 "avx512bw",
    "avx512dq" "__AVX512DQ__" 0 0 "avx512dq",
    "avx512vl" "__AVX512VL__" 0 0 "avx512vl",
    "avx512ifma" "__AVX512IFMA__" 0 0 "avx512ifma",
    "avx512vbmi" "__AVX512VBMI__" 0 0 "avx512vbmi",
    "avx512vbmi2" "__AVX512VBMI2__" 8 6 "avx512vbmi2",
    "avx512vnni" "__AVX512VNNI__" 8 6 "avx512vnni",
    "avx512bitalg" "__AVX512BITALG__" 8 6 "avx512bitalg",
    "avx512vpopcntdq" "__AVX512VPOPCNTDQ__" 8 6 "avx512vpopcntdq",
    "avx512bf16" "__AVX512BF16__" 10 9 "avx512bf16",
    "avx512fp16" "__AVX512FP16__" 12 14 "avx512fp16",
    "avx512vp2intersect" "__AVX512VP2INTERSECT__" 10 9 "avx512vp2intersect",
    "avxvnni" "__AVXVNNI__" 11 12 "avxvnni",
    "avxifma" "__AVXIFMA__" 13 16 "avxifma",
    "avxvnniint8" "__AVXVNNIINT8__" 13 16 "avxvnniint8",
    "avxvnniint16" "__AVXVNNIINT16__" 14 17 "avxvnniint16",
    "avxneconvert" "__AVXNECONVERT__" 13 16 "avxneconvert",
    "adx" "__ADX__" 0 0 "adx",
    "aes" "__AES__" 0 0 "aes",
    "pclmul" "__PCLMUL__" 0 0 "pclmulqdq",
    "sha" "__SHA__" 0 0 "sha",
    "gfni" "__GFNI__" 8 6 "gfni",
    "vaes" "__VAES__" 8 6 "vaes",
    "vpclmulqdq" "__VPCLMULQDQ__" 8 6 "vpclmulqdq",
    "rdrnd" "__RDRND__" 0 0 "rdrand",
    "rdseed" "__RDSEED__" 0 0 "rdseed",
    "sse4a" "__SSE4A__" 0 0 "sse4a",
    "tbm" "__TBM__" 0 0 "tbm",
};

static AARCH64: &[Feature] = features! { "aarch64", is_aarch64_feature_detected:
    "crc" "__ARM_FEATURE_CRC32" 0 0 "crc",
    "lse" "__ARM_FEATURE_ATOMICS" 0 0 "lse",
    "aes" "__ARM_FEATURE_AES" 8 7 "aes",
    "sha2" "__ARM_FEATURE_SHA2" 8 7 "sha2",
    "sha3" "__ARM_FEATURE_SHA3" 8 7 "sha3",
    "rcpc" "__ARM_FEATURE_RCPC" 8 6 "rcpc",
    "fp16" "__ARM_FEATURE_FP16_VECTOR_ARITHMETIC" 7 6 "fp16",
    "fp16fml" "__ARM_FEATURE_FP16_FML" 8 8 "fhm",
    "dotprod" "__ARM_FEATURE_DOTPROD" 8 6 "dotprod",
    "bf16" "__ARM_FEATURE_BF16_VECTOR_ARITHMETIC" 10 11 "bf16",
    "i8mm" "__ARM_FEATURE_MATMUL_INT8" 10 11 "i8mm",
    "sve" "__ARM_FEATURE_SVE" 10 11 "sve",
    "sve2" "__ARM_FEATURE_SVE2" 10 11 "sve2",
};

/// A processor to compile for.
///
/// Its name is `native`, `x86-64`, `x86-64-v2`, `x86-64-v3`, `x86-64-v4` or `aarch64`, followed
/// by any number of `+feature`, as in `aarch64+dotprod+fp16`. It may also be an NVIDIA GPU, such
/// as `sm_90` or `sm_90a`, or an AMD GPU, such as `gfx1100` or `gfx90a:sramecc+:xnack-`, or a
/// Hexagon DSP with 128-byte HVX, from `hexagonv65` (also plain `hexagon`) to `hexagonv73`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    arch: Arch,
    /// A bit for each of `arch.features()`.
    features: u64,
    /// Whether to tune for this machine's model, too.
    native: bool,
}

impl Target {
    /// This machine's processor, with every feature that it has.
    pub fn native() -> Self {
        let all = Self { arch: Arch::HOST, features: u64::MAX, native: true };
        all.keeping(|feature| (feature.on_host)())
    }

    /// It without the features that are newer than this major version of clang or LLVM.
    pub(crate) fn known_to_clang(&self, major: u32) -> Self {
        self.keeping(|feature| feature.since_clang <= major)
    }

    pub(crate) fn known_to_gcc(&self, major: u32) -> Self {
        self.keeping(|feature| feature.since_gcc <= major)
    }

    fn keeping(&self, keep: impl Fn(&Feature) -> bool) -> Self {
        let kept = self.arch.features().iter().zip(0..).filter(|(feature, _)| keep(feature));
        Self { features: self.features & kept.map(|(_, bit)| 1 << bit).sum::<u64>(), ..*self }
    }

    pub(crate) fn arch(&self) -> Arch {
        self.arch
    }

    pub(crate) fn is_native(&self) -> bool {
        self.native
    }

    pub(crate) fn features(&self) -> impl Iterator<Item = &'static Feature> + use<> {
        let bits = self.features;
        self.arch
            .features()
            .iter()
            .zip(0..)
            .filter(move |(_, bit)| bits >> bit & 1 != 0)
            .map(|(feature, _)| feature)
    }

    /// Checks that code for the target named `name` runs on this processor.
    pub(crate) fn check_runs(&self, name: &str) -> Result<()> {
        let mut parts = name.split('+');
        let arch = parts.next().unwrap_or_default();
        let runs = match (self.arch, Sm::parse(arch)) {
            (Arch::Nvidia(sm), Some(needed)) => sm.runs(needed),
            _ => arch == self.arch.to_string(),
        };
        if !runs {
            bail!(
                Unsupported,
                "the binary is for {arch}, but this device is {}; compile it again",
                self.arch
            );
        }
        let missing: Vec<_> =
            parts.filter(|&needed| self.features().all(|feature| feature.name != needed)).collect();
        if !missing.is_empty() {
            bail!(
                Unsupported,
                "the binary needs CPU features that this machine lacks: {}; compile it for an older target, such as {arch}",
                missing.join(", ")
            );
        }
        Ok(())
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lowercase = name.trim().to_ascii_lowercase();
        let gpu = Sm::parse(&lowercase).map(Arch::Nvidia).or_else(|| amd_gpu(&lowercase));
        if let Some(arch) = gpu.or_else(|| hexagon(&lowercase)) {
            return Ok(Self { arch, features: 0, native: false });
        }
        let mut parts = lowercase.split('+');
        let first = |arch, count: u32| Self { arch, features: (1 << count) - 1, native: false };
        let mut target = match parts.next().unwrap_or_default().replace('_', "-").as_str() {
            "native" => Self::native(),
            "x86-64" | "x86-64-v1" | "amd64" => first(Arch::X86_64, 0),
            "x86-64-v2" => first(Arch::X86_64, 6),
            "x86-64-v3" => first(Arch::X86_64, 15),
            "x86-64-v4" => first(Arch::X86_64, 20),
            "aarch64" | "arm64" => first(Arch::Aarch64, 0),
            _ => bail!(
                InvalidArgument,
                "unknown target {name:?}; use native, x86-64, x86-64-v2, x86-64-v3, x86-64-v4 or aarch64, with +feature for each extension, or a GPU such as sm_90 or gfx1100, or a DSP: hexagonv65, v66, v67, v68, v69, v71 or v73"
            ),
        };
        let known = target.arch.features();
        for wanted in parts {
            let bit = known.iter().position(|feature| feature.name == wanted).ok_or_else(|| {
                let names: Vec<_> = known.iter().map(|feature| feature.name).collect();
                error!(
                    InvalidArgument,
                    "unknown feature {wanted:?} in target {name:?}; known are {}",
                    names.join(", ")
                )
            })?;
            target.features |= 1 << bit;
        }
        Ok(target)
    }
}

/// Reads a name such as `gfx90a:sramecc+:xnack-`. The modes are dropped, since code that is
/// compiled for neither setting of one runs with both.
fn amd_gpu(name: &str) -> Option<Arch> {
    let mut parts = name.strip_prefix("gfx")?.split(':');
    let digits = parts.next().filter(|digits| !digits.starts_with('+'))?;
    let is_mode = |mode: &str| matches!(mode.strip_suffix(['+', '-']), Some("sramecc" | "xnack"));
    u16::from_str_radix(digits, 16).ok().filter(|_| parts.all(is_mode)).map(Arch::AmdGpu)
}

fn hexagon(name: &str) -> Option<Arch> {
    let mut known = [0x65, 0x66, 0x67, 0x68, 0x69, 0x71, 0x73].map(Arch::Hexagon).into_iter();
    known.find(|arch| name == "hexagon" || name == arch.to_string())
}

/// The name with every feature spelled out, which parses back to the same features.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.arch)?;
        self.features().try_for_each(|feature| write!(f, "+{}", feature.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(name: &str) -> Target {
        name.parse().unwrap()
    }

    #[test]
    fn levels_end_where_the_psabi_says() {
        assert!(target("x86-64-v2").to_string().ends_with("+popcnt+cx16"));
        assert!(target("x86-64-v3").to_string().ends_with("+lzcnt+movbe"));
        assert!(target("X86_64-v4").to_string().ends_with("+avx512dq+avx512vl"));
    }

    #[test]
    fn a_printed_target_parses_to_the_same_features() {
        let native = Target::native();
        assert_eq!(target(&native.to_string()).features, native.features);
    }

    #[test]
    fn missing_and_unheard_of_features_are_named() {
        let older = target("x86-64-v2");
        older.check_runs("x86-64+sse4.2").unwrap();
        let error = older.check_runs("x86-64+sse3+avx2+avx9000").unwrap_err().to_string();
        assert!(error.contains("lacks: avx2, avx9000;"), "{error}");
        assert!(older.check_runs("aarch64").unwrap_err().to_string().contains("is for aarch64"));
    }
}
