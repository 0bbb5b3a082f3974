//! Compares libtgrt's Hexagon support routines with this machine's arithmetic and C library.

use tgrt::{Arg, Binary, Device};

use crate::emulator::*;
use crate::kernel::*;
use crate::sandbox::*;

const ROUTINES: &str = include_str!("kernels/routines.c");
const RANDOM_ROWS: usize = 6000;

/// Returns the fraction and exponent widths for a type letter in a kernel's name.
fn format(letter: u8) -> Option<(u32, u32)> {
    [(b'h', (10, 5)), (b'f', (23, 8)), (b'd', (52, 11))]
        .into_iter()
        .find_map(|(known, format)| (known == letter).then_some(format))
}

fn edges(letter: u8) -> Vec<u64> {
    let Some((fraction, exponent)) = format(letter) else {
        let near = |bit: u32| [(1_u64 << bit) - 1, 1 << bit, (1 << bit) + 1];
        let values = [0, 2, 16, 31, 32, 53, 63].into_iter().flat_map(near);
        return values.flat_map(|value| [value, value.wrapping_neg()]).collect();
    };
    let (bias, unit) = ((1_u64 << (exponent - 1)) - 1, 1_u64 << fraction);
    let whole = bias + u64::from(fraction);
    let fields = [0, 1, bias - 1, bias, bias + 1, whole - 1, whole, 2 * bias, 2 * bias + 1];
    let values = fields.into_iter().flat_map(|field| {
        // C does not say what becomes of a signalling NaN.
        let least = if field > 2 * bias { unit / 2 } else { 1 };
        [0, least, unit / 2, unit - 1].map(|rest| field * unit + rest)
    });
    values.flat_map(|value| [value, value | unit << exponent]).collect()
}

/// Favours short fractions, which cause rounding ties, and close exponents, which cause
/// cancellation.
fn random_value(letter: u8, random: &mut Random) -> u64 {
    let Some((fraction, exponent)) = format(letter) else {
        return (random.next().cast_signed() >> random.below(64)).cast_unsigned();
    };
    let (bias, cut) = ((1 << (exponent - 1)) - 1, random.below(2) * random.below(fraction.into()));
    let field = match random.below(4) {
        0 => random.below(2 * bias + 1),
        1 => bias - bias.min(30) + random.below(2 * bias.min(30)),
        2 => bias / 2 - 7 + random.below(8),
        _ => bias - 2 + random.below(5),
    };
    (random.below(2) << exponent | field) << fraction | random.below(1 << fraction) >> cut << cut
}

fn rows(letter: u8) -> Vec<[u64; 3]> {
    let (edges, mut random) = (edges(letter), Random(letter.into()));
    let mut rows = Vec::new();
    for &a in &edges {
        rows.extend(
            edges.iter().map(|&b| [a, b, edges[random.below(edges.len() as u64) as usize]]),
        );
    }
    for index in 0..RANDOM_ROWS {
        let [a, b, c] = [(); 3].map(|()| random_value(letter, &mut random));
        let product = (-f64::from_bits(a) * f64::from_bits(b)).to_bits();
        rows.push([a, b, if letter == b'd' && index % 4 == 0 { product } else { c }]);
    }
    if letter == b'h' {
        rows.extend((0..1 << 16).map(|half| [half; 3]));
    }
    rows
}

fn results(device: &Device, binary: &Binary, name: &str, rows: &[[u64; 3]]) -> Vec<u64> {
    let (out, input) = (filled(device, &vec![1; rows.len()]), filled(device, rows.as_flattened()));
    run(device, binary, name, &[Arg::from(&out), Arg::from(&input), Arg::I32(rows.len() as i32)]);
    words(&out)
}

fn is_nan(letter: u8, bits: u64) -> bool {
    format(letter).is_some_and(|(fraction, exponent)| {
        bits & !(1 << (fraction + exponent)) > ((1 << exponent) - 1) << fraction
    })
}

/// Compares every `stride`th row of each kernel bit for bit, treating all NaNs as equal.
fn compare(flags: &[&str], stride: usize) {
    let Some(device) = dsp() else { return };
    let (host, reference) = (cpu(), compile_for("native", ROUTINES, &["-O1"]).unwrap());
    let binary = compile_for("hexagon", ROUTINES, flags).unwrap();
    assert_eq!(binary.entries().len(), 71);
    let mut failures = String::new();
    for name in binary.entries().iter().map(|entry| &entry.name) {
        let &[takes, gives] = name.as_bytes().last_chunk().unwrap();
        let rows: Vec<_> = rows(takes).into_iter().step_by(stride).collect();
        let (got, expected) =
            (results(&device, &binary, name, &rows), results(&host, &reference, name, &rows));
        let slack = u64::from(name.starts_with("test_near"));
        let differs = |&(_, (got, expected)): &(_, (u64, u64))| {
            got.abs_diff(expected) > slack && !(is_nan(gives, got) && is_nan(gives, expected))
        };
        for (row, pair) in rows.iter().zip(got.into_iter().zip(expected)).filter(differs).take(3) {
            failures += &format!("{name}{row:x?}: (got, expected) = {pair:x?}\n");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

/// `-fno-builtin` makes every function a call, and `-Os` does the same for float division.
#[test]
fn every_routine_agrees_with_the_host() {
    sandbox!();
    compare(&["-Os", "-fno-builtin"], 1);
}

#[test]
fn ordinary_c_links_and_agrees_at_other_levels_of_optimisation() {
    sandbox!();
    for level in ["-O0", "-O3"] {
        compare(&[level], 13);
    }
}

#[test]
fn complex_numbers_multiply_and_divide() {
    sandbox!();
    let Some(device) = dsp() else { return };
    let binary = compile_for("hexagon", include_str!("kernels/complex.c"), &[]).unwrap();
    let (out, huge) = (filled(&device, &[0; 8]), f64::INFINITY);
    for (operands, expected) in [
        ([10.0, 20.0, 4.0, 2.0], [0.0, 100.0, 4.0, 3.0]),
        ([10.0, 20.0, 2.0, -4.0], [100.0, 0.0, -3.0, 4.0]),
        ([1.0, -2.0, 0.0, 0.0], [0.0, 0.0, huge, -huge]),
        ([huge, f64::NAN, 1.0, 2.0], [huge, huge, huge, -huge]),
        ([1.0, 2.0, f64::NAN, huge], [-huge, huge, 0.0, 0.0]),
    ] {
        run(&device, &binary, "both", &[&[Arg::from(&out)], &operands.map(Arg::F64)[..]].concat());
        let got: Vec<_> = words(&out).into_iter().map(f64::from_bits).collect();
        assert_eq!(got, [expected; 2].concat(), "{operands:?}");
    }
}
