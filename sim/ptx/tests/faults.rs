//! Tests that a buggy kernel faults or reads poison, and never touches the host's memory or hangs.

mod support;

use support::{Device, snippet};
use tgrt_sim_ptx::{Fault, FaultKind};

fn run(body: &str) -> Result<Vec<u32>, Fault> {
    let device = Device::load(&snippet(body));
    let out = device.zeros(256);
    device.dynamic_shared.set(8);
    device.run("k", 2, 64, &[out]).map(|()| device.words(out))
}

fn faults(body: &str, kind: FaultKind) {
    assert_eq!(run(body).map_err(|fault| fault.kind), Err(kind), "{body}");
}

#[test]
fn every_space_checks_its_bounds_and_alignment() {
    let spaces = [
        ("global", "out", 256),
        ("shared", "dynamic", 8),
        ("local", "stack", 32),
        ("const", "table", 8),
        ("param", "output", 8),
    ];
    for (space, base, size) in spaces {
        let direct = |offset| format!("ld.{space}.u32 r, [{base}+{offset}];");
        let generic = |offset| format!("cvta.{space}.u64 x, {base}; ld.u32 r, [x+{offset}];");
        for load in [&direct as &dyn Fn(i32) -> String, &generic] {
            run(&load(size - 4)).unwrap();
            faults(&load(-4), FaultKind::IllegalAddress);
            faults(&load(2), FaultKind::MisalignedAddress);
        }
        faults(&direct(size), FaultKind::IllegalAddress);
    }
}

#[test]
fn stores_and_atomics_are_checked_too() {
    faults("st.global.u8 [out+256], r;", FaultKind::IllegalAddress);
    faults("st.shared.u32 [tile+40], r;", FaultKind::IllegalAddress);
    faults("st.param.u32 [output], r;", FaultKind::IllegalAddress);
    faults("st.u32 [table], r;", FaultKind::IllegalAddress);
    faults("red.add.u32 [0], 1;", FaultKind::IllegalAddress);
    faults("red.add.u32 [stack], 1;", FaultKind::IllegalAddress);
    faults("atom.global.add.u64 x, [out+4], 1;", FaultKind::MisalignedAddress);
}

#[test]
fn a_vector_is_checked_as_a_whole() {
    faults("st.global.v4.u32 [out+8], {r, r, r, r};", FaultKind::MisalignedAddress);
    faults("st.shared.v4.u32 [dynamic], {r, r, r, r};", FaultKind::IllegalAddress);
}

#[test]
fn fresh_memory_is_poison_whatever_ran_before() {
    let local = "ld.local.u32 r, [stack]; st.local.u32 [stack], 0;";
    let shared = "ld.shared.u32 r, [tile]; bar.sync 0; st.shared.u32 [tile], 0;";
    for body in [local, shared] {
        assert_eq!(run(body).unwrap(), [u32::MAX; 64]);
    }
}

#[test]
fn barriers_that_cannot_complete_are_a_fault() {
    faults("setp.lt.u32 p, t, 32; @p bar.sync 0; @!p bar.sync 1;", FaultKind::Deadlock);
    faults("setp.lt.u32 p, t, 5; @p bar.warp.sync -1; bar.sync 0;", FaultKind::Deadlock);
    faults("bar.sync 0, 96;", FaultKind::Deadlock);
}

#[test]
fn traps_and_invalid_control_flow_are_faults() {
    faults("trap;", FaultKind::Trap);
    faults("call forever;", FaultKind::IllegalAddress);
    faults("shape: .callprototype _ (); call out, (), shape;", FaultKind::IllegalAddress);
    faults("call forever, (t);", FaultKind::Unsupported);
    faults("list: .branchtargets next; brx.idx t, list; next:", FaultKind::Unsupported);
    faults("bar.sync 16;", FaultKind::Unsupported);
    faults("bar.warp.sync 1;", FaultKind::Unsupported);
}

#[test]
fn a_fault_says_what_happened_and_where() {
    let body = "setp.eq.u32 p, t, 9; @p st.shared.u16 [tile+3], r;";
    let line = snippet(body).lines().position(|line| line.contains(body)).unwrap() + 1;
    let text = run(body).unwrap_err().to_string();
    let end =
        format!("thread [9, 0, 0] at line {line}: misaligned 2-byte write at shared address 0x3");
    assert!(text.starts_with("kernel \"k\", block [") && text.ends_with(&end), "{text}");
}
