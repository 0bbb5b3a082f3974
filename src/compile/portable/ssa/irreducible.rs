//! Gives each loop a single entry, so that a kernel whose `goto` jumps into a loop can be vectorised.
//!
//! Every edge to an entry of such a loop goes to a new header instead, which passes control on. Each
//! definition still dominates its uses: every entry could already be reached from outside the loop,
//! and reaches all of the loop. Only the entries' phis must move.

use std::collections::HashSet;

use super::{Block, Cfg, Function, I32, Op};

impl Function {
    pub fn make_reducible(&mut self) {
        let mut cfg = Cfg::new(self);
        let mut pending = cycles(&cfg, cfg.order.clone());
        while let Some(mut blocks) = pending.pop() {
            let inside: HashSet<_> = blocks.iter().copied().collect();
            let is_entry =
                |block: &Block| cfg.predecessors[block.0].iter().any(|it| !inside.contains(it));
            let entries: Vec<_> = blocks.iter().copied().filter(is_entry).collect();
            if entries.len() > 1 {
                self.add_header(&cfg, &entries);
                cfg = Cfg::new(self);
            }
            // Without its entries, a loop has only the cycles of inner loops.
            blocks.retain(|block| !entries.contains(block));
            pending.extend(cycles(&cfg, blocks));
        }
    }

    fn add_header(&mut self, cfg: &Cfg, entries: &[Block]) {
        let (header, mut edges) = (self.new_block(), Vec::new());
        for (&entry, number) in entries.iter().zip(0..) {
            for &from in &cfg.predecessors[entry.0] {
                // One branch may lead to several entries, so each edge needs a block of its own.
                let (edge, branch) = (self.new_block(), self[from][self[from].len() - 1]);
                self[branch].blocks.iter_mut().filter(|to| **to == entry).for_each(|to| *to = edge);
                self.cursor = edge;
                self.jump(header);
                edges.push((from, edge, entry, self.int(&I32, number)));
            }
        }
        for &entry in entries {
            let count = self.phis(entry).len();
            for phi in Vec::from_iter(self.blocks[entry.0].drain(..count)) {
                let unused = self.poison(&self.ty(phi));
                let incoming = edges.iter().map(|&(from, edge, to, _)| {
                    (self[phi].incoming(from).filter(|_| to == entry).unwrap_or(unused), edge)
                });
                (self[phi].operands, self[phi].blocks) = incoming.unzip();
                self.blocks[header.0].push(phi);
            }
        }
        self.cursor = header;
        let numbers = Vec::from_iter(edges.iter().map(|&(_, edge, _, number)| (number, edge)));
        let mut operands = vec![self.phi(I32, &numbers)];
        operands.extend((1..entries.len() as u32).map(|number| self.int(&I32, number)));
        self.terminate(Op::Switch, &operands, entries);
    }
}

/// The strongly connected components of `blocks` that have more than one block. In reverse postorder,
/// the blocks that reach the first unassigned block form one, as in Kosaraju's algorithm.
fn cycles(cfg: &Cfg, mut blocks: Vec<Block>) -> Vec<Vec<Block>> {
    cfg.sort(&mut blocks);
    let mut unassigned: HashSet<_> = blocks.iter().copied().collect();
    let component = |root: Block| {
        let (mut found, mut next) = (vec![unassigned.take(&root)?], 0);
        while let Some(block) = found.get(next) {
            found.extend(cfg.predecessors[block.0].iter().filter(|&from| unassigned.remove(from)));
            next += 1;
        }
        (found.len() > 1).then_some(found)
    };
    blocks.into_iter().filter_map(component).collect()
}
