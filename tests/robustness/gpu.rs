//! Runs the C tests of `ctests/gpu` over the stand-in drivers, and tests missing or incomplete
//! drivers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::gpu::{Vendor, installed, run_strictly, use_stand_in};
use crate::support::opencl::use_drivers;
use crate::support::{PROBE, Program, fresh_folder, have, report, run, run_for_both};

static CASES: LazyLock<Program> = LazyLock::new(|| Program::build("gpu"));

const STORE_7: &str = r#"extern "C" __global__ void k(int *out) { *out = 7; }"#;

/// Calls `test` for each vendor that is installed, with `program` ready to use its stand-in.
fn for_each_vendor(program: &LazyLock<Program>, test: impl Fn(Vendor, &mut Command)) {
    for vendor in [Vendor::Cuda, Vendor::Hip] {
        let mut command = program.command();
        if use_stand_in(&mut command, vendor) {
            test(vendor, command.env("TGRT_SIM_MEMORY", "64M").arg(vendor.device()));
        }
    }
}

/// Runs the cases that `filter` names, of which there must be `count`.
fn passes(cases: &mut Command, filter: &str, count: usize) {
    let output = run_strictly(cases.arg(filter));
    assert!(output.ends_with(&format!("\n{count} passed, 0 failed, 0 skipped\n")), "{output}");
}

fn script(path: &str) -> Command {
    Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(path))
}

/// A copy of the vendor's stand-in that lacks `symbol`.
fn without(vendor: Vendor, symbol: &str) -> PathBuf {
    let copy = fresh_folder(&format!("without-{symbol}")).join("driver.so");
    let library = installed(vendor.setting()).unwrap();
    run(script("sim/hide-symbol.sh").arg(library).arg(symbol).arg(&copy));
    copy
}

/// Checks that the probe reports an error containing all of `parts`, and that the CPU still works.
fn assert_reports_error(probe: &mut Command, parts: &[&str]) {
    let output = run_strictly(probe.arg(STORE_7));
    let error = output.lines().find(|line| line.starts_with("TG_ERROR_")).unwrap_or_default();
    assert!(parts.iter().all(|part| error.contains(part)), "{parts:?}\n{output}");
    assert!(output.ends_with("CPU stored 1\n"), "{output}");
}

#[test]
fn the_cases_that_can_share_a_process_pass() {
    for_each_vendor(&CASES, |vendor, cases| {
        let output = run_strictly(cases.env("TGRT_SIM_SEED", "4"));
        let totals = output.lines().last().unwrap_or_default();
        assert!(totals.contains(" passed, 0 failed, "), "{output}");
        report(&format!("{}: {totals}", vendor.device()));
    });
}

#[test]
fn peer_copies_work_without_peer_access() {
    for_each_vendor(&CASES, |_, cases| {
        passes(cases.env("TGRT_SIM_NO_PEER", "1"), "a_peer_copy", 2);
    });
}

#[test]
fn a_fault_is_permanent_for_one_device() {
    for_each_vendor(&CASES, |_, cases| passes(cases, "a_fault_is_permanent", 1));
}

#[test]
fn unpinning_that_waits_for_the_device_does_not_delay_a_copy() {
    for_each_vendor(&CASES, |_, cases| {
        passes(cases.env("TGRT_SIM_FREE_WAITS", "1"), "unpinning_that_waits", 1);
    });
}

#[test]
fn exported_memory_outlasts_the_work_of_its_consumer() {
    for_each_vendor(&CASES, |_, cases| {
        passes(cases.env("TGRT_SIM_DELAY_US", "60000000"), "exported_memory", 4);
    });
}

