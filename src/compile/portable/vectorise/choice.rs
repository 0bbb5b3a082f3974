//! Decides whether to vectorise a kernel, and with how many lanes.

use std::collections::HashSet;

use super::analysis::cost::{self, Cost};
use super::analysis::waiting;
use super::{Lanes, Machine, Scalar, Shape, prepare, vectorise};
use crate::compile::portable::ssa::{Block, Cfg, Function, Loops, Op, Type, Value};

/// Above this many instructions, clang would take too long over the vector function.
const MAX_INSTRUCTIONS: usize = 20_000;
/// The private memory of one vector of work-items must stay in the second-level cache.
const MAX_PRIVATE_BYTES: u64 = 256 << 10;
/// Vector code is used if its estimated time is at most this part of the scalar code's.
const MAX_COST: f64 = 0.9;
/// Values get several registers only if at most this part of the time goes to moving lanes about,
/// and the code stays below this many machine instructions.
const MAX_MOVING: f64 = 0.35;
const MAX_INTERLEAVED: usize = 2000;

/// The number of lanes to use where a row of work-items is long enough, or why the kernel should
/// stay scalar.
pub fn width(scalar: &Scalar, machine: &Machine, is_partial: bool) -> Result<u32, String> {
    let (function, width) = (&scalar.function, machine.lanes());
    let (size, private) =
        (function.instructions().count(), scalar.privates.iter().map(|it| it.1).sum::<u64>());
    let users = function.users();
    if scalar.ids.iter().all(|id| users[id.0].is_empty()) {
        return Err("it does not use the work-item's id along the first axis".into());
    } else if waiting::may_wait(function) {
        return Err("a loop depends on an atomic or volatile value, so a work-item may be waiting for another".into());
    } else if size > MAX_INSTRUCTIONS {
        return Err(format!("it has {size} instructions, and the limit is {MAX_INSTRUCTIONS}"));
    } else if private * u64::from(width) > MAX_PRIVATE_BYTES {
        return Err(format!(
            "its {private} bytes of private arrays for each lane would not fit in the cache"
        ));
    }
    let vector = vectorise(scalar, machine, Lanes { width, is_partial })?;
    if machine.integer_unit.is_some() {
        suits_integer_unit(&vector)?;
    }
    let (prepared, divergence) = prepare(scalar, Lanes { width, is_partial })?;
    let scalar_cost = cost::of_function(function, machine).total
        + cost::of_sparse_accesses(&prepared, &divergence);
    let cost = cost::of_function(&vector, machine);
    let ratio = cost.total / f64::from(width) / scalar_cost;
    if ratio > MAX_COST {
        return Err(format!(
            "vector code would take about {ratio:.1} times as long, since too much of it works one lane at a time"
        ));
    }
    Ok(width
        * if machine.integer_unit.is_some() { 1 } else { interleaving(&vector, machine, cost) })
}

/// Checks that a vector unit that has only integers can run `function`.
pub fn suits_integer_unit(function: &Function) -> Result<(), &'static str> {
    for instruction in function.instructions().map(|value| &function[value]) {
        if let (Op::Shuffle(_), &[first, second]) = (&instruction.op, &instruction.operands[..]) {
            let (from, to) = (function[first].ty.bits(), instruction.ty.bits());
            let joins = function.as_constant(second).is_none();
            // LLVM takes minutes to generate such code, and it is slower than scalar code.
            if from >= 256 && to < 256 || joins && from < 256 && to >= 256 {
                return Err(
                    "it would move a short vector for each lane to or from the vector unit",
                );
            }
        }
        let types =
            instruction.operands.iter().map(|&it| &function[it].ty).chain([&instruction.ty]);
        for ty in types.filter(|ty| ty.is_vector() && ty.bits() >= 256) {
            let is_access = matches!(instruction.op, Op::Load(_) | Op::Store(_));
            if matches!(ty.scalar(), Type::Float(_)) {
                return Err(
                    "it has floating-point arithmetic, and this processor's vectors hold only integers",
                );
            } else if matches!(instruction.op, Op::Call(_)) && instruction.intrinsic().is_none() {
                return Err("it passes a long vector to a function that is not inlined");
            } else if is_access && ty.bits() > 1024 && ty.bits() % 1024 != 0 {
                return Err("its accesses do not fill whole vector registers");
            }
        }
    }
    Ok(())
}

/// How many registers to use for each value.
///
/// With one, a chain of dependent instructions leaves most arithmetic units idle, and the scalar
/// instructions weigh more. More registers help until the values no longer fit in them. They do not
/// help code that mostly moves single lanes, and touches more cache lines with each lane.
fn interleaving(vector: &Function, machine: &Machine, cost: Cost) -> u32 {
    let cfg = Cfg::new(vector);
    let Some(loops) = Loops::new(&cfg).filter(|_| cost.moving < MAX_MOVING * cost.total) else {
        return 1;
    };
    let registers = |value: &Value| match &vector[*value].ty {
        ty @ Type::Vector(..) if ty.scalar().bits() > 1 => machine.registers_for(ty.bits()),
        _ => 0,
    };
    let headers = cfg.order.iter().filter(|&&block| loops.is_header(block));
    let carried =
        headers.map(|&block| vector.phis(block).iter().map(registers).sum()).max().unwrap_or(0);
    let most_live = |&block: &Block| {
        let (mut live, mut now, mut most) = (HashSet::new(), 0, 0);
        for value in vector.middle(block).iter().rev() {
            now -= if live.remove(value) { registers(value) } else { 0 };
            let operands = vector[*value].operands.iter().filter(|&&it| !vector[it].is_leaf());
            now += operands.filter(|&&it| live.insert(it)).map(registers).sum::<u32>();
            most = now.max(most);
        }
        most
    };
    let live =
        cfg.order.iter().filter(|it| !vector.cold.contains(it)).map(most_live).max().unwrap_or(0);
    let size = vector.instructions().count();
    // A spill costs little, unless it is on the path from one iteration to the next.
    let fits = |&factor: &u32| {
        carried * factor * factor <= 2 * machine.registers
            && live * factor <= 2 * machine.registers
            && size * factor as usize <= MAX_INTERLEAVED
    };
    [4, 2].into_iter().find(fits).unwrap_or(1)
}

/// Whether the kernel only passes over rows of memory, so that long rows of work-items suit it best.
/// `row` is the parameter that numbers the rows.
///
/// The group's shape does matter to a kernel that reads columns, or whose rows all read the same
/// data in a loop, as in a matrix product. There a tile keeps that data in the cache.
pub fn streams(scalar: &Scalar, row: Value, width: u32) -> bool {
    let Ok((function, divergence)) = prepare(scalar, Lanes { width, is_partial: false }) else {
        return false;
    };
    let (users, mut pending, mut depends_on_row) = (function.users(), vec![row], HashSet::new());
    while let Some(value) = pending.pop() {
        pending.extend(users[value.0].iter().filter(|&&user| depends_on_row.insert(user)));
    }
    let is_along_row = |access: Value| {
        let (address, home) =
            (function[access].operands[0], divergence.homes[access.0].unwrap_or(Function::ENTRY));
        let (shape, is_in_loop) =
            (divergence.shape_in(address, home), divergence.loops.around(home).next().is_some());
        shape.is_compact()
            && (shape == Shape::Uniform || !is_in_loop || depends_on_row.contains(&address))
    };
    function
        .instructions()
        .filter(|&it| matches!(function[it].op, Op::Load(_) | Op::Store(_)))
        .all(is_along_row)
}
