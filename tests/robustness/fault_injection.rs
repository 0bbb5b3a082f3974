//! Runs `ctests/faults`, which fails each system call and driver call in turn. By default it tries
//! a sample of the calls, and with `FAULTS_SEED=0` all of them.

use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::support::fastrpc::use_fastrpc;
use crate::support::gpu::{Vendor, use_stand_in};
use crate::support::opencl::{Driver, use_drivers};
use crate::support::{Program, have, have_feature, have_hexagon, have_llvm, report, run};

static SWEEP: LazyLock<Program> = LazyLock::new(|| Program::build("faults"));

/// Returns a command that runs the scenarios whose names start with `group`, if `prepare` succeeds.
fn command(group: &str, prepare: impl FnOnce(&mut Command) -> bool) -> Option<Command> {
    if !cfg!(target_arch = "x86_64") {
        report("does not apply: the tracer knows only the registers of x86-64");
        return None;
    }
    let (mut command, folder) = (SWEEP.command(), SWEEP.folder.join(group.replace(':', "-")));
    fs::create_dir(&folder).unwrap();
    command.arg(folder).arg(env::var("FAULTS_SEED").unwrap_or("1".into())).arg(group);
    prepare(&mut command).then_some(command)
}

fn sweep(group: &str, prepare: impl FnOnce(&mut Command) -> bool) {
    // The driver scenarios include loading a file.
    let needs_disk = ["CUDA", "HIP", "CL", "Files"].contains(&group);
    if needs_disk && !have_feature("disk") {
        return;
    }
    if let Some(mut command) = command(group, prepare) {
        report(run(&mut command).lines().last().unwrap());
    }
}

#[test]
fn the_cpu_survives_each_failure() {
    sweep("CPU", |_| have("clang-19"));
}

#[test]
fn files_survive_each_failure_and_kill() {
    sweep("Files", |_| have("clang-19"));
}

#[test]
fn a_first_compile_survives_each_failure_and_kill() {
    sweep("Compiler", |_| have("clang-19"));
}

#[test]
fn a_cache_update_survives_each_failure_and_kill() {
    sweep("Cache", |_| have("clang-19"));
}

#[test]
fn llvm_survives_each_failure() {
    sweep("LLVM", |_| have_llvm());
}

#[test]
fn the_emulator_survives_each_failure() {
    sweep("DSP:SIM", |_| have_hexagon());
}

#[test]
fn cuda_survives_each_failure() {
    sweep("CUDA", |command| use_stand_in(command, Vendor::Cuda));
}

#[test]
fn hip_survives_each_failure() {
    sweep("HIP", |command| use_stand_in(command, Vendor::Hip));
}

#[test]
fn opencl_survives_each_failure() {
    sweep("CL", |command| use_drivers(command, &[Driver::Pocl]));
}

#[test]
fn fastrpc_survives_each_failure() {
    sweep("FastRPC", |command| use_fastrpc(command).is_some());
}

#[test]
fn each_deliberate_bug_is_caught() {
    let prepare = |command: &mut Command| {
        have_feature("disk")
            && use_stand_in(command, Vendor::Cuda)
            && use_drivers(command, &[Driver::Pocl])
    };
    let Some(mut command) = command("buggy", prepare) else { return };
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(!output.status.success(), "{printed}");
    for message in [
        "leaks descriptors: 1",
        "leaks mapped bytes",
        "leaks heap blocks",
        "leaks a child process",
        "leaks a file",
        "with no fault, tg_alloc",
        "stand-in: leak: 64 bytes",
        "driver objects: ",
    ] {
        assert!(printed.contains(message), "{message}\n{printed}");
    }
}
