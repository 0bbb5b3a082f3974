//! Finds the values that are live across a barrier, and chooses how to preserve each.
//!
//! From cheapest to most expensive:
//!
//! - A value that depends only on the arguments and the ids is recomputed after the barrier.
//! - A *uniform* value (equal in all work-items) is saved once for the group. LLVM can then treat a
//!   loop counter as a scalar.
//! - Any other value is saved in an array with one element for each work-item.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::body::Body;
use crate::compile::portable::ir::{self, Id, Instruction};
use crate::compile::portable::types::Types;
use crate::error::Result;

/// How each value that is live across a barrier is preserved.
#[derive(Default)]
pub struct Plan {
    /// The values that are recomputed at the start of each region, each after its operands.
    pub recomputed: Vec<Id>,
    /// The values that are saved to memory.
    pub saved: BTreeMap<Id, Saved>,
    /// Whether all work-items are certain to reach the same barriers. If not, each is tracked
    /// separately, and a barrier does not wait for a work-item that has returned, as on a GPU.
    pub has_uniform_barriers: bool,
}

pub struct Saved {
    pub type_name: String,
    pub is_uniform: bool,
    /// The resume block of each barrier that the value is live across.
    pub resumes: Vec<Id>,
}

/// The values that a phi takes, each with the block that it comes from.
pub fn incoming(phi: &Instruction) -> impl Iterator<Item = (Id, Id)> {
    ir::split(&phi.text, ',').into_iter().filter_map(|pair| {
        let mut ids = ir::ids(pair);
        Some((ids.next()?, ids.next()?))
    })
}

