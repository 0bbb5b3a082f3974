//! Floating-point arithmetic, in half, bfloat, single and double precision.

use super::{Builder, Statement};
use crate::error::Parsed;
use crate::program::{Mode, Operation};
use crate::rounding::{self, Round, infinity, narrow, widen};
use crate::types::Type;

/// Variants of `min` and `max`.
const KEEP_NAN: u8 = 1;
const XOR_SIGN: u8 = 2;

/// Replaces a subnormal by zero, if `ftz` is set.
pub fn flush(ty: Type, ftz: bool, raw: u64) -> u64 {
    if ftz && raw & infinity(ty) == 0 { raw & ty.sign_bit() } else { raw }
}

/// Decodes an operand, applying `.ftz`.
pub fn read(m: &Mode, raw: u64) -> f64 {
    widen(m.ty, flush(m.ty, m.ftz, raw))
}

/// Applies `.ftz`, `.sat` and `.relu` to a rounded result.
pub fn finish(m: &Mode, raw: u64) -> u64 {
    let raw = flush(m.ty, m.ftz, raw);
    if !(m.sat || m.relu) {
        return raw;
    }
    match widen(m.ty, raw) {
        value if value <= 0.0 || (m.sat && value.is_nan()) => 0,
        value if m.sat && value > 1.0 => narrow(m.ty, Round::Nearest, 1.0),
        _ => raw,
    }
}

/// Rounds and encodes a result, applying the mode's modifiers.
pub fn write(m: &Mode, value: f64) -> u64 {
    finish(m, narrow(m.ty, m.round, value))
}

pub fn add(m: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    finish(m, rounding::multiply_add(m.ty, m.round, read(m, a), 1.0, read(m, b)))
}

fn multiply(m: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    finish(m, rounding::multiply(m.ty, m.round, read(m, a), read(m, b)))
}

fn multiply_add(m: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    finish(m, rounding::multiply_add(m.ty, m.round, read(m, a), read(m, b), read(m, c)))
}

fn divide(m: &Mode, a: f64, b: u64) -> u64 {
    finish(m, rounding::divide(m.ty, m.round, a, read(m, b)))
}

/// `div.approx` multiplies by a reciprocal, which is zero for the largest divisors.
fn divide_approximately(m: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    let (a, b) = (read(m, a), read(m, b));
    write(m, if b.abs() > 2f64.powi(126) { a * 0f64.copysign(b) } else { a / b })
}

/// Applies `function` as the `.approx.ftz.f64` instructions do, which read and write only the upper
/// 32 bits of a double.
fn approximate_upper_half(m: &Mode, raw: u64, function: fn(f64) -> f64) -> u64 {
    const UPPER: u64 = u64::MAX << 32;
    let value = function(read(m, raw & UPPER));
    if value.is_nan() { 0x7fff_ffff << 32 } else { (write(m, value) + (1 << 31)) & UPPER }
}

/// The host's own instructions, for the plain forms that most kernels spend their time in.
macro_rules! native {
    ($opcode:expr, $read:expr, $write:expr) => {
        match $opcode {
            "add" => |_, [a, b, ..]| $write($read(a) + $read(b)),
            "sub" => |_, [a, b, ..]| $write($read(a) - $read(b)),
            "mul" => |_, [a, b, ..]| $write($read(a) * $read(b)),
            "div" => |_, [a, b, ..]| $write($read(a) / $read(b)),
            "rcp" => |_, [a, ..]| $write($read(a).recip()),
            "sqrt" => |_, [a, ..]| $write($read(a).sqrt()),
            _ => |_, [a, b, c, _]| $write($read(a).mul_add($read(b), $read(c))),
        }
    };
}

fn read_single(raw: u64) -> f32 {
    f32::from_bits(raw as u32)
}

fn write_single(value: f32) -> u64 {
    if value.is_nan() { 0x7fff_ffff } else { value.to_bits().into() }
}

fn mode(s: &mut Statement) -> Parsed<Mode> {
    Ok(Mode { ty: s.ty()?, ftz: s.flag("ftz"), ..Mode::default() })
}

