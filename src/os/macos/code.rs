//! Executable memory, which no thread can ever both write and execute.
//!
//! Apple documents that an application with the hardened runtime may create only one `MAP_JIT`
//! mapping. So all code lives in one reservation, which is never unmapped. Kernels cannot write to
//! that mapping, and `MAP_JIT` cannot be combined with `MAP_FIXED`, so their data lives in a second
//! reservation nearby. Untouched pages of either use no memory.
//!
//! - On Apple silicon the code is mapped with all permissions, and a switch in each thread chooses
//!   between writing and executing. `mprotect` fails on such a mapping (`vm_map_protect`).
//! - Elsewhere there is no such switch. Pages are made writable, and then executable.
//!
//! Memory without `MAP_JIT` is no fallback: under the hardened runtime, running it ends the process.

use std::ffi::c_int;
use std::io;
use std::ops::Range;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use super::{darwin, memory};
use crate::os::arch;
use crate::os::free_ranges::FreeRanges;
use crate::os::process_local::ProcessLocal;

/// How far a 32-bit relative address reaches.
const REACH: usize = 1 << 31;
const WRITABLE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// A reservation. A forked child inherits a private copy of it (`vm_map_fork`).
struct Space {
    start: AtomicPtr<u8>,
    size: usize,
    /// No offset from this one on has been used. A forked child allocates only those.
    used: AtomicUsize,
}

static CODE: Space = Space::new(512 << 20);
static DATA: Space = Space::new(1280 << 20);
/// The free parts of [`CODE`] and of [`DATA`]. The lock also guards their creation.
static FREE: ProcessLocal<Mutex<[FreeRanges; 2]>> =
    ProcessLocal::new(|| Mutex::new([CODE.never_used(), DATA.never_used()]));

impl Space {
    const fn new(size: usize) -> Self {
        Self { start: AtomicPtr::new(ptr::null_mut()), size, used: AtomicUsize::new(0) }
    }

    fn never_used(&self) -> FreeRanges {
        FreeRanges::new(self.used.load(Relaxed)..self.size)
    }

    fn at(&self, offset: usize) -> *mut u8 {
        self.start.load(Acquire).wrapping_add(offset)
    }

    fn take(&self, free: &mut FreeRanges, size: usize) -> io::Result<Range<usize>> {
        let range = free.take(size, 1).ok_or_else(|| {
            let message = format!(
                "loaded kernels may have {} MiB of code and {} MiB of variables in all; free some",
                CODE.size >> 20,
                DATA.size >> 20
            );
            io::Error::new(io::ErrorKind::OutOfMemory, message)
        })?;
        self.used.fetch_max(range.end, Relaxed);
        Ok(range)
    }
}

/// # Safety
/// With `MAP_FIXED` among the `flags`, the range is ours and nothing uses its contents.
unsafe fn map(
    at: *mut u8,
    size: usize,
    protection: ProtFlags,
    flags: c_int,
) -> io::Result<*mut u8> {
    let flags = MapFlags::PRIVATE | MapFlags::from_bits_retain(flags as u32);
    // SAFETY: the caller promises that no mapping in use is replaced.
    Ok(unsafe { mm::mmap_anonymous(at.cast(), size, protection, flags) }?.cast())
}

/// Creates whichever of the two reservations does not exist yet.
fn reserve() -> io::Result<()> {
    if CODE.at(0).is_null() {
        // The mapping cannot be made a second time, so first find a gap that holds the data too.
        // The margin at its start takes what other threads map meanwhile.
        let protection = match darwin::protects_code_per_thread() {
            true => WRITABLE | ProtFlags::EXEC,
            false => ProtFlags::empty(),
        };
        // SAFETY: the addresses are only hints, and only the new mapping is unmapped.
        let start = unsafe {
            let gap = map(ptr::null_mut(), REACH, ProtFlags::empty(), 0)?;
            mm::munmap(gap.cast(), REACH)?;
            let hint = gap.wrapping_add((REACH - CODE.size - DATA.size) / 2);
            map(hint, CODE.size, protection, darwin::MAP_JIT)
        };
        CODE.start.store(start.map_err(explain_refusal)?, Release);
    }
    if DATA.at(0).is_null() {
        // SAFETY: the address is only a hint.
        let start = unsafe { map(CODE.at(CODE.size), DATA.size, ProtFlags::empty(), 0) }?;
        let (code, data) = (CODE.at(0).addr(), start.addr());
        if (code + CODE.size).max(data + DATA.size) - code.min(data) >= REACH {
            // SAFETY: the mapping is new.
            unsafe { mm::munmap(start.cast(), DATA.size) }?;
            return Err(io::Error::other("no addresses near the code are free for its variables"));
        }
        DATA.start.store(start, Release);
    }
    Ok(())
}