#[test]
fn the_hip_runtime_that_the_process_has_loaded_is_the_one_used() {
    let Some(runtime) = installed("TGRT_HIP_LIB") else { return };
    // If the loaded copy were ignored, the search would find this second copy, which lacks a
    // function.
    let (folder, mut probe) = (fresh_folder("two-runtimes"), PROBE.command());
    let bundled = folder.join("libamdhip64-1a2b3c.so");
    fs::copy(runtime, &bundled).unwrap();
    fs::copy(without(Vendor::Hip, "hipInit"), folder.join("libamdhip64.so.7")).unwrap();
    let libraries = probe.get_envs().find(|&(name, _)| name == "LD_LIBRARY_PATH");
    let usual = std::env::split_paths(libraries.and_then(|(_, it)| it).unwrap_or_default());
    let libraries = std::env::join_paths(usual.chain([folder])).unwrap();
    probe.env_remove("TGRT_HIP_LIB").env("LD_LIBRARY_PATH", libraries);
    probe.args(["CPU", "void k(int *out) { *out = 7; }"]);
    let lists_hip = |probe: &mut Command| run(probe).lines().any(|line| line.starts_with("HIP "));
    assert!(!lists_hip(&mut probe));
    assert!(lists_hip(probe.env("LD_PRELOAD", bundled)));
}

#[test]
fn a_driver_that_has_shut_down_is_not_called() {
    for_each_vendor(&CASES, |_, cases| {
        let [output, errors] = run_for_both(cases.arg("after_the_exit_handlers"));
        assert!(output.ends_with("late read: TG_ERROR_UNAVAILABLE\n"), "{output}");
        assert!(!errors.contains("violation"), "{errors}");
    });
}

#[test]
fn each_status_that_ends_a_context_is_a_fault() {
    for code in ["220", "226", "721", "810", "911"] {
        let mut probe = PROBE.command();
        if use_stand_in(&mut probe, Vendor::Cuda) {
            probe.env("TGRT_SIM_FAIL", format!("cuMemAlloc_v2:{code}")).arg("CUDA");
            assert_reports_error(&mut probe, &["TG_ERROR_DEVICE_FAULT", code]);
        }
    }
}

#[test]
fn nvrtc_is_chosen_to_suit_the_driver() {
    let [mut chosen, mut searching] = [PROBE.command(), PROBE.command()];
    if !use_stand_in(&mut chosen, Vendor::Cuda) || !use_stand_in(&mut searching, Vendor::Cuda) {
        return;
    }
    chosen.env("TGRT_SIM_CUDA_VERSION", "12090").arg("CUDA");
    assert_reports_error(&mut chosen, &["TG_ERROR_UNSUPPORTED", "UNSUPPORTED_PTX_VERSION"]);
    // The virtual environment has NVRTC 12.9, and NVRTC 13, which would otherwise be preferred.
    let both = Path::new(env!("CARGO_MANIFEST_DIR")).join("build/tools/venv");
    searching.env_remove("TGRT_NVRTC_LIB").env("VIRTUAL_ENV", both);
    let output =
        run_strictly(searching.env("TGRT_SIM_CUDA_VERSION", "12090").args(["CUDA", STORE_7]));
    assert!(output.contains("CUDA stored 7\n"), "{output}");
}

#[test]
fn a_warm_launch_allocates_nothing() {
    for_each_vendor(&CASES, |_, cases| {
        passes(cases.env("TGRT_SIM_NULL", "1"), "allocates_nothing", 1);
    });
}

#[test]
fn graphs_replay_on_a_driver_that_lacks_a_graph_function() {
    for_each_vendor(&CASES, |vendor, cases| {
        let symbol = format!("{}GraphExecKernelNodeSetParams", vendor.pick("cu", "hip"));
        passes(cases.env(vendor.setting(), without(vendor, &symbol)), "without_driver_graphs", 1);
    });
}

#[test]
fn graphs_replay_on_a_driver_that_refuses_to_make_them() {
    for_each_vendor(&CASES, |vendor, cases| {
        let failure = format!("{}GraphInstantiateWithFlags:801", vendor.pick("cu", "hip"));
        passes(cases.env("TGRT_SIM_FAIL", failure), "without_driver_graphs", 1);
    });
}

#[test]
fn a_missing_function_is_named() {
    for_each_vendor(&PROBE, |vendor, probe| {
        let symbol = vendor.pick("cuStreamWaitEvent", "hipStreamWaitEvent");
        probe.env(vendor.setting(), without(vendor, symbol));
        assert_reports_error(probe, &["TG_ERROR_UNAVAILABLE", symbol, "newer"]);
    });
}

