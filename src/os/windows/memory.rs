//! Anonymous memory, and the sizes of pages and of physical memory.

use std::ops::Range;
use std::ptr::NonNull;
use std::{io, ptr};

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_NOACCESS, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};

/// The size of a large page. Only privileged processes can have them, so it is just an alignment.
pub const HUGE_PAGE: usize = 2 << 20;
/// Reservations and views of files start at a multiple of this.
pub(super) const GRANULARITY: usize = 64 << 10;

pub fn page_size() -> usize {
    4096
}

/// The machine's physical memory in bytes.
pub fn physical_size() -> u64 {
    let mut status =
        MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the structure states its own size.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    status.ullTotalPhys
}

/// The last error, for a call that fails only for lack of memory or addresses.
pub(super) fn out_of_memory() -> io::Error {
    io::Error::new(io::ErrorKind::OutOfMemory, io::Error::last_os_error())
}

/// A range of addresses that is released on drop. Its pages are inaccessible until committed.
pub(super) struct Reservation(NonNull<u8>);

// SAFETY: a reservation belongs to the process, and gives access to its bytes only by raw pointer.
unsafe impl Send for Reservation {}
// SAFETY: as above.
unsafe impl Sync for Reservation {}

impl Reservation {
    pub fn new(size: usize) -> io::Result<Self> {
        Self::at(0, size)
    }

    /// An `address` of zero lets the system choose.
    pub fn at(address: usize, size: usize) -> io::Result<Self> {
        let address = ptr::without_provenance(address);
        // SAFETY: the call fails if any of the range is in use.
        let start = unsafe { VirtualAlloc(address, size, MEM_RESERVE, PAGE_NOACCESS) };
        NonNull::new(start.cast()).map(Self).ok_or_else(out_of_memory)
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.0.as_ptr()
    }

    /// Makes the pages of `range`, which is inside the reservation, writable. They hold zeros, and
    /// take no physical memory until they are touched.
    pub fn commit(&self, range: Range<usize>) -> io::Result<()> {
        let start = self.start().wrapping_add(range.start).cast();
        // SAFETY: committing changes the contents of no page.
        let is_done = range.is_empty()
            || !unsafe { VirtualAlloc(start, range.len(), MEM_COMMIT, PAGE_READWRITE) }.is_null();
        if is_done { Ok(()) } else { Err(out_of_memory()) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and its users hold its owner.
        unsafe { VirtualFree(self.start().cast(), 0, MEM_RELEASE) };
    }
}

/// Zeroed memory that starts on a huge-page boundary.
pub struct HugePages(Reservation);

impl HugePages {
    pub fn new(size: usize) -> io::Result<Self> {
        let padded = size.checked_add(HUGE_PAGE).ok_or(io::ErrorKind::OutOfMemory)?;
        let pages = Reservation::new(padded)?;
        let offset = pages.start().align_offset(HUGE_PAGE);
        pages.commit(offset..offset + size).map(|()| Self(pages))
    }

    pub fn start(&self) -> NonNull<u8> {
        let base = self.0.0;
        // SAFETY: the padding covers the adjustment.
        unsafe { base.add(base.align_offset(HUGE_PAGE)) }
    }
}

/// A stack with inaccessible guard pages on both sides.
pub struct Stack(Reservation);

impl Stack {
    /// Large enough to catch an overflow by a large frame.
    const GUARD: usize = 2 << 20;

    /// `size` is a multiple of the page size. All of it is committed, so the stack need not grow.
    pub fn new(size: usize) -> io::Result<Self> {
        let pages = Reservation::new(size + 2 * Self::GUARD)?;
        pages.commit(Self::GUARD..Self::GUARD + size).map(|()| Self(pages))
    }

    /// The lowest usable address.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.0.start().wrapping_add(Self::GUARD)
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits;

    use super::*;
    use crate::os::arch::on_stack;

    fn bounds() -> (usize, usize) {
        let (mut low, mut high) = (0, 0);
        // SAFETY: both words are writable.
        unsafe { GetCurrentThreadStackLimits(&mut low, &mut high) };
        (low, high)
    }

    #[test]
    fn probes_and_unwinding_work_on_the_second_stack() {
        #[inline(never)]
        fn large_frame() -> u8 {
            black_box(&mut [7_u8; 6 << 20])[0]
        }
        let (size, before) = (8 << 20, bounds());
        let stack = Stack::new(size).unwrap();
        let unwind = || std::panic::resume_unwind(Box::new(()));
        let work = || (bounds().1, large_frame(), std::panic::catch_unwind(unwind).is_err());
        // SAFETY: the stack is new, and the panic is caught.
        let seen = unsafe { on_stack(stack.start(), size, work) };
        assert_eq!(seen, (stack.start().addr() + size, 7, true));
        assert_eq!(bounds(), before);
    }
}
