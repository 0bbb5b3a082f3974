//! Checks a grid against a kernel's limits. The two commonest kinds of grid have short checks of
//! their own, because every launch pays for one.

use super::Grid;
use crate::backend::Limits;
use crate::error::{Result, bail};

const MAX_GROUPS: u128 = 1 << 62;

impl Grid {
    /// Whether the grid is valid, and is nothing but counts of groups of one work-item. Such a
    /// launch has a faster path.
    #[inline(always)]
    pub(in crate::runtime) fn is_plain(
        &self,
        limits: &Limits,
        [max_x, max_y, max_z]: [u32; 3],
    ) -> bool {
        let [x, y, z, u, v, w, a, b, c] = self.sizes;
        ((u | v | w) >> 1 | a | b | c | self.flags | self.shared_bytes) == 0
            && limits.required_local.is_none()
            && (x <= max_x && y <= max_y && z <= max_z)
            && self.count() <= MAX_GROUPS
    }

    /// Whether the grid is valid, and has no flags and no offset. This is the usual launch of a
    /// kernel that has work-items, and takes far fewer instructions than [`check`](Self::check).
    #[inline(always)]
    pub(in crate::runtime) fn is_usual(
        &self,
        limits: &Limits,
        [max_x, max_y, max_z]: [u32; 3],
    ) -> bool {
        let ([x, y, z, .., a, b, c], local @ [u, v, w]) = (self.sizes, self.local_sizes());
        (a | b | c | self.flags) == 0
            && limits.required_local.is_none_or(|required| required == local)
            && (x <= max_x && y <= max_y && z <= max_z)
            && (u <= limits.local[0] && v <= limits.local[1] && w <= limits.local[2])
            && u.saturating_mul(v).saturating_mul(w) <= limits.local_size
            && self.shared_bytes <= limits.shared_bytes
            && self.count() <= MAX_GROUPS
    }

    /// Checks a grid that has no parameters. `max_groups` is the kernel's limit, lowered to what
    /// the types of its group-id parameters can hold.
    pub(in crate::runtime) fn check(&self, limits: &Limits, max_groups: [u32; 3]) -> Result<()> {
        if self.counts_items() && !limits.takes_items {
            bail!(
                InvalidArgument,
                "TG_GRID_ITEMS and TG_GRID_ND_RANGE are only for kernels in OpenCL C"
            );
        }
        match (self.offsets() == [0; 3] || limits.takes_offset, limits.takes_items) {
            (true, _) => {}
            (false, false) => {
                bail!(InvalidArgument, "a global offset is only for kernels in OpenCL C")
            }
            (false, true) => bail!(
                Unsupported,
                "its binary is from an older libtgrt, and takes no global offset; compile it again"
            ),
        }
        let oversized_axis = (0..3).find(|&axis| self.sizes[axis] > max_groups[axis]);
        if let Some(axis) = oversized_axis.filter(|_| !self.counts_items()) {
            bail!(
                InvalidArgument,
                "the grid has {} groups along axis {axis}; the device and the type of the group id allow {}",
                self.sizes[axis],
                max_groups[axis]
            );
        }
        if self.count() > MAX_GROUPS {
            bail!(InvalidArgument, "the grid has {} groups; the limit is 2^62", self.count());
        }
        if self.shared_bytes > limits.shared_bytes {
            bail!(
                InvalidArgument,
                "the grid asks for {} bytes of shared memory; the limit is {}",
                self.shared_bytes,
                limits.shared_bytes
            );
        }
        if self.flags & Self::ITEMS == 0 {
            self.check_local(limits)?;
        }
        if !self.counts_items() || (self.is_nd_range() && limits.takes_partial_groups) {
            return Ok(());
        }
        let counts = self.groups();
        let divides = |local: [u32; 3]| (0..3).all(|axis| counts[axis].is_multiple_of(local[axis]));
        match limits.required_local {
            Some(required) if !divides(required) => bail!(
                InvalidArgument,
                "it requires groups of {required:?}, which do not divide {counts:?} work-items"
            ),
            _ if self.is_nd_range() && !divides(self.local_sizes()) => bail!(
                InvalidArgument,
                "groups of {:?} do not divide {counts:?} work-items; to allow that, compile with -cl-std=CL2.0 or CL3.0, and without -cl-uniform-work-group-size",
                self.local_sizes()
            ),
            _ => Ok(()),
        }
    }

    fn check_local(&self, limits: &Limits) -> Result<()> {
        let local = self.local_sizes();
        let size: u128 = local.iter().map(|&size| u128::from(size)).product();
        match limits.local_size {
            1 if size > 1 && !limits.takes_items => bail!(
                InvalidArgument,
                "it is a plain function, called once for each group, so its local size must be 1, not {size}"
            ),
            limit if size > limit.into() => {
                bail!(InvalidArgument, "a group has {size} work-items; the limit is {limit}")
            }
            _ => {}
        }
        if let Some(axis) = (0..3).find(|&axis| local[axis] > limits.local[axis]) {
            bail!(
                InvalidArgument,
                "a group has {} work-items along axis {axis}; the limit is {}",
                local[axis],
                limits.local[axis]
            );
        }
        match limits.required_local {
            Some(required) if required != local => {
                bail!(InvalidArgument, "it requires groups of {required:?}, not {local:?}")
            }
            _ => Ok(()),
        }
    }
}