/// The operations that IEEE 754 rounds correctly.
pub fn rounded<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let (round, sat, relu) = (s.round(""), s.flag("sat"), s.flag("relu"));
    let mode = Mode { round: round.unwrap_or_default(), sat, relu, ..mode(s)? };
    let approximate = matches!(s.opcode, "div" | "rcp" | "sqrt") && s.flag("approx");
    let full = s.opcode == "div" && s.flag("full");
    if round.is_none() && !approximate && !full && !matches!(s.opcode, "add" | "sub" | "mul") {
        return Err(format!("Rounding modifier required for instruction '{}'", s.opcode));
    }
    let plain = mode.round == Round::Nearest && !(mode.ftz || sat || relu);
    let operation: Operation = match s.opcode {
        "div" if approximate => divide_approximately,
        "rcp" if approximate && mode.ftz && mode.ty == Type::F64 => {
            |m, [a, ..]| approximate_upper_half(m, a, f64::recip)
        }
        _ if plain && mode.ty == Type::F32 => native!(s.opcode, read_single, write_single),
        _ if plain && mode.ty == Type::F64 => native!(s.opcode, f64::from_bits, f64::to_bits),
        "add" => add,
        "sub" => |m, [a, b, ..]| add(m, [a, b ^ m.ty.sign_bit(), 0, 0]),
        "mul" => multiply,
        "div" => |m, [a, b, ..]| divide(m, read(m, a), b),
        "rcp" => |m, [a, ..]| divide(m, 1.0, a),
        "sqrt" => |m, [a, ..]| finish(m, rounding::square_root(m.ty, m.round, read(m, a))),
        _ => multiply_add,
    };
    let count = match s.opcode {
        "rcp" | "sqrt" => 1,
        "mad" | "fma" => 3,
        _ => 2,
    };
    builder.elementwise(s, count, operation, mode)
}

pub fn approximate<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    s.required_choice(&[("approx", ())])?;
    let mode = mode(s)?;
    let operation: Operation = match s.opcode {
        "rsqrt" if mode.ftz && mode.ty == Type::F64 => {
            |m, [a, ..]| approximate_upper_half(m, a, |x| x.sqrt().recip())
        }
        "rsqrt" => |m, [a, ..]| write(m, read(m, a).sqrt().recip()),
        "sin" => |m, [a, ..]| write(m, read(m, a).sin()),
        "cos" => |m, [a, ..]| write(m, read(m, a).cos()),
        "lg2" => |m, [a, ..]| write(m, read(m, a).log2()),
        "ex2" => |m, [a, ..]| write(m, read(m, a).exp2()),
        _ => |m, [a, ..]| write(m, read(m, a).tanh()),
    };
    builder.elementwise(s, 1, operation, mode)
}

/// The operations that need no rounding.
pub fn exact<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let mut mode = mode(s)?;
    if matches!(s.opcode, "min" | "max") {
        let xor_sign = s.flag("xorsign") && s.flag("abs");
        mode.variant = u8::from(s.flag("NaN")) * KEEP_NAN + u8::from(xor_sign) * XOR_SIGN;
    }
    let (count, operation): (_, Operation) = match s.opcode {
        "abs" => (1, |m, [a, ..]| flush(m.ty, m.ftz, a) & !m.ty.sign_bit()),
        "neg" => (1, |m, [a, ..]| flush(m.ty, m.ftz, a) ^ m.ty.sign_bit()),
        "copysign" => (2, |m, [a, b, ..]| a & m.ty.sign_bit() | b & !m.ty.sign_bit()),
        "min" => (2, |m, [a, b, ..]| min_or_max(m, a, b, false)),
        "max" => (2, |m, [a, b, ..]| min_or_max(m, a, b, true)),
        _ => (1, classification(s)?),
    };
    builder.elementwise(s, count, operation, mode)
}

fn min_or_max(m: &Mode, a: u64, b: u64, greatest: bool) -> u64 {
    let (mut a, mut b) = (read(m, a), read(m, b));
    let mut sign = 1.0;
    if m.variant & XOR_SIGN != 0 {
        (sign, a, b) = (1f64.copysign(a) * 1f64.copysign(b), a.abs(), b.abs());
    }
    let picked = match (a.is_nan(), b.is_nan()) {
        // The total order puts -0 below +0, as PTX does.
        (false, false) if a.total_cmp(&b).is_gt() == greatest => a,
        (false, false) => b,
        _ if m.variant & KEEP_NAN != 0 => f64::NAN,
        (true, _) => b,
        _ => a,
    };
    write(m, sign * picked)
}

fn classification(s: &mut Statement) -> Parsed<Operation> {
    fn is_subnormal(m: &Mode, raw: u64) -> bool {
        raw & infinity(m.ty) == 0 && read(m, raw) != 0.0
    }
    s.required_choice::<Operation>(&[
        ("finite", |m, [a, ..]| read(m, a).is_finite().into()),
        ("infinite", |m, [a, ..]| read(m, a).is_infinite().into()),
        ("number", |m, [a, ..]| (!read(m, a).is_nan()).into()),
        ("notanumber", |m, [a, ..]| read(m, a).is_nan().into()),
        // PTX counts zero as normal.
        ("normal", |m, [a, ..]| (read(m, a).is_finite() && !is_subnormal(m, a)).into()),
        ("subnormal", |m, [a, ..]| is_subnormal(m, a).into()),
    ])
}
