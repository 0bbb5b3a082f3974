//! Tests of thread indices, synchronisation, and exchanging values between threads.

mod support;

use std::collections::HashSet;

use support::{Device, snippet};

/// Runs a snippet under several seeds, and compares each thread's result.
fn check(threads: u32, body: &str, reference: impl Fn(u32) -> u32) {
    let device = Device::load(&snippet(body));
    for seed in 0..4 {
        let out = device.zeros(threads as usize * 4);
        device.seed.set(seed);
        device.run("k", 1, threads, &[out]).unwrap();
        assert_eq!(device.words(out), (0..threads).map(&reference).collect::<Vec<_>>(), "{body}");
    }
}

#[test]
fn shuffles_keep_to_their_segments() {
    check(64, "shfl.sync.up.b32 r, t, 3, 0x1800, -1;", |t| if t % 8 < 3 { t } else { t - 3 });
    check(64, "shfl.sync.down.b32 r, t, 3, 0x181f, -1;", |t| if t % 8 > 4 { t } else { t + 3 });
    check(64, "shfl.sync.bfly.b32 r, t, 5, 31, -1;", |t| t ^ 5);
    check(64, "shfl.sync.idx.b32 r, t, 2, 0x101f, -1;", |t| t / 16 * 16 + 2);
    check(32, "shfl.sync.down.b32 s|p, t, 4, 31, -1; selp.u32 r, 1, 0, p;", |t| (t < 28).into());
}

#[test]
fn votes_count_the_lanes_that_exist() {
    let vote = |code| format!("setp.lt.u32 p, t, 35; {code}");
    let ballot = vote("vote.sync.ballot.b32 r, !p, -1;");
    check(40, &ballot, |t| if t < 32 { 0 } else { 0xf8 });
    check(40, &vote("vote.sync.all.pred q, p, -1; @q mov.u32 r, 1;"), |t| (t < 32).into());
    check(40, &vote("vote.sync.any.pred q, !p, -1; @q mov.u32 r, 1;"), |t| (t >= 32).into());
    check(40, &vote("vote.sync.uni.pred q, !p, -1; @q mov.u32 r, 1;"), |t| (t < 32).into());
    check(32, "setp.lt.u32 p, t, 5; @p activemask.b32 r;", |t| if t < 5 { 31 } else { 0 });
    check(32, "shr.u32 s, t, 3; match.any.sync.b32 r, s, -1;", |t| 0xff << (t / 8 * 8));
    check(32, "sub.s32 s, t, 9; redux.sync.min.s32 r, s, -1;", |_| -9i32 as u32);
}

#[test]
fn halves_of_a_warp_synchronise_under_their_own_masks() {
    let body =
        "setp.lt.u32 p, t, 16; selp.b32 s, 0xffff, 0xffff0000, p; redux.sync.add.u32 r, t, s;";
    check(32, body, |t| if t < 16 { 120 } else { 376 });
}

#[test]
fn barriers_reduce_and_do_not_wait_for_exited_threads() {
    check(100, "setp.lt.u32 p, t, 70; bar.red.popc.u32 r, 0, p;", |_| 70);
    check(100, "setp.lt.u32 p, t, 99; bar.red.and.pred q, 0, p; @!q mov.u32 r, 1;", |_| 1);
    check(100, "setp.eq.u32 p, t, 99; bar.red.or.pred q, 0, p; @q mov.u32 r, 1;", |_| 1);
    let early = "setp.ge.u32 p, t, 40; @p ret; bar.red.popc.u32 r, 0, !p;";
    check(100, early, |t| if t < 40 { 40 } else { 0 });
}

#[test]
fn a_named_barrier_pairs_a_producer_with_a_consumer() {
    let body = "mov.u32 s, %warpid; setp.eq.u32 p, s, 1; setp.eq.u32 q, s, 0;
        @p bar.warp.sync -1; @p st.shared.u32 [tile], 5; @p bar.arrive 3, 64;
        @q bar.sync 3, 64; @q ld.shared.u32 r, [tile]; bar.sync 0;";
    check(96, body, |t| if t < 32 { 5 } else { 0 });
}

#[test]
fn a_thread_can_spin_on_another_in_its_block() {
    let body = "st.shared.u32 [tile], 0; bar.sync 0;
        wait: ld.volatile.shared.u32 r, [tile]; setp.ne.u32 p, r, t; @p bra wait;
        red.shared.add.u32 [tile], 1;";
    check(8, body, |t| t);
}

