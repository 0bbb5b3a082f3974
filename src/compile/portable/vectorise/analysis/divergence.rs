//! Uniformity analysis: finds the shape of each value, and which lanes run each block.
//!
//! The two depend on each other. A branch on a value that is not uniform divides the lanes, and a
//! phi where divided lanes meet again is varying. So the analysis starts by assuming that all is
//! uniform, and repeats until nothing changes.

use std::collections::{BTreeSet, HashMap};

use super::schedule::{self, Step};
use super::{Shape, linear};
use crate::compile::portable::ssa::{Block, Cfg, Function, Loops, Op, Value};

/// How lanes reach a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// Every lane that runs the block that it is nested in.
    Always,
    /// Either all the lanes of an existing mask, or none.
    Together,
    /// Any lanes, so the block needs a mask of its own.
    Apart,
}

#[derive(Clone, Copy)]
pub struct BlockLanes {
    pub arrival: Arrival,
    /// The block whose mask this one runs under. The entry block's mask has every lane.
    pub mask: Block,
    /// Whether lanes arrive by different edges or in different iterations of a loop, so that each
    /// phi must be blended lane by lane.
    pub blends: bool,
    /// For a loop's header: whether lanes may leave the loop in different iterations.
    pub is_divergent_loop: bool,
}

pub struct Divergence {
    pub cfg: Cfg,
    pub loops: Loops,
    pub steps: Vec<Step>,
    pub blocks: Vec<BlockLanes>,
    pub homes: Vec<Option<Block>>,
    /// For each loop, the blocks outside it that its edges lead to.
    pub exits: Vec<BTreeSet<Block>>,
    shapes: Vec<Shape>,
    width: u32,
}

/// The edges into a block that the schedule has passed.
#[derive(Clone, Copy, Default)]
struct Incoming {
    count: usize,
    /// The mask, if each edge carries all of that mask's lanes or none.
    mask: Option<Block>,
    leaves_divergent_loop: bool,
}

