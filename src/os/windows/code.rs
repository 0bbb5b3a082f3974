//! Executable memory in which no page is ever both writable and executable.
//!
//! A page is written once and then made executable. Making it writable again would crash a thread
//! that is running code in it, so kernels do not share pages of code.

use std::ops::Range;
use std::{io, ptr};

use windows_sys::Win32::System::Diagnostics::Debug::FlushInstructionCache;
use windows_sys::Win32::System::Memory::{
    MEM_DECOMMIT, MEM_FREE, MEM_RESET, MEMORY_BASIC_INFORMATION, PAGE_EXECUTE_READ, PAGE_READWRITE,
    VirtualAlloc, VirtualFree, VirtualProtect, VirtualQuery, VirtualUnlock,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::check;
use super::memory::{GRANULARITY, Reservation};

/// Executable pages followed by writable ones, close enough for 32-bit relative addressing.
pub struct CodeRegion {
    pages: Reservation,
    code_size: usize,
}

impl CodeRegion {
    /// Both sizes are whole pages. `low` asks for addresses that fit in 31 bits.
    pub fn new(code_size: usize, data_size: usize, low: bool) -> io::Result<Self> {
        let size = code_size + data_size;
        let pages = if low { reserve_low(size) } else { Reservation::new(size) }?;
        pages.commit(code_size..size)?;
        Ok(Self { pages, code_size })
    }

    pub fn start(&self) -> *mut u8 {
        self.pages.start()
    }

    pub fn data_start(&self) -> *mut u8 {
        self.start().wrapping_add(self.code_size)
    }

    /// Whether code can be added to a page that already holds some.
    pub fn shares_pages(&self) -> bool {
        false
    }

    /// Makes `range` ready to run, with each of `pieces` at its offset into it. The rest stays
    /// zeros, and takes no memory.
    ///
    /// # Safety
    /// The range lies in the code part, and its pages were never written before.
    pub unsafe fn write_code(
        &self,
        range: Range<usize>,
        pieces: &[(usize, Vec<u8>)],
    ) -> io::Result<()> {
        assert!(pieces.iter().all(|(offset, code)| offset + code.len() <= range.len()));
        if range.is_empty() {
            return Ok(());
        }
        self.pages.commit(range.clone())?;
        // SAFETY: the caller promises that the pages are inside the region and otherwise unused.
        unsafe {
            let start = self.start().add(range.start);
            for (offset, code) in pieces {
                ptr::copy_nonoverlapping(code.as_ptr(), start.add(*offset), code.len());
            }
            check(VirtualProtect(start.cast(), range.len(), PAGE_EXECUTE_READ, &mut 0))?;
            check(FlushInstructionCache(GetCurrentProcess(), start.cast(), range.len()))
        }
    }

    /// Gives the pages of `range` back to the system.
    ///
    /// # Safety
    /// The range is whole pages, all code or all data, and nothing uses their contents again.
    pub unsafe fn discard(&self, range: Range<usize>) {
        // SAFETY: the caller promises that the contents are unused. A failure only wastes memory.
        unsafe {
            let start = self.start().add(range.start).cast();
            if range.start < self.code_size {
                VirtualFree(start, range.len(), MEM_DECOMMIT);
            } else {
                // A later image may use the rest of the last page, so it must stay committed.
                VirtualAlloc(start, range.len(), MEM_RESET, PAGE_READWRITE);
                // Unlocking pages that are not locked removes them from the working set.
                VirtualUnlock(start, range.len());
            }
        }
    }
}

/// Reserves the first free range that ends below 2 GiB.
fn reserve_low(size: usize) -> io::Result<Reservation> {
    let mut address = GRANULARITY;
    while address + size <= 1 << 31 {
        let mut region = MEMORY_BASIC_INFORMATION::default();
        let at = ptr::without_provenance(address);
        // SAFETY: the address is only looked up, and the size is that of `region`.
        check((unsafe { VirtualQuery(at, &mut region, size_of_val(&region)) } != 0).into())?;
        if region.State == MEM_FREE
            && region.RegionSize >= size
            && let Ok(pages) = Reservation::at(address, size)
        {
            return Ok(pages);
        }
        // Another thread may have just taken the start of a large free range.
        let step =
            if region.State == MEM_FREE { region.RegionSize.min(size) } else { region.RegionSize };
        address = (address + step).next_multiple_of(GRANULARITY);
    }
    Err(io::ErrorKind::OutOfMemory.into())
}
