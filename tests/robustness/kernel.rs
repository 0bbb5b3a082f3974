//! Helpers that select a C compiler, and that compile and run a kernel which stores one `int`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use tgrt::{Arg, Binary, Buffer, CompileOptions, Device, Grid, Kernel, Result};

use crate::sandbox::{export, output_of, program};

pub const IS_X86: bool = cfg!(target_arch = "x86_64");
pub const LONG_DOUBLE_IS_DOUBLE: bool = cfg!(windows) || cfg!(target_os = "macos") && !IS_X86;
/// This machine's architecture with no optional feature.
pub const BASELINE: &str = if IS_X86 { "x86-64" } else { "aarch64" };
pub const TRIPLE: &str = if IS_X86 { "x86_64-linux-gnu" } else { "aarch64-linux-gnu" };

pub fn clang() -> Option<PathBuf> {
    program(&["clang-19", "clang-20", "clang-21", "clang-18", "clang", "zig"])
}

/// Only on Linux does gcc write the ELF objects that libtgrt loads.
pub fn gcc() -> Option<PathBuf> {
    cfg!(target_os = "linux").then(|| program(&[&format!("{TRIPLE}-gcc"), "gcc"]))?
}

/// Iterates over clang and gcc, setting `TGRT_CC` to each in turn.
pub fn each_compiler() -> impl Iterator<Item = PathBuf> {
    clang().into_iter().chain(gcc()).inspect(|path| {
        println!("with {}", path.display());
        export("TGRT_CC", path);
    })
}

/// Writes a script that runs the shell command `first` and then the compiler `real`. `first` is not
/// run when libtgrt only queries the compiler's macros.
#[cfg(unix)]
pub fn wrapper(path: impl AsRef<Path>, real: &Path, first: &str) -> PathBuf {
    crate::sandbox::script(
        path,
        &format!("case \"$*\" in *-dM*) ;; *) {first} ;; esac\nexec {real:?} \"$@\""),
    )
}

/// Sets `TGRT_CC` to a wrapper that counts compiles. [`compiles`] returns the count.
#[cfg(unix)]
pub fn count_compiles(real: &Path) {
    let count = std::path::absolute("count").unwrap();
    export("TGRT_CC", wrapper("counting-cc", real, &format!("echo >> {count:?}")));
}

pub fn compiles() -> usize {
    std::fs::read("count").map_or(0, |lines| lines.len())
}

pub fn cpu() -> Device {
    Device::open("CPU").unwrap()
}

pub fn flags(flags: &[impl AsRef<OsStr>]) -> CompileOptions {
    let mut options = CompileOptions::default();
    options.flags = flags.iter().map(|flag| flag.as_ref().into()).collect();
    options
}

pub fn compile_for(target: &str, source: impl AsRef<[u8]>, words: &[&str]) -> Result<Binary> {
    Ok(tgrt::compile(&target.parse()?, &[source.as_ref()], &flags(words))?.remove(0))
}

/// Builds a file of `kernels/` as a user's own build would, without libtgrt.
pub fn object(compiler: &Path, file: &str, flags: &[&str]) -> Vec<u8> {
    let mut command = Command::new(compiler);
    if compiler.to_string_lossy().contains("clang") {
        command.arg(format!("--target={TRIPLE}"));
    }
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/robustness/kernels").join(file);
    output_of(command.args(flags).arg("-c").arg(source).args(["-o", "object.o"]));
    std::fs::read("object.o").unwrap()
}

/// Returns the source of a kernel `k` that stores `expression`.
pub fn storing(expression: impl std::fmt::Display) -> String {
    format!("void k(int *out) {{ *out = {expression}; }}\n")
}

pub fn buffer(device: &Device, bytes: &[u8]) -> Buffer {
    let buffer = device.alloc(bytes.len(), Default::default()).unwrap();
    buffer.write(0, bytes).unwrap();
    buffer
}

pub fn contents(buffer: &Buffer) -> Vec<u8> {
    let mut bytes = vec![0; buffer.size()];
    buffer.read(0, &mut bytes).unwrap();
    bytes
}

/// Runs a kernel and returns the `int` that it stores through its first parameter. `rest` are the
/// other arguments.
pub fn answer(device: &Device, kernel: &Kernel, rest: &[Arg<'_>]) -> i32 {
    let out = buffer(device, &[0xff; 4]);
    // SAFETY: the kernel stays within its buffers, and nothing races with it.
    unsafe { device.queue().launch(kernel, &Grid::new([1]), &[&[Arg::from(&out)], rest].concat()) }
        .unwrap();
    i32::from_le_bytes(contents(&out).try_into().unwrap())
}

/// Compiles and runs the kernel `k` of `source`, and returns the `int` that it stores.
pub fn evaluate(source: impl AsRef<[u8]>, options: &CompileOptions) -> Result<i32> {
    let device = cpu();
    Ok(answer(&device, &device.compile(source, "k", options)?, &[]))
}

#[track_caller]
pub fn assert_compiles_and_runs(value: i32) {
    assert_eq!(evaluate(storing(value), &Default::default()).unwrap(), value);
}
