//! A compile ends when it is cancelled, and no compiler outlives its host.

use std::ffi::c_void;
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use tgrt::ErrorKind::Cancelled;

use crate::kernel::*;
use crate::processes::*;
use crate::restrictions::make_fifo;
use crate::sandbox::*;

unsafe extern "C" {
    fn tg_compile_set_cancel_check(
        check: Option<extern "C" fn(*mut c_void) -> u32>,
        user: *mut c_void,
    ) -> i32;
}

const ENDLESS: &str = "#include \"endless.h\"";

/// Opens the FIFO `endless.h` for writing, if a compiler is waiting to read it.
fn endless_header() -> Option<File> {
    File::options().write(true).custom_flags(libc::O_NONBLOCK).open("endless.h").ok()
}

/// Waits until a compiler opens `endless.h`. The compiler blocks for as long as the result is open.
fn await_compiler() -> File {
    File::options().write(true).open("endless.h").unwrap()
}

/// Waits for all children. If one is still running, this blocks until the watchdog fails the test.
fn reap_all() {
    while wait(WaitOptions::empty()).is_ok() {}
}

#[test]
fn cancelling_stops_every_compiler_of_a_batch_and_later_compiles_work() {
    sandbox!();
    adopt_orphans();
    make_fifo("endless.h");
    export("TGRT_THREADS", "3");
    extern "C" fn once_it_hangs(held: *mut c_void) -> u32 {
        // SAFETY: it is the vector below, which nothing else uses during a compile.
        let held = unsafe { &mut *held.cast::<Vec<File>>() };
        held.extend(endless_header());
        (!held.is_empty()).into()
    }
    for _ in each_compiler() {
        // In the last batch, the calling thread finishes its own source and then waits for another
        // thread.
        for sources in [&[ENDLESS][..], &[ENDLESS; 5], &["int quick;", ENDLESS]] {
            let sources = Vec::from_iter(sources.iter().map(|source| source.as_bytes()));
            let mut held = Vec::<File>::new();
            // SAFETY: the vector outlives the check.
            let result = unsafe {
                tg_compile_set_cancel_check(Some(once_it_hangs), (&raw mut held).cast());
                let result = cpu().compile_binaries(&sources, &Default::default());
                tg_compile_set_cancel_check(None, std::ptr::null_mut());
                result
            };
            assert_fails(result, Cancelled, &["cancelled"]);
            tgrt::configure("TGRT_HELPER_IDLE", None).unwrap();
            reap_all();
        }
        assert_compiles_and_runs(1);
    }
}

#[test]
fn every_process_of_a_compiler_ends_with_the_tool() {
    sandbox!();
    adopt_orphans();
    make_fifo("endless.h");
    fs::write("k.c", ENDLESS).unwrap();
    let (Some(clang), Some(gcc)) = (clang(), gcc()) else { return };
    let nested = wrapper("cc", &gcc, "trap '' HUP INT TERM; (sleep 1000 & wait) & :");
    // `timeout` makes a process group of its own.
    let regrouped = script("limited-cc", &format!("timeout 1000 {gcc:?} \"$@\"; exit"));
    for compiler in [clang, gcc, nested, regrouped] {
        for signal in [Signal::INT, Signal::KILL] {
            let mut command = tool();
            command.args(["compile", "k.c"]).env("TGRT_CC", &compiler).process_group(0);
            // SAFETY: it only sets a disposition, which a test in the background inherits ignored.
            unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))) };
            let mut host = command.spawn().unwrap();
            let _header = await_compiler();
            kill_process_group(Pid::from_child(&host), signal).unwrap();
            assert_eq!(host.wait().unwrap().signal(), Some(signal.as_raw()));
            reap_all();
        }
    }
}

#[test]
fn a_fork_of_the_host_does_not_keep_its_compiler_alive() {
    sandbox!();
    adopt_orphans();
    make_fifo("endless.h");
    let Some(gcc) = gcc() else { return };
    export("TGRT_CC", gcc);
    let fork = |body: &dyn Fn()| {
        // SAFETY: the library is made to be used after a fork, and the child never returns.
        Pid::from_raw(unsafe { libc::fork() }).unwrap_or_else(|| {
            arm_watchdog();
            body();
            std::process::abort()
        })
    };
    let host = fork(&|| {
        std::thread::spawn(|| compile_for("native", ENDLESS, &[]));
        let _header = await_compiler();
        let holder = fork(&std::thread::park);
        fs::write("next", holder.to_string()).and_then(|()| fs::rename("next", "holder")).unwrap();
        std::thread::park();
    });
    eventually(|| fs::exists("holder").unwrap());
    let holder = Pid::from_raw(fs::read_to_string("holder").unwrap().parse().unwrap()).unwrap();
    kill_process(host, Signal::KILL).unwrap();
    eventually(|| {
        let _ = wait(WaitOptions::NOHANG);
        children() == [holder]
    });
    kill_process(holder, Signal::KILL).unwrap();
    reap_all();
}

#[test]
fn what_a_wrapper_leaves_running_ends_with_the_compile() {
    sandbox!();
    adopt_orphans();
    let Some(gcc) = gcc() else { return };
    export("TGRT_CC", wrapper("cc", &gcc, "sleep 1000 & :"));
    assert_compiles_and_runs(1);
    reap_all();
}
