//! Integer arithmetic.

use super::{Builder, Statement};
use crate::error::Parsed;
use crate::program::{CARRY, Mode, Operation, ZERO};
use crate::types::Type;

fn mode(s: &mut Statement) -> Parsed<Mode> {
    let ty = s.take(|word| Type::named(word).filter(|ty| !ty.is_float() && ty.bits >= 16));
    Ok(Mode { ty: ty.ok_or_else(|| s.bad_modifier_error())?, ..Mode::default() })
}

/// Decodes integer arithmetic that neither multiplies nor uses the carry flag.
pub fn plain<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let mut mode = mode(s)?;
    mode.relu = matches!(s.opcode, "min" | "max") && s.flag("relu");
    let opcode = s.opcode;
    let (count, operation): (_, Operation) = match opcode {
        "add" if s.flag("sat") => {
            (2, |m, [a, b, ..]| m.ty.saturate(m.ty.number(a) + m.ty.number(b)))
        }
        "sub" if s.flag("sat") => {
            (2, |m, [a, b, ..]| m.ty.saturate(m.ty.number(a) - m.ty.number(b)))
        }
        "add" => (2, |_, [a, b, ..]| a.wrapping_add(b)),
        "sub" => (2, |_, [a, b, ..]| a.wrapping_sub(b)),
        // Dividing by zero does not trap on a GPU, and its result is unspecified.
        "div" => {
            (2, |m, [a, b, ..]| m.ty.number(a).checked_div(m.ty.number(b)).unwrap_or(-1) as u64)
        }
        "rem" => {
            (2, |m, [a, b, ..]| m.ty.number(a).checked_rem(m.ty.number(b)).unwrap_or(-1) as u64)
        }
        "abs" => (1, |m, [a, ..]| m.ty.number(a).unsigned_abs() as u64),
        "neg" => (1, |_, [a, ..]| a.wrapping_neg()),
        "min" => (2, minimum),
        "max" => (2, maximum),
        _ => (3, |m, [a, b, c, _]| c.wrapping_add(m.ty.number(a).abs_diff(m.ty.number(b)) as u64)),
    };
    builder.elementwise(s, count, operation, mode)
}

fn apply_relu(m: &Mode, number: i128) -> u64 {
    if m.relu && number < 0 { 0 } else { number as u64 }
}

pub fn minimum(m: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    apply_relu(m, m.ty.number(a).min(m.ty.number(b)))
}

pub fn maximum(m: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    apply_relu(m, m.ty.number(a).max(m.ty.number(b)))
}

fn multiply_add_low(_: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    a.wrapping_mul(b).wrapping_add(c)
}

fn multiply_add_high(m: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    accumulate(m, (m.ty.number(a).wrapping_mul(m.ty.number(b)) >> m.ty.bits) as u64, c)
}

fn multiply_add_wide(m: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    m.ty.extend(a).wrapping_mul(m.ty.extend(b)).wrapping_add(c)
}

fn product24(m: &Mode, a: u64, b: u64) -> u64 {
    let ty = Type::new(m.ty.kind, 24);
    ty.extend(a).wrapping_mul(ty.extend(b))
}

fn accumulate(m: &Mode, a: u64, b: u64) -> u64 {
    if m.sat { m.ty.saturate(m.ty.number(a) + m.ty.number(b)) } else { a.wrapping_add(b) }
}

/// A multiplication is a multiply-add whose missing addend reads as zero.
pub fn multiply<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let mode = Mode { sat: s.flag("sat"), ..mode(s)? };
    let operation = if s.opcode.ends_with("24") {
        s.required_choice::<Operation>(&[
            ("lo", |m, [a, b, c, _]| accumulate(m, product24(m, a, b), c)),
            ("hi", |m, [a, b, c, _]| accumulate(m, product24(m, a, b) >> 16, c)),
        ])?
    } else {
        s.required_choice::<Operation>(&[
            ("lo", multiply_add_low),
            ("hi", multiply_add_high),
            ("wide", multiply_add_wide),
        ])?
    };
    builder.elementwise(s, if s.opcode.starts_with("mad") { 3 } else { 2 }, operation, mode)
}

fn sum(m: &Mode, [a, b, carry, _]: [u64; 4]) -> i128 {
    i128::from(m.ty.truncate(a)) + i128::from(m.ty.truncate(b)) + i128::from(carry)
}

fn difference(m: &Mode, [a, b, borrow, _]: [u64; 4]) -> i128 {
    i128::from(m.ty.truncate(a)) - i128::from(m.ty.truncate(b)) - i128::from(borrow)
}

/// Extended precision: instructions that read or write the carry flag.
pub fn with_carry<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let mode = mode(s)?;
    let multiplies = s.opcode.starts_with("mad");
    let (dst, mut sources) = builder.operands(s, 2 + usize::from(multiplies), mode.ty)?;
    if multiplies {
        let half =
            s.required_choice::<Operation>(&[("lo", multiply_add_low), ("hi", multiply_add_high)])?;
        sources = vec![builder.compute_temporary(half, mode, &sources[..2]), sources[2]];
    }
    sources.push(if s.opcode.ends_with('c') { CARRY } else { ZERO });
    let [value, carry]: [Operation; 2] = if s.opcode.starts_with("sub") {
        [|m, x| difference(m, x) as u64, |m, x| (difference(m, x) < 0).into()]
    } else {
        [|m, x| sum(m, x) as u64, |m, x| (sum(m, x) >> m.ty.bits) as u64]
    };
    let result = builder.compute_temporary(value, mode, &sources);
    if s.flag("cc") {
        builder.compute(carry, mode, CARRY, &sources);
    }
    builder.copy(dst, result);
    Ok(())
}

/// `dp4a` and `dp2a`. The variant is the first byte of the second operand that takes part.
pub fn dot<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let (bits, variant) =
        if s.opcode == "dp4a" { (8, 0) } else { (16, s.required_choice(&[("lo", 0), ("hi", 2)])?) };
    let (ty, from) = (Type::new(s.ty()?.kind, bits), Type::new(s.ty()?.kind, 8));
    let operation: Operation = |m, [a, b, c, _]| {
        let term =
            |i| m.ty.number(a >> (i * m.ty.bits)) * m.from.number(b >> ((i + m.variant) * 8));
        c.wrapping_add((0..32 / m.ty.bits).map(term).sum::<i128>() as u64)
    };
    builder.elementwise(s, 3, operation, Mode { ty, from, variant, ..Mode::default() })
}
