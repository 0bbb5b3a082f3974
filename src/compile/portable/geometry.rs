//! What a launch tells an OpenCL C kernel besides its arguments.
//!
//! Stored binaries depend on the order of the words, so new ones go at the end.

use crate::compile::GroupInfo;

/// The maximum number of work-items in a group.
pub const MAX_LOCAL_SIZE: u32 = 1024;

/// A group's position in its grid. If `global_size` is not a multiple of `local_size`, the last
/// group along that axis is partial.
///
/// Each word is the value of the placeholder that [`Geometry::NAMES`] gives it. A lowering derives
/// three more placeholders for each axis: `local_size_N`, the size of this group, which is less
/// than the word in a partial group; `local_id_N`; and `global_id_N`, which includes the offset.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Geometry {
    pub group_id: [u64; 3],
    pub num_groups: [u64; 3],
    /// The size of a group that is not partial.
    pub local_size: [u64; 3],
    pub global_size: [u64; 3],
    pub work_dim: u64,
    pub global_offset: [u64; 3],
    /// The device's address of the buffer that `printf` appends to. 0 if the kernel does not print.
    pub print_buffer: u64,
}

impl Geometry {
    pub const WORDS: usize = size_of::<Self>() / 8;

    /// The placeholder of each word, without its `__tgrt_` prefix.
    pub const NAMES: [&str; Self::WORDS] = [
        "group_id_0",
        "group_id_1",
        "group_id_2",
        "num_groups_0",
        "num_groups_1",
        "num_groups_2",
        "local_size_enqueued_0",
        "local_size_enqueued_1",
        "local_size_enqueued_2",
        "global_size_0",
        "global_size_1",
        "global_size_2",
        "work_dim",
        "global_offset_0",
        "global_offset_1",
        "global_offset_2",
        "print_buffer",
    ];

    /// How many of the words a kernel takes.
    pub fn words_for(kernel: &GroupInfo) -> usize {
        if kernel.takes_offset {
            Self::WORDS
        } else {
            std::mem::offset_of!(Self, global_offset) / 8
        }
    }

    pub fn words(self) -> [u64; Self::WORDS] {
        // SAFETY: the struct is `repr(C)`, and consists of that many `u64`s.
        unsafe { std::mem::transmute(self) }
    }
}
