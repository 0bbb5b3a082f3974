//! Replaces branches with masks.
//!
//! Blocks are written in the order of the schedule. Each edge adds its lanes to the mask of its
//! target, and blends its values into the target's phis. A block that no lane has reached is
//! skipped, so a uniform branch costs what it did. A loop repeats while any lane takes its back edge.

use std::collections::{BTreeSet, HashMap};

use super::variables::Variable;
use super::{Form, Line, Widener};
use crate::compile::portable::ssa::{BOOL, Binary, Block, Flags, Function, I64, Op, Type, Value};
use crate::compile::portable::vectorise::analysis::{Arrival, Divergence, Shape};

/// A block of up to this many speculatable instructions runs without a test for an empty mask. The
/// test would cost as much, and could be mispredicted.
const MAX_UNGUARDED: usize = 6;

/// Which of a block's lanes take one of its edges.
#[derive(Clone, Copy)]
enum Taken {
    /// All of them if this scalar condition holds, and otherwise none.
    Together(Value),
    /// Those in this mask.
    Apart(Value),
}

/// For each loop, the values that are defined in it and used after it, in sorted order.
pub fn escaping_values(source: &Function, divergence: &Divergence) -> HashMap<Block, Vec<Value>> {
    let mut found = BTreeSet::new();
    for (value, place) in divergence.cfg.order.iter().flat_map(|&block| source.uses(block)) {
        let left = divergence.homes[value.0]
            .into_iter()
            .flat_map(|home| divergence.loops.left(home, place));
        found.extend(left.map(|header| (header, value)));
    }
    let mut escaping = HashMap::<_, Vec<_>>::new();
    found.into_iter().for_each(|(header, value)| escaping.entry(header).or_default().push(value));
    escaping
}

