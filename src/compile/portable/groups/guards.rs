//! Separates a kernel from the bounds checks at its start, such as `if (i >= n) return;`.
//!
//! Such a check puts the whole kernel under a mask, although nearly every group passes it whole. So
//! the widest version leaves it out, and runs only for groups in which every work-item passes.

use std::collections::HashSet;

use crate::compile::portable::ssa::{Block, Cfg, Function, I32, Op, Value};
use crate::compile::portable::vectorise::Scalar;

/// The parameter that points to the word which the checks set if a work-item fails them.
pub const FAILED: &str = "failed";

/// Returns the function that only makes the checks, and the kernel without them. `None` if the
/// kernel does not start with a check of its ids.
pub fn separate(scalar: &Scalar) -> Option<[Scalar; 2]> {
    let checks = find(&scalar.function, scalar.ids.iter().copied().collect())?;
    let [mut only, mut without] = [scalar.clone(), scalar.clone()];
    let function = &mut only.function;
    let [failure, success] = [(); 2].map(|()| function.new_block());
    function.cursor = failure;
    let (address, one) =
        (function.parameter(&function.pointer.clone(), FAILED), function.int(&I32, 1));
    function.store(address, one, 4);
    function.jump(success);
    function.cursor = success;
    function.terminate(Op::Return, &[], &[]);
    for (index, &(branch, next)) in checks.iter().enumerate() {
        let passed = if index + 1 == checks.len() { success } else { next };
        function[branch]
            .blocks
            .iter_mut()
            .for_each(|it| *it = if *it == next { passed } else { failure });
        (without.function[branch].operands, without.function[branch].blocks) =
            (Vec::new(), vec![next]);
    }
    [&mut only, &mut without].into_iter().for_each(|it| it.function.simplify());
    Some([only, without])
}

/// Each branch that may return before the kernel has had any effect, with the block that follows if
/// it does not. `varying` starts as the ids.
fn find(function: &Function, mut varying: HashSet<Value>) -> Option<Vec<(Value, Block)>> {
    let (cfg, mut block, mut checks) = (Cfg::new(function), Function::ENTRY, Vec::new());
    let only_returns =
        |block: Block| function[block].len() == 1 && function.terminator(block).op == Op::Return;
    'blocks: while cfg.predecessors[block.0].len() <= 1 {
        for &value in &function[block] {
            let instruction = &function[value];
            let varies = instruction.operands.iter().any(|it| varying.contains(it));
            // A check of each work-item's own data would fail in too many groups.
            let reads = matches!(instruction.op, Op::Load(_) | Op::Call(_))
                && !instruction.is_speculatable();
            if (instruction.has_effect() && instruction.op != Op::Branch) || (reads && varies) {
                break 'blocks;
            }
            varying.extend(varies.then_some(value));
        }
        let branch = *function[block].last()?;
        block = match function[branch].blocks[..] {
            [next] => next,
            [exit, next] | [next, exit] if only_returns(exit) && exit != next => {
                checks.push((branch, next));
                next
            }
            _ => break,
        };
    }
    checks.iter().any(|(branch, _)| varying.contains(branch)).then_some(checks)
}
