//! Maps a range of a file into memory.

use std::ffi::c_void;
use std::io;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use windows_sys::Win32::System::Diagnostics::Debug::{CONTEXT, EXCEPTION_RECORD};
use windows_sys::Win32::System::Kernel::{ExceptionContinueExecution, ExceptionContinueSearch};
use windows_sys::Win32::System::Memory::{
    PrefetchVirtualMemory, VirtualLock, WIN32_MEMORY_RANGE_ENTRY,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetProcessWorkingSetSize, SetProcessWorkingSetSize,
};

use super::check;
use super::memory::page_size;
use super::section::View;
use super::storage::File;

pub struct Mapping {
    /// Windows cannot map an empty range.
    view: Option<Arc<View>>,
    size: usize,
    /// Whether the process's minimum working set was raised to make room for the mapping.
    has_quota: AtomicBool,
}

impl Mapping {
    /// Maps `size` bytes from any offset. Unless it is `shared`, a page that is written becomes a
    /// private copy.
    pub fn new(file: &File, offset: u64, size: usize, shared: bool) -> io::Result<Self> {
        let view = (size > 0).then(|| file.view(offset, size, shared)).transpose()?;
        Ok(Self { view, size, has_quota: AtomicBool::new(false) })
    }

    pub fn start(&self) -> NonNull<u8> {
        #[repr(align(4096))]
        struct Page;
        self.view.as_ref().map_or(NonNull::<Page>::dangling().cast(), |view| view.start())
    }

    /// Reads every page into memory.
    pub fn prefault(&self) -> io::Result<()> {
        let (start, size) = (self.start().as_ptr(), self.size);
        let range = WIN32_MEMORY_RANGE_ENTRY { VirtualAddress: start.cast(), NumberOfBytes: size };
        // SAFETY: the range is this mapping, and each copy reads one byte of it.
        unsafe {
            // This reads the file in large pieces, but maps no page. A failure is harmless.
            PrefetchVirtualMemory(GetCurrentProcess(), 1, &range, 0);
            let mut offsets = (0..size).step_by(page_size()).chain(size.checked_sub(1));
            offsets.try_for_each(|offset| copy(&mut 0, start.add(offset), 1))
        }
    }

    /// Locks the pages in memory. A process can lock no more than its minimum working set.
    pub fn lock(&self) -> io::Result<()> {
        change_working_set(self.quota())?;
        self.has_quota.store(true, Ordering::Relaxed);
        // SAFETY: the range is this mapping.
        check(unsafe { VirtualLock(self.start().as_ptr().cast(), self.size) })
    }

    /// The mapping's pages, and the page tables that map them.
    fn quota(&self) -> isize {
        (self.size + self.size / 256 + 16 * page_size()).next_multiple_of(page_size()) as isize
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.view = None;
        if *self.has_quota.get_mut() {
            let _ = change_working_set(-self.quota());
        }
    }
}

fn change_working_set(change: isize) -> io::Result<()> {
    static CHANGING: Mutex<()> = Mutex::new(());
    let _exclusive = CHANGING.lock();
    let (mut least, mut most) = (0, 0);
    // SAFETY: both words are writable.
    unsafe {
        check(GetProcessWorkingSetSize(GetCurrentProcess(), &mut least, &mut most))?;
        let [least, most] = [least, most].map(|size| size.saturating_add_signed(change));
        check(SetProcessWorkingSetSize(GetCurrentProcess(), least, most))
    }
}

/// Copies between two ranges of this process, so that a page that cannot be read from its file
/// gives an error and does not end the process.
///
/// # Safety
/// Both ranges are mapped for `size` bytes and do not overlap, and the destination may be written.
pub unsafe fn copy(destination: *mut u8, source: *const u8, size: usize) -> io::Result<()> {
    // SAFETY: the caller promises that both ranges are valid.
    match unsafe { copy_until_fault(destination, source, size) } {
        0 => Ok(()),
        _ => Err(io::Error::other("the file has shrunk, or cannot be read")),
    }
}

/// Returns the number of bytes that were not copied. Rust has no `__try`, so this is assembly with
/// an exception handler of its own, which affects no other code in the process.
#[unsafe(naked)]
unsafe extern "C" fn copy_until_fault(to: *mut u8, from: *const u8, size: usize) -> usize {
    std::arch::naked_asm!(
        ".seh_proc {this}",
        ".seh_handler {handler}, @except",
        "push rdi",
        ".seh_pushreg rdi",
        "push rsi",
        ".seh_pushreg rsi",
        ".seh_endprologue",
        "mov rdi, rcx",
        "mov rsi, rdx",
        "mov rcx, r8",
        "lea r9, [rip + 2f]",
        "rep movsb",
        "2:",
        "mov rax, rcx",
        "pop rsi",
        "pop rdi",
        "ret",
        ".seh_endproc",
        this = sym copy_until_fault,
        handler = sym stop_copying,
    )
}

/// Resumes after the instruction that copies, at the address in `r9`.
unsafe extern "system" fn stop_copying(
    _exception: *const EXCEPTION_RECORD,
    _frame: *const c_void,
    registers: *mut CONTEXT,
    _dispatcher: *const c_void,
) -> i32 {
    const INSTRUCTION_SIZE: u64 = 2;
    // SAFETY: the system passes the registers of the thread at the exception.
    let registers = unsafe { &mut *registers };
    if registers.Rip + INSTRUCTION_SIZE != registers.R9 {
        return ExceptionContinueSearch;
    }
    registers.Rip = registers.R9;
    ExceptionContinueExecution
}

#[cfg(test)]
mod tests {
    use super::super::memory::Reservation;
    use super::*;

    #[test]
    fn a_copy_that_reaches_a_missing_page_fails() {
        let (pages, mut bytes) = (Reservation::new(8192).unwrap(), [1; 8192]);
        pages.commit(0..4096).unwrap();
        // SAFETY: both ranges are ours, and a fault is handled.
        let mut read = |size| unsafe { copy(bytes.as_mut_ptr(), pages.start(), size) }.is_ok();
        assert_eq!((read(4096), read(8192)), (true, false));
        assert_eq!((bytes[4095], bytes[4096]), (0, 1));
    }
}
