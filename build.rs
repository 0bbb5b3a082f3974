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
    let llvm = ["api.c", "compile.c", "describe.c", "main.c", "wire.c"];
    build_helper("tgrt-llvm", "src/compile/llvm/helper", &llvm, &[])?;
    let shared = ["-shared", "-fPIC", "-fvisibility=hidden"];
    build_helper("tgrt-clang", "src/compile/clang", &["pages.c", "server.c"], &shared)
}

fn build_helper(
    name: &str,
    folder: &str,
    sources: &[&str],
    flags: &[&str],
) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={folder}");
    let mut build = cc::Build::new();
    build.std("c11").define("_GNU_SOURCE", None).include(RESIDENT).opt_level(2).debug(false);
    let mut compiler = build.try_get_compiler()?.to_command();
    compiler.args(sources.iter().map(|file| Path::new(folder).join(file)));
    compiler.arg(Path::new(RESIDENT).join("follow.c")).args(flags).args(["-s", "-ldl", "-o"]);
    compiler.arg(Path::new(&std::env::var_os("OUT_DIR").ok_or("OUT_DIR is unset")?).join(name));
    let status = compiler.status().map_err(|cause| format!("cannot run {compiler:?}: {cause}"))?;
    if status.success() { Ok(()) } else { Err(format!("{compiler:?} failed: {status}").into()) }
}
