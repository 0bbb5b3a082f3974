//! Runs `ctests/kernels`, which compares the kernel library with scalar references, on each form of
//! its kernels. Forms that this machine may be unable to run are only compiled.
//!
//! Most forms run a sample. `KERNELS_FULL=1` runs everything, with more compilers and on OpenCL.

#![cfg(unix)]

mod support;

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use support::opencl::{Driver, use_drivers};
use support::{Program, applies, fresh_folder, have, is_cross, report, run, skip};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

static SUITE: LazyLock<Program> = LazyLock::new(|| {
    let folder = fresh_folder("kernel-library");
    let mut options = cc::Build::new();
    options.host(env!("BUILD_HOST")).target(env!("BUILD_TARGET"));
    let compiler = options.opt_level(0).debug(false).cargo_metadata(false).get_compiler();
    // make cannot handle spaces in paths, so it runs in the folder, with a link to the checkout.
    std::os::unix::fs::symlink(ROOT, folder.join("root")).unwrap();
    let mut make = Command::new("make");
    make.current_dir(&folder).env("CC", compiler.path()).env_remove("MAKEFLAGS");
    run(make.args(["-f", "root/kernels/kernels.mk", "KERNELS_DIR=root/kernels", "KERNELS_OUT=."]));
    fs::remove_file(folder.join("root")).unwrap();
    Program::build_linked_to("kernels", &[&folder.join("libtgrt_kernels.a")])
});

fn is_full() -> bool {
    env::var("KERNELS_FULL").as_deref() == Ok("1")
}

fn passes(suite: &mut Command, device: &str) {
    // A case compiles dozens of kernels while other tests use the same cores.
    let output = run(suite.env("CASE_TIMEOUT", "600").arg(device));
    let totals = output.lines().last().unwrap_or_default();
    assert!(totals.contains(" passed, 0 failed, "), "{output}");
    report(totals);
}

/// The seed chooses one item of each list, such as the weights' type.
fn sample(seed: &str) -> Command {
    let mut suite = SUITE.command();
    if !is_full() {
        suite.env("KERNELS_SAMPLE", seed);
    }
    suite
}

#[test]
fn native() {
    passes(&mut if is_cross() { sample("0") } else { SUITE.command() }, "CPU");
}

#[test]
#[cfg(target_arch = "aarch64")]
fn neon_without_dot_products() {
    if is_full() {
        passes(SUITE.command().env("TGRT_KERNEL_TARGET", "aarch64"), "CPU");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn portable() {
    passes(sample("4").env("TGRT_KERNEL_TARGET", "x86-64"), "CPU");
}

/// Without AVX-512, this has its tiles and panels, and none of its instructions.
#[test]
#[cfg(target_arch = "x86_64")]
fn portable_with_16_lanes() {
    passes(sample("2").env("KERNELS_LANES", "16"), "CPU");
}

#[test]
fn with_gcc() {
    if is_full() && applies("gcc") && have("gcc") {
        passes(SUITE.command().env("TGRT_CC", "gcc"), "CPU");
    }
}

#[test]
fn with_zig() {
    let zig = Path::new(ROOT).join("build/tools/zig/ziglang/zig");
    if is_full() && applies("zig") {
        if !zig.exists() {
            return skip("ziglang is not installed");
        }
        passes(SUITE.command().env("TGRT_CC", zig), "CPU");
    }
}

#[test]
fn opencl_on_pocl() {
    if is_full() {
        let mut suite = SUITE.command();
        if use_drivers(&mut suite, &[Driver::Pocl]) {
            passes(&mut suite, "CL");
        }
    }
}

/// A value for every macro of every CPU kernel. The host passes the enums of
/// `tgrt_kernels_types.h` as numbers.
const MACROS: &str = "TYPE0=TYPE TYPE1=2 TYPE2=0 DEPTH=256 NORM=2 GATED=0 ACTIVATION=8 KEY_TYPE=2 \
    VALUE_TYPE=2 KEY_SIZE=40 VALUE_SIZE=40 UNPACK=0 IN_TYPE=3 OUT_TYPE=2 OTHER_TYPE=1 FUNCTION=7 \
    OPERATOR=0 PACKED=1 SCATTER=0 INDEX_TYPE=4 MASK_TYPE=2 HALVES=0 PAIRS=20";

fn compiles_cleanly(kernel: &Path, target: &str) {
    let is_product = kernel.ends_with("matmul.c") || kernel.ends_with("matvec.c");
    let mut clang = Command::new("clang-19");
    clang.args(["--target=x86_64-linux-gnu", "-ffreestanding", "-Wall", "-Wextra", "-Werror"]);
    // The assembler checks the inline assembly at any level of optimisation.
    clang.arg(if is_full() { "-O2" } else { "-O0" }).args(target.split(' '));
    let (q8_0, f16) = ("-DTYPE=6", "-DTYPE=2");
    clang.arg(if is_product { q8_0 } else { f16 });
    clang.args(MACROS.split(' ').map(|definition| format!("-D{definition}")));
    run(clang.args(["-c", "-o", "/dev/null"]).arg(kernel));
}

#[test]
fn every_kernel_compiles_without_warnings_for_avx512_and_vnni() {
    if !applies("clang-19") || !have("clang-19") {
        return;
    }
    let files = fs::read_dir(Path::new(ROOT).join("kernels/cpu")).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    for kernel in paths.filter(|path| path.extension().is_some_and(|end| end == "c")) {
        compiles_cleanly(&kernel, "-DLANES=16 -march=x86-64-v4");
        compiles_cleanly(&kernel, "-DLANES=16 -march=x86-64-v4 -mavx512vnni");
        compiles_cleanly(&kernel, "-DLANES=8 -march=x86-64-v3 -mavxvnni");
    }
}
