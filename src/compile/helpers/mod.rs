//! Compiler processes that last longer than one compile.
//!
//! Starting clang or loading LLVM takes about as long as compiling a kernel, and kernels come in
//! bursts. So a `Helper` is reused for later compiles, and clang is started ahead of need
//! ([`spare`]). Between compiles, both kinds of process wait in the `pool`.

#[cfg(any(feature = "llvm", feature = "cuda", feature = "hip"))]
mod helper;
mod pool;
pub mod spare;

#[cfg(any(feature = "llvm", feature = "cuda", feature = "hip"))]
pub use helper::Helper;
pub use pool::{FirstCompile, mark_used, reload};
