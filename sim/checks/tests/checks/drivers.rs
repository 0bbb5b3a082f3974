//! Where each driver's library, sources and real header are, and how to run tools on them.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub struct Driver {
    pub name: &'static str,
    pub soname: &'static str,
    pub header: &'static str,
    include_variable: &'static str,
}

pub const CUDA: Driver = Driver {
    name: "cuda",
    soname: "libcuda.so.1",
    header: "cuda.h",
    include_variable: "TGRT_CUDA_INCLUDE",
};

pub const HIP: Driver = Driver {
    name: "hip",
    soname: "libamdhip64.so",
    header: "hip/hip_runtime_api.h",
    include_variable: "TGRT_HIP_INCLUDE",
};

impl Driver {
    /// The library that cargo built beside this test.
    pub fn library(&self) -> PathBuf {
        env::current_exe().unwrap().with_file_name(format!("libtgrt_sim_{}.so", self.name))
    }

    /// Returns a compiler command that finds the vendor's header. Reports a skip and returns `None`
    /// if the compiler or header is missing.
    pub fn compiler(&self, program: &str) -> Option<Command> {
        let folder = required_variable(self.include_variable)?;
        let mut compiler = tool(program)?;
        compiler.arg("-isystem").arg(folder).arg("-D__HIP_PLATFORM_AMD__");
        Some(compiler)
    }
}

/// A path under `sim/`.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The files in a folder under `sim/` that have this extension.
pub fn sources(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(source(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

/// An empty folder for the current test.
pub fn empty_test_folder() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test_name().replace("::", "-"));
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Returns an environment variable. Reports a skip and returns `None` if it is unset.
pub fn required_variable(name: &str) -> Option<String> {
    env::var(name).ok().or_else(|| skip(&format!("{name} is not set")))
}

/// Returns a command for `program`. Reports a skip and returns `None` if it is not installed.
pub fn tool(program: &str) -> Option<Command> {
    let installed = Command::new(program).arg("--version").output().is_ok();
    if installed { Some(Command::new(program)) } else { skip(&format!("{program} is missing")) }
}

fn skip<T>(reason: &str) -> Option<T> {
    assert!(env::var("CI").as_deref() != Ok("true"), "{reason}, and CI allows no skips");
    // The harness would hide `eprintln!`.
    let line = format!("{}: skipped: {reason}\n", test_name());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    None
}

fn test_name() -> String {
    std::thread::current().name().unwrap().into()
}

/// Runs a command that must succeed, and returns its standard output.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{command:?}: {}\n{out}{errors}", output.status);
    out.into_owned()
}
