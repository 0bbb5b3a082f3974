//! Resolves the symbols that a kernel uses but does not define.
//!
//! Names are looked up only in the system's runtime libraries, so a kernel behaves the same in
//! every application, whatever symbols the application exports.

use super::float16;
use crate::os::compiler_runtime;
use crate::os::library::LazyLibrary;

static LIBRARIES: [LazyLibrary; 5] = [
    LazyLibrary::new("libm.so.6"),
    LazyLibrary::new("libc.so.6"),
    LazyLibrary::new("libgcc_s.so.1"),
    // Vectorised maths and wide atomics, which compilers call under certain flags.
    LazyLibrary::new("libmvec.so.1"),
    LazyLibrary::new("libatomic.so.1"),
];

pub fn address(name: &str) -> Option<usize> {
    float16::helper(name)
        .or_else(|| compiler_runtime::function(name))
        .or_else(|| LIBRARIES.iter().find_map(|library| library.address(name.as_bytes())))
}
