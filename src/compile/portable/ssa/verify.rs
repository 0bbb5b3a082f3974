//! Checks a function that was parsed, so that later passes need not.

use std::collections::HashSet;

use super::{Block, Cfg, Function, Op, Value};

impl Function {
    /// Whether the passes' assumptions hold: the order of each block's instructions, one phi
    /// operand for each predecessor, and definitions that dominate their uses.
    pub(super) fn is_well_formed(&self) -> bool {
        let is_ordered = |block: &Vec<Value>| {
            let place = |&it: &Value| {
                usize::from(self[it].op != Op::Phi) + usize::from(self[it].is_terminator())
            };
            block.iter().map(place).is_sorted()
                && block.iter().filter(|it| place(it) == 2).count() == 1
        };
        if !self.blocks.iter().all(is_ordered) {
            return false;
        }
        let (cfg, homes) = (Cfg::new(self), self.homes());
        let (dominators, mut is_defined) = (cfg.dominators(), vec![false; self.value_count()]);
        cfg.order.iter().all(|&block| {
            let is_available = |(value, place): (Value, Block)| {
                cfg.rank[place.0] == usize::MAX
                    || homes[value.0].is_none_or(|home| dominators.dominates(home, place))
            };
            let is_complete = |&phi: &Value| {
                let sources: HashSet<_> = self[phi].blocks.iter().collect();
                cfg.predecessors[block.0].iter().all(|from| sources.contains(from))
            };
            let follows_operands = |&value: &Value| {
                let is_earlier = |it: &Value| homes[it.0].is_none() || is_defined[it.0];
                is_defined[value.0] =
                    self[value].op == Op::Phi || self[value].operands.iter().all(is_earlier);
                is_defined[value.0]
            };
            self.uses(block).all(is_available)
                && self.phis(block).iter().all(is_complete)
                && self[block].iter().all(follows_operands)
        })
    }
}
