//! Decides whether to vectorise a kernel, and with how many lanes.

use std::collections::HashSet;

use super::analysis::cost::{self, Cost};
use super::analysis::{Accesses, waiting};
use super::{IRREDUCIBLE, Lanes, Machine, Scalar, vectorise};
use crate::compile::portable::ssa::{Block, Cfg, Function, Op, Type, Value};

/// Above this many instructions, clang would take too long over the vector function.
const MAX_INSTRUCTIONS: usize = 20_000;
/// The same for the vector function of a unit with only integers. LLVM's back end for HVX needs
/// seconds for a few thousand.
const MAX_FOR_INTEGER_UNIT: usize = 1500;
/// The private memory of one vector of work-items must stay in the second-level cache.
const MAX_PRIVATE_BYTES: u64 = 256 << 10;
/// Vector code is used if its estimated time is at most this part of the scalar code's.
const MAX_COST: f64 = 0.85;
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
        let size = vector.instructions().count();
        if size > MAX_FOR_INTEGER_UNIT {
            return Err(format!(
                "its vector code has {size} instructions, and the limit is {MAX_FOR_INTEGER_UNIT}"
            ));
        }
    }
    let accesses = Accesses::new(function, &scalar.ids, width).ok_or(IRREDUCIBLE)?;
    // clang's own vectoriser is off for a separate vector unit.
    if machine.integer_unit.is_none() && accesses.suit_own_loops(width) {
        return Err(
            "each work-item loops over consecutive memory, so clang vectorises that loop instead"
                .into(),
        );
    }
    let scalar_cost = cost::of_function(function, machine).total + accesses.scalar_penalty();
    let cost = cost::of_function(&vector, machine);
    let ratio = cost.total / f64::from(width) / scalar_cost;
    if ratio > MAX_COST {
        return Err(format!(
            "vector code would take about {ratio:.1} times as long, since too much of it works one lane at a time"
        ));
    }
    let narrower = || vectorise(scalar, machine, Lanes { width: width / 2, is_partial });
    Ok(match carried_registers(&vector, machine) {
        _ if machine.integer_unit.is_some() => width,
        // The kernel's own vectors fill the registers with fewer lanes.
        carried
            if carried >= machine.registers
                && carried_registers(&narrower()?, machine) < machine.registers =>
        {
            width / 2
        }
        _ if accesses.walk_rows() && cost.gathering < cost.total / 10.0 => width,
        // Wide elements take several registers already.
        carried => {
            width
                * interleaving(&vector, machine, cost, carried)
                    .min((16 / accesses.widest().max(1)).max(1) as u32)
        }
    })
}

/// The axis along which the fewest accesses are scattered. `ids` has the global id of each axis. The
/// first axis is kept unless another is much better.
pub fn best_axis(function: &Function, ids: [Value; 3], width: u32) -> usize {
    let users = function.users();
    let count = |axis: usize| {
        let accesses = (!users[ids[axis].0].is_empty())
            .then(|| Accesses::new(function, &[ids[axis]], width))?;
        Some(accesses?.scattered_count() * if axis == 0 { 0.5 } else { 1.0 })
    };
    (0..3)
        .filter_map(|axis| Some((count(axis)?, axis)))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(0, |it| it.1)
}

/// Whether long rows of work-items suit the kernel best. `row` is the parameter that numbers them.
pub fn streams(scalar: &Scalar, row: Value, width: u32) -> bool {
    Accesses::new(&scalar.function, &scalar.ids, width).is_some_and(|accesses| accesses.stream(row))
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

fn registers(vector: &Function, machine: &Machine, value: Value) -> u32 {
    match &vector[value].ty {
        ty @ Type::Vector(..) if ty.scalar().bits() > 1 => machine.registers_for(ty.bits()),
        _ => 0,
    }
}

/// The most vector registers that a loop carries from one iteration to the next.
fn carried_registers(vector: &Function, machine: &Machine) -> u32 {
    let cfg = Cfg::new(vector);
    let is_header = |block: &&Block| {
        cfg.predecessors[block.0].iter().any(|it| cfg.rank[it.0] >= cfg.rank[block.0])
    };
    let carried = |&header: &Block| {
        vector.phis(header).iter().map(|&phi| registers(vector, machine, phi)).sum()
    };
    cfg.order.iter().filter(is_header).map(carried).max().unwrap_or(0)
}

/// How many registers to use for each value.
///
/// With one, a chain of dependent instructions leaves most arithmetic units idle, and the scalar
/// instructions weigh more. More registers help until the values no longer fit in them. They do not
/// help code that mostly moves single lanes, and two are enough to overlap gathers.
fn interleaving(vector: &Function, machine: &Machine, cost: Cost, carried: u32) -> u32 {
    let (cfg, registers) = (Cfg::new(vector), |value: &Value| registers(vector, machine, *value));
    let most = match [cost.moving, cost.gathering].map(|part| part > MAX_MOVING * cost.total) {
        [true, _] => 1,
        [_, true] => 2,
        _ => 4,
    };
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
        factor <= most
            && carried * factor * factor <= 2 * machine.registers
            && live * factor <= 2 * machine.registers
            && size * factor as usize <= MAX_INTERLEAVED
    };
    [4, 2].into_iter().find(fits).unwrap_or(1)
}
