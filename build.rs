//! Linker settings of the shared library, and the helpers that it carries.

use std::error::Error;
use std::path::Path;

/// The C that all helpers share.
const RESIDENT: &str = "src/os/resident";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtgrt.so.1");
    // Worker threads and fork handlers outlive `dlclose`, so their code must too.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // The tests compile C with the `cc` crate, and cargo tells only build scripts for what.
    for name in ["HOST", "TARGET"] {
        println!("cargo::rustc-env=BUILD_{name}={}", std::env::var(name).unwrap_or_default());
    }
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed={RESIDENT}");
    let resident = ["src/os/resident/follow.c", "src/os/resident/wire.c"];
    let shared = ["-shared", "-fPIC", "-fvisibility=hidden"];
    let target = std::env::var("TARGET")?;
    build_helper("tgrt-llvm", "src/backend/llvm/compiler/helper", &resident, &[], &target)?;
    build_helper("tgrt-rtc", "src/backend/gpu/compiler/helper", &resident, &["-pthread"], &target)?;
    build_helper("tgrt-clang", "src/compile/clang", &resident[..1], &shared, &target)?;
    // This one is loaded by compilers. Under an emulator, those are for another processor.
    println!("cargo::rerun-if-env-changed=COMPILERS_TARGET");
    let target = std::env::var("COMPILERS_TARGET").unwrap_or(target);
    build_helper("tgrt-accesses", "src/os/accesses", &[], &shared, &target)
}

/// Builds the C files of `folder`, and `others`.
fn build_helper(
    name: &str,
    folder: &str,
    others: &[&str],
    flags: &[&str],
    target: &str,
) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={folder}");
    let mut build = cc::Build::new();
    build.std("c11").define("_GNU_SOURCE", None).include(RESIDENT).opt_level(2).debug(false);
    let mut compiler = build.target(target).try_get_compiler()?.to_command();
    let files = std::fs::read_dir(folder)?.map(|file| Ok(file?.path()));
    let mut sources = files.collect::<std::io::Result<Vec<_>>>()?;
    sources.retain(|file| file.extension() == Some("c".as_ref()));
    sources.sort();
    compiler.args(sources).args(others).args(flags).args(["-s", "-ldl", "-o"]);
    compiler.arg(Path::new(&std::env::var_os("OUT_DIR").ok_or("OUT_DIR is unset")?).join(name));
    let status = compiler.status().map_err(|cause| format!("cannot run {compiler:?}: {cause}"))?;
    if status.success() { Ok(()) } else { Err(format!("{compiler:?} failed: {status}").into()) }
}
