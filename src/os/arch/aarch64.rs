//! aarch64. The calls here suit both AAPCS64 and Apple's variant, and leave `x18` alone.

use std::arch::asm;

#[inline(always)]
pub(super) unsafe fn call_with_integers(entry: usize, block: *const u64) {
    type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64);
    // SAFETY: a function ignores the registers that it has no parameter for.
    unsafe {
        let [a, b, c, d, e, f, g, h] = block.cast::<[u64; 8]>().read();
        std::mem::transmute::<usize, Function>(entry)(a, b, c, d, e, f, g, h);
    }
}

#[unsafe(naked)]
pub(super) unsafe extern "C" fn call_with_all(entry: usize, block: *const u64, stack_words: usize) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x16, x0",
        "mov x9, x1",
        // The stack pointer must stay a multiple of 16.
        "add x10, x2, #1",
        "and x10, x10, #-2",
        "sub sp, sp, x10, lsl #3",
        "add x11, x9, #128",
        "cbz x2, 3f",
        "2:",
        "subs x2, x2, #1",
        "ldr x10, [x11, x2, lsl #3]",
        "str x10, [sp, x2, lsl #3]",
        "b.ne 2b",
        "3:",
        "ldp d0, d1, [x9, #64]",
        "ldp d2, d3, [x9, #80]",
        "ldp d4, d5, [x9, #96]",
        "ldp d6, d7, [x9, #112]",
        "ldp x0, x1, [x9]",
        "ldp x2, x3, [x9, #16]",
        "ldp x4, x5, [x9, #32]",
        "ldp x6, x7, [x9, #48]",
        "blr x16",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        "ret",
        ".cfi_endproc",
    )
}

/// Kernels are not tuned by model on aarch64, so all processors share one value.
pub fn model() -> u64 {
    0
}

/// Makes freshly written code visible to instruction fetch on every core.
///
/// # Safety
/// The range is mapped and readable.
pub unsafe fn publish_code(start: *const u8, size: usize) {
    unsafe extern "C" {
        #[cfg(target_os = "linux")]
        fn __clear_cache(start: *const u8, end: *const u8);
        #[cfg(target_os = "macos")]
        fn sys_icache_invalidate(start: *const u8, size: usize);
    }
    // SAFETY: the caller promises that the range is mapped.
    unsafe {
        #[cfg(target_os = "linux")]
        __clear_cache(start, start.add(size));
        #[cfg(target_os = "macos")]
        sys_icache_invalidate(start, size);
    }
}

/// Prefetches the cache line at `address` for writing. The address need not be valid.
#[inline(always)]
pub fn prefetch_for_write(address: *const u8) {
    // SAFETY: a prefetch never faults.
    unsafe {
        asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    };
}

/// The calling thread's rounding, flush-to-zero and trap settings, and its exception flags.
#[derive(Clone, Copy)]
pub struct FloatMode {
    control: u64,
    status: u64,
}

impl FloatMode {
    #[inline(always)]
    pub fn current() -> Self {
        let (control, status);
        // SAFETY: both registers are readable in user mode.
        unsafe {
            asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack))
        };
        Self { control, status }
    }

    /// The default settings with this mode's exception flags, which usually equals `self`.
    #[inline(always)]
    pub fn with_defaults(self) -> Self {
        Self { control: 0, ..self }
    }

    /// This mode, with subnormal operands and results treated as zero.
    #[inline(always)]
    pub fn flushing_subnormals(self) -> Self {
        Self { control: self.control | 1 << 24, ..self }
    }

    /// Also discards prefetched instructions, as a core must before it runs code that
    /// another core wrote.
    #[inline(always)]
    pub fn apply(self) {
        let current = Self::current();
        if (current.control, current.status) != (self.control, self.status) {
            // SAFETY: the values came from the registers, or are the default.
            unsafe {
                asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) self.control, in(reg) self.status, options(nostack))
            };
        }
        // SAFETY: a barrier changes no state.
        unsafe { asm!("isb", options(nostack, preserves_flags)) };
    }
}

/// The functions that `__builtin_cpu_init` may call.
pub const CPU_INITIALISERS: &[&str] = &["__init_cpu_features", "__init_cpu_features_resolver"];

/// The strongest form of each outlined atomic operation, by its name without the ordering.
#[cfg(target_os = "linux")]
macro_rules! atomics {
    ($wanted:expr, $($name:ident)*) => {
        match $wanted {
            $(stringify!($name) => {
                unsafe extern "C" {
                    #[link_name = concat!("__aarch64_", stringify!($name), "_acq_rel")]
                    fn $name();
                }
                Some($name as *const ())
            })*
            _ => None,
        }
    };
}

/// The outlined atomic operations of the compiler's static runtime.
#[cfg(target_os = "linux")]
pub fn runtime_function(name: &str) -> Option<*const ()> {
    let orderings = ["_relax", "_acq_rel", "_acq", "_rel"];
    let name = name.strip_prefix("__aarch64_")?;
    atomics!(
        orderings.iter().find_map(|ordering| name.strip_suffix(ordering))?,
        cas1 cas2 cas4 cas8 cas16 swp1 swp2 swp4 swp8 ldadd1 ldadd2 ldadd4 ldadd8
        ldclr1 ldclr2 ldclr4 ldclr8 ldeor1 ldeor2 ldeor4 ldeor8 ldset1 ldset2 ldset4 ldset8
    )
}

/// Every Mac has atomic instructions, so code for it calls no outlined ones.
#[cfg(target_os = "macos")]
pub fn runtime_function(_name: &str) -> Option<*const ()> {
    None
}
