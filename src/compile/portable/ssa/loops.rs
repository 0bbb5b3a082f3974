//! Finds the loops of a function and how they nest. A loop is identified by its header.

use super::{Block, Cfg, Function, Instruction};

pub struct Loops {
    /// The innermost loop that contains each block. A header is in its own loop.
    innermost: Vec<Option<Block>>,
    /// For each header, the loop around its loop.
    outer: Vec<Option<Block>>,
}

impl Loops {
    /// Returns `None` if the graph is irreducible: a loop can be entered at more than one block.
    pub fn new(cfg: &Cfg) -> Option<Self> {
        let dominators = cfg.dominators();
        let none = vec![None; cfg.rank.len()];
        let mut loops = Self { innermost: none.clone(), outer: none };
        // Inner loops come later in the order, so they are found first.
        for &header in cfg.order.iter().rev() {
            let mut pending = latches(cfg, header);
            if !pending.iter().all(|&latch| dominators.dominates(header, latch)) {
                return None;
            }
            loops.innermost[header.0] = (!pending.is_empty()).then_some(header);
            while let Some(block) = pending.pop() {
                match loops.around(block).last() {
                    Some(found) if found == header => {}
                    Some(inner) => {
                        loops.outer[inner.0] = Some(header);
                        pending.extend(&cfg.predecessors[inner.0]);
                    }
                    None => {
                        loops.innermost[block.0] = Some(header);
                        pending.extend(&cfg.predecessors[block.0]);
                    }
                }
            }
        }
        Some(loops)
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block.0] == Some(block)
    }

    /// The loops that contain `block`, from the innermost outwards.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(self.innermost[block.0], |header| self.outer[header.0])
    }

    /// The loops that contain `from` and not `to`, from the innermost outwards.
    pub fn left(&self, from: Block, to: Block) -> impl Iterator<Item = Block> {
        self.around(from).take_while(move |&header| self.around(to).all(|other| other != header))
    }
}

/// The blocks whose branch to `header` is a back edge.
fn latches(cfg: &Cfg, header: Block) -> Vec<Block> {
    let is_back_edge = |from: &Block| cfg.rank[from.0] >= cfg.rank[header.0];
    cfg.predecessors[header.0].iter().copied().filter(is_back_edge).collect()
}

impl Function {
    /// Gives each loop one back edge, and one entry edge from a block that leads nowhere else.
    pub fn normalise_loops(&mut self) {
        let cfg = Cfg::new(self);
        let loops = Loops::new(&cfg);
        for &header in &cfg.order {
            let (mut entries, latches) =
                (cfg.predecessors[header.0].clone(), latches(&cfg, header));
            entries.retain(|from| !latches.contains(from));
            // The latch must be in this loop itself, and not in one inside it.
            let is_nested = |latch: &Block| {
                loops.as_ref().is_some_and(|it| it.around(*latch).next() != Some(header))
            };
            if latches.len() > 1 || latches.iter().any(is_nested) {
                self.merge_edges(&latches, header);
            }
            if !latches.is_empty() && (entries.len() > 1 || cfg.successors[entries[0].0].len() > 1)
            {
                self.merge_edges(&entries, header);
            }
        }
    }

    /// Sends the edges from `sources` to `target` through one new block.
    fn merge_edges(&mut self, sources: &[Block], target: Block) {
        let merged = self.new_block();
        self.cursor = merged;
        for phi in self.phis(target).to_vec() {
            let Instruction { ty, operands, blocks, .. } = self[phi].clone();
            let (moved, mut kept): (Vec<_>, Vec<_>) =
                operands.into_iter().zip(blocks).partition(|(_, from)| sources.contains(from));
            kept.push((
                if let [(only, _)] = moved[..] { only } else { self.phi(ty, &moved) },
                merged,
            ));
            (self[phi].operands, self[phi].blocks) = kept.into_iter().unzip();
        }
        self.jump(target);
        for &source in sources {
            let branch = self[source][self[source].len() - 1];
            self[branch].blocks.iter_mut().filter(|to| **to == target).for_each(|to| *to = merged);
        }
    }
}
