//! Single instructions, against Rust on edge and seeded values and against the ISA's special cases.

mod support;

use support::{check, evaluate, rows};

fn integer_rows() -> Vec<[u64; 3]> {
    rows(&[0, 1, 7, 31, 32, 33, 64, 0x8000, 0x7fff_ffff, 1 << 31, 1 << 63, u64::MAX])
}

fn words(code: &str, reference: fn(u32, u32, u32) -> u32) {
    check(code, &integer_rows(), |[a, b, c]| reference(a as u32, b as u32, c as u32).into());
}

fn signed(code: &str, reference: fn(i32, i32) -> i32) {
    check(code, &integer_rows(), |[a, b, _]| (reference(a as i32, b as i32) as u32).into());
}

fn longs(code: &str, reference: fn(u64, u64, u64) -> u64) {
    check(code, &integer_rows(), |[a, b, c]| reference(a, b, c));
}

fn known(cases: &[(&str, [u64; 3], u64)]) {
    for &(code, row, wanted) in cases {
        check(code, &[row], |_| wanted);
    }
}

fn single(value: f32) -> u64 {
    value.to_bits().into()
}

#[test]
fn integer_arithmetic_matches_rust() {
    signed("add.sat.s32 dw, aw, bw", i32::saturating_add);
    signed("sub.sat.s32 dw, aw, bw", i32::saturating_sub);
    signed("div.s32 dw, aw, bw", |a, b| if b == 0 { -1 } else { a.wrapping_div(b) });
    signed("rem.s32 dw, aw, bw", |a, b| if b == 0 { -1 } else { a.wrapping_rem(b) });
    signed("abs.s32 dw, aw", |a, _| a.wrapping_abs());
    signed("min.s32 dw, aw, bw", i32::min);
    signed("max.relu.s32 dw, aw, bw", |a, b| a.max(b).max(0));
    signed("mul.hi.s32 dw, aw, bw", |a, b| ((i64::from(a) * i64::from(b)) >> 32) as i32);
    signed("mul24.lo.s32 dw, aw, bw", |a, b| (a << 8 >> 8).wrapping_mul(b << 8 >> 8));
    signed("mul.wide.s16 dw, ah, bh", |a, b| i32::from(a as i16) * i32::from(b as i16));
    words("max.u32 dw, aw, bw", |a, b, _| a.max(b));
    words("sad.u32 dw, aw, bw, cw", |a, b, c| a.abs_diff(b).wrapping_add(c));
    longs("div.u64 d, a, b", |a, b, _| a.checked_div(b).unwrap_or(u64::MAX));
    longs("mul.hi.u64 d, a, b", |a, b, _| ((u128::from(a) * u128::from(b)) >> 64) as u64);
    longs("mad.wide.u32 d, aw, bw, c", |a, b, c| c.wrapping_add((a << 32 >> 32) * (b << 32 >> 32)));
}

#[test]
fn carries_chain_words_into_longs() {
    let chain =
        |code| format!("mov.b64 {{_, cw}}, a; mov.b64 {{_, dw}}, b; {code}; mov.b64 d, {{aw, dw}}");
    longs(&chain("add.cc.u32 aw, aw, bw; addc.u32 dw, cw, dw"), |a, b, _| a.wrapping_add(b));
    longs(&chain("sub.cc.u32 aw, aw, bw; subc.u32 dw, cw, dw"), |a, b, _| a.wrapping_sub(b));
    longs("mad.lo.cc.u64 d, a, b, c; madc.hi.u64 d, a, b, 0", |a, b, c| {
        ((u128::from(a) * u128::from(b) + u128::from(c)) >> 64) as u64
    });
}

