//! Merges a work-item's loads, or stores, of adjacent elements into one vector access.
//!
//! Reading the four fields of `points[i]` would otherwise take four strided loads or gathers. One
//! wider access and a transposition is much faster.

use std::collections::{BTreeMap, HashMap};

use crate::compile::portable::ssa::{
    Binary, Block, Cast, Flags, Function, Instruction, Offset, Op, Type, Value,
};
use crate::compile::portable::vectorise::analysis::{Divergence, Shape};

/// The most bytes that one work-item moves in a merged access.
const MAX_BYTES: u64 = 16;

/// An address without its constant part: a pointer, and each index with its scale and extension.
type Terms = (Value, Vec<(Value, u64, Option<Cast>)>);

/// Accesses of one type to consecutive addresses, in the order of their addresses.
struct Run {
    members: Vec<Value>,
    /// The member that the merged access replaces: the first load, or the last store.
    anchor: usize,
    merged: Option<Value>,
}

pub fn merge(function: &mut Function, divergence: &Divergence) {
    let mut runs = Vec::new();
    divergence
        .cfg
        .order
        .iter()
        .for_each(|&block| find_runs(function, divergence, block, &mut runs));
    let places = runs.iter().enumerate().flat_map(|(run, Run { members, .. })| {
        members.iter().zip(0..).map(move |(&member, index)| (member, (run, index)))
    });
    let places: HashMap<_, (usize, u32)> = places.collect();
    function.rewrite(|function, value| {
        let &(run, index) = places.get(&value)?;
        let (run, address) = (&mut runs[run], function[value].operands[0]);
        let stored = function[value].operands.get(1).copied();
        if index as usize == run.anchor {
            let element = function.ty(stored.unwrap_or(value));
            let (Op::Load(first) | Op::Store(first)) = &function[run.members[0]].op else {
                return None;
            };
            let alignment = first.alignment;
            let start = function.offset_by(address, -i128::from(u64::from(index) * element.size()));
            run.merged = Some(match stored {
                None => {
                    function.load(Type::vector(run.members.len() as u32, element), start, alignment)
                }
                Some(_) => {
                    let values = Vec::from_iter(
                        run.members.iter().map(|&store| function[store].operands[1]),
                    );
                    let whole = function.build(&values);
                    function.store(start, whole, alignment)
                }
            });
        }
        stored.or_else(|| Some(function.element(run.merged?, index)))
    });
}

/// Adds the runs in `block`. No load moves past a store, and no store past any other access.
fn find_runs(function: &Function, divergence: &Divergence, block: Block, runs: &mut Vec<Run>) {
    let mut groups = HashMap::<(Terms, Type), BTreeMap<i64, (usize, Value)>>::new();
    let mut are_stores = false;
    for (position, &value) in function[block].iter().enumerate() {
        let instruction = &function[value];
        let is_store = matches!(instruction.op, Op::Store(_));
        let candidate = candidate(function, divergence, value, block);
        let continues = match &candidate {
            Some((key, offset)) if is_store => {
                are_stores && groups.get(key).is_some_and(|group| !group.contains_key(offset))
            }
            _ if matches!(instruction.op, Op::Load(_) | Op::Call(_))
                && !instruction.is_speculatable() =>
            {
                !are_stores && !instruction.has_effect()
            }
            _ => !instruction.has_effect(),
        };
        if !continues {
            groups.drain().for_each(|((_, ty), group)| cut_into_runs(group, &ty, are_stores, runs));
            are_stores = is_store;
        }
        if let Some((key, offset)) = candidate {
            groups.entry(key).or_default().entry(offset).or_insert((position, value));
        }
    }
}

/// The address and the type of a scalar access that would not become a plain vector access.
fn candidate(
    function: &Function,
    divergence: &Divergence,
    value: Value,
    block: Block,
) -> Option<((Terms, Type), i64)> {
    let instruction = &function[value];
    let ty = match instruction.op {
        _ if instruction.is_ordered_access() => return None,
        Op::Load(_) => function.ty(value),
        Op::Store(_) => function.ty(instruction.operands[1]),
        _ => return None,
    };
    let is_spread = match divergence.shape_in(instruction.operands[0], block) {
        Shape::Uniform => false,
        Shape::Linear(linear) => {
            linear.stride.is_none_or(|stride| stride.unsigned_abs() > ty.size())
        }
        Shape::Varying => true,
    };
    let is_number = matches!(ty, Type::Int(8 | 16 | 32 | 64) | Type::Float(_));
    let (terms, offset) =
        (is_spread && is_number).then(|| decompose(function, instruction.operands[0]))?;
    Some(((terms, ty), offset))
}

/// Separates the constant part of an address, in bytes.
fn decompose(function: &Function, address: Value) -> (Terms, i64) {
    let ((start, offsets), mut terms, mut offset) = (function.offsets(address), Vec::new(), 0_i64);
    for Offset { mut index, scale, .. } in offsets {
        let (mut extension, mut exact) = (None, None);
        if let Op::Cast(cast @ (Cast::SExt | Cast::ZExt)) = function[index].op {
            let flag =
                if cast == Cast::SExt { Flags::NO_SIGNED_WRAP } else { Flags::NO_UNSIGNED_WRAP };
            (extension, exact, index) = (Some(cast), Some(flag), function[index].operands[0]);
        }
        let mut constant = 0;
        while let Instruction { op: Op::Binary(op), flags, operands, .. } = &function[index]
            && (flags.has(Flags::DISJOINT)
                || (*op == Binary::Add && exact.is_none_or(|flag| flags.has(flag))))
            && let Some(added) =
                function.as_int(operands[1]).filter(|&it| it >= 0 || extension != Some(Cast::ZExt))
        {
            (constant, index) = (i64::wrapping_add(constant, added as i64), operands[0]);
        }
        match function.as_int(index).filter(|_| extension.is_none()) {
            Some(whole) => constant = constant.wrapping_add(whole as i64),
            None => terms.push((index, scale, extension)),
        }
        offset = offset.wrapping_add(constant.wrapping_mul(scale as i64));
    }
    ((start, terms), offset)
}

fn cut_into_runs(
    group: BTreeMap<i64, (usize, Value)>,
    ty: &Type,
    are_stores: bool,
    runs: &mut Vec<Run>,
) {
    let accesses = Vec::from_iter(group);
    for consecutive in accesses.chunk_by(|a, b| b.0.wrapping_sub(a.0) as u64 == ty.size()) {
        let mut rest = consecutive;
        while rest.len() > 1 {
            // Three elements stay together, since they are usually one record.
            let length = if rest.len() == 3 { 3 } else { 1 << rest.len().ilog2() };
            let taken;
            (taken, rest) = rest.split_at(length.min((MAX_BYTES / ty.size()) as usize));
            let position = |&index: &usize| taken[index].1.0;
            let anchor = match are_stores {
                true => (0..taken.len()).max_by_key(position),
                false => (0..taken.len()).min_by_key(position),
            };
            let members = taken.iter().map(|(_, (_, value))| *value).collect();
            runs.push(Run { members, anchor: anchor.unwrap_or(0), merged: None });
        }
    }
}
