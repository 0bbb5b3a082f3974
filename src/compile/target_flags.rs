//! The compiler flags that select a target.

use std::ffi::OsString;
use std::path::Path;

use super::Target;
use super::target::Arch;
use super::toolchain::Toolchain;

/// The flags for `target`, except those that the user's own `flags` replace.
pub fn target_flags(toolchain: &Toolchain, target: &Target, flags: &[OsString]) -> Vec<String> {
    let given = |prefix: &str| {
        flags.iter().any(|flag| flag.as_encoded_bytes().starts_with(prefix.as_bytes()))
    };
    let (arch, mut args) = (target.arch(), Vec::new());
    if !toolchain.is_default_arch {
        args.push(format!("--target={}", arch.triple()));
        // With no C library for the target, clang's own `<stdint.h>` still serves.
        if !given("--sysroot") && !Path::new("/usr").join(arch.triple()).join("include").exists() {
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
