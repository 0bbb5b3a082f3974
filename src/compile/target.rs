//! Processors that code is compiled for: an architecture and a set of features.
//!
//! The host's features are resolved here and passed to the compiler one by one. `-march=native`
//! would describe the compiler's processor, which under an emulator is not ours, and would leave
//! no exact record of what a binary needs.

use std::fmt;

use super::Language;
use super::cpu_features::{AARCH64, Feature, X86_64};
use crate::error::{Result, bail, error};

/// An instruction set. CPUs are known here, and each backend describes its own accelerators.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arch {
    X86_64,
    Aarch64,
    /// A GPU or DSP: its family, and a model number that only the family interprets.
    Accelerator(&'static Family, u32),
}

/// What the shared compiler code needs to know about a family of GPUs or DSPs.
#[derive(Debug)]
pub(crate) struct Family {
    /// The target triple that clang knows it by. No two families share a triple.
    pub triple: &'static str,
    /// The language of source that does not state one.
    pub default_language: Language,
    /// The size of a pointer, in bytes.
    pub pointer_size: u64,
    /// The target name of a model, such as `sm_90`.
    pub model_name: fn(u32) -> String,
    /// Whether a model also runs code that was compiled for the named, different model.
    pub runs_code_for: fn(u32, &str) -> bool,
    /// The flags that clang needs to compile C for it, besides the triple and the model.
    pub c_flags: &'static [&'static str],
    /// What to install in order to compile for it with clang, for error messages.
    pub packages: &'static str,
    /// How to compile LLVM IR for it, if its backend can load the result.
    pub llvm: Option<LlvmTarget>,
}

/// LLVM's names for a family of accelerators.
#[derive(Debug)]
pub(crate) struct LlvmTarget {
    /// The code generator, as in `LLVMInitializeNAMETarget`.
    pub code_generator: &'static str,
    /// The number of the calling convention that marks a function as a kernel.
    pub kernel_convention: u32,
}

impl Family {
    /// A family that is programmed in C, has 64-bit pointers, and whose models run only their own code.
    pub const fn new(triple: &'static str, model_name: fn(u32) -> String) -> Self {
        Self {
            triple,
            default_language: Language::C,
            pointer_size: 8,
            model_name,
            runs_code_for: |_, _| false,
            c_flags: &[],
            packages: "clang and lld",
            llvm: None,
        }
    }
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        self.triple == other.triple
    }
}

impl Eq for Family {}

impl Arch {
    pub const HOST: Self = if cfg!(target_arch = "x86_64") { Self::X86_64 } else { Self::Aarch64 };

    /// The target triple that GNU tools and clang know.
    pub fn triple(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64-linux-gnu",
            Self::Aarch64 => "aarch64-linux-gnu",
            Self::Accelerator(family, _) => family.triple,
        }
    }

    /// Every optional extension that libtgrt knows for this instruction set.
    pub fn features(self) -> &'static [Feature] {
        match self {
            Self::X86_64 => X86_64,
            Self::Aarch64 => AARCH64,
            Self::Accelerator(..) => &[],
        }
    }

    /// The accelerator's family, or `None` for a CPU.
    pub fn family(self) -> Option<&'static Family> {
        match self {
            Self::X86_64 | Self::Aarch64 => None,
            Self::Accelerator(family, _) => Some(family),
        }
    }

    /// The model number, if this is an accelerator of `family`.
    pub fn model_in(self, family: &Family) -> Option<u32> {
        match self {
            Self::Accelerator(own, model) if own == family => Some(model),
            _ => None,
        }
    }

    /// The language of source that does not state one.
    pub fn default_language(self) -> Language {
        self.family().map_or(Language::C, |family| family.default_language)
    }

    /// The size of a pointer, in bytes.
    pub fn pointer_size(self) -> u64 {
        self.family().map_or(8, |family| family.pointer_size)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::X86_64 => f.write_str("x86-64"),
            Self::Aarch64 => f.write_str("aarch64"),
            Self::Accelerator(family, model) => f.write_str(&(family.model_name)(model)),
        }
    }
}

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
    /// Whether to also tune for this machine's CPU model.
    native: bool,
}

impl Target {
    /// This machine's processor, with every feature that it has.
    pub fn native() -> Self {
        let all = Self { arch: Arch::HOST, features: u64::MAX, native: true };
        all.keeping(|feature| (feature.on_host)())
    }

    /// An accelerator, which has no optional features.
    pub(crate) fn accelerator(family: &'static Family, model: u32) -> Self {
        Self { arch: Arch::Accelerator(family, model), features: 0, native: false }
    }

    /// This target without the features that this major version of clang or LLVM does not know.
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
        let runs = arch == self.arch.to_string()
            || matches!(self.arch, Arch::Accelerator(family, model) if (family.runs_code_for)(model, arch));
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

    /// Parses the lowercase name of a CPU target. Returns `None` if the name is not a CPU's.
    pub(crate) fn parse_cpu(name: &str) -> Result<Option<Self>> {
        let mut parts = name.split('+');
        let first = |arch, count: u32| Self { arch, features: (1 << count) - 1, native: false };
        let mut target = match parts.next().unwrap_or_default().replace('_', "-").as_str() {
            "native" => Self::native(),
            "x86-64" | "x86-64-v1" | "amd64" => first(Arch::X86_64, 0),
            "x86-64-v2" => first(Arch::X86_64, 6),
            "x86-64-v3" => first(Arch::X86_64, 15),
            "x86-64-v4" => first(Arch::X86_64, 20),
            "aarch64" | "arm64" => first(Arch::Aarch64, 0),
            _ => return Ok(None),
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
        Ok(Some(target))
    }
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
        Target::parse_cpu(&name.to_lowercase()).unwrap().unwrap()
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
    fn missing_and_unknown_features_are_named() {
        let older = target("x86-64-v2");
        older.check_runs("x86-64+sse4.2").unwrap();
        let error = older.check_runs("x86-64+sse3+avx2+avx9000").unwrap_err().to_string();
        assert!(error.contains("lacks: avx2, avx9000;"), "{error}");
        assert!(older.check_runs("aarch64").unwrap_err().to_string().contains("is for aarch64"));
    }
}
