//! Builds the C programs of `ctests/` against the library that cargo has just built, and runs them.

// Each test crate uses only part of this module.
#![allow(dead_code)]
#![cfg_attr(windows, allow(unused_imports))]

pub mod fastrpc;
pub mod gpu;
pub mod opencl;

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

const HOST: &str = env!("BUILD_HOST");
const TARGET: &str = env!("BUILD_TARGET");

/// A command prefix under which an invalid memory access or a leak fails the program.
pub const VALGRIND: [&str; 8] = [
    "valgrind",
    "--quiet",
    "--error-exitcode=99",
    "--smc-check=all",
    "--fair-sched=yes",
    "--leak-check=full",
    "--show-leak-kinds=definite",
    "--errors-for-leak-kinds=definite",
];

/// `ctests/probe`, which lists the devices and runs one kernel.
#[cfg(unix)]
pub static PROBE: LazyLock<Program> = LazyLock::new(|| Program::build("probe"));

/// A C program that has been built. On Windows, `scripts/test-windows.sh` builds and runs them.
pub struct Program {
    /// The executable.
    pub path: PathBuf,
    /// The program's own folder. A build empties it, and links the library into it under its
    /// soname.
    pub folder: PathBuf,
}

#[cfg(unix)]
impl Program {
    /// Builds the program in `ctests/NAME` with `ctests/build.sh`. Two tests must not build the
    /// same program, since a build empties the program's folder.
    pub fn build(name: &str) -> Self {
        Self::build_linked_to(name, &[])
    }

    /// Like [`build`](Self::build), but also links the program to the shared `libraries`.
    pub fn build_linked_to(name: &str, libraries: &[&Path]) -> Self {
        let file_name = name.replace('/', "-");
        let folder = fresh_folder(&file_name);
        let (links, origin) = match cfg!(target_os = "macos") {
            true => (&["libtgrt.dylib"][..], "@loader_path"),
            false => (&["libtgrt.so", "libtgrt.so.1"][..], "$ORIGIN"),
        };
        for link in links {
            std::os::unix::fs::symlink(library(), folder.join(link)).unwrap();
        }
        let path = folder.join(file_name);
        let mut options = cc::Build::new();
        options.host(HOST).target(TARGET).opt_level(0).debug(false).cargo_metadata(false);
        let compiler = options.get_compiler();
        let mut script = Command::new(ctests().join("build.sh"));
        script.env("CC", compiler.path()).arg(name).arg(&path).args(compiler.args());
        run(script.arg("-L").arg(&folder).arg(format!("-Wl,-rpath,{origin}")).args(libraries));
        Self { path, folder }
    }

    /// Returns a command that runs the program with a private cache and none of the user's `TGRT_`
    /// settings.
    pub fn command(&self) -> Command {
        self.command_under(&[])
    }

    /// Like [`command`](Self::command), but through a wrapper such as `taskset -c 0`.
    pub fn command_under(&self, wrapper: &[&str]) -> Command {
        let runner = runner();
        let words = wrapper.iter().copied().chain(runner.split_whitespace()).map(OsStr::new);
        let words: Vec<_> = words.chain([self.path.as_os_str()]).collect();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]);
        for (name, _) in env::vars_os() {
            // Keep the paths of vendor libraries, which the test devices need.
            if name
                .to_str()
                .is_some_and(|name| name.starts_with("TGRT_") && !name.ends_with("_LIB"))
            {
                command.env_remove(name);
            }
        }
        // Tests that need a stand-in driver set these again.
        command.env_remove("TGRT_CUDA_LIB").env_remove("TGRT_HIP_LIB");
        // An installed libtgrt on this path would be chosen over the one under test.
        let inherited = env::var_os("LD_LIBRARY_PATH");
        let search =
            [self.folder.clone()].into_iter().chain(inherited.iter().flat_map(env::split_paths));
        command.env("LD_LIBRARY_PATH", env::join_paths(search).unwrap());
        command.env("TGRT_CACHE_DIR", self.folder.join("cache")).env("TMPDIR", &self.folder);
        command
    }
}

/// The folder of the C test programs.
pub fn ctests() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("ctests")
}

/// The shared library under test, which cargo leaves beside the test's own executable.
pub fn library() -> PathBuf {
    let library =
        env::current_exe().unwrap().with_file_name(format!("{DLL_PREFIX}tgrt{DLL_SUFFIX}"));
    assert!(library.exists(), "{library:?} has not been built");
    library
}

