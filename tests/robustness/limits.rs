//! Checks that exceeding a documented limit is refused. Other limits are tested with their topics.

use tgrt::ErrorKind::{InvalidArgument, OutOfMemory};
use tgrt::{Arg, CompileOptions, Device, Grid, Kernel, Signal};

use crate::kernel::cpu;
use crate::sandbox::*;

/// A kernel that takes `count` integers and does nothing.
fn taking(device: &Device, count: usize) -> Kernel {
    let parameters: Vec<_> = (0..count).map(|index| format!("int p{index}")).collect();
    let source = format!("void take({}) {{}}", parameters.join(", "));
    device.compile(source, "take", &CompileOptions::default()).unwrap()
}

#[test]
fn a_grid_has_up_to_2_to_the_62_groups() {
    sandbox!();
    let device = cpu();
    // A recorder checks a launch, and does not run it.
    let (kernel, mut recorder) = (taking(&device, 1), device.record());
    let mut record = |groups| recorder.launch(&kernel, &Grid::new(groups), &[Arg::I32(0)]);
    record([1 << 30, 1 << 30, 4]).unwrap();
    assert_fails(record([1 << 30, (1 << 30) + 1, 4]), InvalidArgument, &["2^62"]);
}

#[test]
fn up_to_256_mib_of_arguments_pile_up_behind_a_wait() {
    sandbox!();
    let (device, held, args) = (cpu(), Signal::new(), [Arg::I32(0); 1024]);
    let kernel = taking(&device, args.len());
    device.queue().wait(&held, 1).unwrap();
    // SAFETY: the kernel stays within its buffers, and nothing races with it.
    let launch = || unsafe { device.queue().launch(&kernel, &Grid::default(), &args) };
    // Each argument takes a word, and the registers that a call does not use take a few more.
    let most = (256 << 20) / (8 * args.len());
    // A worker may take the first launches together with the wait, and those do not count. Only
    // Windows has no unused registers to make up for them.
    let highest = if cfg!(windows) { most * 101 / 100 } else { most };
    let accepted = (0..=highest).take_while(|_| launch().is_ok()).count();
    assert!((most * 98 / 100..=highest).contains(&accepted), "{accepted}");
    assert_fails(launch(), OutOfMemory, &["256 MiB"]);
    held.set(1);
    device.sync(None).unwrap();
    launch().unwrap();
}

#[test]
fn a_graph_has_up_to_65536_parameters() {
    let device = cpu();
    let mut recorder = device.record();
    assert_fails(recorder.range(65536, 0..=1), InvalidArgument, &["below 65536"]);
    assert_fails(recorder.buffer(65536, 4), InvalidArgument, &["below 65536"]);
    recorder.range(65535, 0..=1).unwrap();
    // SAFETY: the graph stays within its buffers, and nothing races with it.
    unsafe { device.queue().replay(&recorder.finish(), &vec![Arg::I32(1); 65536]) }.unwrap();
}

#[cfg(feature = "disk")]
#[test]
fn an_index_file_of_over_100_mb_is_refused() {
    sandbox!();
    std::fs::write("index.json", r#"{"weight_map": {}}"#).unwrap();
    let file = std::fs::File::options().write(true).open("index.json").unwrap();
    file.set_len(100_000_001).unwrap();
    assert_fails(tgrt::Tensors::open("index.json"), InvalidArgument, &["100 MB"]);
}
