//! x86-64, with the System V and the Windows calling conventions.

use std::arch::asm;
use std::arch::x86_64::__cpuid;

#[inline(always)]
pub(super) unsafe fn call_with_integers(entry: usize, block: *const u64) {
    type Function = unsafe extern "sysv64" fn(u64, u64, u64, u64, u64, u64);
    // SAFETY: a function ignores the registers that it has no parameter for.
    unsafe {
        let [a, b, c, d, e, f] = block.cast::<[u64; 6]>().read();
        std::mem::transmute::<usize, Function>(entry)(a, b, c, d, e, f);
    }
}

/// The body of a naked function that keeps a frame pointer, with the unwind information that this
/// system's debuggers and profilers read.
macro_rules! with_frame {
    ($name:ident: $($line:literal,)*) => {
        #[cfg(not(windows))]
        std::arch::naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            $($line,)*
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
        );
        #[cfg(windows)]
        std::arch::naked_asm!(
            ".seh_proc {name}",
            "push rbp",
            ".seh_pushreg rbp",
            "mov rbp, rsp",
            ".seh_setframe rbp, 0",
            ".seh_endprologue",
            $($line,)*
            // Without this, the unwinder would take a call's return address for the epilogue.
            "nop",
            "lea rsp, [rbp]",
            "pop rbp",
            "ret",
            ".seh_endproc",
            name = sym $name,
        );
    };
}

#[unsafe(naked)]
pub(super) unsafe extern "sysv64" fn call_with_all(
    entry: usize,
    block: *const u64,
    stack_words: usize,
) {
    with_frame! { call_with_all:
        "mov r11, rdi",
        "mov r10, rsi",
        // An odd number of words would leave the stack misaligned at the call.
        "test dl, 1",
        "jz 2f",
        "push rax",
        "2:",
        "test rdx, rdx",
        "jz 4f",
        "3:",
        "push qword ptr [r10 + 8 * rdx + 104]",
        "dec rdx",
        "jnz 3b",
        "4:",
        "movq xmm0, [r10 + 48]",
        "movq xmm1, [r10 + 56]",
        "movq xmm2, [r10 + 64]",
        "movq xmm3, [r10 + 72]",
        "movq xmm4, [r10 + 80]",
        "movq xmm5, [r10 + 88]",
        "movq xmm6, [r10 + 96]",
        "movq xmm7, [r10 + 104]",
        "mov rdi, [r10]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        "call r11",
    }
}

/// Pushes the whole block, so that its first four words become the callee's shadow space.
#[unsafe(naked)]
pub(super) unsafe extern "win64" fn call_windows(entry: usize, block: *const u64, words: usize) {
    with_frame! { call_windows:
        "mov r11, rcx",
        "mov r10, rdx",
        "test r8b, 1",
        "jz 2f",
        "push rax",
        "2:",
        "push qword ptr [r10 + 8 * r8 - 8]",
        "dec r8",
        "jnz 2b",
        "mov rcx, [r10]",
        "mov rdx, [r10 + 8]",
        "mov r8, [r10 + 16]",
        "mov r9, [r10 + 24]",
        "movq xmm0, rcx",
        "movq xmm1, rdx",
        "movq xmm2, r8",
        "movq xmm3, r9",
        "call r11",
    }
}

/// Calls `work` on the stack of `size` bytes at `start`.
///
/// # Safety
/// The range is page-aligned, committed and unused, and `work` does not unwind.
#[cfg(windows)]
#[inline]
pub unsafe fn on_stack<R, F: FnOnce() -> R>(start: *mut u8, size: usize, work: F) -> R {
    extern "C" fn run<R, F: FnOnce() -> R>(state: *mut u8) {
        // SAFETY: `on_stack` passes its own state, which it does not touch during the call.
        let (work, result) = unsafe { &mut *state.cast::<(Option<F>, Option<R>)>() };
        *result = work.take().map(|work| work());
    }
    let mut state = (Some(work), None::<R>);
    // SAFETY: the caller promises the stack, and `run` always stores a result.
    unsafe {
        switch_stack((&raw mut state).cast(), run::<R, F>, start, start.add(size));
        state.1.unwrap_unchecked()
    }
}

