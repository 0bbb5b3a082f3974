//! The shape of a launch, and its checks against a kernel's limits.

use crate::backend::Limits;
use crate::error::{Result, bail};

/// How many groups a launch has, and how large each is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    rank: u32,
    /// The three group counts, then the three local sizes. Past the rank, counts are 1 and sizes
    /// are 0.
    sizes: [u32; 6],
    /// Bit `i` is set if `sizes[i]` is the index of a graph parameter rather than a size.
    parameters: u32,
    shared_bytes: u32,
    counts_items: bool,
}

impl Default for Grid {
    /// One group of one work-item.
    fn default() -> Self {
        Self::new([1])
    }
}

impl Grid {
    /// Creates a grid with this many groups along each of one to three axes. Each group has one
    /// work-item.
    #[inline]
    pub fn new<const RANK: usize>(groups: [u32; RANK]) -> Self {
        const { assert!(RANK >= 1 && RANK <= 3, "a grid has one to three axes") };
        let mut sizes = [1, 1, 1, 0, 0, 0];
        sizes[..RANK].copy_from_slice(&groups);
        Self { rank: RANK as u32, sizes, parameters: 0, shared_bytes: 0, counts_items: false }
    }

    /// Sets the size of each group, for languages that have work-items.
    pub fn local<const RANK: usize>(mut self, local: [u32; RANK]) -> Self {
        self.sizes[3..]
            .iter_mut()
            .take(self.rank as usize)
            .zip(local)
            .for_each(|(size, given)| *size = given);
        self
    }

    /// Sets the dynamic shared memory of each group.
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// For OpenCL C: makes the counts mean work-items, and lets the runtime choose the group size.
    pub fn counting_items(self) -> Self {
        Self { counts_items: true, ..self }
    }

    /// For a recorder: the count along `axis` is the index of a parameter or expression.
    pub fn groups_from_parameter(mut self, axis: usize) -> Self {
        self.parameters |= if axis < self.rank as usize { 1 << axis } else { 0 };
        self
    }

    /// For a recorder: the local size along `axis` is the index of a parameter or expression.
    pub fn local_from_parameter(mut self, axis: usize) -> Self {
        self.parameters |= if axis < self.rank as usize { 8 << axis } else { 0 };
        self
    }

    /// Creates a grid whose rank is known only at run time. `parameters` has three bits for the
    /// counts, then three for the local sizes.
    #[inline(always)]
    pub(crate) fn from_parts(
        rank: u32,
        groups: [u32; 3],
        local: [u32; 3],
        parameters: u32,
        shared_bytes: u32,
        counts_items: bool,
    ) -> Result<Self> {
        let ([x, y, z], [u, v, w]) = (groups, local);
        let (sizes, axis_mask) = match rank {
            1 => ([x, 1, 1, u, 0, 0], 0b001_001),
            2 => ([x, y, 1, u, v, 0], 0b011_011),
            3 => ([x, y, z, u, v, w], 0b111_111),
            _ => bail!(InvalidArgument, "the grid's rank is {rank}; it must be 1, 2 or 3"),
        };
        Ok(Self { rank, sizes, parameters: parameters & axis_mask, shared_bytes, counts_items })
    }

    #[inline(always)]
    pub(super) fn has_parameters(&self) -> bool {
        self.parameters != 0
    }

    /// The indices of the graph parameters that the grid refers to.
    pub(super) fn parameter_indices(self) -> impl Iterator<Item = u32> {
        (0..6).filter(move |bit| self.parameters >> bit & 1 != 0).map(move |bit| self.sizes[bit])
    }

    /// Replaces each parameter index with `value(position in sizes, index)`.
    pub(super) fn resolved(mut self, value: impl Fn(usize, u32) -> u32) -> Self {
        for (bit, size) in self.sizes.iter_mut().enumerate() {
            if self.parameters >> bit & 1 != 0 {
                *size = value(bit, *size);
            }
        }
        Self { parameters: 0, ..self }
    }

    #[inline(always)]
    pub(super) fn groups(&self) -> [u32; 3] {
        [self.sizes[0], self.sizes[1], self.sizes[2]]
    }

    /// The total number of groups.
    #[inline(always)]
    pub(super) fn count(&self) -> u128 {
        u128::from(u64::from(self.sizes[0]) * u64::from(self.sizes[1])) * u128::from(self.sizes[2])
    }

    /// The local sizes of a checked grid, as [`Launch::local`](crate::backend::Launch) holds them.
    #[inline(always)]
    pub(super) fn local_sizes(&self) -> [u16; 3] {
        // Written out, because the compiler does not inline `map` on an array here.
        let [.., x, y, z] = self.sizes;
        if self.counts_items { [0; 3] } else { [x.max(1) as u16, y.max(1) as u16, z.max(1) as u16] }
    }

    #[inline(always)]
    pub(super) fn dynamic_shared_bytes(&self) -> u32 {
        self.shared_bytes
    }

    #[inline(always)]
    pub(super) fn rank(&self) -> u8 {
        self.rank as u8
    }

    /// Checks a grid that has no parameters. `max_groups` is the kernel's limit, lowered to what
    /// the types of its group-id parameters can hold.
    #[inline(always)]
    pub(super) fn check(&self, limits: &Limits, max_groups: [u32; 3]) -> Result<()> {
        let [x, y, z, local_x, local_y, local_z] = self.sizes;
        let [max_x, max_y, max_z] = max_groups;
        let is_plain = (local_x | local_y | local_z) <= 1
            && self.shared_bytes == 0
            && !self.counts_items
            && limits.required_local.is_none();
        if is_plain && x <= max_x && y <= max_y && z <= max_z && self.count() <= MAX_GROUPS {
            Ok(())
        } else {
            self.check_fully(limits, max_groups)
        }
    }

    fn check_fully(self, limits: &Limits, max_groups: [u32; 3]) -> Result<()> {
        if self.counts_items && !limits.takes_items {
            bail!(InvalidArgument, "TG_GRID_ITEMS is only for kernels in OpenCL C");
        }
        let oversized_axis = (0..3).find(|&axis| self.sizes[axis] > max_groups[axis]);
        if let Some(axis) = oversized_axis.filter(|_| !self.counts_items) {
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
        match (self.counts_items, limits.required_local) {
            (false, _) => self.check_local(limits),
            (true, Some(required))
                if (0..3).any(|axis| !self.sizes[axis].is_multiple_of(required[axis])) =>
            {
                bail!(
                    InvalidArgument,
                    "it requires groups of {required:?}, which do not divide {:?} work-items",
                    self.groups()
                )
            }
            (true, _) => Ok(()),
        }
    }

    fn check_local(&self, limits: &Limits) -> Result<()> {
        let local = [3, 4, 5].map(|axis| self.sizes[axis].max(1));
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

const MAX_GROUPS: u128 = 1 << 62;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_have_the_bits_that_c_gives_them_and_none_past_the_rank() {
        let grid = Grid::new([4, 5]).groups_from_parameter(1).local_from_parameter(0);
        assert_eq!(grid.groups_from_parameter(2).local_from_parameter(2).parameters, 0b001_010);
    }
}
