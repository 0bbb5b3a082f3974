//! NVRTC and hiprtc run in a helper process, where they cannot harm the host.

use std::fs::{self, File};
use std::process::Command;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use tgrt::ErrorKind::Compile;

use crate::processes::*;
use crate::sandbox::{assert_fails, export, listing, output_of, sandbox, tool};
use crate::tools::*;

const TARGETS: [&str; 2] = ["sm_90", "gfx1100"];

fn kernel(name: &str) -> String {
    format!("extern \"C\" __global__ void {name}() {{}}")
}

/// Source that takes hours: each level of macros repeats the one below 16 times.
pub fn endless() -> String {
    let level = |n: u32| format!("#define M{n} {}\n", format!("M{} ", n - 1).repeat(16));
    format!("#define M0\n{}M12\n", (1..=12).map(level).collect::<String>())
}

/// Waits for the process that is compiling for `host`, and returns its id.
fn busy_worker(host: Pid) -> Pid {
    let mut found = None;
    eventually(|| {
        found = children_of(host).into_iter().flat_map(children_of).next();
        found.is_some() && !listing("tmp").is_empty()
    });
    found.unwrap()
}

#[test]
fn one_helper_serves_later_compiles_and_the_host_loads_no_compiler() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13).and(use_hiprtc()));
    for target in TARGETS {
        tgrt::configure("TGRT_HELPER_IDLE", Some("60".as_ref())).unwrap();
        compile(target, &kernel("a"), &[]).unwrap();
        compile(target, &kernel("b"), &[]).unwrap();
        let kept = children();
        assert_fails(compile(target, "oops", &[]), Compile, &["oops"]);
        assert_eq!(names(&compile(target, &kernel("c"), &[]).unwrap()), ["c"]);
        assert_eq!((kept.len(), &kept, listing("tmp")), (1, &children(), vec![]));
    }
    assert!(!["libnvrtc", "libhiprtc", "comgr"].into_iter().any(is_loaded));
}

#[test]
fn a_crash_or_a_hang_is_a_compile_error_that_leaves_nothing() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13).and(use_hiprtc()));
    adopt_orphans();
    export("TGRT_HELPER_IDLE", "0");
    for target in TARGETS {
        tgrt::configure("TGRT_COMPILE_TIMEOUT", None).unwrap();
        let compiling = std::thread::spawn(move || compile(target, &endless(), &[]));
        kill_process(busy_worker(rustix::process::getpid()), Signal::KILL).unwrap();
        assert_fails(compiling.join().unwrap(), Compile, &["rtc was killed by signal 9"]);
        assert_eq!((children(), listing("tmp")), (vec![], vec![]));

        tgrt::configure("TGRT_COMPILE_TIMEOUT", Some("0.5".as_ref())).unwrap();
        assert_fails(compile(target, &endless(), &[]), Compile, &["TGRT_COMPILE_TIMEOUT"]);
        assert_eq!((children(), listing("tmp")), (vec![], vec![]));
    }
    tgrt::configure("TGRT_COMPILE_TIMEOUT", None).unwrap();
    assert_fails(compile("gfx1100", "#pragma clang __debug crash", &[]), Compile, &["signal"]);
    assert_eq!(names(&compile("gfx1100", &kernel("a"), &[]).unwrap()), ["a"]);
}

#[test]
fn a_library_that_crashes_as_it_loads_is_refused() {
    sandbox!();
    let gcc = need!(crate::sandbox::program(&["gcc"]));
    fs::write("crash.c", "__attribute__((constructor)) void f(void) { __builtin_abort(); }")
        .unwrap();
    output_of(Command::new(gcc).args(["-shared", "crash.c", "-o", "crash.so"]));
    for (target, setting) in TARGETS.into_iter().zip(["TGRT_NVRTC_LIB", "TGRT_HIPRTC_LIB"]) {
        export(setting, "./crash.so");
        assert_fails(
            compile(target, "", &[]),
            tgrt::ErrorKind::Unavailable,
            &[setting, "signal 6"],
        );
    }
}

#[test]
fn the_helper_ends_with_a_host_that_is_killed_and_leaves_no_file() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13).and(use_hiprtc()));
    adopt_orphans();
    for (file, target) in ["k.cu", "k.hip"].into_iter().zip(TARGETS) {
        fs::write(file, endless()).unwrap();
        let mut command = tool();
        command.args(["compile", file, "--target", target]).stdout(File::create("out").unwrap());
        let mut host = command.spawn().unwrap();
        busy_worker(Pid::from_child(&host));
        host.kill().and_then(|()| host.wait()).unwrap();
        // If a process is still running, this blocks until the watchdog fails the test.
        while wait(WaitOptions::empty()).is_ok() {}
        assert_eq!(listing("tmp"), [] as [std::path::PathBuf; 0]);
    }
}
