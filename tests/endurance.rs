//! Short runs of `make walk` and `make soak`.

// Both programs use files and bundles on every device, and measure the process through /proc.
#![cfg(all(target_os = "linux", feature = "disk"))]

mod support;

use std::process::Command;
use std::sync::LazyLock;

use support::gpu::{Vendor, run_strictly, use_stand_in};
use support::opencl::{Driver, use_drivers};
use support::{Program, VALGRIND, have, have_hexagon, have_llvm, run_for_both};

static WALK: LazyLock<Program> = LazyLock::new(|| Program::build("walk"));
static SOAK: LazyLock<Program> = LazyLock::new(|| Program::build("soak"));

/// Makes `command` use the drivers of CL, CUDA and DSP:SIM. Returns false if one is missing.
fn use_other_devices(command: &mut Command) -> bool {
    have_hexagon() && use_drivers(command, &[Driver::Pocl]) && use_stand_in(command, Vendor::Cuda)
}

fn walk(command: &mut Command) -> String {
    let output = run_strictly(command);
    assert!(output.ends_with("found nothing wrong\n"), "{output}");
    output
}

#[test]
fn a_random_walk_breaks_no_rule() {
    walk(WALK.command().args(["-n", "400000"]));
}

#[test]
fn a_random_walk_is_clean_under_valgrind() {
    if have("valgrind") {
        walk(WALK.command_under(&VALGRIND).args(["-n", "5000", "-s", "2"]));
    }
}

#[test]
fn every_function_succeeds_in_a_random_walk_over_several_kinds_of_device() {
    let mut command = WALK.command();
    if use_other_devices(&mut command) {
        let output = walk(command.args(["-n", "30000", "-s", "3", "CPU", "CL", "CUDA", "DSP:SIM"]));
        assert!(!output.contains("only refused"), "{output}");
    }
}

/// Runs the soak as `make soak` does, on every device that is installed.
fn soak(args: &[&str]) {
    let mut command = SOAK.command();
    command.args(args).arg("CPU").env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
    // With more threads, the pool might still be growing at the end.
    command.env("TGRT_THREADS", "2");
    if use_other_devices(&mut command) && use_stand_in(&mut command, Vendor::Hip) && have_llvm() {
        command.args(["LLVM", "CL", "CUDA", "HIP", "DSP:SIM"]);
    }
    let [output, errors] = run_for_both(&mut command);
    assert!(output.ends_with("found nothing wrong\n") && errors.is_empty(), "{output}\n{errors}");
}

#[test]
fn nothing_grows_in_a_short_soak() {
    soak(&["flat", "-r", "84"]);
}

#[test]
fn cost_is_linear_in_the_number_of_objects() {
    soak(&["linear"]);
}
