//! Processors that code is compiled for: an architecture, a set of features and, for a CPU, an
//! operating system.
//!
//! The host's features are resolved here and passed to the compiler one by one. `-march=native`
//! would describe the compiler's processor, which under an emulator is not ours, and would leave
//! no exact record of what a binary needs.

use std::fmt;

use object::{Object, ObjectSection};

use super::Language;
use super::cpu_features::{AARCH64, Feature, X86_64};
use crate::error::{Result, bail, error};
use crate::os::System;

/// Each system's name, which follows a CPU's in the name of a target.
const SYSTEMS: [(System, &str); 3] =
    [(System::Linux, "linux"), (System::Windows, "windows"), (System::MacOs, "macos")];

/// The section that names an object's system. ELF has no field for Windows or macOS, so an object
/// without this section is for Linux.
pub(crate) const SYSTEM_SECTION: &str = ".tgrt.system";

/// The contents of [`SYSTEM_SECTION`] as the suffix of a target's name, such as `-windows`.
pub(crate) fn system_suffix<'a>(file: &impl Object<'a>) -> String {
    let name = file.section_by_name(SYSTEM_SECTION).and_then(|section| section.data().ok());
    name.map(|name| format!("-{}", String::from_utf8_lossy(name))).unwrap_or_default()
}

/// Splits a name such as `x86-64-v3-windows` into the processor and the system, if it has one.
fn split_system(name: &str) -> (&str, Option<System>) {
    let split = |&(system, suffix): &(System, &str)| {
        Some((name.strip_suffix(suffix)?.strip_suffix('-')?, Some(system)))
    };
    SYSTEMS.iter().find_map(split).unwrap_or((name, None))
}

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

    /// The target triple that GNU tools and clang know. A CPU's is the one for Linux.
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
/// Its name is `native`, `x86-64`, `x86-64-v2`, `x86-64-v3`, `x86-64-v4` or `aarch64`. Then
/// come `-linux`, `-windows` or `-macos` if the system is not this machine's, and any number of
/// `+feature`, as in `aarch64-macos+dotprod+fp16`. It may also be an NVIDIA GPU, such
/// as `sm_90` or `sm_90a`, or an AMD GPU, such as `gfx1100` or `gfx90a:sramecc+:xnack-`, or a
/// Hexagon DSP with 128-byte HVX, from `hexagonv65` (also plain `hexagon`) to `hexagonv73`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    arch: Arch,
    /// The system whose calling convention and C library a CPU's code uses. Unused for an accelerator.
    system: System,
    /// A bit for each of `arch.features()`.
    features: u64,
    /// Whether to also tune for this machine's CPU model.
    native: bool,
}

impl Target {
    /// The flag that gives C's `long` 64 bits on Windows, as it has on the other systems.
    pub(crate) const WIDE_LONG: &str = "-mlong64";

    /// This machine's processor, with every feature that it has.
    pub fn native() -> Self {
        let all = Self { arch: Arch::HOST, system: System::HOST, features: u64::MAX, native: true };
        all.keeping(|feature| (feature.on_host)())
    }

    /// An accelerator, which has no optional features.
    pub(crate) fn accelerator(family: &'static Family, model: u32) -> Self {
        Self {
            arch: Arch::Accelerator(family, model),
            system: System::Linux,
            features: 0,
            native: false,
        }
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

    pub(crate) fn system(&self) -> System {
        self.system
    }

    pub(crate) fn system_name(&self) -> &'static str {
        SYSTEMS.iter().find(|(system, _)| *system == self.system).map_or("", |(_, name)| name)
    }

    /// Whether both this target and this machine are Linux, so that a compiler's defaults suit it.
    pub(crate) fn is_linux_on_linux(&self) -> bool {
        self.system == System::Linux && System::HOST == System::Linux
    }

    /// A CPU's architecture and system, such as `x86-64-linux`.
    pub(crate) fn explicit_name(&self) -> String {
        format!("{}-{}", self.arch, self.system_name())
    }

    /// The architecture and the system in the name of a binary's target.
    pub(crate) fn split_name(name: &str) -> (&str, System) {
        let (arch, system) = split_system(name.split('+').next().unwrap_or_default());
        (arch, system.unwrap_or(System::Linux))
    }

