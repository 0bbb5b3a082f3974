//! Linker settings of the shared library, and the helper program that it carries.

use std::error::Error;
use std::path::Path;

const LLVM_HELPER: &str = "src/compile/llvm/helper";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtgrt.so.1");
    // Worker threads and fork handlers outlive `dlclose`, so their code must too.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // The tests compile C with the `cc` crate, and cargo tells only build scripts for what.
    for name in ["HOST", "TARGET"] {
        println!("cargo::rustc-env=BUILD_{name}={}", std::env::var(name).unwrap_or_default());
    }
    println!("cargo::rerun-if-changed=build.rs");
    build_llvm_helper()
}

fn build_llvm_helper() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={LLVM_HELPER}");
    let sources = ["api.c", "compile.c", "describe.c", "main.c", "wire.c"];
    let mut build = cc::Build::new();
    build.std("c11").define("_GNU_SOURCE", None).opt_level(2).debug(false);
    let mut compiler = build.try_get_compiler()?.to_command();
    compiler.args(sources.map(|file| Path::new(LLVM_HELPER).join(file))).args(["-s", "-ldl", "-o"]);
    compiler
        .arg(Path::new(&std::env::var_os("OUT_DIR").ok_or("OUT_DIR is unset")?).join("tgrt-llvm"));
    let status = compiler.status().map_err(|cause| format!("cannot run {compiler:?}: {cause}"))?;
    if status.success() { Ok(()) } else { Err(format!("{compiler:?} failed: {status}").into()) }
}
