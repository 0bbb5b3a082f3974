//! Estimates the time that a function takes, to compare vector code with scalar code.
//!
//! The unit is one simple instruction. The estimate is made on the generated code, so that it
//! includes the masks, tests and shuffles that vectorising adds.

use crate::compile::portable::ssa::{
    Binary, Block, Cast, Cfg, Flags, Function, Instruction, Loops, Op, Type, Value,
};
use crate::compile::portable::vectorise::Machine;

/// How often a loop is assumed to repeat, and an unlikely branch to be taken.
const ITERATIONS: f64 = 12.0;
const UNLIKELY: f64 = 0.03;
/// How often a built-in function is assumed to call its code for rare arguments.
const RARE: f64 = 0.001;
/// The time that a loop's iteration spends waiting for the previous one's floating-point result.
const FLOAT_LATENCY: f64 = 6.0;

/// How many times each block is assumed to run.
pub fn frequencies(function: &Function, cfg: &Cfg, loops: &Loops) -> Vec<f64> {
    let (dominators, mut chances) = (cfg.dominators(), vec![1.0; function.block_count()]);
    for &block in &cfg.order[1..] {
        let dominator = dominators.parent[block.0];
        let branch = function.terminator(dominator);
        let is_unlikely = branch.flags.has(Flags::LIKELY) && branch.blocks[1] == block;
        chances[block.0] = chances[dominator.0] * if is_unlikely { UNLIKELY } else { 1.0 };
    }
    let is_rare = |&value: &Value| matches!(&function[value].op, Op::Call(callee) if callee.name.contains("__rare_"));
    for &block in cfg.order.iter().filter(|&&block| function[block].iter().any(is_rare)) {
        chances[block.0] *= RARE;
    }
    let repeats = |block| ITERATIONS.powi(loops.around(Block(block)).count().min(16) as i32);
    chances.into_iter().enumerate().map(|(block, chance)| chance * repeats(block)).collect()
}

pub fn of_function(function: &Function, machine: &Machine) -> f64 {
    let cfg = Cfg::new(function);
    let Some(loops) = Loops::new(&cfg) else { return f64::INFINITY };
    let (frequencies, mut total) = (frequencies(function, &cfg, &loops), 0.0);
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
            total += FLOAT_LATENCY * frequencies[block.0];
        }
    }
    for &value in cfg.order.iter().flat_map(|&block| &function[block]).rev() {
        let instruction = &function[value];
        let runs = runs[value.0].min(if instruction.is_speculatable() {
            uses[value.0]
        } else {
            f64::INFINITY
        });
        instruction.operands.iter().for_each(|operand| uses[operand.0] = uses[operand.0].max(runs));
        total += runs * of_instruction(function, instruction, machine);
    }
    total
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
        Op::ExtractElement => 1.5,
        Op::Shuffle(_) if function[instruction.operands[0]].ty.length() == 1 => 0.0,
        Op::Shuffle(_) => 1.5 * widest,
        Op::Update(..) | Op::Exchange(_) if !instruction.flags.has(Flags::UNSHARED) => 30.0,
        Op::Call(_) => match name {
            None => 20.0,
            Some("arithmetic.fence") => 0.0,
            Some("sqrt") => 10.0 * widest,
            Some(name) if name.starts_with("masked.gather") => 2.5 * length,
            Some(name) if name.starts_with("masked.scatter") => 4.0 * length,
            Some(_) => widest,
        },
        _ => widest,
    }
}
