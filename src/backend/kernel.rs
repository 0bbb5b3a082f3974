//! Loaded code, and launches in the form that every backend takes.

use std::ptr::NonNull;

use crate::compile::Param;
use crate::error::Result;

/// A binary that has been loaded onto a device.
pub trait Module: Send + Sync {
    /// Prepares the entry point `name`, which takes `params`.
    fn kernel(&self, name: &str, params: &[Param]) -> Result<Kernel>;

    /// The alignment that the code of `name` needs of a buffer that is passed as parameter `index`,
    /// if that is more than the parameter's type says.
    fn assumed_alignment(&self, _name: &str, _index: usize) -> u32 {
        1
    }

    /// Whether the code is known not to write through that parameter, though no type says so.
    fn only_reads(&self, _name: &str, _index: usize) -> bool {
        false
    }
}

/// An entry point, and how it wants its arguments. It is valid while its module lives.
pub struct Kernel {
    pub name: String,
    /// The backend's own handle: an address, or the driver's object.
    pub native: usize,
    /// What the backend keeps for it, and frees with it.
    pub state: Option<Box<dyn std::any::Any + Send + Sync>>,
    /// For each parameter, at which word of the argument block it starts.
    pub slots: Vec<u16>,
    /// The number of words in the argument block.
    pub words: u16,
    pub limits: Limits,
    /// Whether it learns its group from `GROUP_ID` arguments, rather than from built-in functions.
    pub takes_group_ids: bool,
    /// If it is host code: runs a range of a launch's groups on the calling thread.
    pub run_here: Option<RunGroups>,
}

/// The grids that a kernel can take.
#[derive(Clone, Copy)]
pub struct Limits {
    pub groups: [u32; 3],
    /// The most work-items along each axis of a group, and in all.
    pub local: [u32; 3],
    pub local_size: u32,
    /// The one size of group that it was compiled for, if any.
    pub required_local: Option<[u32; 3]>,
    /// The most that a grid's dynamic shared memory may be, and its `LOCAL` arguments together.
    pub shared_bytes: u32,
    pub local_bytes: u32,
    /// Whether a grid may count work-items.
    pub takes_items: bool,
}

impl Limits {
    /// Those of a plain function, which is called once for each group.
    pub const PLAIN_FUNCTION: Self = Self {
        groups: [u32::MAX; 3],
        local: [1; 3],
        local_size: 1,
        required_local: None,
        shared_bytes: 0,
        local_bytes: 0,
        takes_items: false,
    };
}

/// The launch must be valid as for [`Stream::launch`](super::Stream::launch), and the range within its grid.
pub type RunGroups = unsafe fn(&Launch, &[u64], std::ops::Range<u64>);

/// One checked launch. Its arguments are 64-bit words in a shared array.
#[derive(Clone, Copy)]
pub struct Launch {
    pub kernel: NonNull<Kernel>,
    /// The counts are zero only when a graph's parameters make the launch a no-op.
    pub groups: [u32; 3],
    /// The size of each group; zeros if `groups` counts work-items.
    pub local: [u16; 3],
    pub rank: u8,
    pub shared_bytes: u32,
    /// Where the argument block starts.
    pub first_word: u32,
    /// How many [`GroupId`] words follow the block.
    pub group_ids: u16,
}

// SAFETY: the kernel is immutable, and the runtime keeps it alive for as long as the launch.
unsafe impl Send for Launch {}
// SAFETY: as above.
unsafe impl Sync for Launch {}

/// Says that a word of the argument block takes the group's index along an axis.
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
