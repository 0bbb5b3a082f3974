//! `DSP:SIM` with kernels that crash or never end, and with a host that is killed.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Pid;
use tgrt::ErrorKind::{Cancelled, DeviceFault, OutOfMemory, Timeout, Unavailable, Unsupported};
use tgrt::{Arg, Device, Grid, HostMemory, Kernel, Result};

use crate::kernel::{answer, buffer, contents, cpu, storing};
use crate::processes::{children, eventually, state_of};
use crate::sandbox::*;
use crate::support::have_hexagon;

const ENDLESS: &str = "void k(volatile int *out) { for (;;) *out = 1; }";

fn simulator() -> Option<Device> {
    // Keep no idle compiler, so that qemu is the only child process.
    export("TGRT_HELPER_IDLE", "0");
    have_hexagon().then(|| Device::open("dsp:sim").unwrap())
}

fn compiled(device: &Device, source: impl AsRef<[u8]>) -> Kernel {
    device.compile(source, "k", &Default::default()).unwrap()
}

fn run(device: &Device, kernel: &Kernel, args: &[Arg<'_>]) -> Result<()> {
    // SAFETY: the kernel stays within its buffers, and nothing races with it.
    unsafe { device.queue().launch(kernel, &Grid::new([1]), args) }.and_then(|()| device.sync(None))
}

fn assert_a_new_device_works() {
    let device = simulator().unwrap();
    assert_eq!(answer(&device, &compiled(&device, storing(5)), &[]), 5);
}

/// Returns once the kernel is running.
fn start_endless(device: &Device) {
    let flag = buffer(device, &[0; 4]);
    // SAFETY: the kernel stays within its buffers, and nothing races with it.
    unsafe {
        device.queue().launch(&compiled(device, ENDLESS), &Grid::new([1]), &[(&flag).into()])
    }
    .unwrap();
    // SAFETY: the buffer is alive, and has four bytes.
    eventually(|| unsafe { flag.host_pointer().unwrap().read_volatile() } == 1);
}

#[test]
fn one_qemu_serves_every_launch_sleeps_when_idle_and_exits_with_its_device() {
    sandbox!();
    let Some(device) = simulator() else { return };
    assert!(device.info().unwrap().simulated && children().is_empty());
    let kernel = compiled(&device, storing(1));
    let qemu = children();
    assert_eq!(qemu.len(), 1);
    (0..100).for_each(|_| assert_eq!(answer(&device, &kernel, &[]), 1));
    assert_eq!(children(), qemu);
    eventually(|| state_of(qemu[0]) == Some('S'));
    assert_eq!(answer(&device, &kernel, &[]), 1);
    drop((kernel, device));
    eventually(|| children().is_empty());
}

#[test]
fn qemu_outlives_the_thread_that_started_it() {
    sandbox!();
    let Some(device) = simulator() else { return };
    let kernel = std::thread::scope(|scope| scope.spawn(|| compiled(&device, storing(2))).join());
    assert_eq!(answer(&device, &kernel.unwrap(), &[]), 2);
}

#[test]
fn new_code_at_an_old_address_is_what_runs() {
    sandbox!();
    let Some(device) = simulator() else { return };
    let places = [3, 4, 3].map(|value| {
        let kernel = compiled(&device, storing(format_args!("(int)k & ~0xffff | {value}")));
        let answer = answer(&device, &kernel, &[]);
        assert_eq!(answer & 0xffff, value);
        answer >> 16
    });
    assert!(places[0] == places[1] || places[1] == places[2], "{places:x?}");
}

#[test]
fn a_kernel_that_crashes_faults_its_device_alone_and_leaves_no_core_file() {
    sandbox!();
    let Some(bystander) = simulator() else { return };
    let working = compiled(&bystander, storing(6));
    let unlimited = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the struct is valid.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &unlimited) };
    for source in [
        "void k(volatile int *null) { *null = 1; }",
        "void k(int *null) { __builtin_trap(); }",
        "void k(volatile char *outer) { volatile char inner[999]; k(inner); *inner = 1; }",
    ] {
        let device = simulator().unwrap();
        assert_fails(
            run(&device, &compiled(&device, source), &[Arg::Null]),
            DeviceFault,
            &["\"k\"", "qemu"],
        );
        assert_fails(device.queue().reset(), DeviceFault, &["cannot be reset"]);
    }
    assert_eq!(answer(&bystander, &working, &[]), 6);
    assert_a_new_device_works();
    let is_core = |path: &std::path::PathBuf| path.to_string_lossy().contains("core");
    assert!(!listing(".").iter().any(is_core));
}

