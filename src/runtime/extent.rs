//! Finds buffers that overlap, even if they reach the same bytes by different routes, such as a
//! view, a mapping, an image or a second open of one file.

use super::Buffer;
use crate::os::storage::Identity;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum AddressSpace {
    Host,
    Device,
    File(Identity),
    /// A driver's object that has no address, such as a `cl_mem`.
    Object(u64),
}

/// A range of bytes that is not empty. Extents sort by their start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Extent {
    space: AddressSpace,
    start: u64,
    end: u64,
}

impl Extent {
    fn ends_before(self, other: Self) -> bool {
        (self.space, self.end) <= (other.space, other.start)
    }

    fn overlaps(self, other: Self) -> bool {
        !self.ends_before(other) && !other.ends_before(self)
    }
}

/// The extents of a set of labelled buffers, no two of which overlap.
pub struct Extents<L>(Vec<(Extent, L)>);

impl<L: Copy> Extents<L> {
    /// If two of the buffers overlap, fails with their labels.
    pub fn new<'a>(buffers: impl IntoIterator<Item = (L, &'a Buffer)>) -> Result<Self, (L, L)> {
        let mut all = Vec::new();
        for (label, buffer) in buffers {
            all.extend(buffer.extents().map(|extent| (extent, label)));
        }
        all.sort_unstable_by_key(|&(extent, _)| extent);
        match all.windows(2).find(|pair| pair[0].0.overlaps(pair[1].0)) {
            Some(pair) => Err((pair[0].1, pair[1].1)),
            None => Ok(Self(all)),
        }
    }

    /// Whether `buffer` shares bytes with any buffer in the set.
    pub fn overlap(&self, buffer: &Buffer) -> bool {
        buffer.extents().any(|other| {
            let next = self.0.partition_point(|(extent, _)| extent.ends_before(other));
            self.0.get(next).is_some_and(|(extent, _)| extent.overlaps(other))
        })
    }
}

impl Buffer {
    /// Whether the two buffers share bytes.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        Extents::new([((), self)]).map_or(true, |own| own.overlap(other))
    }

    /// The buffer's ranges in each address space in which it appears. Those of an image are its rows
    /// in its storage, because another image may lie in the padding between them.
    fn extents(&self) -> impl Iterator<Item = Extent> {
        let image = self.image_storage();
        let rows = image.map(|(_, shape)| shape.ranges(self.offset, self.size));
        let whole = (image.is_none() && self.size > 0).then_some(0..self.size);
        let starts = image.map_or(self, |(storage, _)| storage).starts();
        rows.into_iter().flatten().chain(whole).flat_map(move |range| {
            starts.into_iter().flatten().map(move |(space, first)| Extent {
                space,
                start: first + range.start as u64,
                end: first + range.end as u64,
            })
        })
    }

    /// The place of the buffer's first byte in each address space.
    fn starts(&self) -> [Option<(AddressSpace, u64)>; 4] {
        let host = self.host_pointer().map(|start| start.addr().get() as u64);
        let (device, (object, offset)) = (self.device_address(), self.native());
        [
            host.map(|start| (AddressSpace::Host, start)),
            device.filter(|_| device != host).map(|start| (AddressSpace::Device, start)),
            self.place_in_file().map(|(file, start)| (AddressSpace::File(file), start as u64)),
            (device.is_none() && object != 0)
                .then_some((AddressSpace::Object(object), offset as u64)),
        ]
    }
}
