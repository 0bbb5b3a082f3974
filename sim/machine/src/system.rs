//! What the machine needs from the operating system, for Linux and for Windows.

pub use port::*;

#[cfg(unix)]
mod port {
    pub fn map(size: usize) -> Option<usize> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, protection, flags, -1, 0) };
        (start != libc::MAP_FAILED).then_some(start as usize)
    }

    /// # Safety
    /// The range must be from [`map`], and no longer in use.
    pub unsafe fn unmap(start: usize, size: usize) {
        // SAFETY: guaranteed by the caller.
        unsafe { libc::munmap(start as *mut _, size) };
    }

    /// Whether the process can read the whole range and, if `write` is set, write it.
    pub fn is_mapped(start: usize, size: usize, write: bool) -> bool {
        let Ok(maps) = std::fs::read("/proc/self/maps") else { return true };
        let mut covered = start;
        for line in String::from_utf8_lossy(&maps).lines() {
            let mut fields = line.splitn(3, ['-', ' ']);
            let mut bound = || fields.next().and_then(|hex| usize::from_str_radix(hex, 16).ok());
            if let (Some(low), Some(high), Some(rest)) = (bound(), bound(), fields.next())
                && (low..high).contains(&covered)
                && rest.starts_with(if write { "rw" } else { "r" })
            {
                covered = high;
            }
        }
        covered - start >= size
    }

    pub fn current_thread() -> usize {
        // SAFETY: the call has no preconditions.
        unsafe { libc::pthread_self() as usize }
    }

    /// Calls `spawn`. The threads that it starts never receive one of the application's signals.
    pub fn with_signals_blocked(spawn: impl FnOnce()) {
        // SAFETY: the sets are plain data, filled in before they are read.
        unsafe {
            let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            spawn();
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        }
    }

    /// A new thread inherits its creator's floating-point mode, but a device does not.
    pub fn reset_float_mode() {
        unsafe extern "C" {
            fn fesetenv(environment: usize) -> std::ffi::c_int;
        }
        // SAFETY: -1 is FE_DFL_ENV.
        unsafe { fesetenv(usize::MAX) };
    }

    /// Arranges for the library to be told of `fork` and of the process's exit.
    pub fn watch_process() {
        // A destructor runs after all exit handlers, which may still be freeing things.
        #[used]
        #[unsafe(link_section = ".fini_array")]
        static AT_EXIT: extern "C" fn() = crate::leaks::report_all;
        // SAFETY: the handler only stores to an atomic, and the library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(crate::state::note_fork)) };
    }
}

#[cfg(windows)]
mod port {
    const MEM_COMMIT: u32 = 0x1000;
    const MEM_RESERVE: u32 = 0x2000;
    const MEM_RELEASE: u32 = 0x8000;
    const PAGE_READONLY: u32 = 2;
    const PAGE_READWRITE: u32 = 4;
    const PAGE_WRITECOPY: u32 = 8;

    /// `MEMORY_BASIC_INFORMATION`.
    #[repr(C)]
    #[derive(Default)]
    struct Region {
        start: usize,
        allocation: [usize; 2],
        size: usize,
        state: u32,
        protection: u32,
        kind: u32,
    }

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn VirtualAlloc(start: usize, size: usize, action: u32, protection: u32) -> usize;
        fn VirtualFree(start: usize, size: usize, action: u32) -> i32;
        safe fn VirtualQuery(address: usize, region: &mut Region, size: usize) -> usize;
        safe fn GetCurrentThreadId() -> u32;
        fn GetModuleHandleExW(flags: u32, address: *const (), module: &mut usize) -> i32;
    }

    pub fn map(size: usize) -> Option<usize> {
        // SAFETY: a new allocation disturbs nothing.
        let start = unsafe { VirtualAlloc(0, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
        (start != 0).then_some(start)
    }

    pub unsafe fn unmap(start: usize, _size: usize) {
        // SAFETY: the caller passes an allocation from `map` that is no longer in use.
        unsafe { VirtualFree(start, 0, MEM_RELEASE) };
    }

    pub fn is_mapped(start: usize, size: usize, write: bool) -> bool {
        let allowed = PAGE_READWRITE | PAGE_WRITECOPY | if write { 0 } else { PAGE_READONLY };
        let (mut covered, mut region) = (start, Region::default());
        while covered - start < size
            && VirtualQuery(covered, &mut region, size_of::<Region>()) != 0
            && region.state == MEM_COMMIT
            && region.protection & allowed != 0
        {
            covered = region.start + region.size;
        }
        covered - start >= size
    }

    pub fn current_thread() -> usize {
        GetCurrentThreadId() as usize
    }

    pub fn with_signals_blocked(spawn: impl FnOnce()) {
        spawn();
    }

    /// A new thread starts in the default mode.
    pub fn reset_float_mode() {}

    pub fn watch_process() {
        const PIN_BY_ADDRESS: u32 = 1 | 4;
        // SAFETY: the address is in this DLL. Pinning it keeps the workers' code loaded, and delays
        // its exit handlers until the process exits.
        unsafe {
            GetModuleHandleExW(PIN_BY_ADDRESS, watch_process as *const (), &mut 0);
            libc::atexit(crate::leaks::report_all);
        }
    }
}
