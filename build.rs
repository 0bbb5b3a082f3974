//! Sets the shared library's linker options, and builds the C programs that it embeds.

use std::env;
use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The stack size of a helper process on Windows. Compilers recurse as deep as the source nests.
const WINDOWS_STACK: usize = 64 << 20;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let system = env::var("CARGO_CFG_TARGET_OS")?;
    for option in library_options(&system) {
        println!("cargo::rustc-cdylib-link-arg={option}");
    }
    if system == "linux" && env::var("CARGO_CFG_TARGET_ARCH")? == "aarch64" {
        let source = "src/os/linux/hide_symbols.c";
        println!("cargo::rerun-if-changed={source}");
        for object in cc::Build::new().file(source).try_compile_intermediates()? {
            println!("cargo::rustc-cdylib-link-arg={}", object.display());
        }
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
    let has_feature = |name| env::var_os(format!("CARGO_FEATURE_{name}")).is_some();
    let helper = |name, folder| {
        let own = format!("src/os/{system}/helper");
        let mut folders = vec!["src/os/shared/helper", &own, folder];
        folders.extend((system != "windows").then_some("src/os/unix/helper"));
        build(name, &folders, &[], &target)
    };
    if has_feature("LLVM") {
        helper("tgrt-llvm", "src/backend/llvm/compiler/helper")?;
    }
    if system == "macos" {
        // NVIDIA and AMD have no compilers for macOS, so the library never starts this helper.
        return Ok(std::fs::write(output("tgrt-rtc")?, [])?);
    }
    if has_feature("CUDA") || has_feature("HIP") {
        helper("tgrt-rtc", "src/backend/gpu/compiler/helper")?;
    }
    if system == "windows" {
        return Ok(());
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
        "macos" => &[
            "-Wl,-install_name,@rpath/libtgrt.1.dylib",
            "-Wl,-compatibility_version,1.0.0",
            "-Wl,-current_version,1.0.0",
            "-Wl,-headerpad_max_install_names",
        ],
        _ => &[],
    }
}

fn output(name: &str) -> Result<PathBuf, Box<dyn Error>> {
    Ok(Path::new(&env::var_os("OUT_DIR").ok_or("OUT_DIR is unset")?).join(name))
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
    build.std("c11").define("_GNU_SOURCE", None).opt_level(2).debug(false).static_crt(true);
    let tool = build.includes(folders).target(target).try_get_compiler()?;
    let mut compiler = tool.to_command();
    // Compilers for Windows add an extension to a name that has none.
    let made = output(name)?.with_extension("exe");
    compiler.args(sources).args(flags);
    if tool.is_like_msvc() {
        compiler.arg(OsString::from_iter(["/Fe".as_ref(), made.as_os_str()]));
        compiler.arg(OsString::from_iter(["/Fo".as_ref(), output("")?.as_os_str()]));
        compiler.args(["/link", &format!("/STACK:{WINDOWS_STACK}")]);
    } else {
        compiler.args(program_options(target)).arg("-o").arg(&made);
    }
    let status = compiler.status().map_err(|cause| format!("cannot run {compiler:?}: {cause}"))?;
    if !status.success() {
        return Err(format!("{compiler:?} failed: {status}").into());
    }
    Ok(std::fs::rename(made, output(name)?)?)
}

/// The options with which gcc or clang links an embedded program.
fn program_options(target: &str) -> Vec<String> {
    let stack = format!("-Wl,--stack,{WINDOWS_STACK}");
    let options: &[&str] = if target.contains("windows") {
        &["-s", "-static", "-municode", "-Wl,--no-insert-timestamp", &stack]
    } else if target.contains("apple") {
        // The linker signs the program, which arm64 requires. Stripping it later would undo that.
        &[]
    } else {
        // `cc` copies AddressSanitizer from the Rust build. This code runs in other processes, and
        // a compiler that preloads a sanitized library refuses to start.
        &["-fno-sanitize=address", "-s", "-pthread", "-ldl"]
    };
    options.iter().map(ToString::to_string).collect()
}
