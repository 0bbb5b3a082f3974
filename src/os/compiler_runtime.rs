//! What a linker would take from the static libraries `libgcc.a`, `libc_nonshared.a` and clang's
//! compiler-rt, and so no shared library offers to a kernel.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

pub use arch::variable;

type Handler = *const c_void;

unsafe extern "C" {
    fn __cxa_atexit(handler: Handler, argument: *mut c_void, owner: *const c_void) -> c_int;
    fn __cxa_at_quick_exit(handler: Handler, owner: *const c_void) -> c_int;
    fn __register_atfork(a: Handler, b: Handler, c: Handler, owner: *const c_void) -> c_int;
    fn __cxa_finalize(owner: *const c_void);
}

/// The functions that keep a pointer to a kernel's code. Each handler is registered as its own
/// owner, so that [`release_handler`] can find it.
pub const REGISTRARS: [&str; 3] = ["atexit", "at_quick_exit", "pthread_atfork"];

unsafe extern "C" fn atexit(handler: Handler) -> c_int {
    // SAFETY: the kernel passes a function, which is released before its code is unloaded.
    unsafe { __cxa_atexit(handler, null_mut(), handler) }
}

unsafe extern "C" fn at_quick_exit(handler: Handler) -> c_int {
    // SAFETY: as in `atexit`.
    unsafe { __cxa_at_quick_exit(handler, handler) }
}

unsafe extern "C" fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> c_int {
    let owner = [prepare, parent, child].into_iter().find(|handler| !handler.is_null());
    // SAFETY: as in `atexit`.
    unsafe { __register_atfork(prepare, parent, child, owner.unwrap_or(null())) }
}

/// Does for one function what `dlclose` does for a library: runs it if it was given to `atexit`, and
/// cancels its other registrations.
///
/// # Safety
/// `function` is the address of loaded code.
pub unsafe fn release_handler(function: usize) {
    // SAFETY: the owner is not null, so only that function's registrations are affected.
    unsafe { __cxa_finalize(std::ptr::with_exposed_provenance(function)) }
}

/// What clang calls on aarch64 for `__builtin_mul_overflow` of `__int128`.
extern "C" fn multiply_checked(a: i128, b: i128, overflows: &mut MaybeUninit<c_int>) -> i128 {
    let (product, is_wrapped) = a.overflowing_mul(b);
    overflows.write(is_wrapped.into());
    product
}

pub fn function(name: &str) -> Option<usize> {
    let function = match name {
        "__muloti4" => multiply_checked as *const (),
        "atexit" => atexit as *const (),
        "at_quick_exit" => at_quick_exit as *const (),
        "pthread_atfork" => pthread_atfork as *const (),
        _ => arch::function(name)?,
    };
    Some(function.expose_provenance())
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::ffi::c_int;
    use std::sync::Once;

    #[link(name = "gcc")]
    unsafe extern "C" {
        static mut __cpu_model: [u32; 4];
        static mut __cpu_features2: [u32; 3];
        fn __cpu_indicator_init() -> c_int;
    }

    /// The contents of a variable that `__builtin_cpu_supports` and `__builtin_cpu_is` read.
    pub fn variable(name: &str) -> Option<Vec<u8>> {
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

    pub fn function(name: &str) -> Option<*const ()> {
        (name == "__cpu_indicator_init").then_some(super::already_initialised as *const ())
    }
}

/// What `__builtin_cpu_init` calls. A kernel's copies of the variables are filled when it is loaded.
extern "C" fn already_initialised() -> c_int {
    0
}

#[cfg(target_arch = "aarch64")]
mod arch {
    /// Each bit that clang tests in `__aarch64_cpu_features`, and Linux's for the same feature: in
    /// `AT_HWCAP`, or from 64 on in `AT_HWCAP2`.
    const FEATURES: [(u32, u32); 48] = [
        (0, 80),   // RNG
        (1, 27),   // FLAGM
        (2, 71),   // FLAGM2
        (3, 23),   // ASIMDFHM
        (4, 20),   // ASIMDDP
        (5, 19),   // SM4
        (6, 12),   // ASIMDRDM
        (7, 8),    // ATOMICS
        (8, 0),    // FP
        (9, 1),    // ASIMD
        (10, 7),   // CRC32
        (12, 6),   // SHA2
        (13, 17),  // SHA3
        (14, 3),   // AES
        (15, 4),   // PMULL
        (16, 9),   // FPHP
        (17, 24),  // DIT
        (18, 16),  // DCPOP
        (19, 64),  // DCPODP
        (20, 13),  // JSCVT
        (21, 14),  // FCMA
        (22, 15),  // LRCPC
        (23, 26),  // ILRCPC
        (24, 72),  // FRINT
        (26, 77),  // I8MM
        (27, 78),  // BF16
        (30, 22),  // SVE
        (34, 74),  // SVEF32MM
        (35, 75),  // SVEF64MM
        (36, 65),  // SVE2
        (37, 66),  // SVEAES
        (38, 67),  // SVEPMULL
        (39, 68),  // SVEBITPERM
        (40, 69),  // SVESHA3
        (41, 70),  // SVESM4
        (42, 87),  // SME
        (43, 82),  // MTE
        (44, 82),  // MTE
        (46, 29),  // SB
        (48, 28),  // SSBS
        (49, 28),  // SSBS
        (50, 81),  // BTI
        (54, 95),  // WFXT
        (55, 89),  // SME_F64F64
        (56, 88),  // SME_I16I64
        (57, 101), // SME2
        (58, 110), // LRCPC3
        (59, 107), // MOPS
    ];

    /// The contents of the variable that `__builtin_cpu_supports` reads.
    pub fn variable(name: &str) -> Option<Vec<u8>> {
        (name == "__aarch64_cpu_features").then(|| {
            let (low, high) = rustix::param::linux_hwcap();
            let present = (high as u128) << 64 | low as u128;
            let bits = FEATURES.map(|(tested, linux)| ((present >> linux & 1) as u64) << tested);
            bits.into_iter().sum::<u64>().to_le_bytes().into()
        })
    }

    /// The strongest form of each outlined atomic operation, by its name without the ordering.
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

    pub fn function(name: &str) -> Option<*const ()> {
        if matches!(name, "__init_cpu_features" | "__init_cpu_features_resolver") {
            return Some(super::already_initialised as *const ());
        }
        let orderings = ["_relax", "_acq_rel", "_acq", "_rel"];
        let name = name.strip_prefix("__aarch64_")?;
        atomics!(
            orderings.iter().find_map(|ordering| name.strip_suffix(ordering))?,
            cas1 cas2 cas4 cas8 cas16 swp1 swp2 swp4 swp8 ldadd1 ldadd2 ldadd4 ldadd8
            ldclr1 ldclr2 ldclr4 ldclr8 ldeor1 ldeor2 ldeor4 ldeor8 ldset1 ldset2 ldset4 ldset8
        )
    }
}