#[test]
fn bit_operations_match_rust() {
    words("shl.b32 dw, aw, bw", |a, b, _| a.checked_shl(b).unwrap_or(0));
    words("shr.u32 dw, aw, bw", |a, b, _| a.checked_shr(b).unwrap_or(0));
    signed("shr.s32 dw, aw, bw", |a, b| a >> (b as u32).min(31));
    words("shf.l.wrap.b32 dw, aw, aw, bw", |a, b, _| a.rotate_left(b));
    words("shf.r.wrap.b32 dw, aw, aw, bw", |a, b, _| a.rotate_right(b));
    words("popc.b32 dw, aw", |a, _, _| a.count_ones());
    words("clz.b32 dw, aw", |a, _, _| a.leading_zeros());
    words("brev.b32 dw, aw", |a, _, _| a.reverse_bits());
    words("bfind.u32 dw, aw", |a, _, _| 31u32.wrapping_sub(a.leading_zeros()));
    words("lop3.b32 dw, aw, bw, cw, 0xca", |a, b, c| a & b | !a & c);
    words("prmt.b32 dw, aw, bw, 0x0123", |a, _, _| a.swap_bytes());
    words("bfe.u32 dw, aw, 5, 9", |a, _, _| a >> 5 & 0x1ff);
    signed("bfe.s32 dw, aw, 5, 9", |a, _| a << 18 >> 23);
    words("bfi.b32 dw, aw, bw, 28, 8", |a, b, _| a << 28 | b & 0x0fff_ffff);
    longs("clz.b64 dw, a", |a, _, _| a.leading_zeros().into());
}

#[test]
fn integer_special_cases_follow_the_isa() {
    known(&[
        ("bfe.s32 dw, aw, bw, cw", [1 << 31, 40, 4], 0xffff_ffff),
        ("bfe.s32 dw, aw, bw, cw", [u64::MAX, 4, 0], 0),
        ("bfind.s32 dw, aw", [0xffff_fff0, 0, 0], 3),
        ("bfind.shiftamt.u32 dw, aw", [0x100, 0, 0], 23),
        ("shf.r.clamp.b32 dw, aw, bw, cw", [1, 2, 99], 2),
        ("prmt.b32 dw, aw, bw, cw", [0x80, 0x7f, 0x4c80], 0x7f00_ff80),
        ("prmt.b32.f4e dw, aw, bw, cw", [0x3322_1100, 0x7766_5544, 1], 0x4433_2211),
        ("prmt.b32.b4e dw, aw, bw, cw", [0x3322_1100, 0x7766_5544, 0], 0x5566_7700),
        ("bmsk.clamp.b32 dw, aw, bw", [4, 8, 0], 0xff0),
        ("szext.wrap.s32 dw, aw, bw", [0x18, 4, 0], 0xffff_fff8),
        ("dp4a.s32.u32 dw, aw, bw, cw", [0xff01_0203, 0xff01_0101, 300], 51),
        ("dp2a.hi.u32.u32 dw, aw, bw, cw", [0x0002_0003, 0x0507_0000, 1], 32),
        ("add.s16x2 dw, aw, bw", [0x0001_ffff, 0x0002_0001, 0], 0x0003_0000),
        ("cvt.sat.u8.s32 dw, aw", [0xffff_fff0, 0, 0], 0),
        ("cvt.s8.s32 dw, aw", [0x180, 0, 0], 0xffff_ff80),
        ("slct.u32.s32 dw, aw, bw, cw", [1, 2, 1 << 31], 2),
        ("set.lo.u32.u32 dw, aw, bw", [1, 1 << 31, 0], 0xffff_ffff),
        ("setp.lt.s32 q|p, aw, bw; not.pred p, p", [1 << 31, 1, 0], 1),
        ("setp.eq.u32 q, cw, 0; setp.lt.and.u32 p, aw, bw, !q", [1, 2, 0], 0),
        ("mov.b64 d, {ah, bh, ch, ah}", [0x1_0001, 2, 3], 0x0001_0003_0002_0001),
    ]);
}

