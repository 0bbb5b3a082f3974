//! How a kernel's loads and stores lie in memory when the lanes follow one axis.

use std::collections::{HashMap, HashSet};

use super::{Divergence, Linear, Shape, cost};
use crate::compile::portable::ssa::{Binary, Block, Flags, Function, Op, Type, Value};

/// The time of a cache miss, in the units of `cost`.
const CACHE_MISS: f64 = 12.0;

struct Access {
    address: Value,
    shape: Shape,
    size: u64,
    frequency: f64,
    /// The innermost loop around the access.
    header: Option<Block>,
}

pub struct Accesses {
    function: Function,
    divergence: Divergence,
    all: Vec<Access>,
}

impl Accesses {
    /// `ids` are the parameters that grow by 1 from lane to lane.
    pub fn new(function: &Function, ids: &[Value], width: u32) -> Option<Self> {
        let mut function = function.clone();
        function.normalise_loops();
        let id = Shape::Linear(Linear::consecutive(i32::MAX.into()));
        let divergence =
            Divergence::new(&function, &ids.iter().map(|&it| (it, id)).collect(), width)?;
        let frequencies = cost::frequencies(&function, &divergence.cfg, &divergence.loops);
        let access = |value: Value| {
            let (instruction, home) = (&function[value], divergence.homes[value.0]?);
            let ty = match instruction.op {
                Op::Load(_) => &instruction.ty,
                Op::Store(_) => &function[instruction.operands[1]].ty,
                _ => return None,
            };
            let (address, header) = (instruction.operands[0], divergence.loops.around(home).next());
            let shape = divergence.shape_in(address, home);
            Some(Access { address, shape, size: ty.size(), frequency: frequencies[home.0], header })
        };
        let all = function.instructions().filter_map(access).collect();
        Some(Self { function, divergence, all })
    }

    fn scattered(&self) -> impl Iterator<Item = &Access> {
        self.all.iter().filter(|access| !access.shape.is_compact(access.size))
    }

    /// How many accesses are expected whose lanes are far apart.
    pub fn scattered_count(&self) -> f64 {
        self.scattered().map(|access| access.frequency).sum()
    }

    /// Whether each lane walks through a row of its own in a loop. Many such rows at once would
    /// compete for the same sets of the cache.
    pub fn walk_rows(&self) -> bool {
        self.scattered().any(|access| access.header.is_some() && access.shape.linear().is_some())
    }

    /// The most bytes that one lane moves in the accesses that run most often.
    pub fn widest(&self) -> u64 {
        let most = self.all.iter().map(|access| access.frequency).fold(0.0, f64::max);
        let frequent = self
            .all
            .iter()
            .filter(|access| access.frequency == most && access.shape != Shape::Uniform);
        frequent.map(|access| access.size).max().unwrap_or(1)
    }

    /// The time that scalar code loses to cache misses. Where the lanes of an access in a loop are
    /// adjacent, one work-item alone uses a small part of each cache line that it touches.
    pub fn scalar_penalty(&self) -> f64 {
        let moves = |address: Value| {
            self.divergence.homes[address.0]
                .is_some_and(|it| self.divergence.loops.around(it).next().is_some())
        };
        let adjacent = self
            .all
            .iter()
            .filter(|it| it.shape.linear().is_some() && it.shape.is_compact(it.size));
        adjacent
            .filter(|access| moves(access.address))
            .map(|access| CACHE_MISS * access.frequency)
            .sum()
    }

    /// Whether the kernel only passes over rows of memory, so that long rows of work-items suit it
    /// best. `row` is the parameter that numbers the rows.
    ///
    /// The group's shape does matter to a kernel that reads columns, or whose rows all read the same
    /// data in a loop, as in a matrix product. There a tile keeps that data in the cache.
    pub fn stream(&self, row: Value) -> bool {
        let (users, mut pending, mut depends_on_row) =
            (self.function.users(), vec![row], HashSet::new());
        while let Some(value) = pending.pop() {
            pending.extend(users[value.0].iter().filter(|&&user| depends_on_row.insert(user)));
        }
        let is_reused = |it: &Access| {
            it.shape != Shape::Uniform
                && it.header.is_some()
                && !depends_on_row.contains(&it.address)
        };
        self.scattered().next().is_none() && !self.all.iter().any(is_reused)
    }

    /// Whether most scattered accesses are in loops that LLVM can vectorise along their own counter.
    pub fn suit_own_loops(&self, width: u32) -> bool {
        let (function, Divergence { cfg, loops, homes, .. }) = (&self.function, &self.divergence);
        let (mut counters, mut unsuited) = (HashMap::new(), HashSet::new());
        for &header in cfg.order.iter().filter(|&&block| loops.is_header(block)) {
            unsuited.extend(loops.around(header).skip(1));
            unsuited.extend((self.divergence.exits[header.0].len() != 1).then_some(header));
            let mut has_counter = false;
            for &phi in function.phis(header) {
                let Some(next) = function[phi].incoming(cfg.predecessors[header.0][1]) else {
                    continue;
                };
                let step = step(function, phi, next);
                has_counter |= step.is_some();
                unsuited.extend(
                    (step.is_none() && !is_reduction(function, phi, next)).then_some(header),
                );
                counters.insert(
                    phi,
                    step.map_or(Shape::Varying, |it| Shape::Linear(Linear::with_stride(Some(it)))),
                );
            }
            unsuited.extend((!has_counter).then_some(header));
        }
        for value in function.instructions() {
            let instruction = &function[value];
            let is_call =
                matches!(instruction.op, Op::Call(_)) && instruction.intrinsic().is_none();
            let header = homes[value.0].and_then(|home| loops.around(home).next());
            unsuited.extend(header.filter(|_| {
                is_call || instruction.is_ordered_access() || instruction.ty.is_vector()
            }));
        }
        // Only innermost loops count, so the counters of other loops are uniform.
        counters.retain(|phi, _| homes[phi.0].is_some_and(|header| !unsuited.contains(&header)));
        let Some(along_loops) = Divergence::new(function, &counters, width) else { return false };
        for access in &self.all {
            let shape = along_loops.shape(access.address);
            let is_consecutive =
                shape.linear().is_some_and(|it| it.stride == Some(access.size as i64));
            unsuited.extend(access.header.filter(|_| !(is_consecutive || shape == Shape::Uniform)));
        }
        let suited = self
            .scattered()
            .filter(|access| access.header.is_some_and(|it| !unsuited.contains(&it)));
        2.0 * suited.map(|access| access.frequency).sum::<f64>() > self.scattered_count()
    }
}

/// The constant by which a loop's `phi` advances to `next`.
fn step(function: &Function, phi: Value, next: Value) -> Option<i64> {
    let (scale, operands) = match function[next].op {
        Op::Binary(Binary::Add) => (1, &function[next].operands),
        Op::Offset(scale) => (scale as i64, &function[next].operands),
        _ => return None,
    };
    (operands[0] == phi)
        .then(|| i64::try_from(function.as_int(operands[1])?).ok()?.checked_mul(scale))?
}

/// Whether `next` combines `phi` with something else, by an operation whose order does not matter.
fn is_reduction(function: &Function, phi: Value, next: Value) -> bool {
    let next = &function[next];
    next.operands.contains(&phi)
        && (matches!(next.ty, Type::Int(_)) || next.flags.has(Flags::REASSOCIATES))
}
