//! Finds what a work-item must remember across each barrier, and the cheapest way to.
//!
//! A value that follows from the arguments and the ids is computed again. One that is the same for
//! all items is kept once, which lets LLVM see a loop's counter as one number. Any other is kept in
//! an array with an element for each item.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::body::Body;
use crate::compile::portable::ir::{self, Id, Instruction};
use crate::compile::portable::types::Types;
use crate::error::Result;

#[derive(Default)]
pub struct Plan {
    /// What is computed again at the start of each stretch, in an order that works.
    pub recomputed: Vec<Id>,
    pub kept: BTreeMap<Id, Kept>,
    /// Whether all items certainly reach the same barriers. If not, each goes its own way, and one
    /// that returns early is not waited for, as on a GPU.
    pub is_in_step: bool,
}

pub struct Kept {
    pub type_name: String,
    pub is_uniform: bool,
    /// The blocks after the barriers that it crosses.
    pub resumes: Vec<Id>,
}

/// The values that a phi takes, each with the block that it comes from.
pub fn incoming(phi: &Instruction) -> impl Iterator<Item = (Id, Id)> {
    ir::split(&phi.text, ',').into_iter().filter_map(|pair| {
        let mut ids = ir::ids(pair);
        Some((ids.next()?, ids.next()?))
    })
}

/// Blocks by their index.
struct Graph {
    index: HashMap<Id, usize>,
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl Graph {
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

    /// The blocks that can follow `start`, without entering `stop`.
    fn after(&self, start: usize, stop: Option<usize>) -> Vec<usize> {
        let (mut seen, mut found, mut next) = (vec![false; self.successors.len()], vec![start], 0);
        while let Some(&block) = found.get(next) {
            let new = self.successors[block].iter().filter(|&&to| Some(to) != stop);
            found.extend(new.filter(|&&to| !std::mem::replace(&mut seen[to], true)));
            next += 1;
        }
        found.split_off(1)
    }

    /// The blocks that only some items may run after the branch that ends `block`, and the one
    /// where all have met again: the nearest that lies on every way out.
    fn influence(&self, block: usize) -> (Vec<usize>, Option<usize>) {
        let all = self.after(block, None);
        let joins = all.iter().filter(|&&join| join != block).find_map(|&join| {
            let between = self.after(block, Some(join));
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
            return Ok(Self { is_in_step: true, ..Self::default() });
        }
        let graph = Graph::new(body);
        let (varying, is_divided) = divergence(body, &graph);
        let is_in_step = body.resumes.iter().all(|resume| !is_divided[graph.index[resume]]);
        let (mut crossing, mut recomputed) = (crossings(body, &graph), recomputable(body));
        let definitions: HashMap<_, _> =
            body.instructions().filter_map(|step| Some((step.result?, step))).collect();
        let mut needed = HashSet::new();
        for id in recomputed.iter().rev() {
            if crossing.remove(id).is_some() || needed.contains(id) {
                needed.extend(ir::ids(&definitions[id].text).chain([*id]));
            }
        }
        recomputed.retain(|id| needed.contains(id));
        let kept = crossing.into_iter().map(|(id, resumes)| {
            let is_uniform = is_in_step && !varying.contains(&id);
            Ok((id, Kept { type_name: types.of(definitions[&id])?, is_uniform, resumes }))
        });
        Ok(Self { recomputed, kept: kept.collect::<Result<_>>()?, is_in_step })
    }
}

/// The values that may differ between items, and for each block whether only some may run it.
fn divergence(body: &Body, graph: &Graph) -> (HashSet<Id>, Vec<bool>) {
    let mut varying: HashSet<_> = body.privates.iter().map(|variable| variable.id).collect();
    let [mut is_divided, mut is_join, mut has_split] =
        [(); 3].map(|()| vec![false; body.blocks.len()]);
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for (index, block) in body.blocks.iter().enumerate() {
            for instruction in &block.instructions {
                let varies = ir::ids(&instruction.text).any(|id| varying.contains(&id))
                    || differs_by_item(instruction)
                    || (instruction.opcode() == "phi" && (is_divided[index] || is_join[index]));
                match instruction.result {
                    Some(id) if varies => is_settled &= !varying.insert(id),
                    None if varies
                        && matches!(instruction.opcode(), "br" | "switch")
                        && !has_split[index] =>
                    {
                        let (between, join) = graph.influence(index);
                        between.into_iter().for_each(|inside| is_divided[inside] = true);
                        join.into_iter().for_each(|join| is_join[join] = true);
                        (has_split[index], is_settled) = (true, false);
                    }
                    _ => {}
                }
            }
        }
    }
    (varying, is_divided)
}

/// Whether items get different results from the same operands. A plain load does not count, since
/// only a race could make them.
fn differs_by_item(instruction: &Instruction) -> bool {
    matches!(instruction.opcode(), "atomicrmw" | "cmpxchg")
        || ["load volatile", "load atomic"].iter().any(|load| instruction.text.starts_with(load))
        || instruction
            .request()
            .is_some_and(|asked| asked.starts_with("local_id") || asked.starts_with("global_id"))
}

/// For each value that is used after a barrier and made before: the blocks after those barriers.
fn crossings(body: &Body, graph: &Graph) -> BTreeMap<Id, Vec<Id>> {
    let (mut made_in, mut wanted) = (HashMap::new(), Vec::new());
    for (index, block) in body.blocks.iter().enumerate() {
        for instruction in &block.instructions {
            made_in.extend(instruction.result.map(|id| (id, index)));
            if instruction.opcode() == "phi" {
                wanted.extend(incoming(instruction).map(|(id, from)| (id, graph.index[&from])));
            } else {
                wanted.extend(ir::ids(&instruction.text).map(|id| (id, index)));
            }
        }
    }
    let (mut crossing, mut live) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
    while let Some((id, block)) = wanted.pop() {
        if made_in.get(&id).is_some_and(|&maker| maker != block) && live.insert((id, block)) {
            wanted.extend(graph.predecessors[block].iter().map(|&before| (id, before)));
            if body.resumes.contains(&body.blocks[block].label) {
                crossing.entry(id).or_default().push(body.blocks[block].label);
            }
        }
    }
    crossing
}

/// The values that follow from the arguments and the ids alone, each after its operands.
fn recomputable(body: &Body) -> Vec<Id> {
    // None can trap or touch memory, so each may run where the kernel would not have run it.
    const HARMLESS: [&str; 15] = [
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
                && (HARMLESS.contains(&instruction.opcode()) || instruction.request().is_some())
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
