//! The spare clang, which is started ahead of need: it changes no result and does not disturb the
//! host.

use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait, waitpid};
use tgrt::ErrorKind::{Compile, InvalidArgument};

use crate::kernel::*;
use crate::processes::*;
use crate::restrictions::make_fifo;
use crate::sandbox::*;

/// Starts a test in which a spare is kept however slow the machine is.
macro_rules! with_clang {
    () => {{
        if skip_under_qemu("cannot start a thread in the fork of a threaded process") {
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

/// Evaluates `expression` in a source that is in no cache.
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

/// Compiles, and returns the spare that is left for the next compile.
#[track_caller]
fn spare() -> Pid {
    assert_eq!(evaluate_anew("", 7).unwrap(), 7);
    only_child()
}

/// Source that compiles only in the process `compiler`.
fn only_in(compiler: Pid) -> String {
    format!(
        "#if !__has_include(\"/proc/self/task/{compiler}/stat\")\n#error another process\n#endif\n"
    )
}

#[track_caller]
fn assert_next_compile_runs_in(spare: Pid) {
    assert_eq!(evaluate_anew(&only_in(spare), 1).unwrap(), 1);
}

/// Waits until `spare` has loaded its libraries and opened its first response file.
fn await_start_up(spare: Pid) {
    let target = |fd| fs::read_link(fd).ok();
    eventually(|| {
        let pipe = target(format!("/proc/{spare}/fd/4").into());
        listing(format!("/proc/{spare}/fd"))
            .into_iter()
            .filter(|fd| target(fd.clone()) == pipe)
            .count()
            == 2
    });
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
fn a_spare_gives_the_results_of_a_new_process_for_any_flags_and_target() {
    with_clang!();
    let results = |after_each: &dyn Fn()| {
        let mut opencl = flags(&["-DTWO=2"]);
        opencl.language = tgrt::Language::OpenCl;
        let twice = "kernel void k(global int *p) { p[get_global_id(0)] *= TWO; }";
        let words = ["-DWORDS=\"a 'b' \\\\ é\"", "-O1", "-mllvm", "-inline-threshold=0"];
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
    let previous = std::cell::Cell::new(spare());
    let kept = results(&|| assert_ne!(previous.replace(only_child()), only_child()));
    assert_eq!(kept.each_ref().map(Result::is_ok), [true, false, false, false, false, true, true]);
    assert_eq!(format!("{kept:?}"), fs::read_to_string("spawned").unwrap());
}

#[test]
fn every_byte_of_a_flag_reaches_the_compiler() {
    with_clang!();
    let folder = OsStr::from_bytes(b"a 'b' \"c\" \\d\t\r\n#@\xff");
    fs::create_dir(folder).unwrap();
    fs::write(Path::new(folder).join("value.h"), "#define VALUE 5").unwrap();
    let source = format!("#include <value.h>\n{}", storing("VALUE"));
    let options = flags(&["-I".as_ref(), folder]);
    assert_eq!(evaluate(only_in(spare()) + &source, &options).unwrap(), 5);
    // An empty value must not be dropped, or its option would take the next flag.
    let options = flags(&["-I".as_ref(), "".as_ref(), "-I".as_ref(), folder]);
    assert_eq!(evaluate(source, &options).unwrap(), 5);
}

#[test]
fn only_a_cache_miss_starts_a_spare_and_a_fork_has_its_own() {
    with_clang!();
    // Nothing is launched before threads are counted, since a worker may start another at any time.
    let compile = || drop(compile_for("native", storing(1), &[]).unwrap());
    let before = listing("/proc/self/fd").len();
    compile();
    let parents = only_child();
    let child = fork(|| {
        // With the spare's descriptors, the child could change the parent's next compile.
        assert_eq!(listing("/proc/self/fd").len(), before);
        compile();
        compile();
        assert_eq!(children(), []);
        assert_first_compile_keeps_nothing();
        spare();
    });
    assert_eq!(exit_status(child), Some(0));
    // The child's spare ended with the child, and was not left for this process to adopt.
    assert_eq!(only_child(), parents);
    assert_next_compile_runs_in(parents);
}

#[test]
fn a_fork_that_skips_the_fork_handlers_does_not_block_the_next_compile() {
    with_clang!();
    spare();
    // SAFETY: this is a plain fork, whose child makes only async-signal-safe calls.
    let holder =
        Pid::from_raw(unsafe { libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0) } as i32);
    let holder = holder.unwrap_or_else(|| {
        arm_watchdog();
        loop {
            // SAFETY: it only sleeps.
            unsafe { libc::pause() };
        }
    });
    assert_eq!(evaluate_anew("", 1).unwrap(), 1);
    kill_process(holder, Signal::KILL).unwrap();
    exit_status(holder);
}

#[test]
fn a_helper_takes_no_request_from_a_fork_that_has_inherited_its_socket() {
    with_clang!();
    if !crate::support::have_llvm() {
        return;
    }
    let device = tgrt::Device::open("LLVM").unwrap();
    let compile = |name| {
        device.compile(format!("define void @{name}() {{ ret void }}"), name, &Default::default())
    };
    let sockets = || {
        let is_socket = |fd: &PathBuf| fs::metadata(fd).is_ok_and(|it| it.file_type().is_socket());
        Vec::from_iter(listing("/proc/self/fd").into_iter().filter(is_socket))
    };
    set_idle("60").unwrap();
    let before = sockets();
    compile("first").unwrap();
    let helper = only_child();
    let socket = sockets().into_iter().find(|fd| !before.contains(fd)).unwrap();
    let socket = socket.file_name().unwrap().to_str().unwrap().parse().unwrap();
    // SAFETY: the byte is readable. A helper that accepted it would wait for the rest of a request.
    let child = fork(|| assert_eq!(unsafe { libc::write(socket, b"1".as_ptr().cast(), 1) }, 1));
    assert_eq!(exit_status(child), Some(0));
    eventually(|| state_of(helper) == Some('Z'));
    compile("second").unwrap();
}

#[test]
fn a_spare_sees_a_header_that_was_written_after_it_started() {
    with_clang!();
    for value in [1, 2] {
        let spare = spare();
        await_start_up(spare);
        fs::write("late.h", format!("#define VALUE {value}")).unwrap();
        assert_eq!(
            evaluate_anew(&(only_in(spare) + "#include \"late.h\""), "VALUE").unwrap(),
            value
        );
    }
}

#[test]
fn a_spare_is_not_used_after_one_of_its_libraries_has_changed() {
    with_clang!();
    let Some(gcc) = gcc() else { return };
    fs::write("empty.c", "").unwrap();
    let install = || {
        output_of(Command::new(&gcc).args(["-shared", "empty.c", "-o", "new.so"]));
        fs::rename("new.so", "library.so").unwrap();
    };
    install();
    export("LD_PRELOAD", std::path::absolute("library.so").unwrap());
    assert_next_compile_runs_in(spare());
    let outdated = only_child();
    await_start_up(outdated);
    install();
    assert_fails(evaluate_anew(&only_in(outdated), 1), Compile, &["another process"]);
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
    assert_fails(evaluate_anew(&only_in(before), 1), Compile, &["another process"]);
    assert_next_compile_runs_in(only_child());
}

#[test]
fn a_replaced_compiler_is_used_at_once_and_a_wrapper_gets_no_spare() {
    let clang = with_clang!();
    let Some(gcc) = gcc() else { return };
    let install = |mark: i32, linking: &str| {
        let source =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/robustness/kernels/wrapper.c");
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
    assert_fails(evaluate_anew("", "oops"), Compile, &["status 1", "oops"]);
    export("LD_PRELOAD", "libm.so.6");
    assert_eq!(evaluate_anew("", "PRELOAD").unwrap(), "libm.so.6".len() as i32);

    install(3, "-static");
    assert_eq!(evaluate_anew("", "MARK").unwrap(), 3);
    fs::remove_file("clang").unwrap();
    wrapper("clang", &clang, "set -- -DMARK=4 \"$@\"");
    assert_eq!(evaluate_anew("", "MARK").unwrap(), 4);
    export("TGRT_CC", &gcc);
    assert_fails(evaluate_anew("", "__clang__"), Compile, &["__clang__"]);
    assert_eq!(children(), []);

    fs::remove_file("clang").unwrap();
    std::os::unix::fs::symlink(&clang, "clang").unwrap();
    export("TGRT_CC", "./clang");
    assert_next_compile_runs_in(spare());
    install(5, "-pie");
    assert_eq!(evaluate_anew("", "MARK").unwrap(), 5);
}

#[test]
fn a_spare_that_was_killed_or_reaped_by_the_host_fails_no_compile() {
    with_clang!();
    // SAFETY: no handler is involved. Rust ignores this signal, but a C host dies of it.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    kill_process(spare(), Signal::KILL).unwrap();
    assert_eq!(evaluate_anew("", 1).unwrap(), 1);

    kill_process(only_child(), Signal::KILL).unwrap();
    while wait(WaitOptions::empty()).is_ok() {}
    assert_eq!(evaluate_anew(&" ".repeat(1 << 20), 2).unwrap(), 2);

    ignore_children();
    assert_fails(evaluate_anew("", "oops"), Compile, &["oops"]);
    assert_next_compile_runs_in(only_child());
    kill_process(only_child(), Signal::TERM).unwrap();
    eventually(|| children().is_empty());
    assert_eq!(evaluate_anew("", 3).unwrap(), 3);
}

#[test]
fn a_compile_that_hangs_blocks_no_other_and_times_out() {
    with_clang!();
    make_fifo("endless.h");
    spare();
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
    assert!((2..=4).contains(&before.len()), "{before:?}");
    tgrt::configure("TGRT_COMPILE_TIMEOUT", Some("0.2".as_ref())).unwrap();
    assert_fails(evaluate_anew("#include \"endless.h\"", 0), Compile, &["TGRT_COMPILE_TIMEOUT"]);
    assert_eq!(children().len(), before.len() - 1);
}

#[test]
fn a_spare_ends_when_idle_or_switched_off_and_leaves_no_zombie_thread_or_descriptor() {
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
fn a_spare_holds_none_of_the_hosts_descriptors_and_gets_none_of_its_signals() {
    with_clang!();
    let (reader, _writer) = rustix::pipe::pipe().unwrap();
    let inheritable = fs::read_link(format!("/proc/self/fd/{}", reader.as_raw_fd())).unwrap();
    let standard = (0..3).flat_map(|fd| fs::read_link(format!("/proc/self/fd/{fd}")));
    let hosts: Vec<_> = standard.chain([inheritable]).collect();
    rustix::process::setpgid(None, None).unwrap();
    let kept = spare();
    await_start_up(kept);
    for fd in listing(format!("/proc/{kept}/fd")) {
        assert!(!hosts.contains(&fs::read_link(&fd).unwrap()), "{fd:?}");
    }
    // SAFETY: no handler is involved.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
    rustix::process::kill_current_process_group(Signal::INT).unwrap();
    assert_next_compile_runs_in(kept);
}

#[test]
fn idle_and_busy_spares_end_with_a_killed_host_whose_fork_lives_on() {
    with_clang!();
    make_fifo("endless.h");
    for (signal, busy) in [(Signal::INT, false), (Signal::KILL, false), (Signal::KILL, true)] {
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        let host = fork(move || {
            // SAFETY: no handler is involved.
            unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
            assert_first_compile_keeps_nothing();
            spare();
            writer.write_all(&fork(std::thread::park).as_raw_pid().to_ne_bytes()).unwrap();
            if busy {
                evaluate_anew("#include \"endless.h\"", 0).unwrap();
            }
            std::thread::park();
        });
        let mut id = [0; 4];
        reader.read_exact(&mut id).unwrap();
        let hosts_fork = Pid::from_raw(i32::from_ne_bytes(id)).unwrap();
        let _header = busy.then(|| fs::OpenOptions::new().write(true).open("endless.h").unwrap());
        let spares = Vec::from_iter(children_of(host).into_iter().filter(|&id| id != hosts_fork));
        assert_eq!(spares.len(), 1 + usize::from(busy));
        kill_process(host, signal).unwrap();
        assert_eq!(exit_status(host), None);
        // A spare that still ran would block this until the watchdog fails the test.
        spares.into_iter().for_each(|spare| _ = exit_status(spare));
        kill_process(hosts_fork, Signal::KILL).unwrap();
        exit_status(hosts_fork);
        assert_eq!((children(), listing("tmp")), (vec![], vec![]));
    }
}
