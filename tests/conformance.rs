//! Runs the C conformance suite on each device, and on the CPU under unusual conditions.
//!
//! `CONFORMANCE_FILTER=graph cargo test --test conformance` runs only the cases so named.

// On Windows, `scripts/test-windows.sh` runs the suite.
#![cfg(unix)]

mod support;

use std::process::Command;
use std::sync::LazyLock;

use support::fastrpc::use_fastrpc;
use support::gpu::{Vendor, run_strictly, use_stand_in};
use support::opencl::{Driver, use_drivers};
use support::{
    Program, VALGRIND, applies, have, have_feature, have_hexagon, have_llvm, is_cross, report,
};

static SUITE: LazyLock<Program> = LazyLock::new(|| Program::build("conformance"));

fn passes(suite: &mut Command, device: &str) {
    // An emulator takes minutes over millions of commands.
    if is_cross() {
        suite.env("CONFORMANCE_SMALL", "1");
    }
    let output = run_strictly(suite.arg(device).args(std::env::var_os("CONFORMANCE_FILTER")));
    // Without this, a library that called `exit(0)` would pass.
    let totals = output.lines().last().unwrap_or_default();
    assert!(totals.contains(" passed, 0 failed, "), "{output}");
    assert!(!cfg!(feature = "disk") || !output.contains("built without DISK"), "{output}");
    report(totals);
}

/// Whether `tool`, which works only on native programs, can be used.
fn have_native(tool: &str) -> bool {
    applies(tool) && have(tool)
}

#[test]
fn cpu() {
    passes(&mut SUITE.command(), "CPU");
}

#[test]
fn opencl_on_pocl() {
    let mut suite = SUITE.command();
    if use_drivers(&mut suite, &[Driver::Pocl]) {
        passes(&mut suite, "CL");
    }
}

#[test]
fn opencl_on_oclgrind_with_no_error_reported() {
    let (mut suite, log) = (SUITE.command(), SUITE.folder.join("oclgrind.log"));
    if use_drivers(&mut suite, &[Driver::Oclgrind]) {
        // Oclgrind exits with 0 even after errors, and truncates its log file for each new context.
        // So this captures standard error.
        suite.env("CONFORMANCE_SMALL", "1").stderr(std::fs::File::create(&log).unwrap());
        passes(suite.env("OCLGRIND_CHECK_API", "1").env("OCLGRIND_DATA_RACES", "1"), "CL");
        let log = std::fs::read_to_string(log).unwrap();
        // Cases that expect a compile error make clang and Oclgrind print these lines.
        let expected = [
            "error generated.",
            "OpenCL runtime error detected",
            "clBuildProgram",
            "CL_BUILD_PROGRAM_FAILURE",
        ];
        let is_unexpected = |line: &&str| {
            !line.trim().is_empty() && !expected.iter().any(|part| line.contains(part))
        };
        assert_eq!(log.lines().filter(is_unexpected).collect::<Vec<_>>(), [""; 0]);
    }
}

#[test]
fn cuda_on_the_stand_in() {
    let mut suite = SUITE.command();
    if use_stand_in(&mut suite, Vendor::Cuda) {
        passes(suite.env("TGRT_SIM_SEED", "1"), "CUDA");
    }
}

#[test]
fn second_cuda_device_on_the_stand_in_with_no_peer_access() {
    let mut suite = SUITE.command();
    if use_stand_in(&mut suite, Vendor::Cuda) {
        suite.env("TGRT_SIM_SEED", "2").env("TGRT_SIM_NO_PEER", "1");
        passes(suite.env("CONFORMANCE_SMALL", "1"), "CUDA:1");
    }
}

#[test]
fn cuda_in_opencl_c() {
    let mut suite = SUITE.command();
    if use_stand_in(&mut suite, Vendor::Cuda) && have("clang-19") {
        suite.env("CONFORMANCE_LANGUAGE", "opencl").env("TGRT_SIM_SEED", "4");
        passes(suite.env("CONFORMANCE_SMALL", "1"), "CUDA");
    }
}