impl Divergence {
    /// `inputs` gives the parameters that are not uniform, and any instructions whose shape is known.
    /// The function's loops must be normalised.
    /// Returns `None` if its control flow is irreducible.
    pub fn new(function: &Function, inputs: &HashMap<Value, Shape>, width: u32) -> Option<Self> {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg)?;
        let mut shapes = vec![Shape::Uniform; function.value_count()];
        inputs.iter().for_each(|(value, &shape)| shapes[value.0] = shape);
        let lanes = BlockLanes {
            arrival: Arrival::Always,
            mask: Function::ENTRY,
            blends: false,
            is_divergent_loop: false,
        };
        let (steps, blocks) = (schedule::steps(&cfg, &loops), vec![lanes; function.block_count()]);
        let (homes, exits) = (function.homes(), vec![BTreeSet::new(); function.block_count()]);
        let mut analysis = Self { cfg, loops, steps, blocks, homes, exits, shapes, width };
        let mut is_first = true;
        while analysis.pass(function, inputs, std::mem::take(&mut is_first)) {}
        Some(analysis)
    }

    /// The shape of `value` where it is defined.
    pub fn shape(&self, value: Value) -> Shape {
        self.shapes[value.0]
    }

    /// The shape of `value` in `block`. After a divergent loop, each lane has the value from its
    /// own last iteration.
    pub fn shape_in(&self, value: Value, block: Block) -> Shape {
        let diverges =
            |home| self.loops.left(home, block).any(|it| self.blocks[it.0].is_divergent_loop);
        if self.homes[value.0].is_some_and(diverges) { Shape::Varying } else { self.shape(value) }
    }

    pub fn operand_shapes(&self, function: &Function, value: Value, block: Block) -> Vec<Shape> {
        function[value].operands.iter().map(|&operand| self.shape_in(operand, block)).collect()
    }

    pub fn has_uniform_branch(&self, function: &Function, block: Block) -> bool {
        let condition = function.terminator(block).operands.first();
        condition.is_none_or(|&condition| self.shape_in(condition, block) == Shape::Uniform)
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.cfg.rank[to.0] <= self.cfg.rank[from.0]
    }

    /// Goes through the schedule once. Returns whether anything changed for a loop.
    fn pass(
        &mut self,
        function: &Function,
        inputs: &HashMap<Value, Shape>,
        is_first: bool,
    ) -> bool {
        let mut incoming = vec![Incoming::default(); function.block_count()];
        // `pending` counts the edges whose target has not been entered, and the returns. `open` has
        // that count at each open block, and the block's mask.
        let (mut pending, mut open, mut has_changed) = (0, Vec::<(usize, Block)>::new(), false);
        for index in 0..self.steps.len() {
            match self.steps[index] {
                Step::Enter(block) => {
                    let Incoming { count, mask, leaves_divergent_loop } = incoming[block.0];
                    pending -= count;
                    let lanes = &mut self.blocks[block.0];
                    (lanes.arrival, lanes.mask) = match (open.last(), mask) {
                        (None, _) => (Arrival::Always, block),
                        (Some(&(before, outer)), _) if before == pending => {
                            (Arrival::Always, outer)
                        }
                        (_, Some(shared)) => (Arrival::Together, shared),
                        _ => (Arrival::Apart, block),
                    };
                    lanes.blends = leaves_divergent_loop || (count > 1 && mask.is_none());
                    lanes.mask = if lanes.is_divergent_loop { block } else { lanes.mask };
                    open.push((pending, lanes.mask));
                    self.find_shapes(function, inputs, block, is_first);
                    has_changed |= self.follow_edges(function, block, &mut incoming, &mut pending);
                }
                Step::EndLoop(header) => {
                    let predecessors = &self.cfg.predecessors[header.0];
                    let (before, latch) = (predecessors[0], predecessors[1]);
                    for &phi in function.phis(header).iter().filter(|it| !inputs.contains_key(it)) {
                        let next = function[phi].incoming(latch).map(|it| self.shape_in(it, latch));
                        let shape = self.shape(phi).join(next.unwrap_or(Shape::Uniform));
                        has_changed |= std::mem::replace(&mut self.shapes[phi.0], shape) != shape;
                    }
                    pending -= 1;
                    open.last_mut().into_iter().for_each(|top| top.1 = self.blocks[before.0].mask);
                }
                Step::Leave(_) => _ = open.pop(),
            }
        }
        has_changed
    }

    /// Records the edges out of `block`. Returns whether they make another loop divergent.
    fn follow_edges(
        &mut self,
        function: &Function,
        block: Block,
        incoming: &mut [Incoming],
        pending: &mut usize,
    ) -> bool {
        let targets = &self.cfg.successors[block.0];
        let is_uniform = self.has_uniform_branch(function, block);
        let (whole, mut has_changed) = (is_uniform.then_some(self.blocks[block.0].mask), false);
        *pending += targets.len() + usize::from(function.terminator(block).op == Op::Return);
        for &target in targets {
            let (edges, mut mask) = (&mut incoming[target.0], whole);
            for header in self.loops.left(block, target) {
                let lanes = &mut self.blocks[header.0];
                self.exits[header.0].insert(target);
                if lanes.is_divergent_loop || mask != Some(lanes.mask) {
                    has_changed |= !std::mem::replace(&mut lanes.is_divergent_loop, true);
                    (mask, edges.leaves_divergent_loop) = (None, true);
                }
            }
            edges.mask = mask.filter(|_| edges.count == 0 || edges.mask == mask);
            edges.count += 1;
        }
        has_changed
    }

    fn find_shapes(
        &mut self,
        function: &Function,
        inputs: &HashMap<Value, Shape>,
        block: Block,
        is_first: bool,
    ) {
        for &phi in function.phis(block).iter().filter(|it| !inputs.contains_key(it)) {
            let edges = function[phi].operands.iter().zip(&function[phi].blocks);
            let entries = edges.filter(|(_, from)| !self.is_back_edge(**from, block));
            let shapes = entries.map(|(&value, &from)| self.shape_in(value, from));
            // A loop's phis keep what earlier passes found, which is why the passes end.
            let earlier = (self.loops.is_header(block) && !is_first).then_some(self.shape(phi));
            let shape =
                shapes.chain(earlier).reduce(Shape::join).filter(|_| !self.blocks[block.0].blends);
            self.shapes[phi.0] = shape.unwrap_or(Shape::Varying);
        }
        for &value in function.middle(block).iter().filter(|it| !inputs.contains_key(it)) {
            let (instruction, shapes) =
                (&function[value], self.operand_shapes(function, value, block));
            self.shapes[value.0] = match (&instruction.op, instruction.placeholder()) {
                (_, Some("barrier" | "sub_group_barrier" | "sub_group_ballot")) => Shape::Uniform,
                (_, Some("sub_group_shuffle")) if shapes.contains(&Shape::Uniform) => {
                    Shape::Uniform
                }
                (Op::Alloca { .. }, _) => Shape::Varying,
                (Op::Call(_), _) if instruction.has_effect() => Shape::Varying,
                _ if instruction.is_ordered_access() => Shape::Varying,
                // Lanes load at the same time, so from one address they get one value.
                _ if shapes.iter().all(|&shape| shape == Shape::Uniform) => Shape::Uniform,
                _ => linear::rule(function, instruction, &shapes, self.width)
                    .map_or(Shape::Varying, |(_, linear)| Shape::Linear(linear)),
            };
        }
    }
}
