//! Launches kernels that `compile::portable` has compiled from OpenCL C.
//!
//! Such a kernel takes a [`Geometry`] after its own arguments, and its `__local` arguments are
//! placed one after another in dynamic shared memory. Because the geometry includes the index of
//! the first group, a grid that is too large for the driver can be split into several launches.

use super::MAX_PARAMETER_BYTES;
use crate::backend::{Launch, Limits, work_groups};
use crate::compile::portable::{Geometry, GroupInfo, LOCAL_ALIGNMENT};
use crate::compile::{Param, ParamKind};
use crate::error::{Result, bail};

/// The bytes of parameters that are left for arguments, after the 104 that `lowering` packs
/// the geometry into.
pub const MAX_ARGUMENT_BYTES: usize = MAX_PARAMETER_BYTES - 104;
/// The work-items per group when the caller leaves the choice to us. It suits every GPU.
const DEFAULT_GROUP_SIZE: u32 = 256;

/// What is needed to launch one such kernel.
pub struct PortableKernel {
    group_info: GroupInfo,
    /// The indices of the argument words that hold the sizes of `__local` arguments.
    locals: Vec<u16>,
    /// The driver's limits for this kernel.
    limits: Limits,
}

/// The part of a grid that one launch by the driver runs.
pub struct Part {
    pub geometry: Geometry,
    pub groups: [u32; 3],
    pub local: [u32; 3],
}

impl PortableKernel {
    /// Returns the kernel, then its [`slots`](crate::backend::Kernel::slots) and the number of
    /// words in its argument block. Changes `limits` from the driver's limits to those that the
    /// runtime must check.
    pub fn new(
        name: &str,
        params: &[Param],
        group_info: GroupInfo,
        limits: &mut Limits,
    ) -> Result<(Self, Vec<u16>, u16)> {
        let (slots, words) = work_groups::layout(name, params)?;
        if 8 * usize::from(words) > MAX_ARGUMENT_BYTES {
            bail!(
                Unsupported,
                "kernel {name:?} has over {MAX_ARGUMENT_BYTES} bytes of parameters, with each parameter's size rounded up to a multiple of 8; pass large data in a buffer"
            );
        }
        let is_local = |(_, param): &(_, &Param)| param.kind == ParamKind::Local;
        let locals: Vec<_> =
            slots.iter().zip(params).filter(is_local).map(|(&slot, _)| slot).collect();
        let padding = (LOCAL_ALIGNMENT - 1) * (locals.len() as u32).saturating_sub(1);
        let aligned = limits.shared_bytes / LOCAL_ALIGNMENT * LOCAL_ALIGNMENT;
        let GroupInfo { required_local, allows_non_uniform, takes_offset, .. } = group_info;
        let kernel = Self { group_info, locals, limits: *limits };
        *limits = Limits {
            required_local,
            shared_bytes: 0,
            local_bytes: aligned.saturating_sub(padding),
            takes_items: true,
            takes_partial_groups: allows_non_uniform,
            takes_offset,
            ..*limits
        };
        Ok((kernel, slots, words))
    }

    /// Returns the dynamic shared memory that a launch's `__local` arguments need.
    pub fn shared_bytes(&self, arguments: &[u64]) -> u32 {
        let sizes = self.locals.iter().map(|&slot| arguments[usize::from(slot)] as u32);
        sizes.fold(0, |end: u32, size| end.next_multiple_of(LOCAL_ALIGNMENT) + size)
    }

    /// Chooses the groups of a launch, within the driver's limit along each axis.
    fn geometry(&self, launch: &Launch, offset: [u64; 3]) -> Geometry {
        let up_to = |items: u32| {
            work_groups::geometry(launch, offset, &self.group_info, |_| {
                items.min(self.limits.local_size).into()
            })
        };
        let (default, max_local_per_axis) = (up_to(DEFAULT_GROUP_SIZE), self.limits.local);
        match (0..3).all(|axis| default.local_size[axis] <= max_local_per_axis[axis].into()) {
            true => default,
            false => up_to(max_local_per_axis.into_iter().fold(DEFAULT_GROUP_SIZE, u32::min)),
        }
    }

    /// Splits a launch into parts. There is one part unless an axis exceeds the driver's limit, or
    /// the kernel can see a partial group. Such groups are launched with their own size, so that
    /// the hardware's barriers and sub-groups have only their work-items.
    pub fn parts(&self, launch: &Launch, offset: [u64; 3]) -> impl Iterator<Item = Part> {
        let whole = self.geometry(launch, offset);
        let ignores_groups = self.group_info.ignores_groups;
        let max_groups = self.limits.groups;
        // The first group, the number of groups and their size, for each part of an axis.
        let along = move |axis: usize| {
            let (items, local) = (whole.global_size[axis], whole.local_size[axis]);
            let rest = if ignores_groups { 0 } else { items % local };
            let full = whole.num_groups[axis] - u64::from(rest > 0);
            // Some GPUs count the work-items along an axis in 32 bits.
            let step = max_groups[axis].min(u32::MAX / local as u32).max(1);
            let run =
                move |first: u64| (first, (full - first).min(step.into()) as u32, local as u32);
            let partial = (rest > 0).then_some((full, 1, rest as u32));
            (0..full).step_by(step as usize).map(run).chain(partial)
        };
        let parts = along(2)
            .flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])));
        parts.map(move |axes| Part {
            geometry: Geometry { group_id: axes.map(|(first, ..)| first), ..whole },
            groups: axes.map(|(_, count, _)| count),
            local: axes.map(|(.., size)| size),
        })
    }
}
