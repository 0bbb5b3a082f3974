//! Moves, loads, stores, atomics and conversions between state spaces.

use std::slice;

use super::{Builder, Statement, float, integer};
use crate::error::Parsed;
use crate::parse::operand::Operand;
use crate::program::{Instruction, Mode, Operation, SINK, Space, Special, ZERO};
use crate::types::Type;

fn space(s: &mut Statement) -> Space {
    s.choice(&[
        ("global", Space::Global),
        ("const", Space::Const),
        ("shared", Space::Shared),
        ("shared::cta", Space::Shared),
        ("local", Space::Local),
        ("param", Space::Param),
        ("param::entry", Space::Param),
        ("param::func", Space::Param),
    ])
    .unwrap_or(Space::Generic)
}

/// Ordering and caching modifiers are ignored, because every access takes effect at once.
pub fn is_ordering_or_caching(word: &str) -> bool {
    matches!(word, "weak" | "volatile" | "relaxed" | "acquire" | "release" | "acq_rel" | "sc")
        || matches!(word, "cta" | "cluster" | "gpu" | "gl" | "sys")
        || matches!(word, "nc" | "ca" | "cg" | "cs" | "lu" | "cv" | "wb" | "wt")
        || word.starts_with("L1::")
        || word.starts_with("L2::")
}

fn elements<'s, 'a>(operand: &'s Operand<'a>) -> &'s [Operand<'a>] {
    if let Operand::Vector(elements) = operand { elements } else { slice::from_ref(operand) }
}

pub fn mov<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let ty = s.ty()?;
    let [dst, src] = s.exact_operands()?.each_ref().map(elements);
    let part =
        |count: usize| Mode { ty: Type::new(ty.kind, ty.bits / count as u8), ..Mode::default() };
    match (dst.len(), src.len()) {
        (1, 1) => {
            let (dst, src) = (builder.destination(&dst[0])?, builder.source(&src[0], ty)?);
            builder.copy(dst, src);
        }
        (1, count @ (2 | 4)) if ty.bits >= 16 => {
            let parts = src.iter().map(|operand| builder.source(operand, ty));
            let parts = parts.collect::<Parsed<Vec<_>>>()?;
            let pack: Operation = |m, parts| {
                parts.iter().rev().fold(0, |all, &p| all << m.ty.bits | m.ty.truncate(p))
            };
            let dst = builder.destination(&dst[0])?;
            builder.compute(pack, part(count), dst, &parts);
        }
        (count @ (2 | 4), 1) if ty.bits >= 16 => {
            let whole = builder.source(&src[0], ty)?;
            for (index, operand) in dst.iter().enumerate() {
                let mode = Mode { variant: index as u8, ..part(count) };
                let dst = builder.destination(operand)?;
                builder.compute(|m, [a, ..]| a >> (m.variant * m.ty.bits), mode, dst, &[whole]);
            }
        }
        _ => return Err(s.operand_error()),
    }
    Ok(())
}

/// Decodes `ld`, `ldu` and `st`.
pub fn transfer<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    s.ignore(is_ordering_or_caching);
    let (space, ty) = (space(s), s.ty()?);
    let lanes = s.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
    let [first, second] = s.exact_operands()?;
    let (at, values) = if s.opcode == "st" { (first, second) } else { (second, first) };
    let (at, values) = (builder.address(at, space)?, elements(values).iter());
    if values.len() != lanes {
        return Err(s.operand_error());
    }
    let instruction = if s.opcode == "st" {
        let src = values.map(|value| builder.source(value, ty)).collect::<Parsed<_>>()?;
        Instruction::Store { at, ty, src }
    } else {
        let dst = values.map(|value| builder.destination(value)).collect::<Parsed<_>>()?;
        Instruction::Load { at, ty: if ty.packed { Type::U32 } else { ty }, dst }
    };
    builder.emit(instruction);
    Ok(())
}

fn add_floats(m: &Mode, [old, b, ..]: [u64; 4]) -> u64 {
    let mode = Mode { ty: Type { packed: false, ..m.ty }, ..*m };
    let half = |shift: u32| float::add(&mode, [old >> shift, b >> shift, 0, 0]) << shift;
    if m.ty.packed { half(0) | half(16) } else { half(0) }
}

pub fn atomic<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    s.ignore(|word| is_ordering_or_caching(word) || word == "noftz");
    let (space, ty, is_compare_and_swap) = (space(s), s.ty()?, s.flag("cas"));
    let operation: Operation = if is_compare_and_swap {
        |m, [old, b, c, _]| if old == m.ty.truncate(b) { c } else { old }
    } else if ty.is_float() {
        s.required_choice::<Operation>(&[("add", add_floats)])?
    } else {
        s.required_choice::<Operation>(&[
            ("add", |_, [old, b, ..]| old.wrapping_add(b)),
            ("and", |_, [old, b, ..]| old & b),
            ("or", |_, [old, b, ..]| old | b),
            ("xor", |_, [old, b, ..]| old ^ b),
            ("exch", |_, [_, b, ..]| b),
            ("min", integer::minimum),
            ("max", integer::maximum),
            ("inc", |m, [old, b, ..]| if old >= m.ty.truncate(b) { 0 } else { old + 1 }),
            ("dec", |m, [old, b, ..]| if old == 0 || old > m.ty.truncate(b) { b } else { old - 1 }),
        ])?
    };
    let (dst, at, b, c) = match (s.opcode, is_compare_and_swap, &s.operands[..]) {
        ("red", false, [at, b]) => (SINK, at, b, b),
        ("atom", false, [dst, at, b]) => (builder.destination(dst)?, at, b, b),
        ("atom", true, [dst, at, b, c]) => (builder.destination(dst)?, at, b, c),
        _ => return Err(s.operand_error()),
    };
    let at = builder.address(at, space)?;
    let src = [builder.source(b, ty)?, builder.source(c, ty)?];
    builder.emit(Instruction::Atomic { at, operation, ty, dst, src });
    Ok(())
}

/// Decodes a conversion between a generic address and an address in one state space.
pub fn cvta<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let base = match space(s) {
        Space::Generic => return Err(s.bad_modifier_error()),
        Space::Const => builder.special(Special::GlobalsBase),
        space => {
            let window = Space::WINDOWS.iter().find(|&&(_, other)| other == space);
            window.map_or(ZERO, |&(base, _)| builder.literal(base))
        }
    };
    let operation: Operation = if s.flag("to") {
        |_, [a, base, ..]| a.wrapping_sub(base)
    } else {
        |_, [a, base, ..]| a.wrapping_add(base)
    };
    s.required_choice(&[("u64", ())])?;
    let (dst, sources) = builder.operands(s, 1, Type::U64)?;
    builder.compute(operation, Mode::default(), dst, &[sources[0], base]);
    Ok(())
}

/// Decodes the test of whether a generic address points into a state space.
pub fn isspacep<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let variant = match space(s) {
        Space::Generic | Space::Const => {
            return Err("Instruction 'isspacep' is not supported for this state space".into());
        }
        space => space as u8,
    };
    let mode = Mode { ty: Type::U64, variant, ..Mode::default() };
    builder.elementwise(s, 1, |m, [a, ..]| (Space::of(a).0 as u8 == m.variant).into(), mode)
}