fn explain_refusal(cause: io::Error) -> io::Error {
    let message = format!(
        "macOS refused a MAP_JIT mapping ({cause}); an application with the hardened runtime needs \
         the com.apple.security.cs.allow-jit entitlement, and may be limited to one such mapping"
    );
    io::Error::new(io::ErrorKind::PermissionDenied, message)
}

/// Executable pages and writable ones, close enough for 32-bit relative addressing. In a range of
/// offsets, the data follows the code.
pub struct CodeRegion {
    code: Range<usize>,
    data: Range<usize>,
    generation: u32,
}

impl CodeRegion {
    /// Both sizes are whole pages. `low` asks for addresses that fit in 31 bits.
    pub fn new(code_size: usize, data_size: usize, low: bool) -> io::Result<Self> {
        if low {
            let message = "macOS maps nothing in the first 4 GiB; compile the kernel with -fPIC";
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        let mut region = Self { code: 0..0, data: 0..0, generation: super::fork::generation() };
        let mut free = FREE.get().lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        reserve()?;
        region.code = CODE.take(&mut free[0], code_size)?;
        region.data = DATA.take(&mut free[1], data_size)?;
        drop(free);
        // SAFETY: the range is this region's alone.
        unsafe { region.replace_data(0..data_size, WRITABLE) }?;
        Ok(region)
    }

    pub fn start(&self) -> *mut u8 {
        CODE.at(self.code.start)
    }

    pub fn data_start(&self) -> *mut u8 {
        DATA.at(self.data.start)
    }

    /// Whether code can be added to a page that already holds some.
    pub fn shares_pages(&self) -> bool {
        darwin::protects_code_per_thread()
    }

    /// Makes `range` ready to run, with each of `pieces` at its offset into it, and zeros between.
    ///
    /// # Safety
    /// The range lies in the code part and was never written before; unless
    /// [`shares_pages`](Self::shares_pages), nor were its pages. Calls must not overlap in time.
    pub unsafe fn write_code(
        &self,
        range: Range<usize>,
        pieces: &[(usize, Vec<u8>)],
    ) -> io::Result<()> {
        assert!(pieces.iter().all(|(offset, code)| offset + code.len() <= range.len()));
        if range.is_empty() {
            return Ok(());
        }
        let start = self.start().wrapping_add(range.start);
        // SAFETY: the caller promises that the range is inside the region and otherwise unused.
        let write = || unsafe {
            // An earlier region's code may still be there.
            start.write_bytes(0, range.len());
            for (offset, code) in pieces {
                ptr::copy_nonoverlapping(code.as_ptr(), start.add(*offset), code.len());
            }
        };
        if self.shares_pages() {
            darwin::with_writable_code(write);
        } else {
            // SAFETY: the caller promises that no other code is in these pages.
            let protect = |flags| unsafe { self.protect_code(range.clone(), flags) };
            protect(MprotectFlags::READ | MprotectFlags::WRITE)?;
            write();
            protect(MprotectFlags::READ | MprotectFlags::EXEC)?;
        }
        // SAFETY: the range is mapped and readable.
        unsafe { arch::publish_code(start, range.len()) };
        Ok(())
    }

    /// Gives the pages of `range` back to the system. Data then reads as zeros.
    ///
    /// # Safety
    /// The range is whole pages, all code or all data, and nothing uses their contents again.
    pub unsafe fn discard(&self, range: Range<usize>) {
        // SAFETY: the caller promises that the contents are unused.
        unsafe {
            if let Some(first) = range.start.checked_sub(self.code.len()) {
                // `MADV_FREE` would leave the old contents until memory runs short.
                if self.replace_data(first..first + range.len(), WRITABLE).is_err() {
                    self.data_start().add(first).write_bytes(0, range.len());
                }
                return;
            }
            // The kernel frees only pages that are writable. A failure only wastes memory.
            if !self.shares_pages() {
                let _ =
                    self.protect_code(range.clone(), MprotectFlags::READ | MprotectFlags::WRITE);
            }
            libc::madvise(self.start().add(range.start).cast(), range.len(), libc::MADV_FREE);
        }
    }

    /// # Safety
    /// No thread runs code in the pages of `range`.
    unsafe fn protect_code(&self, range: Range<usize>, flags: MprotectFlags) -> io::Result<()> {
        let first = range.start - range.start % memory::page_size();
        // SAFETY: the pages are this region's.
        Ok(unsafe { mm::mprotect(self.start().add(first).cast(), range.end - first, flags) }?)
    }

    /// Maps zeroed pages over a range of the data.
    ///
    /// # Safety
    /// The range is whole pages, whose contents are unused.
    unsafe fn replace_data(&self, range: Range<usize>, protection: ProtFlags) -> io::Result<()> {
        if !range.is_empty() {
            let start = self.data_start().wrapping_add(range.start);
            // SAFETY: the pages are this region's.
            unsafe { map(start, range.len(), protection, libc::MAP_FIXED) }?;
        }
        Ok(())
    }
}

impl Drop for CodeRegion {
    fn drop(&mut self) {
        // SAFETY: the region's users hold it, so none is left.
        unsafe {
            if !self.code.is_empty() {
                self.discard(0..self.code.len());
            }
            let _ = self.replace_data(0..self.data.len(), ProtFlags::empty());
        }
        if self.generation == super::fork::generation()
            && let Ok(mut free) = FREE.get().lock()
        {
            free[0].add(self.code.clone());
            free[1].add(self.data.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A function that returns `value`.
    fn function(value: u8) -> Vec<u8> {
        if cfg!(target_arch = "x86_64") {
            vec![0xb8, value, 0, 0, 0, 0xc3]
        } else {
            [0x5280_0000 | u32::from(value) << 5, 0xd65f_03c0].map(u32::to_le_bytes).concat()
        }
    }

    #[test]
    fn reused_addresses_hold_only_the_new_code_and_zeroed_data() {
        let (page, size) = (memory::page_size(), 64 << 20);
        // Together these regions are larger than the reservations.
        for value in 1..=24 {
            let region = CodeRegion::new(size, size, false).unwrap();
            let (code, data) = (region.start(), region.data_start());
            assert!(code.addr().abs_diff(data.addr()) + size < REACH);
            let offset = usize::from(value % 2) * 16;
            // SAFETY: all offsets are in the region's first pages, and the code is a function.
            unsafe {
                region.write_code(0..32, &[(offset, function(value))]).unwrap();
                let run = std::mem::transmute::<*mut u8, extern "C" fn() -> u32>(code.add(offset));
                assert_eq!((run(), *code.add(16 - offset), *data), (value.into(), 0, 0));
                data.write(1);
                region.discard(size..size + page);
                assert_eq!(data.replace(1), 0);
            }
        }
    }

    #[test]
    fn a_region_that_cannot_be_made_is_refused_with_the_reason() {
        let refusal = |code, data, low| CodeRegion::new(code, data, low).err().unwrap().to_string();
        assert!(refusal(1 << 20, 0, true).contains("-fPIC"));
        // Each attempt must give its code part back.
        for _ in 0..10 {
            assert!(refusal(64 << 20, REACH, false).contains("1280 MiB of variables"));
        }
        CodeRegion::new(64 << 20, 0, false).unwrap();
    }
}