/// Stack probes and exception dispatch check the stack's bounds in the thread's environment block,
/// so they change with the stack, as they do for a fiber. They are `StackBase` at 0x8, `StackLimit`
/// at 0x10, and `DeallocationStack` at 0x1478.
#[cfg(windows)]
#[unsafe(naked)]
unsafe extern "C" fn switch_stack(
    state: *mut u8,
    run: extern "C" fn(*mut u8),
    start: *mut u8,
    end: *mut u8,
) {
    with_frame! { switch_stack:
        "push qword ptr gs:[0x8]",
        "push qword ptr gs:[0x10]",
        "push qword ptr gs:[0x1478]",
        // Wine keeps a list of exception handlers at 0, which must be empty (-1) on a new stack, or
        // no panic can be caught there. Windows has no such list, and the word stays 0.
        "mov rax, gs:[0]",
        "push rax",
        "neg rax",
        "sbb rax, rax",
        "mov gs:[0], rax",
        "mov gs:[0x8], r9",
        "mov gs:[0x10], r8",
        "mov gs:[0x1478], r8",
        "lea rsp, [r9 - 32]",
        "call rdx",
        "lea rsp, [rbp - 32]",
        "pop qword ptr gs:[0]",
        "pop qword ptr gs:[0x1478]",
        "pop qword ptr gs:[0x10]",
        "pop qword ptr gs:[0x8]",
    }
}

/// The vendor, family and model, which decide what a compiler tunes for.
pub fn model() -> u64 {
    u64::from(__cpuid(0).ebx) << 32 | u64::from(__cpuid(1).eax)
}

/// Makes freshly written code visible to instruction fetch, which x86 does by itself.
///
/// # Safety
/// The range is mapped and readable.
pub unsafe fn publish_code(_start: *const u8, _size: usize) {}

/// Prefetches the cache line at `address` for writing. The address need not be valid.
#[inline(always)]
pub fn prefetch_for_write(address: *const u8) {
    // SAFETY: a prefetch never faults, and is a no-op on processors that lack it.
    unsafe { asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// The calling thread's rounding, flush-to-zero and trap settings, and its exception flags.
#[derive(Clone, Copy)]
pub struct FloatMode {
    sse: u32,
    x87: u16,
}

impl FloatMode {
    const SSE_FLAGS: u32 = 0x3f;
    /// Windows rounds x87 results to 53 bits, and the other systems to 64.
    const DEFAULT_X87: u16 = if cfg!(windows) { 0x27f } else { 0x37f };

    #[inline(always)]
    pub fn current() -> Self {
        let mut mode = Self { sse: 0, x87: 0 };
        // SAFETY: both instructions only store to the fields.
        unsafe {
            asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &raw mut mode.sse,
                 in(reg) &raw mut mode.x87, options(nostack, preserves_flags));
        }
        mode
    }

    /// The default settings with this mode's exception flags, which usually equals `self`.
    #[inline(always)]
    pub fn with_defaults(self) -> Self {
        Self { sse: 0x1f80 | self.sse & Self::SSE_FLAGS, x87: Self::DEFAULT_X87 }
    }

    /// This mode, with subnormal operands and results treated as zero.
    #[inline(always)]
    pub fn flushing_subnormals(self) -> Self {
        Self { sse: self.sse | 0x8040, ..self }
    }

    #[inline(always)]
    pub fn apply(self) {
        let current = Self::current();
        if current.sse != self.sse {
            // SAFETY: the value came from the register, or is the default.
            unsafe {
                asm!("ldmxcsr [{}]", in(reg) &raw const self.sse, options(nostack, readonly))
            };
        }
        if current.x87 != self.x87 {
            // Clear the flags first: a flag set by a kernel would trap under the host's mask.
            // SAFETY: as above.
            unsafe {
                asm!("fnclex", "fldcw [{}]", in(reg) &raw const self.x87, options(nostack, readonly))
            };
        }
    }
}

/// The functions that `__builtin_cpu_init` may call.
pub const CPU_INITIALISERS: &[&str] = &["__cpu_indicator_init"];

/// x86-64 kernels need no other function of the compiler's static runtime.
pub fn runtime_function(_name: &str) -> Option<*const ()> {
    None
}
