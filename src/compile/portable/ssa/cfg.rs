//! The control-flow graph of a function, and its dominator tree.

use std::ops::Range;

use super::{Block, Function};

pub struct Cfg {
    /// The reachable blocks in reverse postorder, in which only the back edge of a loop leads to an
    /// earlier block.
    pub order: Vec<Block>,
    /// The position of each block in `order`.
    pub rank: Vec<usize>,
    /// The distinct neighbours of each block.
    pub successors: Vec<Vec<Block>>,
    pub predecessors: Vec<Vec<Block>>,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let count = function.block_count();
        let (mut successors, mut predecessors) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let (mut order, mut is_seen) = (Vec::new(), vec![false; count]);
        let mut path = vec![(Function::ENTRY, 0)];
        is_seen[Function::ENTRY.0] = true;
        while let Some((block, visited)) = path.pop() {
            // Visiting the last target first puts the first target first in the order.
            let Some(&next) = function.terminator(block).blocks.iter().rev().nth(visited) else {
                order.push(block);
                continue;
            };
            path.push((block, visited + 1));
            if !std::mem::replace(&mut is_seen[next.0], true) {
                path.push((next, 0));
            }
        }
        order.reverse();
        let mut rank = vec![usize::MAX; count];
        for (position, &block) in order.iter().enumerate() {
            rank[block.0] = position;
            for &target in &function.terminator(block).blocks {
                if predecessors[target.0].last() != Some(&block) {
                    predecessors[target.0].push(block);
                    successors[block.0].push(target);
                }
            }
        }
        Self { order, rank, successors, predecessors }
    }

    /// Puts `blocks` in reverse postorder.
    pub fn sort(&self, blocks: &mut [Block]) {
        blocks.sort_unstable_by_key(|block| self.rank[block.0]);
    }

    /// Uses the iterative algorithm of Cooper, Harvey and Kennedy.
    pub fn dominators(&self) -> Dominators {
        let mut parent = vec![None; self.rank.len()];
        parent[Function::ENTRY.0] = Some(Function::ENTRY);
        let mut is_stable = false;
        while !std::mem::replace(&mut is_stable, true) {
            for &block in &self.order[1..] {
                let known = self.predecessors[block.0].iter().filter(|it| parent[it.0].is_some());
                let common = known.rev().copied().reduce(|mut a, mut b| {
                    while a != b {
                        let later = if self.rank[a.0] > self.rank[b.0] { &mut a } else { &mut b };
                        *later = parent[later.0].unwrap_or(Function::ENTRY);
                    }
                    a
                });
                is_stable &= std::mem::replace(&mut parent[block.0], common) == common;
            }
        }
        let parent: Vec<_> = parent.into_iter().map(|it| it.unwrap_or(Function::ENTRY)).collect();
        let mut sizes = vec![1; parent.len()];
        self.order[1..].iter().rev().for_each(|block| sizes[parent[block.0].0] += sizes[block.0]);
        let (mut subtree, mut next_free) = (vec![0..0; parent.len()], vec![1; parent.len()]);
        subtree[Function::ENTRY.0] = 0..self.order.len();
        for block in &self.order[1..] {
            let start = next_free[parent[block.0].0];
            next_free[parent[block.0].0] += sizes[block.0];
            (subtree[block.0], next_free[block.0]) = (start..start + sizes[block.0], start + 1);
        }
        Dominators { parent, subtree }
    }
}

pub struct Dominators {
    /// The immediate dominator of each block.
    pub parent: Vec<Block>,
    /// The preorder numbers of the blocks that each block dominates.
    subtree: Vec<Range<usize>>,
}

impl Dominators {
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.subtree[a.0].contains(&self.subtree[b.0].start)
    }
}
