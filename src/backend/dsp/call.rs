//! Encodes a launch as the request that a shared object's dispatcher reads. Stored binaries depend
//! on the layout, which `docs/reference/formats.md` specifies.

use crate::backend::{GroupId, Launch};
use crate::compile::portable::Geometry;

pub const MAX_ARGUMENTS: usize = 1024;
/// The size, in 32-bit words, of the longest request that has no mappings: a 6-word header, then
/// the arguments.
pub const MAX_REQUEST_WORDS: usize = 6 + 3 * (MAX_ARGUMENTS + Geometry::WORDS);

/// Each argument is three 32-bit words: two of value, then its kind. This kind means a plain value.
const VALUE: u32 = 0;
/// This kind and the next two mean the group's index along axis 0, 1 and 2.
const FIRST_AXIS: u32 = 1;
/// This kind and all higher ones mean a byte offset into mapping 0, 1, and so on.
const FIRST_MAPPING: u32 = 4;

/// Encodes a buffer argument that the DSP must map: `descriptor`, which is not 0, in the high half
/// and `offset` in the low half. If the high half of a buffer argument is zero, the low half is
/// already a DSP address.
pub fn mapped_argument(descriptor: i32, offset: u32) -> u64 {
    (descriptor as u64) << 32 | u64::from(offset)
}

/// One launch, in the terms that the dispatcher needs.
pub struct Call<'a> {
    /// The kernel's index among the binary's entries.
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

    /// The descriptors of the buffers that the DSP must map, without duplicates.
    pub fn descriptors(&self) -> Vec<i32> {
        let mut all: Vec<_> =
            (0..self.arguments.len()).filter_map(|at| self.descriptor(at)).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// Overwrites `request` with this call. `mappings` lists each of the
    /// [descriptors](Self::descriptors) with its size, in the order in which they are passed to
    /// FastRPC.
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
