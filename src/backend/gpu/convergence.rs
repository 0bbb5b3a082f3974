//! Works out which lanes of a warp call a sub-group function together, on a GPU whose threads are
//! scheduled independently. Such a GPU waits for exactly the lanes that an instruction names, and
//! does not promise that lanes which branched apart ever run together again.
//!
//! The blocks are put in an order in which only the end of a loop jumps back. The lanes of a *scope*
//! (the kernel, or one iteration of a loop) then vote at the same steps, in the same order:
//!
//! - at a block that calls a sub-group function, on whether they run it;
//! - at the start of a loop that has such a block, on whether they enter it;
//! - at the end of that loop, on whether they repeat it.
//!
//! A lane that skips a step votes "no" on the edge that skips it. A step that no edge skips needs no
//! vote. Nor does a lane that will exit without waiting again, as no vote waits for an exited lane.

use std::collections::{HashMap, HashSet};

use crate::compile::portable::ir::{self, Block, Id, Instruction};

/// A position in the order. Blocks are named by their index, and loops by their header's.
#[derive(Clone, Copy)]
enum Step {
    Block(usize),
    Enter(usize),
    Repeat(usize),
}

/// The loop that a step is in, if any.
type Scope = Option<usize>;

struct Order {
    steps: Vec<(Step, Scope)>,
    /// The position of each block that can still reach a sub-group function or a barrier.
    position: HashMap<usize, usize>,
    /// The position of each loop's `Repeat`.
    end: HashMap<usize, usize>,
}

struct Graph {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
    /// Whether each block calls a sub-group function.
    has_call: Vec<bool>,
}

impl Graph {
    /// Removes the blocks that reach `starts` from `among`, and returns them, `starts` first.
    fn take_reaching(&self, mut found: Vec<usize>, among: &mut HashSet<usize>) -> Vec<usize> {
        found.retain(|block| among.remove(block));
        let mut next = 0;
        while let Some(&block) = found.get(next) {
            found.extend(self.predecessors[block].iter().filter(|&from| among.remove(from)));
            next += 1;
        }
        found
    }

    /// The strongly connected components of `blocks`, in topological order (Kosaraju's algorithm).
    /// The search starts at `starts`, so each component's first block is one that enters it.
    fn components(&self, blocks: &[usize], starts: &[usize]) -> Vec<Vec<usize>> {
        let mut among: HashSet<_> = blocks.iter().copied().collect();
        let (mut unseen, mut finished) = (among.clone(), Vec::new());
        let mut stack: Vec<_> = starts.iter().map(|&start| (start, false)).collect();
        while let Some((block, is_finished)) = stack.pop() {
            if is_finished {
                finished.push(block);
            } else if unseen.remove(&block) {
                stack.push((block, true));
                stack.extend(self.successors[block].iter().map(|&to| (to, false)));
            }
        }
        among.retain(|block| !unseen.contains(block));
        let all = finished.iter().rev().map(|&root| self.take_reaching(vec![root], &mut among));
        all.filter(|component| !component.is_empty()).collect()
    }

    /// Orders `blocks`. A loop with several entries is treated as one that some lanes enter by
    /// skipping its first steps.
    fn order(&self, blocks: &[usize]) -> Order {
        enum Work {
            Component(Vec<usize>),
            Repeat(usize),
        }
        let work = |blocks: &[usize], starts: &[usize], scope: Scope| {
            let components = self.components(blocks, starts).into_iter().rev();
            components.map(move |component| (Work::Component(component), scope))
        };
        let (mut steps, mut stack) = (Vec::new(), Vec::from_iter(work(blocks, &[0], None)));
        while let Some((next, scope)) = stack.pop() {
            match next {
                Work::Repeat(header) => steps.push((Step::Repeat(header), scope)),
                Work::Component(blocks) if self.is_loop_with_call(&blocks) => {
                    let (header, inside) = (blocks[0], Some(blocks[0]));
                    steps.extend([(Step::Enter(header), scope), (Step::Block(header), inside)]);
                    stack.push((Work::Repeat(header), inside));
                    stack.extend(work(&blocks[1..], &self.successors[header], inside));
                }
                Work::Component(blocks) => {
                    steps.extend(blocks.into_iter().map(|block| (Step::Block(block), scope)));
                }
            }
        }
        let (mut position, mut end) = (HashMap::new(), HashMap::new());
        for (at, &(step, _)) in steps.iter().enumerate() {
            match step {
                Step::Block(block) => position.insert(block, at),
                Step::Repeat(header) => end.insert(header, at),
                Step::Enter(_) => None,
            };
        }
        Order { steps, position, end }
    }

    fn is_loop_with_call(&self, component: &[usize]) -> bool {
        let is_loop = component.len() > 1 || self.successors[component[0]].contains(&component[0]);
        is_loop && component.iter().any(|&block| self.has_call[block])
    }

    /// The steps that a lane passes on an edge, each with the lane's vote.
    fn votes(&self, order: &Order, from: usize, to: usize) -> Option<Vec<(usize, bool)>> {
        let (mut at, target) = (order.position.get(&from)? + 1, *order.position.get(&to)?);
        let goal = if target < at { *order.end.get(&to)? } else { target };
        let mut votes = Vec::new();
        while at < goal {
            match order.steps[at].0 {
                Step::Block(block) if !self.has_call[block] => {}
                Step::Enter(header) if goal <= order.end[&header] => votes.push((at, true)),
                Step::Enter(header) => {
                    votes.push((std::mem::replace(&mut at, order.end[&header]), false));
                }
                _ => votes.push((at, false)),
            }
            at += 1;
        }
        votes.extend((goal != target).then_some((goal, true)));
        Some(votes)
    }
}

