//! A backend that the library's unit tests register, to show that one folder and one line of the
//! registry are enough for every feature of the runtime.

mod backend;

pub use backend::BACKEND;

use crate::{Arg, Binary, Buffer, Device, ErrorKind, Grid, Signal, Target};

fn contents(buffer: &Buffer) -> [u8; 4] {
    let mut bytes = [0; 4];
    buffer.read(0, &mut bytes).unwrap();
    bytes
}

#[test]
fn its_device_is_found_by_name() {
    assert_eq!(Device::open("noop").unwrap().info().unwrap().kind, "NOOP");
    assert_eq!(Device::open("NOOP:1").unwrap_err().kind(), ErrorKind::Unavailable);
}

#[test]
fn its_compiler_works_without_a_device_and_its_binaries_load_only_there() {
    let target: Target = "noop".parse().unwrap();
    let binaries = crate::compile(&target, &[b"first second"], &Default::default()).unwrap();
    let stored = Binary::from_bytes(binaries[0].as_bytes()).unwrap();
    Device::open("NOOP").unwrap().load(&stored, "second").unwrap();
    let refused = Device::open("CPU").unwrap().load(&stored, "second").unwrap_err();
    assert!(refused.to_string().contains("is for noop"), "{refused}");
}

#[test]
fn the_runtime_supplies_pooling_copies_fills_and_signals() {
    let (noop, cpu) = (Device::open("NOOP").unwrap(), Device::open("CPU").unwrap());
    drop(noop.alloc(4, Default::default()).unwrap());
    let there = noop.alloc(4, Default::default()).unwrap();
    assert_eq!(noop.pool_stats().hits, 1);

    let here = cpu.alloc(4, Default::default()).unwrap();
    let kernel = noop.compile("nothing", "nothing", &Default::default()).unwrap();
    let filled = Signal::new();
    // SAFETY: the signal orders the copy after the fill, and the kernel touches nothing.
    unsafe {
        cpu.queue().wait(&filled, 1).unwrap();
        cpu.queue().copy(&here, &there).unwrap();
        noop.queue().fill(&there, &[7]).unwrap();
        noop.queue().launch(&kernel, &Grid::new([8]), &[Arg::from(&there)]).unwrap();
        noop.queue().signal(&filled, 1).unwrap();
    }
    assert_eq!(contents(&here), [7; 4]);
}

#[test]
fn the_architecture_page_shows_this_backend() {
    let page = include_str!("../../docs/internals/architecture.md");
    assert!(page.contains(include_str!("backend.rs")));
}