impl Widener<'_> {
    pub fn enter(&mut self, block: Block) {
        let (source, arrival) = (self.source, self.divergence.blocks[block.0].arrival);
        if let Some(mut reached) = self.variables.take(Variable::Reached(block)) {
            if arrival == Arrival::Apart {
                self.masks.insert(block, reached);
                reached = self.any(reached);
            }
            if arrival != Arrival::Apart || !self.is_cheap(block) {
                self.variables.open_guard(&mut self.out, block, reached);
                self.out.cold.extend(source.cold.contains(&block).then_some(self.out.cursor));
            }
        }
        if self.divergence.loops.is_header(block) {
            self.start_loop(block);
        }
        self.block = block;
        for &phi in source.phis(block) {
            let form = self.take_form(self.divergence.shape(phi), |part| Variable::Phi(phi, part));
            self.define(phi, form);
        }
        for &value in source.middle(block) {
            let form = self.instruction(value);
            self.define(value, form);
        }
        for (target, taken) in self.edges() {
            self.follow_edge(target, taken);
        }
    }

    pub fn leave(&mut self, block: Block) {
        self.variables.close_guard(&mut self.out, block);
    }

    /// Whether `block` is short, harmless with an empty mask, and has no block nested in it.
    fn is_cheap(&self, block: Block) -> bool {
        let (divergence, middle) = (self.divergence, self.source.middle(block));
        let is_join = |next: &Block| {
            divergence.cfg.predecessors[next.0].len() > 1 && !divergence.loops.is_header(*next)
        };
        matches!(&divergence.cfg.successors[block.0][..], [next] if is_join(next))
            && middle.len() <= MAX_UNGUARDED
            && middle.iter().all(|&value| self.is_harmless(value))
    }

    fn is_harmless(&self, value: Value) -> bool {
        let instruction = &self.source[value];
        // An operation that is written as a loop over the active lanes needs at least one.
        instruction.is_speculatable() && !self.needs_lane_loop(instruction)
    }

    fn define(&mut self, value: Value, form: Form) {
        self.forms.insert(value, form);
        self.keep_for_after_loop(value);
    }

    /// If `value` is used after the loop that the current block is in, records it for the active
    /// lanes.
    fn keep_for_after_loop(&mut self, value: Value) {
        let Some(header) = self.divergence.loops.around(self.block).next() else { return };
        if self.escaping.get(&header).is_none_or(|values| values.binary_search(&value).is_err()) {
            return;
        }
        let lanes = self.divergence.blocks[header.0].is_divergent_loop.then(|| self.mask_or_all());
        let taken = lanes.map_or_else(|| Taken::Together(self.out.int(&BOOL, 1)), Taken::Apart);
        self.assign(value, self.shape_after(value, header), taken, |part| {
            Variable::Escaping(value, header, part)
        });
    }

    fn shape_after(&self, value: Value, header: Block) -> Shape {
        self.divergence.shape_in(value, self.divergence.cfg.predecessors[header.0][0])
    }

    /// Writes the parts of `value`, as a value of `shape`, to variables, in the lanes `taken`.
    fn assign(
        &mut self,
        value: Value,
        shape: Shape,
        taken: Taken,
        variable: impl Fn(usize) -> Variable,
    ) {
        let parts = match shape {
            Shape::Uniform => vec![self.scalar(value)],
            Shape::Varying => vec![self.vector(value)],
            Shape::Linear(linear) => {
                let line = self.line(value, linear.takes_signed());
                let holds = line.test.map_or_else(|| self.out.int(&BOOL, 1), |(holds, _)| holds);
                let test = linear.is_tested.then(|| [holds, self.vector(value)]);
                let stride = linear.stride.is_none().then_some(line.stride);
                [line.base].into_iter().chain(stride).chain(test.into_iter().flatten()).collect()
            }
        };
        for (index, part) in parts.into_iter().enumerate() {
            let new = match (self.variables.get(variable(index)), taken) {
                (None, _) => part,
                (Some(old), Taken::Together(condition)) => self.out.select(condition, part, old),
                (Some(old), Taken::Apart(mask)) => self.blend(mask, part, old),
            };
            self.variables.set(variable(index), new);
        }
    }

    /// Reads what [`assign`](Self::assign) wrote.
    fn take_form(&mut self, shape: Shape, variable: impl Fn(usize) -> Variable) -> Form {
        let parts: Vec<_> = (0..).map_while(|index| self.variables.take(variable(index))).collect();
        match shape {
            Shape::Uniform => Form::Uniform(parts[0]),
            Shape::Varying => Form::Varying(parts[0]),
            Shape::Linear(linear) => Form::Linear(Line {
                base: parts[0],
                stride: linear.stride.map_or_else(|| parts[1], |stride| self.out.int(&I64, stride)),
                test: linear.is_tested.then(|| (parts[parts.len() - 2], parts[parts.len() - 1])),
            }),
        }
    }

    /// The distinct targets of the current block, each with the lanes that go there.
    fn edges(&mut self) -> Vec<(Block, Taken)> {
        let (last, targets) =
            (self.source.terminator(self.block), &self.divergence.cfg.successors[self.block.0]);
        let Some((&tested, cases)) = last.operands.split_first().filter(|_| targets.len() > 1)
        else {
            return targets
                .iter()
                .map(|&target| (target, Taken::Together(self.out.int(&BOOL, 1))))
                .collect();
        };
        let is_uniform = self.divergence.has_uniform_branch(self.source, self.block);
        let operand = |this: &mut Self, value| {
            if is_uniform { this.scalar(value) } else { this.vector(value) }
        };
        let (tested, mut chosen, mut any) = (operand(self, tested), HashMap::new(), None);
        // A two-way branch is a switch with the one case `true`.
        let (default, explicit) = match last.op {
            Op::Switch => (last.blocks[0], &last.blocks[1..]),
            _ => (last.blocks[1], &last.blocks[..1]),
        };
        for (index, &target) in
            explicit.iter().enumerate().filter(|(_, target)| **target != default)
        {
            let case = cases.get(index).map(|&case| operand(self, case));
            let matches = case.map_or(tested, |case| self.out.compare("eq", tested, case));
            let matches = if is_uniform { matches } else { self.out.freeze(matches) };
            chosen
                .entry(target)
                .and_modify(|it| *it = self.out.binary(Binary::Or, *it, matches))
                .or_insert(matches);
            any = Some(any.map_or(matches, |any| self.out.binary(Binary::Or, any, matches)));
        }
        chosen.extend(any.map(|any| (default, self.out.binary_with(Binary::Xor, any, -1))));
        let mask = (!is_uniform).then(|| self.mask_or_all());
        let taken = |target: &Block| match mask {
            Some(mask) => {
                (*target, Taken::Apart(self.out.binary(Binary::And, chosen[target], mask)))
            }
            None => (*target, Taken::Together(chosen[target])),
        };
        targets.iter().map(taken).collect()
    }

    fn lanes_of(&mut self, taken: Taken) -> Value {
        match taken {
            Taken::Apart(mask) => mask,
            Taken::Together(condition) => {
                let (all, none) = (self.mask_or_all(), self.constant_mask(false));
                self.out.select(condition, all, none)
            }
        }
    }

    fn follow_edge(&mut self, target: Block, taken: Taken) {
        let lanes = self.divergence.blocks[target.0];
        let arrival = match self.divergence.is_back_edge(self.block, target) {
            true if lanes.is_divergent_loop => Arrival::Apart,
            true => Arrival::Together,
            false => lanes.arrival,
        };
        let reached = match (arrival, taken) {
            (Arrival::Always, _) => None,
            (Arrival::Together, Taken::Together(condition)) => Some(condition),
            _ => Some(self.lanes_of(taken)),
        };
        if let Some(reached) = reached {
            let earlier = self.variables.get(Variable::Reached(target));
            let reached =
                earlier.map_or(reached, |earlier| self.out.binary(Binary::Or, earlier, reached));
            self.variables.set(Variable::Reached(target), reached);
        }
        let phis = self.source.phis(target);
        let taken = if lanes.blends && !phis.is_empty() {
            Taken::Apart(self.lanes_of(taken))
        } else {
            taken
        };
        for &phi in phis {
            if let Some(value) = self.source[phi].incoming(self.block) {
                self.assign(value, self.divergence.shape(phi), taken, |part| {
                    Variable::Phi(phi, part)
                });
            }
        }
    }

    /// The variables in which a divergent loop collects the lanes that have left it, with their
    /// types.
    fn exit_variables(&mut self, header: Block) -> Vec<(Variable, Type)> {
        let (source, divergence, mask) = (self.source, self.divergence, self.constant_mask(false));
        let mut variables = Vec::new();
        for &target in &divergence.exits[header.0] {
            if divergence.blocks[target.0].arrival == Arrival::Apart {
                variables.push((Variable::Reached(target), self.out.ty(mask)));
            }
            let phis = source.phis(target).iter();
            variables.extend(
                phis.map(|&phi| (Variable::Phi(phi, 0), source[phi].ty.widened(self.width))),
            );
        }
        let escaping = self.escaping.get(&header).into_iter().flatten();
        variables.extend(
            escaping
                .map(|&it| (Variable::Escaping(it, header, 0), source[it].ty.widened(self.width))),
        );
        variables
    }

    fn start_loop(&mut self, header: Block) {
        let parts = |&phi: &Value| (0..4).map(move |part| Variable::Phi(phi, part));
        let phis = self.source.phis(header).iter().flat_map(parts);
        let mut carried: Vec<_> =
            phis.filter_map(|it| Some((it, self.variables.get(it)?))).collect();
        if self.divergence.blocks[header.0].is_divergent_loop {
            self.block = self.divergence.cfg.predecessors[header.0][0];
            carried.push((Variable::Reached(header), self.mask_or_all()));
            for (variable, ty) in self.exit_variables(header) {
                let initial = self.variables.get(variable).unwrap_or_else(|| match variable {
                    Variable::Reached(_) => self.out.int(&ty, 0),
                    _ => self.out.poison(&ty),
                });
                carried.push((variable, initial));
            }
        }
        let (variables, initial): (Vec<_>, Vec<_>) = carried.into_iter().unzip();
        let (start, phis) = self.out.start_loop(&initial);
        variables.iter().zip(phis).for_each(|(&variable, phi)| self.variables.set(variable, phi));
        self.masks
            .extend(self.variables.take(Variable::Reached(header)).map(|mask| (header, mask)));
        self.variables.loops.push((start, variables));
    }

    pub fn end_loop(&mut self, header: Block) {
        let Some((start, variables)) = self.variables.loops.pop() else { return };
        let next: Vec<_> = variables.iter().filter_map(|&it| self.variables.get(it)).collect();
        for &phi in self.source.phis(header) {
            self.take_form(self.divergence.shape(phi), |part| Variable::Phi(phi, part));
        }
        let reached = self
            .variables
            .take(Variable::Reached(header))
            .unwrap_or_else(|| self.out.int(&BOOL, 0));
        let repeats = if self.out[reached].ty.is_vector() { self.any(reached) } else { reached };
        self.out.end_loop(start, &next, repeats, Flags::NONE);
        self.block = self.divergence.cfg.predecessors[header.0][0];
        for value in self.escaping.get(&header).cloned().unwrap_or_default() {
            let form = self.take_form(self.shape_after(value, header), |part| {
                Variable::Escaping(value, header, part)
            });
            self.define(value, form);
        }
    }
}
