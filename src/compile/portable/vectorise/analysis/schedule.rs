//! Orders the blocks of a function for lanes that may take different paths.
//!
//! Vector code runs both sides of a divergent branch, one after the other. So each block must come
//! after all its predecessors, back edges aside, and the blocks of a loop must be adjacent. Each
//! block is also nested in its dominator. Code can then skip a block and everything nested in it
//! when no lane reaches it, and every definition still comes before its uses.

use crate::compile::portable::ssa::{Block, Cfg, Function, Loops};

#[derive(Clone, Copy)]
pub enum Step {
    /// The block's code. The blocks that it dominates follow, up to its `Leave`.
    Enter(Block),
    /// The end of the loop with this header. The blocks that only the loop leads to follow.
    EndLoop(Block),
    Leave(Block),
}

/// The function's loops must be normalised.
pub fn steps(cfg: &Cfg, loops: &Loops) -> Vec<Step> {
    let (dominators, count) = (cfg.dominators(), cfg.rank.len());
    let (mut nested, mut after_loop) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for &block in &cfg.order[1..] {
        let dominator = dominators.parent[block.0];
        match loops.left(dominator, block).last() {
            Some(header) => after_loop[header.0].push(Step::Enter(block)),
            None => nested[dominator.0].push(Step::Enter(block)),
        }
    }
    let (mut steps, mut pending) = (Vec::new(), vec![Step::Enter(Function::ENTRY)]);
    while let Some(step) = pending.pop() {
        steps.push(step);
        if let Step::Enter(block) = step {
            pending.push(Step::Leave(block));
            pending.extend(after_loop[block.0].iter().rev());
            pending.extend(loops.is_header(block).then_some(Step::EndLoop(block)));
            pending.extend(nested[block.0].iter().rev());
        }
    }
    steps
}
