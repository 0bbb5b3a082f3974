//! Estimates the time that a function takes, to compare vector code with scalar code.
//!
//! The unit is one simple instruction. The estimate is made on the generated code, so that it
//! includes the masks, tests and shuffles that vectorising adds.

use crate::compile::portable::ssa::{
    Binary, Block, Cast, Cfg, Flags, Function, Instruction, Loops, Op, Type,
};
use crate::compile::portable::vectorise::Machine;

/// How often a loop is assumed to repeat, and an unlikely branch to be taken.
const ITERATIONS: f64 = 12.0;
const UNLIKELY: f64 = 0.01;
/// The time that a loop's iteration spends waiting for the previous one's floating-point result.
const FLOAT_LATENCY: f64 = 6.0;

/// How many times each block is assumed to run.
pub fn frequencies(function: &Function, cfg: &Cfg, loops: &Loops) -> Vec<f64> {
    let (dominators, mut chances) = (cfg.dominators(), vec![1.0; function.block_count()]);
    for &block in &cfg.order[1..] {
        let dominator = dominators.parent[block.0];
        chances[block.0] =
            chances[dominator.0] * if function.cold.contains(&block) { UNLIKELY } else { 1.0 };
    }
    let repeats = |block| ITERATIONS.powi(loops.around(Block(block)).count().min(16) as i32);
    chances.into_iter().enumerate().map(|(block, chance)| chance * repeats(block)).collect()
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub total: f64,
    /// The part of it that builds vectors from scalars, or rearranges their lanes.
    pub moving: f64,
    /// The part of it that gathers.
    pub gathering: f64,
}

pub fn of_function(function: &Function, machine: &Machine) -> Cost {
    let (cfg, mut cost) = (Cfg::new(function), Cost::default());
    let Some(loops) = Loops::new(&cfg) else { return Cost { total: f64::INFINITY, ..cost } };
    let frequencies = frequencies(function, &cfg, &loops);
    // LLVM hoists an instruction to where its operands are, or sinks it to where it is used.
    let (mut runs, mut uses) =
        (vec![0.0_f64; function.value_count()], vec![0.0_f64; function.value_count()]);
    for &block in &cfg.order {
        for &value in &function[block] {
            let (instruction, frequency) = (&function[value], frequencies[block.0]);
            let hoisted = instruction.operands.iter().map(|it| runs[it.0]).fold(1.0, f64::max);
            runs[value.0] =
                if instruction.is_speculatable() { hoisted.min(frequency) } else { frequency };
        }
        for &phi in function.phis(block) {
            function[phi].operands.iter().for_each(|operand| uses[operand.0] = f64::INFINITY);
        }
        let is_float = |phi: &_| matches!(function.ty(*phi).scalar(), Type::Float(_));
        if loops.is_header(block) && function.phis(block).iter().any(is_float) {
            cost.total += FLOAT_LATENCY * frequencies[block.0];
        }
    }
    let merged = merged_components(function);
    for &value in cfg.order.iter().flat_map(|&block| &function[block]).rev() {
        let instruction = &function[value];
        let runs = runs[value.0].min(if instruction.is_speculatable() {
            uses[value.0]
        } else {
            f64::INFINITY
        });
        instruction.operands.iter().for_each(|operand| uses[operand.0] = uses[operand.0].max(runs));
        let time = if merged[value.0] {
            0.0
        } else {
            runs * of_instruction(function, instruction, machine)
        };
        cost.total += time;
        if matches!(instruction.op, Op::Build | Op::Shuffle(_) | Op::ExtractElement)
            && !is_broadcast(function, instruction)
        {
            cost.moving += time;
        } else if instruction.intrinsic().is_some_and(|name| name.starts_with("masked.gather")) {
            cost.gathering += time;
        }
    }
    cost
}

