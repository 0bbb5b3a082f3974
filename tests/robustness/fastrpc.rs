//! Runs the C tests of `ctests/fastrpc` over the FastRPC stand-in, and tests a machine with no DSP.

use std::path::Path;
use std::{env, fs};

use crate::support::fastrpc::use_fastrpc;
use crate::support::gpu::{installed, run_strictly};
use crate::support::{PROBE, Program, report, run_for_both};

#[test]
fn the_cases_pass_and_the_stand_in_reports_deliberate_violations() {
    let Some(stand_in) = installed("TGRT_FASTRPC_STAND_IN") else { return };
    let program = Program::build_linked_to("fastrpc", &[&stand_in]);
    let (mut cases, libraries) = (program.command(), program.folder.join("libraries"));
    fs::create_dir(&libraries).unwrap();
    if let Some(shell) = use_fastrpc(&mut cases) {
        cases.env("TGRT_DSP_PATH", env::join_paths([&libraries, &shell]).unwrap());
        let output = run_strictly(cases.arg(libraries));
        let totals = output.lines().last().unwrap_or_default();
        assert!(totals.ends_with(" passed, 0 failed, 2 skipped"), "{output}");
        report(totals);
        let [_, errors] = run_for_both(cases.arg("violations"));
        for call in ["HAP_mmap", "HAP_munmap", "HAP_power_set", "ION_IOC_FREE", "ioctl"] {
            assert!(errors.contains(&format!("stand-in: violation: {call}")), "{errors}");
        }
    }
}

#[test]
fn with_no_driver_the_dsp_is_unavailable_and_the_emulator_is_suggested() {
    if Path::new("/dev/adsprpc-smd").exists() {
        return report("does not apply: this machine has a DSP");
    }
    let output = run_strictly(PROBE.command().args(["DSP", "void k(int *out) { *out = 7; }"]));
    let error = output.lines().find(|line| line.starts_with("TG_ERROR_UNAVAILABLE"));
    assert!(error.is_some_and(|error| error.contains("DSP:SIM")), "{output}");
    assert!(output.ends_with("CPU stored 1\n"), "{output}");
}
