//! Vectorises a kernel across work-items: each SIMD lane runs one work-item.
//!
//! `analysis` finds the values that are equal or consecutive in the lanes, and the branches that
//! divide them. `transform` rearranges the scalar function so that more accesses are consecutive,
//! and then writes the vector function, with masks in place of divergent branches. `choice` decides
//! whether that pays, and how many lanes to use. `docs/internals/vectoriser.md` has the reasons.

mod analysis;
mod choice;
mod machine;
mod transform;

use std::collections::HashMap;

pub(super) use analysis::{Divergence, Shape};
pub(super) use choice::{best_axis, streams, suits_integer_unit, width};
pub use machine::Machine;

use super::ssa::{Flags, Function, I64, Value};
use analysis::Linear;
use transform::{adjacent, components, copies, inductions, private_arrays, wide_masks, widen};

/// The parameter of a scalar function that is the number of its lane.
pub(super) const LANE: &str = "lane";
/// The parameter of a partial vector function that says how many lanes are active. It is at least 1.
pub(super) const ACTIVE_LANES: &str = "active_lanes";
/// The largest id that a vector function may be given. Below this, an id and its neighbours survive
/// a cast to `int`, so most indices need no test for wrapping around.
pub(super) const MAX_ID: i64 = (1 << 31) - (1 << 24);
/// A vector function may read, and write back, this many bytes on each side of its local and private
/// memory.
pub(super) const LOCAL_PADDING: u64 = 512;

const IRREDUCIBLE: &str = "a loop has more than one entry";

/// The function that runs one work-item, and what is known of its parameters. Those that are not
/// listed are uniform.
#[derive(Clone)]
pub(super) struct Scalar {
    pub function: Function,
    /// The ids that grow by 1 from lane to lane. The vector function takes those of the first lane.
    pub ids: Vec<Value>,
    /// The address and the size of each private variable. The vector function takes the address of
    /// as many bytes for each lane.
    pub privates: Vec<(Value, u64)>,
    /// The pointers to local memory.
    pub locals: Vec<Value>,
}

#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub width: u32,
    /// Whether only the first [`ACTIVE_LANES`] run. Their ids may then exceed [`MAX_ID`].
    pub is_partial: bool,
}

/// Returns the vector function, or the reason why there is none.
pub(super) fn vectorise(
    scalar: &Scalar,
    machine: &Machine,
    lanes: Lanes,
) -> Result<Function, &'static str> {
    let (function, divergence) = prepare(scalar, lanes)?;
    let unshared =
        Vec::from_iter(scalar.privates.iter().map(|it| it.0).chain(scalar.locals.iter().copied()));
    let mut vector = widen::function(&function, &divergence, machine, &unshared, lanes);
    if !machine.has_mask_registers {
        wide_masks::apply(&mut vector);
    }
    Ok(vector)
}

/// The scalar function, in which LLVM may not unroll a loop whose length depends on each
/// work-item's data. The unrolled loop and its remainder would each end with a mispredicted branch.
pub(super) fn with_uneven_loops_rolled(scalar: &Scalar) -> Function {
    let mut function = scalar.function.clone();
    function.normalise_loops();
    let inputs =
        scalar.ids.iter().map(|&id| (id, Shape::Linear(Linear::consecutive(MAX_ID)))).collect();
    let Some(divergence) = Divergence::new(&function, &inputs, 2) else { return function };
    for header in
        divergence.cfg.order.iter().filter(|header| divergence.blocks[header.0].is_divergent_loop)
    {
        let latch = divergence.cfg.predecessors[header.0][1];
        let branch = function[latch][function[latch].len() - 1];
        let mut compared = function[branch].operands.iter().flat_map(|&it| &function[it].operands);
        if compared.any(|&it| divergence.shape_in(it, latch) == Shape::Varying) {
            function[branch].flags = Flags::ROLLED_LOOP;
        }
    }
    function
}

/// Rearranges the scalar function for widening, and analyses the result.
fn prepare(scalar: &Scalar, lanes: Lanes) -> Result<(Function, Divergence), &'static str> {
    let (mut function, width) = (scalar.function.clone(), lanes.width);
    let (lane, arrays) =
        (function.parameter(&I64, LANE), Vec::from_iter(scalar.privates.iter().map(|it| it.0)));
    copies::expand(&mut function, |pointer| arrays.contains(&pointer));
    let interleaved = private_arrays::interleave(&mut function, &arrays, lane, width);
    components::expose(&mut function);
    function.remove_dead_code();
    function.normalise_loops();

    let id =
        if lanes.is_partial { Linear::with_stride(Some(1)) } else { Linear::consecutive(MAX_ID) };
    let separate = scalar.privates.iter().filter(|(array, _)| !interleaved.contains(array));
    let inputs = separate.map(|&(array, size)| (array, Linear::with_stride(Some(size as i64))));
    let inputs = inputs
        .chain(scalar.ids.iter().map(|&it| (it, id)))
        .chain([(lane, Linear::consecutive(width as i64 - 1))]);
    let inputs: HashMap<_, _> =
        inputs.map(|(value, linear)| (value, Shape::Linear(linear))).collect();
    let analyse =
        |function: &Function| Divergence::new(function, &inputs, width).ok_or(IRREDUCIBLE);
    for pass in [components::split, adjacent::merge, inductions::separate] {
        let divergence = analyse(&function)?;
        pass(&mut function, &divergence);
        function.remove_dead_code();
    }
    analyse(&function).map(|divergence| (function, divergence))
}
