//! The clang that is kept between compiles: it changes no result, and the host hardly notices it.

use std::fs;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait, waitpid};
use tgrt::ErrorKind::{Compile, InvalidArgument};

use crate::faults::make_fifo;
use crate::kernel::*;
use crate::processes::*;
use crate::sandbox::*;

/// Starts a test in which a helper stays however slow the machine is.
macro_rules! with_clang {
    () => {{
        if emulator("runs a clang that cannot load our library") {
            return;
        }
        sandbox!();
        let Some(clang) = clang() else { return };
        export("TGRT_CC", &clang);
        export("TGRT_HELPER_IDLE", "60");
        adopt_orphans();
        assert_first_compile_keeps_nothing();
        clang
    }};
}

/// The answer of a source that no cache has seen.
fn evaluate_anew(prefix: &str, expression: impl std::fmt::Display) -> tgrt::Result<i32> {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let number = MADE.fetch_add(1, Ordering::Relaxed);
    let source = format!("{prefix}\n{}// {} {number}", storing(expression), getpid());
    evaluate(source, &Default::default())
}

fn assert_first_compile_keeps_nothing() {
    let before = listing("/proc/self/task");
    compile_for("native", format!("// {}", getpid()), &[]).unwrap();
    assert_eq!((children(), listing("/proc/self/task")), (vec![], before));
}

#[track_caller]
fn only_child() -> Pid {
    let found = children();
    assert_eq!(found.len(), 1, "{found:?}");
    found[0]
}

/// Compiles, and gives the helper that is left.
#[track_caller]
fn helper() -> Pid {
    assert_eq!(evaluate_anew("", 7).unwrap(), 7);
    only_child()
}

/// The fork of `helper` that waits for the next compile.
fn spare(helper: Pid) -> Pid {
    // It then has only the standard descriptors and the log of file accesses.
    let waits = |fork: &Pid| listing(format!("/proc/{fork}/fd")).len() == 4;
    let mut found = None;
    eventually(|| {
        found = children_of(helper).into_iter().find(waits);
        found.is_some()
    });
    found.unwrap()
}

fn set_idle(seconds: &str) -> tgrt::Result<()> {
    tgrt::configure("TGRT_HELPER_IDLE", Some(seconds.as_ref()))
}

/// Runs `body` in a forked child, which then calls `exit`.
fn fork(body: impl FnOnce()) -> Pid {
    // SAFETY: the library is made to be used after a fork, and the child never returns.
    Pid::from_raw(unsafe { libc::fork() }).unwrap_or_else(|| {
        arm_watchdog();
        let failed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).is_err();
        std::process::exit(failed.into())
    })
}

fn exit_status(child: Pid) -> Option<i32> {
    waitpid(Some(child), WaitOptions::empty()).unwrap().unwrap().1.exit_status()
}

#[test]
fn one_helper_serves_any_flags_and_target_with_the_results_of_a_new_process() {
    with_clang!();
    let results = |after_each: &dyn Fn()| {
        let mut opencl = flags(&["-DTWO=2"]);
        opencl.language = tgrt::Language::OpenCl;
        let twice = "kernel void k(global int *p) { p[get_global_id(0)] *= TWO; }";
        let words = ["-DWORDS=\"a 'b' \\\\ é\"", "", "-O1", "-mllvm", "-inline-threshold=0"];
        let jobs = [
            ("native", storing("sizeof WORDS"), flags(&words)),
            ("native", storing("sizeof WORDS"), flags(&[""; 0])),
            ("native", storing(1), flags(&["--no-such-flag"])),
            ("native", storing(1), flags(&["-mllvm", "-no-such-option"])),
            ("native", "#pragma clang __debug crash".into(), flags(&[""; 0])),
            ("aarch64", storing(2), flags(&["-g3"])),
            ("native", twice.into(), opencl),
        ];
        jobs.map(|(target, source, options)| {
            let made = tgrt::compile(&target.parse().unwrap(), &[source.as_bytes()], &options);
            after_each();
            // A crash goes on to print addresses.
            let start = |error: tgrt::Error| error.to_string().lines().take(3).collect::<String>();
            made.map(|binaries| binaries[0].as_bytes().to_vec()).map_err(start)
        })
    };
    export("LLVM_DISABLE_SYMBOLIZATION", "1");
    export("TGRT_CACHE_LIMIT", "0");
    set_idle("0").unwrap();
    let spawned = fork(|| {
        let made = results(&|| assert_eq!(children(), []));
        fs::write("spawned", format!("{made:?}")).unwrap();
    });
    assert_eq!(exit_status(spawned), Some(0));
    set_idle("60").unwrap();
    let first = helper();
    let kept = results(&|| assert_eq!(only_child(), first));
    assert_eq!(kept.each_ref().map(Result::is_ok), [true, false, false, false, false, true, true]);
    assert_eq!(format!("{kept:?}"), fs::read_to_string("spawned").unwrap());
}