/// Returns the path of the `tgrt` tool, and panics if it is missing or older than the library.
///
/// The tool is another package, so `cargo test` builds it but `cargo test --test NAME` does not.
/// Building it from here could replace the library while other tests are using it.
pub fn tool_path() -> PathBuf {
    let tool = library().parent().unwrap().with_file_name(format!("tgrt{EXE_SUFFIX}"));
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    assert!(
        modified(&tool) >= modified(&library()),
        "{tool:?} is missing or out of date; first run `cargo build --bin tgrt --test {}`",
        env!("CARGO_CRATE_NAME")
    );
    tool
}

/// Returns an empty folder. It is kept afterwards, so that a failed test can be rerun by hand.
pub fn fresh_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Runs `command` and returns its standard output. Panics with all of its output if it fails.
pub fn run(command: &mut Command) -> String {
    let [stdout, _] = run_for_both(command);
    stdout
}

/// Like [`run`], but returns standard output and standard error.
pub fn run_for_both(command: &mut Command) -> [String; 2] {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}\n{stdout}\n{stderr}\n{}", output.status);
    [stdout.into(), stderr.into()]
}

/// Whether the tests were cross-compiled, and so run under an emulator.
pub fn is_cross() -> bool {
    HOST != TARGET
}

/// Whether `what`, which `make setup` installs for the Linux machine that builds the tests, can be
/// used by them. Reports that the test does not apply if not.
pub fn applies(what: &str) -> bool {
    let applies = cfg!(target_os = "linux") && !is_cross();
    if !applies {
        report(&format!("does not apply: the tests use {what} only on Linux, with no emulator"));
    }
    applies
}

/// Whether the library was built with the Cargo feature for a kind of device.
pub fn have_feature(feature: &str) -> bool {
    let enabled = match feature {
        "llvm" => cfg!(feature = "llvm"),
        "cuda" => cfg!(feature = "cuda"),
        "hip" => cfg!(feature = "hip"),
        "opencl" => cfg!(feature = "opencl"),
        "dsp" => cfg!(feature = "dsp"),
        "disk" => cfg!(feature = "disk"),
        _ => panic!("there is no feature {feature}"),
    };
    if !enabled {
        report(&format!("does not apply: the feature `{feature}` is off"));
    }
    enabled
}

/// Whether `tool` is on the `PATH`. Calls [`skip`] if not.
pub fn have(tool: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).any(|folder| folder.join(tool).is_file());
    if !found {
        skip(&format!("{tool} is not installed"));
    }
    found
}

/// Whether Hexagon code can be compiled and run. Calls [`skip`] if a tool is missing.
pub fn have_hexagon() -> bool {
    applies("qemu-hexagon")
        && have_feature("dsp")
        && ["clang-19", "ld.lld-19", "qemu-hexagon"].into_iter().all(have)
}

/// Whether the system has libLLVM 15 or newer. Calls [`skip`] if not.
///
/// This does not ask libtgrt, because a bug in libtgrt's search would then look like a skip.
pub fn have_llvm() -> bool {
    if !applies("libLLVM") || !have_feature("llvm") {
        return false;
    }
    let known = run(Command::new("/sbin/ldconfig").arg("-p"));
    let versions = known.split("libLLVM").skip(1).filter_map(|rest| {
        rest.trim_start_matches(['-', '.', 's', 'o']).get(..2)?.parse::<u32>().ok()
    });
    let found = versions.max() >= Some(15);
    if !found {
        skip("libLLVM 15 or newer is not installed");
    }
    found
}

/// Reports that the current test cannot run here. With `CI=true`, the test fails instead.
pub fn skip(reason: &str) {
    assert!(env::var("CI").as_deref() != Ok("true"), "{reason}, and CI allows no skips");
    report(&format!("skipped: {reason}"));
}

/// Prints a line for the current test. It bypasses the harness, which hides `eprintln!` on success.
pub fn report(line: &str) {
    let line = format!("{}: {line}\n", std::thread::current().name().unwrap_or("test"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Returns the emulator command that cargo runs the target's programs with, or an empty string.
pub fn runner() -> String {
    // A program under Wine starts other Windows programs directly.
    if cfg!(windows) {
        return String::new();
    }
    let triple = TARGET.to_uppercase().replace(['-', '.'], "_");
    env::var(format!("CARGO_TARGET_{triple}_RUNNER")).unwrap_or_default()
}
