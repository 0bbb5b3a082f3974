//! Comparison and selection.

use std::cmp::Ordering;

use super::{Builder, Statement, float};
use crate::error::Parsed;
use crate::program::{Mode, Operation, SINK, Slot};
use crate::rounding::{Round, narrow};
use crate::types::Type;

// A comparison's variant is the set of outcomes for which it holds.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

fn outcomes(name: &str) -> Option<u8> {
    Some(match name {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        "equ" | "neu" | "ltu" | "leu" | "gtu" | "geu" => outcomes(&name[..2])? | UNORDERED,
        _ => return None,
    })
}

/// Returns 1 if the outcome of a comparison is in the set `m.variant`, and 0 otherwise.
fn holds(m: &Mode, order: Option<Ordering>) -> u64 {
    let outcome = order.map_or(UNORDERED, |order| 1 << (order as i8 + 1));
    (m.variant & outcome != 0).into()
}

fn comparison(ty: Type) -> Operation {
    if ty.is_float() {
        |m, [a, b, ..]| holds(m, float::read(m, a).partial_cmp(&float::read(m, b)))
    } else {
        |m, [a, b, ..]| holds(m, Some(m.ty.number(a).cmp(&m.ty.number(b))))
    }
}

fn choose(_: &Mode, [a, b, predicate, _]: [u64; 4]) -> u64 {
    if predicate & 1 != 0 { a } else { b }
}

/// `setp`, which gives predicates, and `set`, which gives numbers.
pub fn set<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let result = if s.opcode == "set" { s.ty()? } else { Type::PRED };
    let ty = s.ty()?;
    let variant = s.take(outcomes).ok_or_else(|| s.bad_modifier_error())?;
    let mode =
        Mode { ty: Type { packed: false, ..ty }, variant, ftz: s.flag("ftz"), ..Mode::default() };
    let combine = s.choice::<Operation>(&[
        ("and", |_, [a, b, ..]| a & b),
        ("or", |_, [a, b, ..]| a | b),
        ("xor", |_, [a, b, ..]| a ^ b),
    ]);
    if s.operands.len() != 3 + usize::from(combine.is_some()) {
        return Err(s.operand_error());
    }
    let dst = builder.destination_pair(&s.operands[0])?;
    let sources = [builder.source(&s.operands[1], ty)?, builder.source(&s.operands[2], ty)?];
    if result == Type::PRED && dst[1] == SINK && combine.is_none() {
        builder.compute(comparison(ty), mode, dst[0], &sources);
        return Ok(());
    }

    // The second predicate compares the upper halves of a packed type. Otherwise it is the
    // complement of the first.
    let first = builder.compute_temporary(comparison(ty), mode, &sources);
    let second = if ty.packed {
        let upper = sources.map(|source| builder.upper_half(source));
        builder.compute_temporary(comparison(ty), mode, &upper)
    } else {
        builder.compute_temporary(|_, [a, ..]| !a, mode, &[first])
    };
    let mut truths = [first, second];
    if let Some(combine) = combine {
        let other = builder.source(&s.operands[3], Type::PRED)?;
        truths = truths.map(|truth| builder.compute_temporary(combine, mode, &[truth, other]));
    }
    if result == Type::PRED {
        builder.copy(dst[0], truths[0]);
        builder.copy(dst[1], truths[1]);
    } else {
        write_numbers(builder, result, ty.packed, dst[0], truths);
    }
    Ok(())
}

fn write_numbers(builder: &mut Builder, ty: Type, packed: bool, dst: Slot, truths: [Slot; 2]) {
    let one = if ty.is_float() { narrow(ty, Round::Nearest, 1.0) } else { u64::MAX };
    let (yes, no) = (builder.literal(one), builder.literal(0));
    let numbers =
        truths.map(|truth| builder.compute_temporary(choose, Mode::default(), &[yes, no, truth]));
    if packed { builder.pack_halves(dst, numbers) } else { builder.copy(dst, numbers[0]) }
}

/// `selp`, which chooses by a predicate, and `slct`, which chooses by a sign.
pub fn select<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let ty = s.ty()?;
    let selector_type = if s.opcode == "slct" { s.ty()? } else { Type::PRED };
    let ftz = selector_type == Type::F32 && s.flag("ftz");
    let [dst, a, b, c] = s.exact_operands()?;
    let mut sources =
        [builder.source(a, ty)?, builder.source(b, ty)?, builder.source(c, selector_type)?];
    if selector_type != Type::PRED {
        let mode = Mode { ty: selector_type, variant: GREATER | EQUAL, ftz, ..Mode::default() };
        sources[2] = builder.compute_temporary(comparison(selector_type), mode, &sources[2..]);
    }
    let dst = builder.destination(dst)?;
    builder.compute(choose, Mode::default(), dst, &sources);
    Ok(())
}
