//! Edits that apply to a whole function.

use std::collections::HashMap;

use super::{Block, Cfg, Function, Value};

impl Function {
    /// Calls `replace` on each instruction, after those that dominate it, with the cursor in the
    /// instruction's place. `replace` returns `None` to keep the instruction, or the value that its
    /// users get instead. It may append instructions and start new blocks.
    pub fn rewrite(&mut self, mut replace: impl FnMut(&mut Self, Value) -> Option<Value>) {
        let (order, mut replacements) = (Cfg::new(self).order, HashMap::new());
        let phis: Vec<_> = order.iter().flat_map(|&block| self.phis(block)).copied().collect();
        let mut last_piece: Vec<_> = (0..self.block_count()).map(Block).collect();
        for block in order {
            self.cursor = block;
            for value in std::mem::take(&mut self.blocks[block.0]) {
                self.substitute_in(value, &replacements);
                match replace(self, value).filter(|&new| new != value) {
                    Some(new) => _ = replacements.insert(value, new),
                    None => self.blocks[self.cursor.0].push(value),
                }
            }
            last_piece[block.0] = self.cursor;
        }
        for phi in phis {
            self[phi].blocks.iter_mut().for_each(|from| *from = last_piece[from.0]);
        }
        self.substitute(&replacements);
    }

    /// Lets `write` append to the finished `block`, ahead of its terminator. The cursor stays there.
    pub fn before_terminator<T>(&mut self, block: Block, write: impl FnOnce(&mut Self) -> T) -> T {
        self.cursor = block;
        let (terminator, result) = (self.blocks[block.0].pop(), write(self));
        self.blocks[block.0].extend(terminator);
        result
    }

    /// Lets `write` add instructions ahead of all others.
    pub fn at_start(&mut self, write: impl FnOnce(&mut Self)) {
        let existing = std::mem::take(&mut self.blocks[Self::ENTRY.0]);
        self.cursor = Self::ENTRY;
        write(self);
        self.blocks[Self::ENTRY.0].extend(existing);
    }

    /// Replaces every use of each key with its value.
    pub fn substitute(&mut self, replacements: &HashMap<Value, Value>) {
        for value in Vec::from_iter(self.instructions()) {
            self.substitute_in(value, replacements);
        }
    }

    fn substitute_in(&mut self, user: Value, replacements: &HashMap<Value, Value>) {
        for operand in &mut self[user].operands {
            while let Some(&new) = replacements.get(operand) {
                *operand = new;
            }
        }
    }

    /// Removes unreachable blocks, and instructions on which no effect depends.
    pub fn remove_dead_code(&mut self) {
        let cfg = Cfg::new(self);
        for block in (0..self.block_count()).filter(|&block| cfg.rank[block] == usize::MAX) {
            self.blocks[block].clear();
        }
        for &block in &cfg.order {
            for phi in self.phis(block).to_vec() {
                let edges = self[phi].operands.iter().zip(&self[phi].blocks);
                let taken = edges.filter(|(_, from)| cfg.successors[from.0].contains(&block));
                (self[phi].operands, self[phi].blocks) = taken.map(|(a, b)| (*a, *b)).unzip();
            }
        }
        let mut is_live = vec![false; self.value_count()];
        let mut pending: Vec<_> = self.instructions().filter(|&it| self[it].has_effect()).collect();
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut is_live[value.0], true) {
                pending.extend(&self[value].operands);
            }
        }
        self.blocks.iter_mut().for_each(|block| block.retain(|value| is_live[value.0]));
    }

    /// Folds constants, and removes the branches and the code that this makes needless.
    pub fn simplify(&mut self) {
        // The first round decides branches, and the second removes the phis that they fed.
        for _ in 0..2 {
            self.rewrite(|function, value| {
                let instruction = function[value].clone();
                let decided = instruction.operands.first().and_then(|&it| function.as_int(it));
                match (&instruction.op, decided) {
                    (super::Op::Branch, Some(truth)) => {
                        Some(function.jump(instruction.blocks[usize::from(truth == 0)]))
                    }
                    _ => function.fold(&instruction),
                }
            });
            self.remove_dead_code();
        }
    }
}