#[test]
fn hip_on_the_stand_in() {
    let mut suite = SUITE.command();
    if use_stand_in(&mut suite, Vendor::Hip) {
        passes(suite.env("TGRT_SIM_SEED", "3").env("CONFORMANCE_SMALL", "1"), "HIP");
    }
}

#[test]
fn llvm() {
    if have_llvm() && have("clang-19") {
        passes(&mut SUITE.command(), "LLVM");
    }
}

#[test]
fn dsp_in_the_emulator() {
    if have_hexagon() {
        passes(&mut SUITE.command(), "DSP:SIM");
    }
}

#[test]
fn dsp_in_opencl_c() {
    if have_hexagon() {
        let mut suite = SUITE.command();
        suite.env("CONFORMANCE_LANGUAGE", "opencl");
        passes(suite.env("CONFORMANCE_SMALL", "1"), "DSP:SIM");
    }
}

#[test]
fn dsp_on_the_stand_in() {
    let mut suite = SUITE.command();
    if use_fastrpc(&mut suite).is_some() {
        passes(suite.env("CONFORMANCE_SMALL", "1"), "DSP");
    }
}

/// Runs one case with every kind of device available.
fn passes_with_all_drivers(device: &str, case: &str, (setting, value): (&str, &str)) {
    let mut suite = SUITE.command();
    if have_feature("disk")
        && have_llvm()
        && have_hexagon()
        && use_drivers(&mut suite, &[Driver::Pocl])
        && [Vendor::Cuda, Vendor::Hip].into_iter().all(|vendor| use_stand_in(&mut suite, vendor))
    {
        suite.env(setting, value).env("TGRT_SIM_SEED", "5");
        let output = run_strictly(suite.args([device, case]));
        assert!(output.ends_with("\n1 passed, 0 failed, 0 skipped\n"), "{output}");
    }
}

#[test]
fn copies_between_all_kinds_of_device() {
    passes_with_all_drivers(
        "CPU",
        "every_two_devices",
        ("CONFORMANCE_PEERS", "LLVM CL CUDA HIP DSP:SIM"),
    );
}

#[test]
fn uncached_files_are_copied_to_each_driver_with_direct_reads() {
    for device in ["CL", "CUDA", "HIP"] {
        passes_with_all_drivers(device, "staging_ring", ("CONFORMANCE_DIRECT", "1"));
    }
}

#[test]
fn cpu_in_opencl_c() {
    if cfg!(target_os = "macos") || have("clang-19") {
        let mut suite = SUITE.command();
        passes(suite.env("CONFORMANCE_LANGUAGE", "opencl").env("CONFORMANCE_SMALL", "1"), "CPU");
    }
}

#[test]
fn cpu_with_gcc() {
    if have_native("gcc") {
        passes(SUITE.command().env("TGRT_CC", "gcc"), "CPU");
    }
}

#[test]
fn cpu_with_one_thread() {
    passes(SUITE.command().env("TGRT_THREADS", "1"), "CPU");
}

#[test]
fn cpu_with_four_threads() {
    passes(SUITE.command().env("TGRT_THREADS", "4"), "CPU");
}

#[test]
#[cfg(target_os = "linux")]
fn cpu_pinned_to_one_core() {
    // Core 0 may be outside the container's set.
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let core = allowed.trim().split([',', '-']).next().unwrap();
    if have("taskset") {
        passes(&mut SUITE.command_under(&["taskset", "-c", core]), "CPU");
    }
}

#[test]
fn cpu_under_valgrind() {
    if have_native("valgrind") {
        // Listing the devices would load the vendors' drivers, which have leaks of their own.
        let mut suite = SUITE.command_under(&VALGRIND);
        suite.envs(["TGRT_CL_LIB", "TGRT_CUDA_LIB", "TGRT_HIP_LIB"].map(|name| (name, "/absent")));
        passes(suite.env("CONFORMANCE_SMALL", "1"), "CPU");
    }
}