#[test]
fn only_a_cache_miss_starts_one_and_a_fork_has_its_own() {
    with_clang!();
    // Nothing is launched before threads are counted, since a worker may start another at any time.
    let compile = || drop(compile_for("native", storing(1), &[]).unwrap());
    compile();
    let parents = only_child();
    let waiting = spare(parents);
    let child = fork(|| {
        compile();
        compile();
        assert_eq!(children(), []);
        assert_first_compile_keeps_nothing();
        helper();
    });
    assert_eq!(exit_status(child), Some(0));
    // The child's went with it, and was not left for this process to adopt.
    assert_eq!((spare(parents), helper()), (waiting, parents));
}

#[test]
fn it_takes_no_request_from_a_fork_that_has_inherited_its_socket() {
    with_clang!();
    let sockets = || {
        let is_socket = |fd: &PathBuf| fs::metadata(fd).is_ok_and(|it| it.file_type().is_socket());
        Vec::from_iter(listing("/proc/self/fd").into_iter().filter(is_socket))
    };
    let (before, kept) = (sockets(), helper());
    let socket = sockets().into_iter().find(|fd| !before.contains(fd)).unwrap();
    let socket = socket.file_name().unwrap().to_str().unwrap().parse().unwrap();
    // SAFETY: the byte is readable. It begins a request, for whose rest the helper would wait.
    let child = fork(|| assert_eq!(unsafe { libc::write(socket, b"1".as_ptr().cast(), 1) }, 1));
    assert_eq!(exit_status(child), Some(0));
    eventually(|| state_of(kept) == Some('Z'));
    assert_eq!(evaluate_anew("", 1).unwrap(), 1);
}

#[test]
fn a_change_of_folder_environment_or_limits_reaches_the_next_compile() {
    with_clang!();
    for (folder, value) in [("one", 1), ("two", 2)] {
        fs::create_dir(folder).unwrap();
        fs::write(format!("{folder}/value.h"), format!("#define VALUE {value}")).unwrap();
    }
    let value = || evaluate_anew("#include \"value.h\"", "VALUE");
    assert_fails(value(), Compile, &["value.h"]);
    for (folder, expected) in [("one", 1), ("../two", 2)] {
        std::env::set_current_dir(folder).unwrap();
        assert_eq!(value().unwrap(), expected);
    }
    std::env::set_current_dir("..").unwrap();
    for (folder, expected) in [("one", 1), ("two", 2)] {
        export("CPATH", folder);
        assert_eq!(value().unwrap(), expected);
    }
    let before = only_child();
    let limit = rustix::process::Rlimit { current: Some(99), maximum: Some(99) };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();
    assert_ne!(helper(), before);
}

#[test]
fn a_replaced_compiler_is_used_at_once_and_a_wrapper_sees_nothing_unusual() {
    let clang = with_clang!();
    let Some(gcc) = gcc() else { return };
    let install = |mark: i32, linking: &str| {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hazards/kernels/wrapper.c");
        let macros = [format!("-DMARK={mark}"), format!("-DREAL={clang:?}")];
        output_of(Command::new(&gcc).arg(source).args(macros).args([linking, "-o", "new"]));
        fs::rename("new", "clang").unwrap();
    };
    export("TGRT_CC", "./clang");
    set_env("LD_PRELOAD", None);
    for mark in [1, 2] {
        install(mark, "-pie");
        assert_eq!(evaluate_anew("", "MARK * PRELOAD").unwrap(), -mark);
    }
    let kept = only_child();
    assert_fails(evaluate_anew("", "oops"), Compile, &["status 1", "oops"]);
    assert_eq!(only_child(), kept);
    export("LD_PRELOAD", "libm.so.6");
    assert_eq!(evaluate_anew("", "PRELOAD").unwrap(), "libm.so.6".len() as i32);

    install(3, "-static");
    assert_eq!(evaluate_anew("", "MARK").unwrap(), 3);
    fs::remove_file("clang").unwrap();
    wrapper("clang", &clang, "set -- -DMARK=4 \"$@\"");
    assert_eq!(evaluate_anew("", "MARK").unwrap(), 4);
    export("TGRT_CC", gcc);
    assert_fails(evaluate_anew("", "__clang__"), Compile, &["__clang__"]);
    assert_eq!(children(), []);
}

#[test]
fn one_that_was_killed_or_reaped_by_the_host_costs_no_compile() {
    with_clang!();
    // SAFETY: no handler is involved. Rust ignores this signal, but a C host dies of it.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    kill_process(spare(helper()), Signal::KILL).unwrap();
    assert_eq!(evaluate_anew("", 1).unwrap(), 1);
    assert_eq!(children(), []);

    kill_process(helper(), Signal::KILL).unwrap();
    while wait(WaitOptions::empty()).is_ok() {}
    assert_eq!(evaluate_anew(&" ".repeat(1 << 20), 2).unwrap(), 2);

    ignore_children();
    let kept = helper();
    assert_fails(evaluate_anew("", "oops"), Compile, &["status 1", "oops"]);
    assert_eq!(helper(), kept);
    kill_process(kept, Signal::TERM).unwrap();
    eventually(|| children().is_empty());
    assert_eq!(evaluate_anew("", 3).unwrap(), 3);
}

