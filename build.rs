//! Sets the shared library's linker options, and builds the C programs that it embeds.

use std::env;
use std::error::Error;
use std::path::Path;

/// The C code that the helper processes share.
const HELPER: &str = "src/os/linux/helper";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let system = env::var("CARGO_CFG_TARGET_OS")?;
    for option in library_options(&system) {
        println!("cargo::rustc-cdylib-link-arg={option}");
    }
    // The DSP's driver and its emulator exist only for Linux.
    println!("cargo::rustc-check-cfg=cfg(dsp_devices)");
    if system == "linux" && env::var_os("CARGO_FEATURE_DSP").is_some() {
        println!("cargo::rustc-cfg=dsp_devices");
    }
    // The tests compile C with the `cc` crate, and cargo gives these variables only to build
    // scripts.
    for name in ["HOST", "TARGET"] {
        println!("cargo::rustc-env=BUILD_{name}={}", env::var(name)?);
    }
    let target = env::var("TARGET")?;
    if system != "linux" {
        // The helpers are not ported yet, and `HelperProcess::start` fails as unsupported.
        for name in ["tgrt-llvm", "tgrt-rtc"] {
            std::fs::write(Path::new(&env::var("OUT_DIR")?).join(name), [])?;
        }
        return Ok(());
    }
    let has_feature = |name| env::var_os(format!("CARGO_FEATURE_{name}")).is_some();
    if has_feature("LLVM") {
        build("tgrt-llvm", &[HELPER, "src/backend/llvm/compiler/helper"], &[], &target)?;
    }
    if has_feature("CUDA") || has_feature("HIP") {
        build("tgrt-rtc", &[HELPER, "src/backend/gpu/compiler/helper"], &["-pthread"], &target)?;
    }
    // Compilers load this library. When libtgrt runs under an emulator, they have another target.
    println!("cargo::rerun-if-env-changed=COMPILERS_TARGET");
    let target = env::var("COMPILERS_TARGET").unwrap_or(target);
    let shared = ["-shared", "-fPIC", "-fvisibility=hidden"];
    build("tgrt-access-log", &["src/os/linux/access_log"], &shared, &target)
}

/// The linker's options for the shared library.
fn library_options(system: &str) -> &'static [&'static str] {
    match system {
        // Worker threads and fork handlers outlive `dlclose`, so their code must too.
        "linux" => &["-Wl,-soname,libtgrt.so.1", "-Wl,-z,nodelete"],
        // A program finds the library by its own run path, wherever the library is installed.
        "macos" => &["-Wl,-install_name,@rpath/libtgrt.dylib"],
        _ => &[],
    }
}

/// Compiles and links the C files of `folders` into `$OUT_DIR/name`.
fn build(name: &str, folders: &[&str], flags: &[&str], target: &str) -> Result<(), Box<dyn Error>> {
    let mut sources = Vec::new();
    for folder in folders {
        println!("cargo::rerun-if-changed={folder}");
        for entry in std::fs::read_dir(folder)? {
            sources.push(entry?.path());
        }
    }
    sources.retain(|file| file.extension() == Some("c".as_ref()));
    sources.sort();
    let mut build = cc::Build::new();
    build.std("c11").define("_GNU_SOURCE", None).includes(folders).opt_level(2).debug(false);
    let mut compiler = build.target(target).try_get_compiler()?.to_command();
    // `cc` copies AddressSanitizer from the Rust build. This code runs in other processes, and a
    // compiler that preloads a sanitized library refuses to start.
    compiler.arg("-fno-sanitize=address");
    compiler.args(sources).args(flags).args(["-s", "-ldl", "-o"]);
    compiler.arg(Path::new(&env::var_os("OUT_DIR").ok_or("OUT_DIR is unset")?).join(name));
    let status = compiler.status().map_err(|cause| format!("cannot run {compiler:?}: {cause}"))?;
    if status.success() { Ok(()) } else { Err(format!("{compiler:?} failed: {status}").into()) }
}
