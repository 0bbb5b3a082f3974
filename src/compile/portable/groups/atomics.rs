//! Turns atomic accesses to local and private memory into plain ones. One thread runs a whole
//! group, so no other can see that memory.
//!
//! The accesses are marked first and rewritten last, since every other pass must know that each
//! work-item gets its own result.

use std::collections::HashSet;

use crate::compile::portable::ssa::{Binary, Flags, Function, Instruction, Op, Type, Value};

/// Marks each atomic access whose address is certain to derive from one of `objects`.
pub fn mark_unshared(function: &mut Function, objects: &[Value]) {
    for access in
        Vec::from_iter(function.instructions().filter(|&it| function[it].is_ordered_access()))
    {
        let (mut pending, mut seen) = (vec![function[access].operands[0]], HashSet::new());
        let mut is_unshared = true;
        while let Some(pointer) = pending.pop() {
            let operands = function[pointer]
                .operands
                .iter()
                .filter(|&&it| function[it].ty == function.pointer);
            match function[pointer].op {
                Op::Offset(_) | Op::Phi | Op::Select => {
                    pending.extend(operands.filter(|&&it| seen.insert(it)))
                }
                _ => is_unshared &= objects.contains(&pointer),
            }
        }
        if is_unshared {
            function[access].flags = function[access].flags | Flags::UNSHARED;
        }
    }
}

pub fn make_plain(function: &mut Function) {
    function.rewrite(|function, value| {
        let Instruction { op, operands, ty, .. } =
            function[value].flags.has(Flags::UNSHARED).then(|| function[value].clone())?;
        let (address, stored) = (operands[0], operands.last().copied()?);
        match op {
            Op::Load(access) => Some(function.load(ty, address, access.alignment)),
            Op::Store(access) => Some(function.store(address, stored, access.alignment)),
            Op::Update(name, access) => {
                let old = function.load(ty, address, access.alignment);
                let new = updated(function, &name, old, stored)?;
                function.store(address, new, access.alignment);
                Some(old)
            }
            Op::Exchange(access) => {
                let old = function.load(function.ty(stored), address, access.alignment);
                let matches = function.compare("eq", old, operands[1]);
                let new = function.select(matches, stored, old);
                function.store(address, new, access.alignment);
                Some(function.aggregate(&ty, |_, index| [old, matches][index as usize % 2]))
            }
            _ => None,
        }
    });
}

/// The value that `atomicrmw NAME` stores. `None` for a rare operation, which stays atomic.
fn updated(function: &mut Function, name: &str, old: Value, operand: Value) -> Option<Value> {
    let intrinsic = match name {
        "xchg" => return Some(operand),
        "min" => "smin",
        "max" => "smax",
        "umin" | "umax" => name,
        _ => return Binary::parse(name).map(|op| function.binary(op, old, operand)),
    };
    let ty: Type = function.ty(old);
    Some(function.intrinsic(ty.clone(), intrinsic, &[ty], &[old, operand]))
}
