//! What backends share for launching kernels that were compiled from OpenCL C: argument
//! layout, limits, and the choice of group size.

use super::{Launch, Limits};
use crate::compile::Param;
use crate::compile::portable::{Geometry, GroupInfo, MAX_LOCAL_BYTES, MAX_LOCAL_SIZE};
use crate::error::{Result, bail};

/// The maximum size of an argument block, in words.
pub const MAX_WORDS: usize = 4096 + 1024;
/// Lays the arguments out one after another. Returns each one's first word, and the total words.
pub fn layout(name: &str, params: &[Param]) -> Result<(Vec<u16>, u16)> {
    let (mut slots, mut words) = (Vec::new(), 0);
    for param in params {
        slots.push(words as u16);
        words += param.size.div_ceil(8) as usize;
    }
    if words > MAX_WORDS {
        bail!(Unsupported, "kernel {name:?} has over {} bytes of parameters", 8 * MAX_WORDS);
    }
    Ok((slots, words as u16))
}

/// The limits on the grid of a work-group function.
pub fn limits(group_info: &GroupInfo) -> Limits {
    Limits {
        groups: [u32::MAX; 3],
        local: [MAX_LOCAL_SIZE; 3],
        local_size: group_info.max_local_size.min(MAX_LOCAL_SIZE),
        required_local: group_info.required_local,
        shared_bytes: 0,
        local_bytes: MAX_LOCAL_BYTES,
        takes_items: true,
        takes_partial_groups: group_info.allows_non_uniform,
        takes_offset: group_info.takes_offset,
    }
}

/// Returns the geometry of `launch`, which must not be empty, with the group id and the print
/// buffer set to zero.
///
/// Where libtgrt may choose the group size, a group has up to `preferred_size(total work-items)`
/// work-items, with as many as possible along the axis of the lanes.
pub fn geometry(
    launch: &Launch,
    global_offset: [u64; 3],
    group_info: &GroupInfo,
    preferred_size: impl FnOnce(u64) -> u64,
) -> Geometry {
    let (global_size, given) = (launch.global_size(), launch.local.map(u64::from));
    let rows_first = |mut sizes: [u64; 3]| {
        sizes.swap(0, group_info.row_axis);
        sizes
    };
    let local_size = rows_first(local_size(
        rows_first(global_size),
        rows_first(given),
        launch.rank.into(),
        group_info,
        preferred_size,
    ));
    let num_groups = [0, 1, 2].map(|axis| global_size[axis].div_ceil(local_size[axis]));
    Geometry {
        group_id: [0; 3],
        num_groups,
        local_size,
        global_size,
        work_dim: launch.rank.into(),
        global_offset,
        print_buffer: 0,
    }
}

/// The size of a group. The first axis of each size is the one along which the lanes lie.
fn local_size(
    global_size: [u64; 3],
    given: [u64; 3],
    rank: u64,
    group_info: &GroupInfo,
    preferred_size: impl FnOnce(u64) -> u64,
) -> [u64; 3] {
    let items = global_size.into_iter().fold(1, u64::saturating_mul);
    // A kernel that never asks about its group can be regrouped. With more than one axis, the
    // caller's shape may have been chosen for the cache, so it is only widened to one vector.
    let may_choose =
        given == [0; 3] || (group_info.ignores_groups && (rank == 1 || group_info.streams));
    match group_info.required_local {
        Some(required) => required.map(u64::from),
        None if !may_choose && group_info.ignores_groups && group_info.vector_width > 1 => {
            let [x, y, z] = given;
            let fair = preferred_size(items) / (y * z).max(1);
            let row = u64::from(group_info.vector_width).min(fair);
            [x.max(1 << row.max(1).ilog2()), y, z]
        }
        None if !may_choose => given,
        None => {
            let mut remaining_items = preferred_size(items).max(1);
            if !group_info.ignores_groups {
                remaining_items = remaining_items.min(group_info.max_local_size.into());
            }
            global_size.map(|size| {
                let fits = |local: &u64| group_info.ignores_groups || size.is_multiple_of(*local);
                let local = (1..=size.min(remaining_items)).rev().find(fits).unwrap_or(1);
                remaining_items /= local;
                local
            })
        }
    }
}
