//! What differs between processors: identity, caches and the floating-point mode.

pub use arch::{FloatMode, model, prefetch_for_write, publish_code};

/// Calls `work` where the host's rounding, flush-to-zero and trap settings cannot affect it.
pub fn in_default_float_mode<T, R>(input: T, work: impl FnOnce(T) -> R) -> R {
    use std::hint::black_box;
    let own_mode = FloatMode::current();
    own_mode.with_defaults().apply();
    // The compiler believes that arithmetic ignores the mode, and would move it past the switch.
    let output = black_box(work(black_box(input)));
    own_mode.apply();
    output
}

/// What the maker calls this processor, where the system says.
pub fn name() -> Option<String> {
    use std::io::BufRead;
    let lines = std::io::BufReader::new(std::fs::File::open("/proc/cpuinfo").ok()?).lines();
    let mut first_core = lines.map_while(Result::ok).take_while(|line| !line.is_empty());
    first_core
        .find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim().into()))
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::arch::asm;
    use std::arch::x86_64::__cpuid;

    /// The vendor, family and model, which decide what a compiler tunes for.
    pub fn model() -> u64 {
        u64::from(__cpuid(0).ebx) << 32 | u64::from(__cpuid(1).eax)
    }

    /// Makes freshly written code visible to instruction fetch, which x86 does by itself.
    ///
    /// # Safety
    /// The range is mapped and readable.
    pub unsafe fn publish_code(_start: *const u8, _size: usize) {}

    /// Starts to take ownership of the cache line at `address`, which need not be valid.
    #[inline(always)]
    pub fn prefetch_for_write(address: *const u8) {
        // SAFETY: a prefetch never faults, and is a no-op on processors that lack it.
        unsafe {
            asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
        };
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

        /// The default settings with this mode's flags, which is usually no change at all.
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
                // A flag that a kernel left would trap as soon as the host's mask came back.
                // SAFETY: as above.
                unsafe {
                    asm!("fnclex", "fldcw [{}]", in(reg) &raw const self.x87, options(nostack, readonly))
                };
            }
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use std::arch::asm;

    /// Kernels are not tuned by model here, so one value stands for all.
    pub fn model() -> u64 {
        0
    }

    /// Makes freshly written code visible to instruction fetch on every core.
    ///
    /// # Safety
    /// The range is mapped and readable.
    pub unsafe fn publish_code(start: *const u8, size: usize) {
        unsafe extern "C" {
            fn __clear_cache(start: *const u8, end: *const u8);
        }
        // SAFETY: the caller promises that the range is mapped.
        unsafe { __clear_cache(start, start.add(size)) };
    }

    /// Starts to take ownership of the cache line at `address`, which need not be valid.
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

        /// The default settings with this mode's flags, which is usually no change at all.
        #[inline(always)]
        pub fn with_defaults(self) -> Self {
            Self { control: 0, ..self }
        }

        /// Also discards prefetched instructions, as a core must before it runs code that
        /// another one wrote.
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
}
