//! x86-64, with the System V calling convention.

use std::arch::asm;
use std::arch::x86_64::__cpuid;
use std::ffi::c_int;
use std::sync::Once;

/// How many integer registers carry arguments.
pub const INTEGERS: usize = 6;
/// Whether registers that were too few for a struct stay unused by the arguments after it.
pub const SKIPS_LEFTOVER_REGISTERS: bool = false;

#[inline(always)]
pub(super) unsafe fn call_with_integers(entry: usize, block: *const u64) {
    // SAFETY: a function ignores the registers that it has no parameter for.
    unsafe {
        let [a, b, c, d, e, f] = block.cast::<[u64; INTEGERS]>().read();
        std::mem::transmute::<usize, unsafe extern "C" fn(u64, u64, u64, u64, u64, u64)>(entry)(
            a, b, c, d, e, f,
        );
    }
}

#[unsafe(naked)]
pub(super) unsafe extern "C" fn call_with_all(entry: usize, block: *const u64, stack_words: usize) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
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
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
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
        Self { sse: 0x1f80 | self.sse & Self::SSE_FLAGS, x87: 0x37f }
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

#[link(name = "gcc")]
unsafe extern "C" {
    static mut __cpu_model: [u32; 4];
    static mut __cpu_features2: [u32; 3];
    fn __cpu_indicator_init() -> c_int;
}

/// The contents of a variable that `__builtin_cpu_supports` and `__builtin_cpu_is` read.
pub fn runtime_variable(name: &str) -> Option<Vec<u8>> {
    static INITIALISED: Once = Once::new();
    let is_model = name == "__cpu_model";
    if !is_model && name != "__cpu_features2" {
        return None;
    }
    // SAFETY: the function writes the variables only the first time that it is called.
    let mut words = unsafe {
        INITIALISED.call_once(|| _ = __cpu_indicator_init());
        if is_model { { __cpu_model }.to_vec() } else { { __cpu_features2 }.to_vec() }
    };
    // A newer compiler may know more words of features, which then read as absent.
    words.resize(8, 0);
    Some(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// x86-64 kernels need no other function of the compiler's static runtime.
pub fn runtime_function(_name: &str) -> Option<*const ()> {
    None
}