/// The control-flow graph. Blocks are identified by their index in `Body::blocks`.
struct ControlFlow {
    index: HashMap<Id, usize>,
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl ControlFlow {
    fn new(body: &Body) -> Self {
        let index: HashMap<_, _> = body.blocks.iter().map(|block| block.label).zip(0..).collect();
        let successors: Vec<Vec<_>> = (body.blocks.iter())
            .map(|block| block.instructions.last().into_iter().flat_map(|last| ir::ids(&last.text)))
            .map(|ids| ids.filter_map(|id| index.get(&id).copied()).collect())
            .collect();
        let mut predecessors = vec![Vec::new(); successors.len()];
        for (from, targets) in successors.iter().enumerate() {
            targets.iter().for_each(|&to| predecessors[to].push(from));
        }
        Self { index, successors, predecessors }
    }

    /// The blocks that are reachable from `start` without entering `stop`.
    fn reachable(&self, start: usize, stop: Option<usize>) -> Vec<usize> {
        let (mut seen, mut found, mut next) = (vec![false; self.successors.len()], vec![start], 0);
        while let Some(&block) = found.get(next) {
            let new = self.successors[block].iter().filter(|&&to| Some(to) != stop);
            found.extend(new.filter(|&&to| !std::mem::replace(&mut seen[to], true)));
            next += 1;
        }
        found.split_off(1)
    }

    /// For a divergent branch at the end of `block`: the blocks that only some work-items may run,
    /// and the block at which all reconverge (the immediate post-dominator), if there is one.
    fn divergent_region(&self, block: usize) -> (Vec<usize>, Option<usize>) {
        let all = self.reachable(block, None);
        let joins = all.iter().filter(|&&join| join != block).find_map(|&join| {
            let between = self.reachable(block, Some(join));
            between
                .iter()
                .all(|&inside| !self.successors[inside].is_empty())
                .then_some((between, Some(join)))
        });
        joins.unwrap_or((all, None))
    }
}

impl Plan {
    pub fn new(body: &Body, types: &Types<'_>) -> Result<Self> {
        if body.resumes.is_empty() {
            return Ok(Self { has_uniform_barriers: true, ..Self::default() });
        }
        let graph = ControlFlow::new(body);
        let has_unknown_source = |phi: &&Instruction| {
            phi.opcode() == "phi" && incoming(phi).any(|(_, from)| !graph.index.contains_key(&from))
        };
        if let Some(phi) = body.instructions().find(has_unknown_source) {
            return Err(ir::unexpected(&phi.text));
        }
        let (varying, is_divergent) = divergence(body, &graph);
        let has_uniform_barriers =
            body.resumes.iter().all(|resume| !is_divergent[graph.index[resume]]);
        let (mut crossing, mut recomputed) =
            (live_across_barriers(body, &graph), recomputable(body));
        let definitions = body.definitions();
        let mut needed = HashSet::new();
        for id in recomputed.iter().rev() {
            if crossing.remove(id).is_some() || needed.contains(id) {
                needed.extend(ir::ids(&definitions[id].text).chain([*id]));
            }
        }
        recomputed.retain(|id| needed.contains(id));
        let saved = crossing.into_iter().map(|(id, resumes)| {
            let is_uniform = has_uniform_barriers && !varying.contains(&id);
            let definition = definitions[&id];
            let type_name = types.of_result(definition.opcode(), &definition.text)?;
            Ok((id, Saved { type_name, is_uniform, resumes }))
        });
        Ok(Self { recomputed, saved: saved.collect::<Result<_>>()?, has_uniform_barriers })
    }
}

/// Divergence analysis. Returns the values that may differ between work-items, and for each block,
/// whether only some work-items may run it.
fn divergence(body: &Body, graph: &ControlFlow) -> (HashSet<Id>, Vec<bool>) {
    let mut varying: HashSet<_> = body.privates.iter().map(|variable| variable.id).collect();
    let [mut is_divergent, mut is_join, mut is_branch_analysed] =
        [(); 3].map(|()| vec![false; body.blocks.len()]);
    let mut is_stable = false;
    while !std::mem::replace(&mut is_stable, true) {
        for (index, block) in body.blocks.iter().enumerate() {
            for instruction in &block.instructions {
                let varies = ir::ids(&instruction.text).any(|id| varying.contains(&id))
                    || differs_by_item(instruction)
                    || (instruction.opcode() == "phi" && (is_divergent[index] || is_join[index]));
                match instruction.result {
                    Some(id) if varies => is_stable &= !varying.insert(id),
                    None if varies
                        && matches!(instruction.opcode(), "br" | "switch")
                        && !is_branch_analysed[index] =>
                    {
                        let (between, join) = graph.divergent_region(index);
                        between.into_iter().for_each(|inside| is_divergent[inside] = true);
                        join.into_iter().for_each(|join| is_join[join] = true);
                        (is_branch_analysed[index], is_stable) = (true, false);
                    }
                    _ => {}
                }
            }
        }
    }
    (varying, is_divergent)
}

/// Whether the instruction can give different work-items different results from equal operands. A
/// plain load cannot, except in a data race.
fn differs_by_item(instruction: &Instruction) -> bool {
    matches!(instruction.opcode(), "atomicrmw" | "cmpxchg")
        || ["load volatile", "load atomic"].iter().any(|load| instruction.text.starts_with(load))
        || instruction
            .placeholder()
            .is_some_and(|called| called.starts_with("local_id") || called.starts_with("global_id"))
}

/// For each value that is live across barriers, the resume blocks of those barriers.
fn live_across_barriers(body: &Body, graph: &ControlFlow) -> BTreeMap<Id, Vec<Id>> {
    let (mut defined_in, mut uses) = (HashMap::new(), Vec::new());
    for (index, block) in body.blocks.iter().enumerate() {
        for instruction in &block.instructions {
            defined_in.extend(instruction.result.map(|id| (id, index)));
            if instruction.opcode() == "phi" {
                uses.extend(incoming(instruction).map(|(id, from)| (id, graph.index[&from])));
            } else {
                uses.extend(ir::ids(&instruction.text).map(|id| (id, index)));
            }
        }
    }
    let (mut crossing, mut live) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
    while let Some((id, block)) = uses.pop() {
        if defined_in.get(&id).is_some_and(|&origin| origin != block) && live.insert((id, block)) {
            uses.extend(graph.predecessors[block].iter().map(|&before| (id, before)));
            if body.resumes.contains(&body.blocks[block].label) {
                crossing.entry(id).or_default().push(body.blocks[block].label);
            }
        }
    }
    crossing
}

/// The values that depend only on the arguments and the ids, each after its operands.
fn recomputable(body: &Body) -> Vec<Id> {
    // These cannot trap or access memory, so they are safe to run where the kernel would not have.
    const SPECULATABLE: [&str; 15] = [
        "add",
        "sub",
        "mul",
        "shl",
        "lshr",
        "ashr",
        "and",
        "or",
        "xor",
        "trunc",
        "zext",
        "sext",
        "icmp",
        "select",
        "getelementptr",
    ];
    let variables = body.locals.iter().chain(&body.privates).map(|variable| variable.id);
    let mut known: HashSet<_> =
        variables.chain(body.arguments.iter().map(|argument| argument.id)).collect();
    let mut order = Vec::new();
    loop {
        let before = order.len();
        for instruction in body.instructions() {
            if let Some(id) = instruction.result
                && (SPECULATABLE.contains(&instruction.opcode())
                    || instruction.placeholder().is_some())
                && ir::ids(&instruction.text).all(|operand| known.contains(&operand))
                && known.insert(id)
            {
                order.push(id);
            }
        }
        if order.len() == before {
            return order;
        }
    }
}
