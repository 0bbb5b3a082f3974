//! Splits a function at its barriers, and chooses how to preserve each value that is live across one.
//!
//! A *chunk* is the work-items that one run of the function handles: one, or one for each lane.
//! From cheapest to most expensive:
//!
//! - A value that is a short function of the parameters is recomputed where it is used.
//! - A *uniform* value, which is equal in all chunks, is saved once for the group.
//! - Any other value is saved in a record that each chunk has.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::compile::portable::ssa::{Block, Cfg, Effect, Function, Op, Value};
use crate::compile::portable::vectorise::{Divergence, Shape};

/// The most instructions that are repeated to recompute one value. A vector instruction counts as
/// several.
const MAX_RECOMPUTED: u32 = 16;
const VECTOR_WEIGHT: u32 = 4;
/// Saved values are aligned to their size, up to this.
pub const SLOT_ALIGNMENT: u64 = 64;

#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    pub offset: u64,
    pub is_uniform: bool,
}

/// The code from one or more points of resumption up to the next barriers.
pub struct Region {
    /// Indices of [`Plan::resumes`].
    pub entries: Vec<usize>,
    /// In reverse postorder.
    pub blocks: Vec<Block>,
}

pub struct Plan {
    /// The entry block, and then the block that follows each barrier.
    pub resumes: Vec<Block>,
    /// For each of those, the saved values that are live there. Empty if there is only one region.
    pub live: Vec<Vec<Value>>,
    pub slots: HashMap<Value, Slot>,
    pub recomputed: HashSet<Value>,
    /// The size of a chunk's record, and of the group's uniform values.
    pub chunk_bytes: u64,
    pub uniform_bytes: u64,
    /// With one region for each entry, all chunks are certain to reach the same barriers. Otherwise
    /// there is one region, and each chunk's record starts with the number of its barrier.
    pub regions: Vec<Region>,
}

impl Plan {
    /// `varies` says whether the parameter with a name differs between chunks.
    pub fn new(function: &mut Function, varies: impl Fn(&str) -> bool) -> Self {
        let mut resumes = vec![Function::ENTRY];
        function.rewrite(|function, value| {
            (function[value].placeholder() == Some("barrier")).then(|| {
                let rest = function.new_block();
                let jump = function.jump(rest);
                resumes.push(rest);
                function.cursor = rest;
                jump
            })
        });
        function.normalise_loops();
        let parameters = (0..function.value_count())
            .map(Value)
            .filter(|&it| function.as_parameter(it).is_some_and(&varies));
        let (cfg, is_resume) = (Cfg::new(function), resumes.iter().copied().collect());
        let varying = parameters.chain(synchronised_reads(function, &cfg, &is_resume));
        // This is the vectoriser's analysis, with the chunks in place of the lanes.
        let inputs = varying.map(|value| (value, Shape::Varying)).collect();
        let divergence =
            (resumes.len() > 1).then(|| Divergence::new(function, &inputs, 1)).flatten();
        let is_uniform = |divergence: &Divergence| {
            resumes.iter().all(|it| divergence.blocks[it.0].mask == Function::ENTRY)
        };
        let divergence = divergence.filter(is_uniform);
        let separate = separate_regions(function, &cfg, &resumes)
            .filter(|_| divergence.is_some() || resumes.len() == 1);
        let divergence = divergence.filter(|_| separate.is_some());
        let regions = separate.unwrap_or_else(|| {
            vec![Region { entries: (0..resumes.len()).collect(), blocks: cfg.order.clone() }]
        });
        let (live, slots, recomputed) =
            (vec![Vec::new(); resumes.len()], HashMap::new(), HashSet::new());
        let mut plan =
            Self { resumes, live, slots, recomputed, chunk_bytes: 0, uniform_bytes: 0, regions };
        if plan.has_barriers() {
            plan.chunk_bytes = if plan.tracks_each_chunk() { 4 } else { 0 };
            plan.preserve(function, &cfg, divergence.as_ref());
        }
        plan
    }

    /// The number of the barrier that `block` follows, if it does. Those blocks were made in order.
    pub fn barrier_before(&self, block: Block) -> Option<usize> {
        self.resumes.binary_search(&block).ok()
    }

    pub fn has_barriers(&self) -> bool {
        self.resumes.len() > 1
    }

    pub fn tracks_each_chunk(&self) -> bool {
        self.regions.len() < self.resumes.len()
    }

    fn preserve(&mut self, function: &Function, cfg: &Cfg, divergence: Option<&Divergence>) {
        let costs = recomputation_costs(function, cfg);
        let mut crossing = live_across_barriers(function, cfg, &self.resumes);
        self.recomputed = crossing
            .extract_if(.., |value, _| costs[value.0] <= MAX_RECOMPUTED)
            .map(|it| it.0)
            .collect();
        let is_uniform = |value: Value| {
            let is_uniform_at = |at: &usize| {
                divergence.is_some_and(|it| it.shape_in(value, self.resumes[*at]) == Shape::Uniform)
            };
            crossing[&value].iter().all(is_uniform_at)
        };
        // The widest values come first, so that none needs padding.
        let mut values = Vec::from_iter(crossing.keys().map(|&value| (value, is_uniform(value))));
        values.sort_by_key(|&(value, _)| {
            (std::cmp::Reverse(function[value].ty.alignment()), function[value].op != Op::Phi)
        });
        let (uniformity, mut alignment): (HashMap<_, _>, _) = (values.iter().copied().collect(), 4);
        for (value, is_uniform) in values {
            if !self.tracks_each_chunk() {
                crossing[&value].iter().for_each(|&at| self.live[at].push(value));
            }
            if self.slots.contains_key(&value) {
                continue;
            }
            let (ty, used) = (
                &function[value].ty,
                if is_uniform { &mut self.uniform_bytes } else { &mut self.chunk_bytes },
            );
            let slot = Slot {
                offset: used.next_multiple_of(ty.alignment().min(SLOT_ALIGNMENT)),
                is_uniform,
            };
            *used = slot.offset + ty.size();
            alignment = ty.alignment().clamp(alignment, SLOT_ALIGNMENT);
            // A phi shares its slot with the values that flow into it, unless both are live at one
            // barrier. A variable of a loop is then not copied from slot to slot in each iteration.
            let mut occupied = BTreeSet::new();
            let sources =
                if self.tracks_each_chunk() { vec![value] } else { phi_sources(function, value) };
            for source in sources {
                if uniformity.get(&source) == Some(&is_uniform)
                    && !self.slots.contains_key(&source)
                    && occupied.is_disjoint(&crossing[&source])
                {
                    occupied.extend(&crossing[&source]);
                    self.slots.insert(source, slot);
                }
            }
        }
        self.chunk_bytes = self.chunk_bytes.next_multiple_of(alignment);
    }
}

