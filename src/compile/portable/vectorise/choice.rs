//! Decides whether to vectorise a kernel, and with how many lanes.

use super::analysis::{cost, waiting};
use super::{Lanes, Machine, Scalar, vectorise};
use crate::compile::portable::ssa::{Cfg, Function, Loops, Type, Value};

/// Above this many instructions, clang would take too long over the vector function.
const MAX_INSTRUCTIONS: usize = 20_000;
/// The private memory of one vector of work-items must stay in the second-level cache.
const MAX_PRIVATE_BYTES: u64 = 256 << 10;
/// Vector code is used if its estimated time is at most this part of the scalar code's.
const MAX_COST: f64 = 0.9;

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
    let is_float_vector = |value: Value| matches!(&vector[value].ty, Type::Vector(_, element) if matches!(**element, Type::Float(_)));
    if !machine.has_float_vectors && vector.instructions().any(is_float_vector) {
        return Err(
            "it has floating-point arithmetic, and this processor's vectors hold only integers"
                .into(),
        );
    }
    let ratio = cost::of_function(&vector, machine)
        / f64::from(width)
        / cost::of_function(function, machine);
    if ratio > MAX_COST {
        return Err(format!(
            "vector code would take about {ratio:.1} times as long, since too much of it works one lane at a time"
        ));
    }
    Ok(width * interleaving(&vector, machine))
}

/// How many registers to use for each value.
///
/// A loop that carries few values from one iteration to the next waits for their latency, and leaves
/// most arithmetic units idle. More lanes fill those, while the values still fit in registers.
fn interleaving(vector: &Function, machine: &Machine) -> u32 {
    let cfg = Cfg::new(vector);
    let Some(loops) = Loops::new(&cfg) else { return 1 };
    let registers = |block| {
        let carried = vector.phis(block).iter().filter(|&&phi| vector[phi].ty.is_vector());
        carried.map(|&phi| machine.registers_for(vector[phi].ty.bits())).sum::<u32>()
    };
    let carried = cfg
        .order
        .iter()
        .filter(|&&block| loops.is_header(block))
        .map(|&block| registers(block))
        .max();
    match carried.unwrap_or(0) {
        0 => 1,
        carried if carried * 8 <= machine.registers => 4,
        carried if carried * 2 <= machine.registers => 2,
        _ => 1,
    }
}
