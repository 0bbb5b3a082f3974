//! Launches kernels that came from OpenCL C. They take a [`Geometry`] after their arguments, and
//! their `__local` arguments lie one after another in dynamic shared memory.

use super::MAX_PARAMETER_BYTES;
use crate::backend::{Launch, Limits, work_groups};
use crate::compile::portable::{Geometry, LOCAL_ALIGNMENT, Traits};
use crate::compile::{Param, ParamKind};
use crate::error::{Result, bail};

/// What the geometry leaves.
pub const MAX_ARGUMENT_BYTES: usize = MAX_PARAMETER_BYTES - size_of::<Geometry>();
/// Where the grouping is ours to choose: what every GPU keeps busy with.
const USUAL_GROUP: u32 = 256;

pub struct Grouping {
    traits: Traits,
    /// The words that hold the sizes of `__local` arguments.
    locals: Vec<u16>,
    /// The driver's own.
    limits: Limits,
}

/// One launch by the driver.
pub struct Part {
    pub geometry: Geometry,
    pub groups: [u32; 3],
}

impl Grouping {
    /// Also gives each argument's word and the number of words. `limits` start as the driver's.
    pub fn new(
        name: &str,
        params: &[Param],
        traits: Traits,
        limits: &mut Limits,
    ) -> Result<(Self, Vec<u16>, u16)> {
        let (slots, words) = work_groups::layout(name, params)?;
        if 8 * usize::from(words) > MAX_ARGUMENT_BYTES {
            bail!(
                Unsupported,
                "kernel {name:?} has over {MAX_ARGUMENT_BYTES} bytes of parameters, each counted as a multiple of 8"
            );
        }
        let is_local = |(_, param): &(_, &Param)| param.kind == ParamKind::Local;
        let locals: Vec<_> =
            slots.iter().zip(params).filter(is_local).map(|(&slot, _)| slot).collect();
        let padding = (LOCAL_ALIGNMENT - 1) * (locals.len() as u32).saturating_sub(1);
        let aligned = limits.shared_bytes / LOCAL_ALIGNMENT * LOCAL_ALIGNMENT;
        let grouping = Self { traits, locals, limits: *limits };
        *limits = Limits {
            required_local: traits.required_local,
            shared_bytes: 0,
            local_bytes: aligned.saturating_sub(padding),
            takes_items: true,
            ..*limits
        };
        Ok((grouping, slots, words))
    }

    pub fn shared_bytes(&self, arguments: &[u64]) -> u32 {
        let sizes = self.locals.iter().map(|&slot| arguments[usize::from(slot)] as u32);
        sizes.fold(0, |end: u32, size| end.next_multiple_of(LOCAL_ALIGNMENT) + size)
    }

    fn geometry(&self, launch: &Launch) -> Geometry {
        let up_to = |items: u32| {
            work_groups::geometry(launch, &self.traits, |_| {
                items.min(self.limits.local_size).into()
            })
        };
        let (usual, most) = (up_to(USUAL_GROUP), self.limits.local);
        match (0..3).all(|axis| usual.local_size[axis] <= most[axis].into()) {
            true => usual,
            false => up_to(most.into_iter().fold(USUAL_GROUP, u32::min)),
        }
    }

    /// One, unless the grid is longer along some axis than the driver takes.
    pub fn parts(&self, launch: &Launch) -> impl Iterator<Item = Part> {
        let whole = self.geometry(launch);
        // AMD's hardware counts an axis's work-items in 32 bits.
        let steps = [0, 1, 2].map(|axis| {
            self.limits.groups[axis].min(u32::MAX / whole.local_size[axis] as u32).max(1)
        });
        let starts = move |axis: usize| (0..whole.num_groups[axis]).step_by(steps[axis] as usize);
        let firsts = starts(2)
            .flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
        firsts.map(move |first| Part {
            geometry: Geometry { group_id: first, ..whole },
            groups: [0, 1, 2]
                .map(|axis| (whole.num_groups[axis] - first[axis]).min(steps[axis].into()) as u32),
        })
    }
}
