//! Turns vectors of conditions into vectors of 32-bit integers, each 0 or -1, for a processor with
//! no mask registers.
//!
//! Such a processor's comparisons produce that form, and its blends consume it. But LLVM packs a
//! vector of conditions into bytes wherever it passes from one block to another, and unpacks it at
//! each use. LLVM would also narrow the integers back to conditions. So each comparison's result
//! goes through `llvm.arithmetic.fence`, which hides its origin and generates no code.

use std::collections::HashMap;

use crate::compile::portable::ssa::{
    BOOL, Binary, Block, Cast, Constant, Function, I32, Instruction, Op, Type, Value,
};

/// A vector of conditions, as integers.
#[derive(Clone, Copy)]
struct Mask {
    integers: Value,
    /// The block in which the conditions themselves may be used, if there is one.
    home: Option<Block>,
    /// Whether they compare bytes or 16-bit values. Logic on those is cheaper at that width.
    is_narrow: bool,
}

fn is_mask(ty: &Type) -> bool {
    ty.is_vector() && *ty.scalar() == BOOL
}

pub fn apply(function: &mut Function) {
    let (mut masks, mut phis) = (HashMap::<Value, Mask>::new(), Vec::new());
    function.rewrite(|function, value| {
        let (mut instruction, block) = (function[value].clone(), Some(function.cursor));
        let inputs =
            Vec::from_iter(instruction.operands.iter().filter_map(|it| masks.get(it).copied()));
        let is_logic = is_mask(&instruction.ty)
            && matches!(
                instruction.op,
                Op::Phi
                    | Op::Build
                    | Op::Freeze
                    | Op::Select
                    | Op::Shuffle(_)
                    | Op::Binary(Binary::And | Binary::Or | Binary::Xor)
            );
        let mut is_narrow =
            inputs.iter().all(|it| it.is_narrow && it.home == block) && !inputs.is_empty();
        if is_logic && (instruction.op == Op::Phi || !is_narrow) {
            let integers = logic(function, &masks, &instruction);
            phis.extend((instruction.op == Op::Phi).then_some(value));
            masks.insert(value, Mask { integers, home: None, is_narrow: false });
            // The instruction stays until dead code is removed, so that its users still name it.
            return None;
        }
        for operand in &mut instruction.operands {
            if let Some(mask) = masks.get(operand).filter(|mask| mask.home != block) {
                *operand = function.compare_with("slt", mask.integers, 0);
            }
        }
        if !is_mask(&instruction.ty) {
            function[value] = instruction;
            return None;
        }
        is_narrow |= matches!(instruction.op, Op::Compare(_))
            && function[instruction.operands[0]].ty.scalar().bits() < 32;
        let conditions = function.push(instruction);
        if function.as_constant(conditions).is_none() {
            masks.insert(
                conditions,
                Mask { integers: hidden(function, conditions), home: block, is_narrow },
            );
        }
        Some(conditions)
    });
    for phi in phis {
        let Instruction { operands, blocks, .. } = function[phi].clone();
        let operands = operands.into_iter().map(|it| integers(function, &masks, it)).collect();
        (function[masks[&phi].integers].operands, function[masks[&phi].integers].blocks) =
            (operands, blocks);
    }
    function.remove_dead_code();
}

/// The integers for new `conditions`. They are frozen, so that no mask is ever poison.
fn hidden(function: &mut Function, conditions: Value) -> Value {
    let (integers, floats) = (
        function.resize(conditions, 32, true),
        function[conditions].ty.with_scalar(Type::Float(32)),
    );
    let before = function.cast(Cast::Bits, integers, floats);
    let after = function.fence(before);
    let after = function.cast(Cast::Bits, after, function.ty(integers));
    function.freeze(after)
}

fn integers(function: &mut Function, masks: &HashMap<Value, Mask>, conditions: Value) -> Value {
    masks.get(&conditions).map(|mask| mask.integers).unwrap_or_else(|| {
        let elements = match function.as_constant(conditions) {
            Some(Constant::Vector(elements)) => elements.to_vec(),
            _ => Vec::new(),
        };
        let element = |index| -i128::from(elements.get(index as usize) == Some(&Constant::Int(-1)));
        function.ints(&function[conditions].ty.with_scalar(I32), element)
    })
}

/// The same logic on integers.
fn logic(
    function: &mut Function,
    masks: &HashMap<Value, Mask>,
    instruction: &Instruction,
) -> Value {
    let ty = instruction.ty.with_scalar(I32);
    if instruction.op == Op::Phi {
        return function.phi(ty, &[]);
    }
    let convert =
        |&it: &Value| if is_mask(&function[it].ty) { integers(function, masks, it) } else { it };
    let operands = Vec::from_iter(instruction.operands.iter().map(convert));
    match (&instruction.op, &operands[..]) {
        (Op::Freeze, &[only]) => only,
        (Op::Build, conditions) => {
            let elements = Vec::from_iter(conditions.iter().map(|&condition| {
                let frozen = function.freeze(condition);
                function.resize(frozen, 32, true)
            }));
            function.build(&elements)
        }
        (Op::Select, &[condition, a, b]) if function[condition].ty.is_vector() => {
            let opposite = function.binary_with(Binary::Xor, condition, -1);
            let [a, b] = [(condition, a), (opposite, b)]
                .map(|(mask, it)| function.binary(Binary::And, mask, it));
            function.binary(Binary::Or, a, b)
        }
        (Op::Select, &[condition, a, b]) => {
            let condition = function.freeze(condition);
            function.select(condition, a, b)
        }
        (op, _) => function.emit(ty, op.clone(), &operands),
    }
}