/// Writes the instructions of votes.
struct Voter<'a> {
    order: &'a Order,
    skipped: HashSet<usize>,
    /// The stack variable that holds the lanes of each loop's current iteration.
    variables: HashMap<usize, Id>,
    next_id: &'a mut Id,
}

impl Voter<'_> {
    fn new_id(&mut self) -> Id {
        *self.next_id += 1;
        *self.next_id - 1
    }

    fn define(&mut self, code: &mut Vec<Instruction>, text: String) -> String {
        let id = self.new_id();
        code.push(Instruction { result: Some(id), text });
        format!("%{id}")
    }

    /// Adds a lane's vote at a step to `code`, and returns the lanes that voted "yes".
    fn vote(&mut self, code: &mut Vec<Instruction>, at: usize, is_yes: bool) -> String {
        let (step, scope) = self.order.steps[at];
        let mut lanes = match scope {
            Some(header) => {
                self.define(code, format!("load i32, ptr %{}", self.variables[&header]))
            }
            None => "-1".into(),
        };
        if self.skipped.contains(&at) {
            let wide =
                self.define(code, format!("call i64 @warp.ballot(i32 {lanes}, i1 {is_yes})"));
            lanes = self.define(code, format!("trunc i64 {wide} to i32"));
        }
        if let (Step::Enter(header) | Step::Repeat(header), true) = (step, is_yes) {
            let text = format!("store i32 {lanes}, ptr %{}", self.variables[&header]);
            code.push(Instruction { result: None, text });
        }
        lanes
    }
}

/// Adds the votes to `blocks`, for warps of 32, numbering new values from `next_id`. `is_call`
/// recognises the sub-group functions. Returns the `i32` that names the lanes of each block with a
/// call, by its label.
pub fn add_votes(
    blocks: &mut Vec<Block>,
    next_id: &mut Id,
    is_call: fn(&Instruction) -> bool,
) -> HashMap<Id, String> {
    let index: HashMap<_, _> = blocks.iter().map(|block| block.label).zip(0..).collect();
    let targets = |block: &Block| {
        let named = block.instructions.last().into_iter().flat_map(|last| ir::ids(&last.text));
        named.filter_map(|id| index.get(&id).copied()).collect()
    };
    let mut graph = Graph {
        successors: blocks.iter().map(targets).collect(),
        predecessors: vec![Vec::new(); blocks.len()],
        has_call: blocks.iter().map(|block| block.instructions.iter().any(is_call)).collect(),
    };
    let edges = graph.successors.iter().enumerate();
    let edges: Vec<_> =
        edges.flat_map(|(from, all)| all.iter().map(move |&to| (from, to))).collect();
    edges.iter().for_each(|&(from, to)| graph.predecessors[to].push(from));

    let waits = |each: &Instruction| is_call(each) || each.placeholder() == Some("barrier");
    let waiting = (0..blocks.len()).filter(|&at| blocks[at].instructions.iter().any(waits));
    let order =
        graph.order(&graph.take_reaching(waiting.collect(), &mut (0..blocks.len()).collect()));
    let with_votes = |&(from, to): &(_, _)| Some((from, to, graph.votes(&order, from, to)?));
    let edges: Vec<_> = edges.iter().filter_map(with_votes).collect();
    let all_votes = edges.iter().flat_map(|(_, _, votes)| votes);
    let skipped = all_votes.filter(|(_, is_yes)| !is_yes).map(|&(at, _)| at).collect();

    let mut voter = Voter { order: &order, skipped, variables: HashMap::new(), next_id };
    let mut members = HashMap::new();
    for (at, &(step, _)) in order.steps.iter().enumerate() {
        let mut code = Vec::new();
        let block = match step {
            Step::Enter(header) => {
                let id = voter.new_id();
                voter.variables.insert(header, id);
                code.push(Instruction { result: Some(id), text: "alloca i32".into() });
                &mut blocks[0]
            }
            Step::Block(block) if graph.has_call[block] => {
                members.insert(blocks[block].label, voter.vote(&mut code, at, true));
                &mut blocks[block]
            }
            _ => continue,
        };
        let phis = block.instructions.partition_point(|each| each.opcode() == "phi");
        block.instructions.splice(phis..phis, code);
    }
    for (from, to, votes) in edges.into_iter().filter(|(_, _, votes)| !votes.is_empty()) {
        let mut edge = Block { label: voter.new_id(), instructions: Vec::new() };
        for (at, is_yes) in votes {
            voter.vote(&mut edge.instructions, at, is_yes);
        }
        insert_on_edge(blocks, from, to, edge);
    }
    members
}

/// Puts `block` on one edge. A `switch` may have several to the same block, each with its own entry
/// in that block's phis.
fn insert_on_edge(blocks: &mut Vec<Block>, from: usize, to: usize, mut block: Block) {
    let (source, target, label) = (blocks[from].label, blocks[to].label, block.label);
    let replace_first = |instruction: &mut Instruction, old: Id| {
        let mut new = Some(label);
        instruction.text = ir::renamed(&instruction.text, |id| {
            format!("%{}", new.take_if(|_| id == old).unwrap_or(id))
        });
    };
    blocks[from].instructions.last_mut().into_iter().for_each(|last| replace_first(last, target));
    let phis = blocks[to].instructions.iter_mut().take_while(|each| each.opcode() == "phi");
    phis.for_each(|phi| replace_first(phi, source));
    block.instructions.push(Instruction { result: None, text: format!("br label %{target}") });
    blocks.push(block);
}
