//! Every rounding mode gives the bits that the host's floating-point unit gives in that mode.

#![cfg(target_arch = "x86_64")]

mod support;

use std::arch::asm;

use support::{check, random, rows, skip};

/// Each PTX mode, with the value of MXCSR that selects it.
const MODES: [(&str, u32); 4] = [("rn", 0x1f80), ("rm", 0x3f80), ("rp", 0x5f80), ("rz", 0x7f80)];

type Host = fn(u32, [u64; 3]) -> u64;

/// One instruction on `xmm0` to `xmm2`, or `rax`, which holds the first operand too.
macro_rules! host {
    ($instruction:literal) => {
        (|control, [a, b, c]| {
            let (mut saved, result) = (0u32, &mut 0);
            // SAFETY: the test checks for the instructions, and the block restores the mode.
            unsafe {
                asm!(
                    "stmxcsr [{saved}]", "ldmxcsr [{control}]", $instruction, "ldmxcsr [{saved}]",
                    saved = in(reg) &mut saved, control = in(reg) &control, in("rax") a,
                    inout("xmm0") a => *result, in("xmm1") b, in("xmm2") c,
                );
            }
            *result
        }) as Host
    };
}

/// Random bits seldom cancel, so these rows have neighbouring exponents and short fractions.
fn close_rows(fraction: u32, one: u64, sign: u64) -> Vec<[u64; 3]> {
    let value = |bits: u64| {
        let kept = bits >> 8 & ((4 << fraction) - 1) & u64::MAX << (bits as u8 as u32 % fraction);
        (one - (2 << fraction) + kept) | ((bits >> 63) * sign)
    };
    let values: Vec<_> = random(2).take(30_000).map(value).collect();
    values.as_chunks().0.to_vec()
}

fn float_rows(fraction: u32, one: u64, sign: u64) -> Vec<[u64; 3]> {
    let (normal, infinity) = (1 << fraction, sign - (1 << fraction));
    let edges = [0, 1, normal - 1, normal, one - 1, one, one + 1, infinity - 1, infinity];
    let mut all = rows(&[edges, edges.map(|edge| edge | sign)].concat());
    all.extend(close_rows(fraction, one, sign));
    all
}

fn compare(rows: &[[u64; 3]], tidy: fn(u64) -> u64, cases: &[(&str, Host)]) {
    if !(is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")) {
        return skip("this processor has no FMA or F16C");
    }
    for (code, host) in cases {
        for (mode, control) in MODES {
            check(&code.replace('?', mode), rows, |row| tidy(host(control, row)));
        }
    }
}

fn singles() -> Vec<[u64; 3]> {
    float_rows(23, 0x3f80_0000, 1 << 31)
}

fn doubles() -> Vec<[u64; 3]> {
    float_rows(52, 1f64.to_bits(), 1 << 63)
}

fn tidy_single(raw: u64) -> u64 {
    if f32::from_bits(raw as u32).is_nan() { 0x7fff_ffff } else { raw & 0xffff_ffff }
}

#[test]
fn single_precision_rounds_as_the_host_does() {
    let cases = [
        ("add.?.f32 dw, aw, bw", host!("addss xmm0, xmm1")),
        ("sub.?.f32 dw, aw, bw", host!("subss xmm0, xmm1")),
        ("mul.?.f32 dw, aw, bw", host!("mulss xmm0, xmm1")),
        ("div.?.f32 dw, aw, bw", host!("divss xmm0, xmm1")),
        ("sqrt.?.f32 dw, aw", host!("sqrtss xmm0, xmm0")),
        ("fma.?.f32 dw, aw, bw, cw", host!("vfmadd213ss xmm0, xmm1, xmm2")),
        ("cvt.?.f32.s64 dw, a", host!("cvtsi2ss xmm0, rax")),
    ];
    compare(&singles(), tidy_single, &cases);
    compare(&doubles(), tidy_single, &[("cvt.?.f32.f64 dw, a", host!("cvtsd2ss xmm0, xmm0"))]);
}

#[test]
fn double_precision_rounds_as_the_host_does() {
    // Which payload a NaN keeps is left open, so both sides replace every NaN.
    let cases = [
        ("add.?.f64 d, a, b", host!("addsd xmm0, xmm1")),
        ("mul.?.f64 d, a, b", host!("mulsd xmm0, xmm1")),
        ("div.?.f64 d, a, b", host!("divsd xmm0, xmm1")),
        ("sqrt.?.f64 d, a", host!("sqrtsd xmm0, xmm0")),
        ("fma.?.f64 d, a, b, c", host!("vfmadd213sd xmm0, xmm1, xmm2")),
        ("cvt.?.f64.s64 d, a", host!("cvtsi2sd xmm0, rax")),
    ];
    for (code, host) in cases {
        let code = format!("{code}; testp.number.f64 p, d; selp.b64 d, d, -1, p");
        let tidy = |raw| if f64::from_bits(raw).is_nan() { u64::MAX } else { raw };
        compare(&doubles(), tidy, &[(&code, host)]);
    }
}

#[test]
fn half_precision_rounds_as_the_host_does() {
    let tidy = |raw| if raw & 0x7fff > 0x7c00 { 0x7fff } else { raw & 0xffff };
    compare(&singles(), tidy, &[("cvt.?.f16.f32 dh, aw", host!("vcvtps2ph xmm0, xmm0, 4"))]);
}