#[test]
fn atomics_leave_the_right_value() {
    let cases = [
        (0, "atom.shared.inc.u32 s, [tile], 6", 20 % 7),
        (0, "atom.shared.dec.u32 s, [tile], 6", 1),
        (-5, "red.shared.max.s32 [tile], t", 19),
        (-5, "red.shared.min.u32 [tile], t", 0),
        (0, "red.shared.or.b32 [tile], t", 31),
        (3, "atom.shared.cas.b32 s, [tile], 3, 9", 9),
        (4, "atom.shared.cas.b32 s, [tile], 3, 9", 4),
        (0, "red.shared.add.f32 [tile], 0.5", 10f32.to_bits()),
        (0, "mov.b32 s, 0x40003c00; red.shared.add.noftz.f16x2 [tile], s", 0x5100_4d00),
    ];
    for (first, atomic, last) in cases {
        let start = format!("st.shared.u32 [tile], {first}; bar.sync 0;");
        check(20, &format!("{start} {atomic}; bar.sync 0; ld.shared.u32 r, [tile];"), |_| last);
    }
}

#[test]
fn indexed_branches_and_scoped_labels_find_their_targets() {
    let body = "list: .branchtargets one, two; brx.idx t, list; one: add.u32 r, r, 1; two:
        { bra over; trap; over: add.u32 r, r, 10; } { bra over; trap; over: add.u32 r, r, 100; }";
    check(2, body, |t| 111 - t);
}

#[test]
fn an_array_element_has_an_address_in_any_form() {
    check(1, "mov.u64 x, table[1]; ld.const.u32 r, [x];", |_| 8);
    check(1, "cvta.const.u64 x, table+4; ld.u32 r, [x+-4];", |_| 7);
    // Compilers fold constants into the offset, so a 32-bit base can be below zero.
    check(1, "st.shared.u32 [tile], 3; mov.u32 s, tile-8; ld.shared.u32 r, [s+8];", |_| 3);
    check(1, "cvta.shared.u64 x, tile; isspacep.shared p, x; selp.u32 r, 1, 0, p;", |_| 1);
}

#[test]
fn every_thread_of_a_three_dimensional_grid_runs_once() {
    let axes = ["ctaid.z", "ctaid.y", "ctaid.x", "tid.z", "tid.y", "tid.x"];
    let step = |axis| format!("mov.u32 s, %n{axis}; mov.u32 t, %{axis}; mad.lo.u32 r, r, s, t;");
    let count = "mad.wide.u32 x, r, 4, out; red.global.add.u32 [x], 1; ret;";
    let device = Device::load(&snippet(&(axes.map(step).concat() + count)));
    let out = device.zeros(4 * 720);
    device.run_shaped("k", [2, 3, 4], [5, 3, 2], &[out]).unwrap();
    assert_eq!(device.words(out), [1; 720]);
}

#[test]
fn the_seed_alone_decides_the_order_of_blocks() {
    let order = |seed, blocks| {
        let device = Device::load(&snippet("mov.u32 t, %ctaid.x; atom.add.u32 r, [counter], 1;"));
        let out = device.zeros(blocks as usize * 4);
        device.seed.set(seed);
        device.run("k", blocks, 1, &[out]).unwrap();
        device.words(out)
    };
    assert_eq!(order(5, 60), order(5, 60));
    assert!((0..8).map(|seed| order(seed, 60)).collect::<HashSet<_>>().len() > 4);
    let mut turns = order(9, 100_000);
    turns.sort_unstable();
    assert!(turns.into_iter().eq(0..100_000));
}

#[test]
fn a_matrix_product_takes_each_fragment_from_its_lane() {
    // A holds each lane's number and a one; B holds a one and the lane's number.
    let body = |element: usize| {
        format!(
            ".reg .b16 h, one; .reg .b32 a, b; .reg .f32 d<4>;
             cvt.rn.f16.u32 h, t; mov.b16 one, 0x3c00; mov.b32 a, {{h, one}}; mov.b32 b, {{one, h}};
             mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32
                 {{d0, d1, d2, d3}}, {{a, r}}, {{b}}, {{0f00000000, 0f3f800000, 0f40000000, 0f00000000}};
             cvt.rni.u32.f32 r, d{element};"
        )
    };
    let four_from = |first: u32| 4 * first + 6;
    check(32, &body(0), |t| four_from(t / 4 * 4) + four_from(t % 4 * 8));
    check(32, &body(1), |t| four_from(t / 4 * 4) + four_from(t % 4 * 8 + 4) + 1);
    check(32, &body(2), |_| 2);
}
