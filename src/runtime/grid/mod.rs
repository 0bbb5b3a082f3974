//! The shape of a launch.

mod checks;

use crate::backend::{Launch, Limits};
use crate::error::{Result, bail};

/// How many groups a launch has, and how large each is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    rank: u32,
    /// The three group counts, the three local sizes and the three global offsets. Past the rank,
    /// counts are 1 and the others are 0.
    sizes: [u32; 9],
    /// The same bits as in `tg_grid.flags`.
    flags: u32,
    shared_bytes: u32,
}

impl Default for Grid {
    /// One group of one work-item.
    fn default() -> Self {
        Self::new([1])
    }
}

impl Grid {
    /// The counts are of work-items, and the runtime chooses the group size.
    pub(crate) const ITEMS: u32 = 1;
    /// The counts are of work-items, in groups of the local size.
    pub(crate) const ND_RANGE: u32 = 2;
    /// Shifted left by `i`: `sizes[i]` is the index of a graph parameter rather than a size.
    pub(crate) const PARAMETER: u32 = 0x100;

    /// Creates a grid with this many groups along each of one to three axes. Each group has one
    /// work-item.
    #[inline]
    pub fn new<const RANK: usize>(groups: [u32; RANK]) -> Self {
        const { assert!(RANK >= 1 && RANK <= 3, "a grid has one to three axes") };
        let mut sizes = [1, 1, 1, 0, 0, 0, 0, 0, 0];
        sizes[..RANK].copy_from_slice(&groups);
        Self { rank: RANK as u32, sizes, flags: 0, shared_bytes: 0 }
    }

    /// Sets the size of each group, for languages that have work-items.
    pub fn local<const RANK: usize>(self, local: [u32; RANK]) -> Self {
        self.with_sizes(3, &local)
    }

    /// For OpenCL C: sets the global id of the first work-item.
    pub fn offset<const RANK: usize>(self, offset: [u32; RANK]) -> Self {
        self.with_sizes(6, &offset)
    }

    fn with_sizes(mut self, first: usize, given: &[u32]) -> Self {
        let count = given.len().min(self.rank as usize);
        self.sizes[first..][..count].copy_from_slice(&given[..count]);
        self
    }

    /// Sets the dynamic shared memory of each group.
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// For OpenCL C: makes the counts mean work-items, and lets the runtime choose the group size.
    pub fn counting_items(self) -> Self {
        Self { flags: self.flags | Self::ITEMS, ..self }
    }

    /// For OpenCL C: makes the counts mean work-items, in groups of the local size. From OpenCL C
    /// 2.0 on, the local size need not divide them.
    pub fn nd_range(self) -> Self {
        Self { flags: self.flags | Self::ND_RANGE, ..self }
    }

    /// For a recorder: the count along `axis` is the index of a parameter or expression.
    pub fn groups_from_parameter(self, axis: usize) -> Self {
        self.with_parameter(0, axis)
    }

    /// For a recorder: the local size along `axis` is the index of a parameter or expression.
    pub fn local_from_parameter(self, axis: usize) -> Self {
        self.with_parameter(3, axis)
    }

    /// For a recorder: the offset along `axis` is the index of a parameter or expression.
    pub fn offset_from_parameter(self, axis: usize) -> Self {
        self.with_parameter(6, axis)
    }

    fn with_parameter(mut self, first: usize, axis: usize) -> Self {
        self.flags |= if axis < self.rank as usize { Self::PARAMETER << (first + axis) } else { 0 };
        self
    }

    /// Creates a grid whose rank is known only at run time, from its counts, local sizes and
    /// offsets.
    #[inline(always)]
    pub(crate) fn from_parts(
        rank: u32,
        [[x, y, z], [u, v, w], [a, b, c]]: [[u32; 3]; 3],
        flags: u32,
        shared_bytes: u32,
    ) -> Result<Self> {
        const AXIS_0: u32 = 0b001_001_001 * Grid::PARAMETER;
        let (sizes, unused) = match rank {
            1 => ([x, 1, 1, u, 0, 0, a, 0, 0], AXIS_0 << 1 | AXIS_0 << 2),
            2 => ([x, y, 1, u, v, 0, a, b, 0], AXIS_0 << 2),
            3 => ([x, y, z, u, v, w, a, b, c], 0),
            _ => bail!(InvalidArgument, "the grid's rank is {rank}; it must be 1, 2 or 3"),
        };
        Ok(Self { rank, sizes, flags: flags & !unused, shared_bytes })
    }

    pub(super) fn has_parameters(&self) -> bool {
        self.flags >= Self::PARAMETER
    }

    fn is_parameter(&self, at: usize) -> bool {
        self.flags & Self::PARAMETER << at != 0
    }

    /// The indices of the graph parameters that the grid refers to.
    pub(super) fn parameter_indices(self) -> impl Iterator<Item = u32> {
        (0..9).filter(move |&at| self.is_parameter(at)).map(move |at| self.sizes[at])
    }

    /// Replaces each parameter index with `value(position in sizes, index)`.
    pub(super) fn resolved(self, value: impl Fn(usize, u32) -> u32) -> Self {
        let size =
            |at| if self.is_parameter(at) { value(at, self.sizes[at]) } else { self.sizes[at] };
        Self { sizes: std::array::from_fn(size), flags: self.flags % Self::PARAMETER, ..self }
    }

    /// Replaces each parameter with a value that passes every check, so that the fixed sizes can be
    /// checked. An offset does not become 0, so that the launch has words for it.
    pub(super) fn with_placeholders(self, limits: &Limits) -> Self {
        let required = limits.required_local.unwrap_or([1; 3]);
        self.resolved(|at, _| match at {
            0..3 if self.is_nd_range() && !self.is_parameter(at + 3) => self.local_sizes()[at],
            _ => required[at % 3],
        })
    }

    fn counts_items(&self) -> bool {
        self.flags & (Self::ITEMS | Self::ND_RANGE) != 0
    }

    fn is_nd_range(&self) -> bool {
        self.flags & (Self::ITEMS | Self::ND_RANGE) == Self::ND_RANGE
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

    #[inline(always)]
    fn local_sizes(&self) -> [u32; 3] {
        [self.sizes[3].max(1), self.sizes[4].max(1), self.sizes[5].max(1)]
    }

    pub(super) fn offsets(&self) -> [u64; 3] {
        [self.sizes[6].into(), self.sizes[7].into(), self.sizes[8].into()]
    }

    #[inline(always)]
    pub(super) fn rank(&self) -> u8 {
        self.rank as u8
    }

    /// Writes the sizes of a checked grid, but for its offsets, into `launch`.
    #[inline(always)]
    pub(super) fn apply(&self, launch: &mut Launch) {
        let [x, y, z] = if self.flags & Self::ITEMS != 0 { [0; 3] } else { self.local_sizes() };
        (launch.groups, launch.local) = (self.groups(), [x as u16, y as u16, z as u16]);
        (launch.counts_items, launch.shared_bytes) = (self.counts_items(), self.shared_bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_have_the_bits_that_c_gives_them_and_none_past_the_rank() {
        let grid = Grid::new([4, 5]).groups_from_parameter(1).local_from_parameter(0);
        assert_eq!(grid.groups_from_parameter(2).local_from_parameter(2).flags, 0b001_010 << 8);
    }
}
