//! Assembly, and everything else that depends on the processor.
//!
//! Each processor has one file, which defines the names that are imported from `host` below.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod host;

pub mod call;

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[path = "libgcc_features.rs"]
mod features;
#[cfg(all(target_arch = "x86_64", not(target_os = "linux")))]
use x86_64_features as features;
#[cfg(all(target_arch = "x86_64", any(test, not(target_os = "linux"))))]
mod x86_64_features;

#[cfg(target_arch = "x86_64")]
pub use features::runtime_variable;
#[cfg(windows)]
pub use host::on_stack;
pub use host::{
    CPU_INITIALISERS, FloatMode, model, prefetch_for_write, publish_code, runtime_function,
};
#[cfg(not(windows))]
pub use psm::on_stack;

/// Calls `work` where the host's rounding, flush-to-zero and trap settings cannot affect it.
pub fn in_default_float_mode<T, R>(input: T, work: impl FnOnce(T) -> R) -> R {
    use std::hint::black_box;
    let own_mode = FloatMode::current();
    own_mode.with_defaults().apply();
    // The compiler assumes that arithmetic ignores the mode, and would move it past the switch.
    let output = black_box(work(black_box(input)));
    own_mode.apply();
    output
}
