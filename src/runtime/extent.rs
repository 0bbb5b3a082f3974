//! Where a buffer's bytes are, so that buffers which share bytes can be found however each was made.

use super::Buffer;
use crate::os::storage::Identity;

/// What the ends of an [`Extent`] are offsets in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Space {
    HostAddresses,
    DeviceAddresses,
    File(Identity),
    /// A driver's object that has no address, such as a `cl_mem`.
    Object(u64),
}

/// A range of bytes that is not empty. Extents sort by their start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extent {
    space: Space,
    start: u64,
    end: u64,
}

impl Extent {
    pub fn ends_before(self, other: Self) -> bool {
        (self.space, self.end) <= (other.space, other.start)
    }

    pub fn overlaps(self, other: Self) -> bool {
        !self.ends_before(other) && !other.ends_before(self)
    }
}

impl Buffer {
    /// Each way to name its bytes. Two buffers of one device share bytes if any of these overlap.
    pub(crate) fn extents(&self) -> impl Iterator<Item = Extent> {
        let host = self.host_pointer().map(|start| start.addr().get() as u64);
        let (device, (object, offset)) = (self.device_address(), self.native());
        let starts = [
            host.map(|start| (Space::HostAddresses, start)),
            device.filter(|_| device != host).map(|start| (Space::DeviceAddresses, start)),
            self.place_in_file().map(|(file, start)| (Space::File(file), start as u64)),
            (device.is_none() && object != 0).then_some((Space::Object(object), offset as u64)),
        ];
        let size = self.size as u64;
        let starts = starts.into_iter().flatten().filter(move |_| size > 0);
        starts.map(move |(space, start)| Extent { space, start, end: start + size })
    }
}