#[test]
fn float_special_cases_follow_the_isa() {
    let (nan, one, minus_zero) = (single(f32::NAN), single(1.0), single(-0.0));
    known(&[
        ("add.f32 dw, aw, bw", [nan, one, 0], 0x7fff_ffff),
        ("add.f32 dw, aw, bw", [1, 1, 0], 2),
        ("add.ftz.f32 dw, aw, bw", [1, 1, 0], 0),
        ("mul.ftz.f32 dw, aw, -0.5", [0x80_0000, 0, 0], minus_zero),
        ("add.sat.f32 dw, aw, bw", [one, one, 0], one),
        ("add.sat.f32 dw, aw, bw", [nan, one, 0], 0),
        ("min.f32 dw, aw, bw", [nan, one, 0], one),
        ("min.f32 dw, aw, bw", [0, minus_zero, 0], minus_zero),
        ("max.f32 dw, aw, bw", [0, minus_zero, 0], 0),
        ("max.NaN.f32 dw, aw, bw", [nan, one, 0], 0x7fff_ffff),
        ("max.xorsign.abs.f32 dw, aw, bw", [single(-2.0), one, 0], single(-2.0)),
        ("copysign.f32 dw, aw, bw", [minus_zero, one, 0], single(-1.0)),
        ("div.approx.f32 dw, aw, aw", [single(f32::MAX), 0, 0], 0),
        ("rcp.approx.ftz.f64 d, a", [3f64.to_bits(), 0, 0], 0x3fd5_5555 << 32),
        ("ex2.approx.f32 dw, aw", [single(3.0), 0, 0], single(8.0)),
        ("lg2.approx.f32 dw, aw", [single(8.0), 0, 0], single(3.0)),
        ("rsqrt.approx.f32 dw, aw", [single(4.0), 0, 0], single(0.5)),
        ("sin.approx.f32 dw, aw", [one, 0, 0], single(0.841_470_96)),
        ("cos.approx.f32 dw, aw", [one, 0, 0], single(0.540_302_3)),
        ("tanh.approx.f32 dw, aw", [one, 0, 0], single(0.761_594_2)),
        ("setp.ne.f32 p, aw, bw", [nan, one, 0], 0),
        ("setp.ltu.f32 p, aw, bw", [nan, one, 0], 1),
        ("testp.subnormal.f32 p, aw", [1, 0, 0], 1),
        ("cvt.rzi.s32.f32 dw, aw", [nan, 0, 0], 0),
        ("cvt.rzi.s64.f32 d, aw", [nan, 0, 0], 1 << 63),
        ("cvt.rni.f32.f32 dw, aw", [single(2.5), 0, 0], single(2.0)),
        ("cvt.rpi.ftz.s32.f32 dw, aw", [1, 0, 0], 0),
        ("cvt.rn.f16x2.f32 dw, aw, bw", [one, single(-2.0), 0], 0x3c00_c000),
        ("cvt.rn.satfinite.f16.f32 dh, aw", [single(-1e9), 0, 0], 0xfbff),
        ("fma.rn.f16x2 dw, aw, bw, cw", [0x4000_3c00, 0x4200_4000, 0x3c00_bc00], 0x4700_3c00),
        ("fma.rn.relu.bf16 dh, ah, bh, ch", [0x4000, 0xc000, 0x3f80], 0),
        ("set.gt.f16x2.f16x2 dw, aw, bw", [0x4000_3c00, 0x3c00_4000, 0], 0x3c00_0000),
        ("neg.bf16x2 dw, aw", [0x8000_3f80, 0, 0], 0xbf80),
    ]);
}

#[test]
fn conversions_match_rust() {
    let float = |raw: u64| f32::from_bits(raw as u32);
    let edges = [0.0, -0.5, 1.5, 2.5, -2.5, 2147483648.0, -3e9, 5e9, f32::INFINITY, 1e-40];
    let floats = rows(&edges.map(single));
    check("cvt.rzi.u32.f32 dw, aw", &floats, |[a, ..]| (float(a) as u32).into());
    check("cvt.rmi.s32.f32 dw, aw", &floats, |[a, ..]| (float(a).floor() as i32 as u32).into());
    check("cvt.rni.u16.f32 dh, aw", &floats, |[a, ..]| (float(a).round_ties_even() as u16).into());
    check("cvt.rn.bf16.f32 dh, aw", &floats, |[a, ..]| {
        if float(a).is_nan() { 0x7fff } else { (a + 0x7fff + (a >> 16 & 1)) >> 16 & 0xffff }
    });
    longs("cvt.rn.f32.u64 dw, a", |a, _, _| single(a as f32));
    longs("cvt.rn.f64.s64 d, a", |a, _, _| (a as i64 as f64).to_bits());
}

#[test]
fn every_half_survives_a_round_trip() {
    let halves: Vec<_> = (0..=0xffff).map(|half| [half, 0, 0]).collect();
    let reference = |[half, ..]: [u64; 3]| if half & 0x7fff > 0x7c00 { 0x7fff } else { half };
    check("cvt.f32.f16 dw, ah; cvt.rz.f16.f32 dh, dw", &halves, reference);
    let widened = evaluate("cvt.f32.f16 dw, ah", &[[1, 0, 0], [0xfbff, 0, 0]]);
    assert_eq!(widened, [2f32.powi(-24), -65504.0].map(single));
}