#[test]
fn an_unknown_status_is_reported_with_its_call_and_number() {
    for_each_vendor(&PROBE, |vendor, probe| {
        let function = vendor.pick("cuMemAlloc_v2", "hipMalloc");
        probe.env("TGRT_SIM_FAIL", format!("{function}:31337"));
        assert_reports_error(probe, &["TG_ERROR_INTERNAL", function, "31337"]);
    });
}

#[test]
fn with_no_driver_the_error_says_how_to_get_one() {
    for vendor in [Vendor::Cuda, Vendor::Hip] {
        let (mut probe, absent) = (PROBE.command(), PROBE.folder.join("absent.so"));
        probe.env(vendor.setting(), absent).arg(vendor.device());
        let parts = ["TG_ERROR_UNAVAILABLE", "absent.so", "install", vendor.setting()];
        assert_reports_error(&mut probe, &parts);
    }
}

#[test]
fn the_real_hip_runtime_with_no_gpu_is_unavailable() {
    let Some(library) = installed("TGRT_HIP_REAL_LIB") else { return };
    let mut probe = PROBE.command();
    // This hides any GPU that the machine does have.
    probe.env("TGRT_HIP_LIB", library).env("HIP_VISIBLE_DEVICES", "-1").arg("HIP");
    assert_reports_error(&mut probe, &["TG_ERROR_UNAVAILABLE", "no usable GPU", "check that"]);
}

/// Makes `command` see both stand-ins and no other GPU.
fn use_only_stand_ins(command: &mut Command) -> bool {
    use_stand_in(command, Vendor::Cuda)
        && use_stand_in(command, Vendor::Hip)
        && use_drivers(command, &[])
}

#[test]
fn auto_never_picks_a_stand_in() {
    let mut probe = PROBE.command();
    if use_only_stand_ins(&mut probe) {
        let output = run_strictly(probe.args(["AUTO", "void k(int *out) { *out = 7; }"]));
        let simulated = output.lines().filter(|line| line.ends_with(", simulated"));
        let names: Vec<_> = simulated.flat_map(|line| line.split(' ').next()).collect();
        let emulator = (cfg!(feature = "dsp") && have("qemu-hexagon")).then_some("DSP:SIM");
        let expected: Vec<_> =
            ["CUDA", "CUDA:1", "HIP", "HIP:1"].into_iter().chain(emulator).collect();
        assert_eq!(names, expected);
        assert!(output.ends_with("CPU stored 7\n"), "{output}");
    }
}

#[test]
fn test_gpu_script_does_not_count_a_stand_in() {
    let mut test_gpu = script("scripts/test-gpu.sh");
    if !use_only_stand_ins(&mut test_gpu) {
        return;
    }
    let lister = Program::build("real_gpus");
    for name in ["bin", "lib"] {
        std::os::unix::fs::symlink(".", lister.folder.join(name)).unwrap();
    }
    let output = test_gpu.arg(&lister.folder).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(
        printed.contains("CUDA does not count") && printed.contains("HIP:1 does not count"),
        "{printed}"
    );
    assert!(!output.status.success() && printed.contains("there is no real GPU"), "{printed}");
}

#[test]
fn test_gpu_script_tries_every_gpu_and_names_what_failed() {
    let kit = fresh_folder("mock-kit");
    fs::create_dir(kit.join("bin")).unwrap();
    let run_with = |conformance| {
        let programs = [
            ("real_gpus", "echo CUDA; echo HIP"),
            ("conformance", conformance),
            ("gpu", "echo timed $1"),
        ];
        for (name, body) in programs {
            // A shell writes the script. If this process did, another test's child could inherit
            // the open file, and running the script would fail with ETXTBSY.
            let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#;
            run(Command::new("sh").args(["-c", write]).arg(kit.join("bin").join(name)).arg(body));
        }
        let output = script("scripts/test-gpu.sh").arg(&kit).output().unwrap();
        (output.status.success(), String::from_utf8(output.stdout).unwrap())
    };
    let (passed, printed) = run_with("echo '1 passed, 0 failed, 0 skipped'");
    assert!(passed && printed.contains("timed CUDA") && printed.contains("timed HIP"), "{printed}");
    let (passed, printed) = run_with("[ $1 = CUDA ] || echo '1 passed, 0 failed, 0 skipped'");
    assert!(!passed && printed.ends_with("timed HIP\nFAILED: conformance on CUDA\n"), "{printed}");
}
