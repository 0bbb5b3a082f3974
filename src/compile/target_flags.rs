//! The compiler flags that select a target.

use std::ffi::OsString;
use std::path::Path;

use super::Target;
use super::target::Arch;
use super::toolchain::Toolchain;
use crate::os::System;

/// The flags that make clang write an ELF object with the conventions of the target's system.
fn system_flags(target: &Target) -> Vec<String> {
    let flags = match (target.system(), target.arch()) {
        (System::Linux, arch) => return vec![format!("--target={}", arch.triple())],
        // Kernels call the Universal C Runtime, in which `long double` is `double`.
        (System::Windows, _) => "--target=x86_64-w64-windows-gnu-elf -mlong-double-64 -D_UCRT",
        // Apple's own clang would otherwise call a stack probe.
        (System::MacOs, Arch::Aarch64) => "--target=arm64-apple-macosx11-elf -fno-stack-check",
        // Most versions cannot write ELF for this triple, so it only tells the driver where the
        // headers are. The compiler proper gets the same convention with no system, and Apple's macros.
        (System::MacOs, _) => {
            "--target=x86_64-apple-macosx11 -fno-stack-check -Xclang -triple -Xclang x86_64-unknown-unknown-elf \
             -D__APPLE__ -D__MACH__ -D__APPLE_CC__=6000 -D__ENVIRONMENT_OS_VERSION_MIN_REQUIRED__=110000 \
             -D__ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__=110000"
        }
    };
    flags.split(' ').map(String::from).collect()
}

/// The flags for `target`, except those that the user's own `flags` replace.
pub fn target_flags(toolchain: &Toolchain, target: &Target, flags: &[OsString]) -> Vec<String> {
    let given = |prefix: &str| {
        flags.iter().any(|flag| flag.as_encoded_bytes().starts_with(prefix.as_bytes()))
    };
    let (arch, mut args) = (target.arch(), Vec::new());
    let is_cpu_elsewhere = arch.family().is_none() && !target.is_linux_on_linux();
    if is_cpu_elsewhere || !toolchain.is_default_arch {
        args.extend(system_flags(target));
        let has_library = match target.system() {
            System::Linux => Path::new("/usr").join(arch.triple()).join("include").exists(),
            system => system == System::HOST,
        };
        // With no C library for the target, clang's own `<stdint.h>` still serves.
        if !given("--sysroot") && !given("-isysroot") && !has_library {
            args.push("-nostdlibinc".into());
        }
    }
    if arch == Arch::Aarch64 && toolchain.major >= if toolchain.is_clang { 12 } else { 10 } {
        // Outlined atomics exist only in a static library.
        args.push("-mno-outline-atomics".into());
    }
    if let Some(family) = arch.family() {
        args.extend(family.c_flags.iter().map(|&flag| flag.into()));
    }
    if given("-march=") || given("-mcpu=") {
        return args;
    }
    let known = match toolchain.is_clang {
        true => target.known_to_clang(toolchain.major),
        false => target.known_to_gcc(toolchain.major),
    };
    let known: Vec<_> = known.features().map(|feature| feature.name).collect();
    match arch {
        Arch::Accelerator(..) => args.push(format!("-mcpu={arch}")),
        Arch::X86_64 => {
            args.push("-march=x86-64".into());
            args.push(
                if target.is_native() && toolchain.is_default_arch {
                    "-mtune=native"
                } else {
                    "-mtune=generic"
                }
                .into(),
            );
            args.extend(known.iter().map(|name| format!("-m{name}")));
        }
        Arch::Aarch64 => {
            // gcc's intrinsics for these extensions require the architecture version that
            // introduced them.
            let newer = known
                .iter()
                .any(|name| matches!(*name, "fp16" | "dotprod" | "bf16" | "i8mm" | "sve"));
            let extensions: String = known.iter().map(|name| format!("+{name}")).collect();
            args.push(format!(
                "-march={}{extensions}",
                if newer { "armv8.2-a" } else { "armv8-a" }
            ));
        }
    }
    args
}