#[test]
fn a_compile_that_hangs_holds_up_no_other_and_is_stopped_with_its_helper() {
    with_clang!();
    make_fifo("endless.h");
    let first = helper();
    std::thread::scope(|scope| {
        let slow = scope.spawn(|| evaluate_anew("#include \"endless.h\"", "LATE"));
        // This waits until the compiler has opened the other end.
        let mut header = fs::OpenOptions::new().write(true).open("endless.h").unwrap();
        let quick = (0..3).map(|n| scope.spawn(move || [n, n].map(|n| evaluate_anew("", n))));
        for (thread, n) in Vec::from_iter(quick).into_iter().zip(0..) {
            assert_eq!(thread.join().unwrap().map(Result::unwrap), [n, n]);
        }
        header.write_all(b"#define LATE 9\n").unwrap();
        drop(header);
        assert_eq!(slow.join().unwrap().unwrap(), 9);
    });
    let before = children();
    assert!(before.contains(&first) && (2..=4).contains(&before.len()), "{before:?}");
    tgrt::configure("TGRT_COMPILE_TIMEOUT", Some("0.2".as_ref())).unwrap();
    assert_fails(evaluate_anew("#include \"endless.h\"", 0), Compile, &["TGRT_COMPILE_TIMEOUT"]);
    eventually(|| children().len() == before.len() - 1);
}

#[test]
fn it_leaves_when_idle_or_switched_off_with_no_zombie_thread_or_descriptor() {
    with_clang!();
    let held = || ["fd", "task"].map(|what| listing(format!("/proc/self/{what}")).len());
    let compile = |n| compile_for("native", storing(n), &[]).unwrap();
    let before = held();
    set_idle("0.05").unwrap();
    compile(1);
    eventually(|| children().is_empty() && held() == before);

    set_idle("60").unwrap();
    compile(2);
    kill_process(only_child(), Signal::STOP).unwrap();
    set_idle("0").unwrap();
    compile(3);
    assert_eq!(children(), []);
    eventually(|| held() == before);

    tgrt::configure("TGRT_HELPER_IDLE", None).unwrap();
    export("TGRT_HELPER_IDLE", "0");
    compile(4);
    assert_eq!(children(), []);
    for bad in ["-1", "61", "nan", "soon"] {
        assert_fails(set_idle(bad), InvalidArgument, &["TGRT_HELPER_IDLE", "0 to 60"]);
    }
}

#[test]
fn it_holds_none_of_the_hosts_descriptors_and_takes_none_of_its_signals() {
    with_clang!();
    let (reader, _writer) = rustix::pipe::pipe().unwrap();
    let inheritable = fs::read_link(format!("/proc/self/fd/{}", reader.as_raw_fd())).unwrap();
    let standard = (0..3).flat_map(|fd| fs::read_link(format!("/proc/self/fd/{fd}")));
    let hosts: Vec<_> = standard.chain([inheritable]).collect();
    rustix::process::setpgid(None, None).unwrap();
    let kept = helper();
    let waiting = spare(kept);
    for fd in [kept, waiting].iter().flat_map(|process| listing(format!("/proc/{process}/fd"))) {
        assert!(!hosts.contains(&fs::read_link(&fd).unwrap()), "{fd:?}");
    }
    // SAFETY: no handler is involved.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
    rustix::process::kill_current_process_group(Signal::INT).unwrap();
    assert_eq!((spare(kept), helper()), (waiting, kept));
}

#[test]
fn it_ends_with_a_host_that_is_killed_even_if_it_is_busy_and_a_fork_holds_its_socket() {
    with_clang!();
    make_fifo("endless.h");
    for (signal, busy) in [(Signal::INT, false), (Signal::KILL, false), (Signal::KILL, true)] {
        let (mut heard, mut told) = std::io::pipe().unwrap();
        let host = fork(move || {
            // SAFETY: no handler is involved.
            unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
            assert_first_compile_keeps_nothing();
            let kept = helper();
            let family = [kept, spare(kept), fork(std::thread::park)];
            told.write_all(family.map(|id| id.as_raw_pid().to_ne_bytes()).as_flattened()).unwrap();
            if busy {
                evaluate_anew("#include \"endless.h\"", 0).unwrap();
            }
            std::thread::park();
        });
        let [kept, waiting, holder] = [(); 3].map(|()| {
            let mut id = [0; 4];
            heard.read_exact(&mut id).unwrap();
            Pid::from_raw(i32::from_ne_bytes(id)).unwrap()
        });
        let _header = busy.then(|| fs::OpenOptions::new().write(true).open("endless.h").unwrap());
        kill_process(host, signal).unwrap();
        assert_eq!([host, kept, waiting].map(exit_status), [None, Some(0), None]);
        kill_process(holder, Signal::KILL).unwrap();
        exit_status(holder);
        assert_eq!((children(), listing("tmp")), (vec![], vec![]));
    }
}