/// For each value, whether it only serves a later component of a vector. A built-in function on
/// `float4` repeats scalar code for each component, and LLVM merges those copies with the first.
fn merged_components(function: &Function) -> Vec<bool> {
    let (users, mut merged) = (function.users(), vec![false; function.value_count()]);
    let is_later = |it: &Instruction| {
        it.op == Op::InsertElement && function.as_int(it.operands[2]).is_some_and(|index| index > 0)
    };
    for value in Vec::from_iter(function.instructions()).into_iter().rev() {
        let instruction = &function[value];
        let serves = instruction.is_speculatable()
            && !instruction.ty.is_vector()
            && !users[value.0].is_empty();
        merged[value.0] =
            is_later(instruction) || (serves && users[value.0].iter().all(|user| merged[user.0]));
    }
    merged
}

/// Whether `instruction` is one of the two steps that put a scalar in every lane.
fn is_broadcast(function: &Function, instruction: &Instruction) -> bool {
    let source =
        if instruction.op == Op::Build { instruction } else { &function[instruction.operands[0]] };
    source.ty.length() == 1
}

/// Whether a shuffle moves its elements four at a time, which often takes no instruction.
fn moves_quads(sources: &[Option<u32>]) -> bool {
    let is_quad = |quad: &[Option<u32>]| {
        quad.iter().zip(0..).all(|(&it, at)| it == quad[0].map(|first| first / 4 * 4 + at))
    };
    sources.chunks(4).all(is_quad)
}

fn of_instruction(function: &Function, instruction: &Instruction, machine: &Machine) -> f64 {
    let types = || instruction.operands.iter().map(|&it| &function[it].ty).chain([&instruction.ty]);
    let registers = |ty: &Type| f64::from(machine.registers_for(ty.bits()));
    let widest = types().map(registers).fold(1.0, f64::max);
    let length = f64::from(types().map(Type::length).max().unwrap_or(1));
    let is_long_vector = length > 1.0 && types().any(|ty| *ty.scalar() == Type::Int(64));
    let name = instruction.intrinsic().map(|name| name.rsplit_once('.').map_or(name, |it| it.0));
    match &instruction.op {
        Op::Phi | Op::Freeze | Op::Alloca { .. } | Op::Cast(Cast::Bits) | Op::ExtractValue(_) => {
            0.0
        }
        // A separate unit takes long to exchange a lane with the scalar registers, where it also
        // does its 64-bit arithmetic.
        Op::ExtractElement if machine.integer_unit.is_some() => 6.0,
        Op::Build if machine.integer_unit.is_some() => 3.0 * length,
        Op::Binary(_) if machine.integer_unit.is_some() && is_long_vector => 4.0 * length,
        Op::Offset(_) | Op::Cast(Cast::Trunc | Cast::SExt | Cast::ZExt) if length == 1.0 => 0.25,
        Op::Branch if instruction.operands.is_empty() => 0.0,
        Op::Binary(op) if op.is_integer_division() => {
            match function.as_constant(instruction.operands[1]) {
                Some(_) if !is_long_vector => 5.0 * widest,
                Some(_) => 6.0 * length,
                None => 14.0 * length,
            }
        }
        Op::Binary(Binary::FDiv) => 10.0 * widest,
        Op::Binary(Binary::Mul) if is_long_vector => 5.0 * widest,
        Op::Cast(Cast::SiToFp | Cast::UiToFp | Cast::FpToSi | Cast::FpToUi) if is_long_vector => {
            3.0 * length
        }
        Op::Build => length,
        Op::ExtractElement => 2.0,
        Op::Shuffle(_) if is_broadcast(function, instruction) => 0.0,
        Op::Shuffle(sources) if moves_quads(sources) => 0.5 * registers(&instruction.ty),
        Op::Shuffle(_) => 1.5 * widest,
        Op::Update(..) | Op::Exchange(_) if !instruction.flags.has(Flags::UNSHARED) => 30.0,
        Op::Call(_) => match name {
            None => 20.0,
            Some("arithmetic.fence") => 0.0,
            Some("sqrt") => 10.0 * widest,
            Some(name) if name.starts_with("masked.gather") => 4.0 * length,
            Some(name) if name.starts_with("masked.scatter") => 4.0 * length,
            Some(_) => widest,
        },
        _ => widest,
    }
}
