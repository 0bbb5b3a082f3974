//! Fences, barriers and the instructions that a warp executes together.

use super::{Builder, Statement, memory};
use crate::error::Parsed;
use crate::program::{Barrier, BarrierOp, Collective, Instruction, SINK, WarpOp, ZERO};
use crate::types::Type;

pub fn fence<'a>(_: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    s.ignore(memory::is_ordering_or_caching);
    s.exact_operands::<0>().map(drop)
}

pub fn barrier<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    s.ignore(|word| matches!(word, "cta" | "aligned"));
    let reduces = s.flag("red");
    let op = if reduces {
        s.ty()?;
        s.required_choice(&[
            ("popc", BarrierOp::Count),
            ("and", BarrierOp::All),
            ("or", BarrierOp::Any),
        ])?
    } else {
        s.required_choice(&[("sync", BarrierOp::Sync), ("arrive", BarrierOp::Arrive)])?
    };
    let (dst, rest, predicate) = match &s.operands[..] {
        [dst, rest @ .., predicate] if reduces => {
            (builder.destination(dst)?, rest, builder.source(predicate, Type::PRED)?)
        }
        _ if reduces => return Err(s.operand_error()),
        rest => (SINK, rest, ZERO),
    };
    let (id, threads) = match rest {
        [id] if op != BarrierOp::Arrive => (id, ZERO),
        [id, threads] => (id, builder.source(threads, Type::U32)?),
        _ => return Err(s.operand_error()),
    };
    let id = builder.source(id, Type::U32)?;
    builder.emit(Instruction::Barrier(Barrier { op, id, threads, predicate, dst }));
    Ok(())
}

pub fn collective<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    use WarpOp::*;
    let (op, count) = match s.opcode {
        "bar" => (s.required_choice(&[("warp", Sync)])?, 0),
        "activemask" => (ActiveMask, 0),
        "shfl" => (
            s.required_choice(&[("up", Up), ("down", Down), ("bfly", Butterfly), ("idx", Index)])?,
            3,
        ),
        "vote" => (
            s.required_choice(&[("all", All), ("any", Any), ("uni", Uniform), ("ballot", Ballot)])?,
            1,
        ),
        "match" => (s.required_choice(&[("any", MatchAny), ("all", MatchAll)])?, 1),
        _ => {
            let ops =
                [("add", Sum), ("min", Min), ("max", Max), ("and", And), ("or", Or), ("xor", Xor)];
            (s.required_choice(&ops)?, 1)
        }
    };
    let (has_mask, has_result) = (s.flag("sync"), op != Sync);
    let ty = s.take(|word| Type::named(word).filter(|ty| !ty.is_float()));
    let ty = if has_result { ty.ok_or_else(|| s.bad_modifier_error())? } else { Type::U32 };
    if s.operands.len() != usize::from(has_result) + count + usize::from(has_mask) {
        return Err(s.operand_error());
    }
    let (result, sources) = s.operands.split_at(has_result.into());
    let dst = result.first().map_or(Ok([SINK; 2]), |result| builder.destination_pair(result))?;
    let mut src = [ZERO; 3];
    for (slot, operand) in src.iter_mut().zip(&sources[..count]) {
        *slot = builder.source(operand, ty)?;
    }
    let mask = sources.get(count).map(|mask| builder.source(mask, Type::U32)).transpose()?;
    builder.emit(Instruction::Collective(Collective { op, ty, mask, dst, src }));
    Ok(())
}
