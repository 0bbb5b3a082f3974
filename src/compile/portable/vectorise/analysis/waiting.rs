//! Finds code in which one work-item may wait for another.
//!
//! A lock works when work-items run one after another: each releases it before the next starts. In
//! lockstep, the lane that holds the lock would wait for the lanes that spin on it, for ever.

use crate::compile::portable::ssa::{Cfg, Effect, Function, Loops, Op};

/// Whether a loop has a branch that depends on an atomic or volatile read in that loop, or a called
/// function may have one.
pub fn may_wait(function: &Function) -> bool {
    let waits = |op: &Op| matches!(op, Op::Call(callee) if callee.effect == Effect::Waits);
    let Some(loops) = Loops::new(&Cfg::new(function)) else { return false };
    let (homes, users) = (function.homes(), function.users());
    let outermost = |value: &usize| homes[*value].and_then(|block| loops.around(block).last());
    let reads = function.instructions().filter(|&value| function[value].is_ordered_access());
    let mut pending: Vec<_> = reads.filter(|value| outermost(&value.0).is_some()).collect();
    let mut is_seen = vec![false; function.value_count()];
    while let Some(value) = pending.pop() {
        if function[value].is_terminator() {
            return true;
        }
        let in_loop =
            users[value.0].iter().filter(|user| outermost(&user.0) == outermost(&value.0));
        pending.extend(in_loop.filter(|user| !std::mem::replace(&mut is_seen[user.0], true)));
    }
    function.instructions().any(|value| waits(&function[value].op))
}
