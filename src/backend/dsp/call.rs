//! One launch, as the request that a shared object's `entry` reads. `docs/reference/formats.md` has the
//! layout, which stored binaries depend on.

use crate::backend::{GroupId, Launch};
use crate::compile::portable::Geometry;

pub const MAX_ARGUMENTS: usize = 1024;
/// The longest request that has no mappings.
pub const MAX_REQUEST_WORDS: usize = 6 + 3 * (MAX_ARGUMENTS + Geometry::WORDS);

/// Where `entry` finds an argument: in its two words, ...
const VALUE: u32 = 0;
/// ... in the group's index along this axis and the next two, ...
const FIRST_AXIS: u32 = 1;
/// ... or that many bytes into this mapping and the following.
const FIRST_MAPPING: u32 = 4;

/// The word for a place in memory that the DSP must map by its `descriptor`, which is not 0. Any
/// word of under 32 bits is an address already.
pub fn shared_word(descriptor: i32, offset: u32) -> u64 {
    (descriptor as u64) << 32 | u64::from(offset)
}

pub struct Call<'a> {
    /// Its place among the binary's entries.
    pub kernel: u32,
    pub groups: [u32; 3],
    pub arguments: &'a [u64],
    pub is_buffer: &'a [bool],
    pub group_ids: &'a [u64],
}

impl<'a> Call<'a> {
    pub fn new(kernel: u32, launch: &Launch, words: &'a [u64], is_buffer: &'a [bool]) -> Self {
        let (arguments, rest) = words[launch.first_word as usize..].split_at(is_buffer.len());
        let group_ids = &rest[..launch.group_ids.into()];
        Self { kernel, groups: launch.groups, arguments, is_buffer, group_ids }
    }

    fn descriptor(&self, index: usize) -> Option<i32> {
        let descriptor = (self.arguments[index] >> 32) as i32;
        (self.is_buffer[index] && descriptor != 0).then_some(descriptor)
    }

    /// The memory that the DSP must map, each once.
    pub fn descriptors(&self) -> Vec<i32> {
        let mut all: Vec<_> =
            (0..self.arguments.len()).filter_map(|at| self.descriptor(at)).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// Replaces `request` with this call. `mappings` has each of the
    /// [descriptors](Self::descriptors), in the order of the invocation's handles, with its size.
    pub fn encode(&self, mappings: &[(i32, u32)], request: &mut Vec<u32>) {
        request.clear();
        request.push(self.kernel);
        request.extend(self.groups);
        request.extend([mappings.len() as u32, self.arguments.len() as u32]);
        request.extend(mappings.iter().map(|&(_, size)| size));
        let first_argument = request.len();
        for (index, &word) in self.arguments.iter().enumerate() {
            let descriptor = self.descriptor(index);
            request.extend(match mappings.iter().position(|&(held, _)| Some(held) == descriptor) {
                Some(mapping) => [word as u32, 0, FIRST_MAPPING + mapping as u32],
                None => [word as u32, (word >> 32) as u32, VALUE],
            });
        }
        for id in self.group_ids.iter().copied().map(GroupId) {
            request[first_argument + 3 * id.slot() + 2] = FIRST_AXIS + id.axis() as u32;
        }
    }
}