    /// Respells the name of a binary's target as `reader` needs it, if the target is a CPU with Linux.
    /// Linux omits its own name, and the stored form is the one that Linux reads.
    pub(crate) fn respell(name: &str, reader: System) -> String {
        let features = name.find('+').map_or("", |start| &name[start..]);
        match (Self::split_name(name), reader) {
            ((arch @ ("x86-64" | "aarch64"), System::Linux), System::Linux) => {
                format!("{arch}{features}")
            }
            ((arch @ ("x86-64" | "aarch64"), System::Linux), _) => {
                format!("{arch}-linux{features}")
            }
            _ => name.into(),
        }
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
        let (arch, system) = Self::split_name(name);
        let runs = arch == self.arch.to_string()
            || matches!(self.arch, Arch::Accelerator(family, model) if (family.runs_code_for)(model, arch));
        if system != self.system
            && matches!(arch, "x86-64" | "aarch64")
            && self.arch.family().is_none()
        {
            bail!(
                Unsupported,
                "the binary is for {arch}-{}, but this device is {}; compile it again",
                Self { system, ..*self }.system_name(),
                self.explicit_name()
            );
        }
        if !runs || system != self.system {
            bail!(
                Unsupported,
                "the binary is for {arch}, but this device is {}; compile it again",
                self.arch
            );
        }
        let needed = name.split('+').skip(1);
        let missing: Vec<_> = needed
            .filter(|&needed| self.features().all(|feature| feature.name != needed))
            .collect();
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
        let first = |arch, count: u32| Self {
            arch,
            system: System::HOST,
            features: (1 << count) - 1,
            native: false,
        };
        let head = parts.next().unwrap_or_default().replace('_', "-");
        let (processor, system) = split_system(&head);
        let mut target = match processor {
            "native" => Self::native(),
            "x86-64" | "x86-64-v1" | "amd64" => first(Arch::X86_64, 0),
            "x86-64-v2" => first(Arch::X86_64, 6),
            "x86-64-v3" => first(Arch::X86_64, 15),
            "x86-64-v4" => first(Arch::X86_64, 20),
            "aarch64" | "arm64" => first(Arch::Aarch64, 0),
            _ => return Ok(None),
        };
        target.system = match (target.arch, system.unwrap_or(System::HOST)) {
            (Arch::Aarch64, System::Windows) if system.is_none() => System::Linux,
            (Arch::Aarch64, System::Windows) => bail!(
                InvalidArgument,
                "there is no target {name:?}, since libtgrt supports Windows only on x86-64; use x86-64-windows"
            ),
            (_, system) => system,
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

/// The name with every feature spelled out, which parses back to the same system and features.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.arch.family().is_some() || self.is_linux_on_linux() {
            true => write!(f, "{}", self.arch)?,
            false => f.write_str(&self.explicit_name())?,
        }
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
    fn code_runs_only_on_its_own_system() {
        let names =
            ["x86-64-linux", "x86-64-windows", "x86-64-macos", "aarch64-linux", "aarch64-macos"];
        for device in names {
            assert_eq!(target(&target(device).to_string()), target(device));
            for code in names {
                let stored = Target::respell(&target(code).to_string(), System::Linux);
                assert_eq!(stored, code.replace("-linux", ""));
                assert_eq!(Target::respell(&stored, System::Windows), code);
                assert_eq!(target(device).check_runs(&stored).is_ok(), device == code);
            }
        }
        assert_eq!(target("x86-64-v3").system, System::HOST);
        assert!(Target::parse_cpu("aarch64-windows").is_err());
    }

    #[test]
    fn missing_and_unknown_features_are_named() {
        let older = target("x86-64-v2-linux");
        older.check_runs("x86-64+sse4.2").unwrap();
        let error = older.check_runs("x86-64+sse3+avx2+avx9000").unwrap_err().to_string();
        assert!(error.contains("lacks: avx2, avx9000;"), "{error}");
        assert!(older.check_runs("aarch64").unwrap_err().to_string().contains("is for aarch64"));
    }
}