/// The reads of memory that may follow an atomic access with no barrier in between. Chunks run one
/// after another, so under a lock each may read another value from the same address.
fn synchronised_reads(function: &Function, cfg: &Cfg, resumes: &HashSet<Block>) -> Vec<Value> {
    let synchronises = |&value: &Value| {
        function[value].is_ordered_access()
            || matches!(&function[value].op, Op::Call(callee) if callee.effect == Effect::Waits)
    };
    let first = |&block: &Block| Some((block, function[block].iter().position(synchronises)?));
    let (mut pending, mut seen, mut reads) =
        (Vec::from_iter(cfg.order.iter().filter_map(first)), HashSet::new(), Vec::new());
    while let Some((block, start)) = pending.pop() {
        let is_read = |it: &&Value| {
            matches!(function[**it].op, Op::Load(_) | Op::Call(_))
                && !function[**it].is_speculatable()
        };
        reads.extend(function[block][start..].iter().filter(is_read));
        let next =
            cfg.successors[block.0].iter().filter(|it| !resumes.contains(it) && seen.insert(**it));
        pending.extend(next.map(|&block| (block, 0)));
    }
    reads
}

/// `value`, and a few of the values that reach it through phis.
fn phi_sources(function: &Function, value: Value) -> Vec<Value> {
    const ENOUGH: usize = 16;
    let (mut sources, mut next) = (vec![value], 0);
    while let Some(&source) = sources.get(next).filter(|_| sources.len() < ENOUGH) {
        if function[source].op == Op::Phi {
            // The value from the back edge comes last, and matters most.
            sources.extend(function[source].operands.iter().rev());
        }
        next += 1;
    }
    sources
}

/// One region for each point of resumption. Code that follows a conditional barrier belongs to
/// several. `None` if that would make the function much longer.
fn separate_regions(function: &Function, cfg: &Cfg, resumes: &[Block]) -> Option<Vec<Region>> {
    let (mut budget, mut last_region) =
        (4 * function.instructions().count() + 1000, vec![None; function.block_count()]);
    let is_resume: HashSet<_> = resumes.iter().collect();
    let region = |(entry, &start): (usize, &Block)| {
        let (mut blocks, mut next) = (vec![start], 0);
        while let Some(&block) = blocks.get(next) {
            budget = budget.checked_sub(function[block].len())?;
            let successors = cfg.successors[block.0].iter().filter(|it| !is_resume.contains(it));
            blocks.extend(successors.filter(|it| last_region[it.0].replace(entry) != Some(entry)));
            next += 1;
        }
        cfg.sort(&mut blocks);
        Some(Region { entries: vec![entry], blocks })
    };
    resumes.iter().enumerate().map(region).collect()
}

/// For each value that is live across barriers, the numbers of those barriers.
fn live_across_barriers(
    function: &Function,
    cfg: &Cfg,
    resumes: &[Block],
) -> BTreeMap<Value, BTreeSet<usize>> {
    let (homes, numbers): (_, HashMap<_, _>) =
        (function.homes(), resumes.iter().zip(0..).collect());
    let mut uses = Vec::from_iter(cfg.order.iter().flat_map(|&block| function.uses(block)));
    uses.retain(|&(value, place)| homes[value.0].is_some_and(|home| home != place));
    uses.sort_unstable();
    let (mut crossing, mut last_live) =
        (BTreeMap::<_, BTreeSet<_>>::new(), vec![None; function.block_count()]);
    while let Some((value, block)) = uses.pop() {
        if homes[value.0] != Some(block) && last_live[block.0].replace(value) != Some(value) {
            uses.extend(cfg.predecessors[block.0].iter().map(|&before| (value, before)));
            numbers
                .get(&block)
                .into_iter()
                .for_each(|&at| _ = crossing.entry(value).or_default().insert(at));
        }
    }
    crossing
}

/// The number of instructions that compute each value from parameters and constants alone.
fn recomputation_costs(function: &Function, cfg: &Cfg) -> Vec<u32> {
    let mut costs = vec![0_u32; function.value_count()];
    for &value in cfg.order.iter().flat_map(|&block| &function[block]) {
        let instruction = &function[value];
        let own = match instruction.op {
            // This memory holds nothing across a barrier, so each region can have its own.
            Op::Alloca { .. } => 0,
            // Two freezes of one poison value may differ, but nothing may depend on either.
            Op::Freeze | Op::Cast(_) => 0,
            _ if !instruction.is_speculatable() => u32::MAX,
            _ if instruction.ty.is_vector() => VECTOR_WEIGHT,
            _ => 1,
        };
        costs[value.0] =
            instruction.operands.iter().fold(own, |sum, it| sum.saturating_add(costs[it.0]));
    }
    costs
}
