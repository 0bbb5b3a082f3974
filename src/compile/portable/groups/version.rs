//! One compiled form of a kernel: scalar, or vectorised with some number of lanes.

use super::body::{self, Body};
use super::liveness::Plan;
use crate::compile::portable::ssa::Function;
use crate::compile::portable::vectorise::{self, Lanes, Machine, Scalar};

/// The attributes of vector code. The first stops LLVM's own vectorisers, which would only turn
/// separate loads into gathers. The second keeps a spilled register within one cache line.
const NARROW: &str = "noimplicitfloat";
const WIDE: &str = "noimplicitfloat alignstack(64)";

pub struct Version {
    /// The function that runs one chunk.
    pub function: Function,
    pub lanes: Lanes,
    /// Whether the lanes follow the linear id, through all rows.
    pub is_flat: bool,
    pub uses_rows: bool,
    /// Whether it is so unlikely to run that clang should not spend time on optimising it.
    pub is_rare: bool,
    pub plan: Plan,
    /// The attributes of the functions that hold its code.
    pub attributes: &'static str,
    /// Whether those turn on a vector unit, so that the functions cannot be inlined.
    pub has_own_unit: bool,
    /// The bounds checks that this version leaves out. It runs only if a whole group passes them.
    pub checks: Option<Box<Version>>,
}

impl Version {
    fn new(mut function: Function, lanes: Lanes, is_flat: bool) -> Self {
        let plan = Plan::new(&mut function, body::varies);
        let uses_rows = body::uses_rows(&function);
        Self {
            function,
            lanes,
            is_flat,
            uses_rows,
            is_rare: false,
            plan,
            attributes: "",
            has_own_unit: false,
            checks: None,
        }
    }

    pub fn scalar(scalar: &Scalar) -> Self {
        Self::new(
            vectorise::with_uneven_loops_rolled(scalar),
            Lanes { width: 1, is_partial: false },
            false,
        )
    }

    pub fn vector(
        scalar: &Scalar,
        machine: &Machine,
        width: u32,
        is_flat: bool,
    ) -> Result<Self, String> {
        // A flat version is the last one, so it must handle any number of work-items.
        let lanes = Lanes { width, is_partial: is_flat };
        let function = vectorise::vectorise(scalar, machine, lanes)?;
        let unit = machine.integer_unit.filter(|_| {
            width == machine.lanes() && vectorise::suits_integer_unit(&function).is_ok()
        });
        let attributes =
            unit.unwrap_or(if machine.register_bits > 128 && machine.integer_unit.is_none() {
                WIDE
            } else {
                NARROW
            });
        Ok(Self { attributes, has_own_unit: unit.is_some(), ..Self::new(function, lanes, is_flat) })
    }

    /// The bytes that each work-item saves across barriers.
    pub fn saved_bytes(&self) -> u64 {
        self.plan.chunk_bytes.div_ceil(self.lanes.width.into())
    }

    /// All the memory that each work-item needs.
    pub fn item_bytes(&self, body: &Body) -> u64 {
        self.saved_bytes() + body.privates.iter().map(|variable| variable.size).sum::<u64>()
    }
}