#[test]
fn a_crash_is_noticed_when_the_host_ignores_its_children() {
    sandbox!();
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    let Some(device) = simulator() else { return };
    let kernel = compiled(&device, "void k(volatile int *null) { *null = 1; }");
    assert_fails(run(&device, &kernel, &[Arg::Null]), DeviceFault, &["qemu"]);
}

#[test]
fn a_kernel_that_never_ends_times_out_and_is_stopped_by_closing() {
    sandbox!();
    let Some(device) = simulator() else { return };
    start_endless(&device);
    assert_fails(device.sync(Some(Duration::from_millis(10))), Timeout, &[]);
    let queue = device.queue().clone();
    drop(device);
    assert_fails(queue.sync(None), Cancelled, &["closed"]);
    eventually(|| children().is_empty());
    assert_a_new_device_works();
}

#[test]
fn qemu_dies_with_a_host_that_is_killed_in_mid_kernel() {
    sandbox!();
    let Some(device) = simulator() else { return };
    if std::env::var_os("IS_HOST_TO_KILL").is_some() {
        start_endless(&device);
        println!("\nqemu {}", children()[0]);
        return std::thread::park();
    }
    let mut host = target_command(std::env::current_exe().unwrap());
    host.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    let mut host = host.env("IS_HOST_TO_KILL", "1").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(host.stdout.take().unwrap()).lines().map(Result::unwrap);
    let qemu =
        lines.find_map(|line| Pid::from_raw(line.strip_prefix("qemu ")?.parse().ok()?)).unwrap();
    assert_eq!(state_of(qemu), Some('R'));
    host.kill().and_then(|()| host.wait()).unwrap();
    eventually(|| matches!(state_of(qemu), None | Some('Z')));
}

#[test]
fn instructions_are_counted_exactly_and_only_on_the_emulator() {
    sandbox!();
    let Some(device) = simulator() else { return };
    let kernel = compiled(&device, "void k(int n) { for (volatile int i = 0; i < n; i++) {} }");
    let count = |turns| {
        let start = device.queue().timestamp().unwrap();
        run(&device, &kernel, &[Arg::I32(turns)]).unwrap();
        device.queue().timestamp().unwrap().instructions_since(&start, None).unwrap()
    };
    let [once, again, twice, thrice] = [1000, 1000, 2000, 3000].map(count);
    assert!(once == again && twice - once == thrice - twice, "{once} {again} {twice} {thrice}");
    assert!((3000..20_000).contains(&(twice - once)), "{once} {twice}");
    let elsewhere = cpu().queue().timestamp().unwrap();
    assert_fails(elsewhere.instructions_since(&elsewhere, None), Unsupported, &["DSP:SIM"]);
}

#[test]
fn memory_is_limited_to_the_32_bit_address_space() {
    sandbox!();
    let Some(device) = simulator() else { return };
    let most = device.info().unwrap().max_buffer_size as usize;
    assert_fails(device.alloc(1 << 32, Default::default()), OutOfMemory, &[&most.to_string()]);
    let kernel = compiled(&device, "void k(char *bytes, unsigned at) { bytes[at] = 9; }");
    let huge = device.alloc(3 << 30, Default::default()).unwrap();
    assert_fails(device.alloc(1 << 30, Default::default()), OutOfMemory, &["32-bit"]);
    run(&device, &kernel, &[(&huge).into(), Arg::I32(((3u32 << 30) - 1) as i32)]).unwrap();
    assert_eq!(contents(&huge.view((3 << 30) - 2, 2).unwrap()), [0, 9]);
}

#[test]
fn a_kernel_is_refused_memory_that_the_dsp_cannot_reach() {
    sandbox!();
    let Some(device) = simulator() else { return };
    let mut word = 0u32;
    let memory = HostMemory::new(std::ptr::NonNull::from(&mut word).cast(), 4);
    // SAFETY: the word outlives the buffer.
    let wrapped = unsafe { device.wrap(memory) }.unwrap();
    let refused = run(&device, &compiled(&device, storing(1)), &[(&wrapped).into()]);
    assert_fails(refused, Unsupported, &["argument 0", "cannot reach"]);
}

#[test]
fn a_missing_or_broken_emulator_says_what_to_do() {
    sandbox!();
    let Some(device) = simulator() else { return };
    let binary = compiled(&device, storing(1)).binary().clone();
    export("TGRT_QEMU_HEXAGON", script("./broken", "echo no licence; exit 7"));
    assert_fails(simulator().unwrap().load(&binary, "k"), Unavailable, &["status 7", "no licence"]);
    export("TGRT_QEMU_HEXAGON", "");
    export("PATH", "tmp");
    assert_fails(Device::open("DSP:SIM"), Unavailable, &["qemu-user", "TGRT_QEMU_HEXAGON"]);
    assert!(!Device::list().contains(&"DSP:SIM".into()));
}
