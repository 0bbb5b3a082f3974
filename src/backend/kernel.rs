//! Loaded code, and the form in which every backend receives a launch.
//!
//! A launch's arguments form its argument block: an array of 64-bit words, in which each argument
//! starts at a word of its own, called its slot.

use std::ptr::NonNull;

use crate::compile::Param;
use crate::error::Result;

/// A binary that has been loaded onto a device.
pub trait Module: Send + Sync {
    /// Prepares the entry point `name`, which takes `params`.
    fn kernel(&self, name: &str, params: &[Param]) -> Result<Kernel>;

    /// The alignment that the code of kernel `name` needs for the buffer at parameter `index`,
    /// where that is more than the parameter's type implies.
    fn assumed_alignment(&self, _name: &str, _index: usize) -> u32 {
        1
    }

    /// Whether the code is known not to write through parameter `index`, although that parameter is
    /// not `const`.
    fn only_reads(&self, _name: &str, _index: usize) -> bool {
        false
    }
}

/// An entry point, and the layout of its arguments. It is valid while its module is alive.
pub struct Kernel {
    pub name: String,
    /// The backend's own handle: an address, or the driver's object.
    pub native: usize,
    /// The backend's private data, which is dropped with the kernel.
    pub state: Option<Box<dyn std::any::Any + Send + Sync>>,
    /// For each parameter, the index of its first word in the argument block.
    pub slots: Vec<u16>,
    /// The number of words in the argument block.
    pub words: u16,
    pub limits: Limits,
    /// Whether the kernel gets its group's index from `GROUP_ID` arguments rather than built-in
    /// functions.
    pub takes_group_ids: bool,
    /// For host code: the function that runs a range of a launch's groups on the calling thread.
    pub run_here: Option<RunGroups>,
}

/// The limits on a kernel's grid.
#[derive(Clone, Copy)]
pub struct Limits {
    pub groups: [u32; 3],
    /// The maximum number of work-items along each axis of a group. `local_size` limits their
    /// product.
    pub local: [u32; 3],
    pub local_size: u32,
    /// The group size that the kernel requires, if any.
    pub required_local: Option<[u32; 3]>,
    /// The limit on a grid's dynamic shared memory. `local_bytes` limits the sum of `LOCAL`
    /// arguments.
    pub shared_bytes: u32,
    pub local_bytes: u32,
    /// Whether a grid may give its size in work-items instead of groups.
    pub takes_items: bool,
    /// Whether such a grid may give a group size that does not divide it.
    pub takes_partial_groups: bool,
    pub takes_offset: bool,
}

impl Limits {
    /// The limits of a plain function, which is called once for each group.
    pub const PLAIN_FUNCTION: Self = Self {
        groups: [u32::MAX; 3],
        local: [1; 3],
        local_size: 1,
        required_local: None,
        shared_bytes: 0,
        local_bytes: 0,
        takes_items: false,
        takes_partial_groups: false,
        takes_offset: false,
    };
}

/// Runs a range of groups. The launch must be valid as for
/// [`Stream::launch`](super::Stream::launch), and the range must lie within its grid.
pub type RunGroups = unsafe fn(&Launch, &[u64], std::ops::Range<u64>) -> Result<()>;

/// One checked launch. Its arguments are 64-bit words in a shared array.
#[derive(Clone, Copy)]
pub struct Launch {
    pub kernel: NonNull<Kernel>,
    /// The counts are zero only when a graph's parameters make the launch a no-op.
    pub groups: [u32; 3],
    /// The size of each group; zeros if the backend is to choose it.
    pub local: [u16; 3],
    /// The number of axes that the grid was given with.
    pub rank: u8,
    /// Whether `groups` counts work-items.
    pub counts_items: bool,
    /// Whether the three words of a global offset follow the argument block. A kernel that takes
    /// one takes no group ids.
    pub has_offset: bool,
    pub shared_bytes: u32,
    /// The index of the argument block's first word in the shared array.
    pub first_word: u32,
    /// How many [`GroupId`] words follow the block.
    pub group_ids: u16,
}

impl Launch {
    /// The number of work-items along each axis.
    pub fn global_size(&self) -> [u64; 3] {
        let local = if self.counts_items { [1; 3] } else { self.local };
        [0, 1, 2].map(|axis| u64::from(self.groups[axis]) * u64::from(local[axis]))
    }

    /// The global offset, for a launch of `kernel` whose arguments are in `words`.
    pub fn offset(&self, kernel: &Kernel, words: &[u64]) -> [u64; 3] {
        let end = self.first_word as usize + usize::from(kernel.words);
        if self.has_offset { [words[end], words[end + 1], words[end + 2]] } else { [0; 3] }
    }
}

// SAFETY: the kernel is immutable, and the runtime keeps it alive for as long as the launch.
unsafe impl Send for Launch {}
// SAFETY: as above.
unsafe impl Sync for Launch {}

/// Names a word of the argument block, and the axis whose group index goes into it.
#[derive(Clone, Copy)]
pub struct GroupId(pub u64);

impl GroupId {
    pub fn new(slot: u16, axis: u32) -> Self {
        Self(u64::from(slot) << 2 | u64::from(axis))
    }

    pub fn slot(self) -> usize {
        (self.0 >> 2) as usize
    }

    pub fn axis(self) -> usize {
        (self.0 & 3) as usize
    }
}
