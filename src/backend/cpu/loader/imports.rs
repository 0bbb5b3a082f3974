//! Resolves the symbols that a kernel uses but does not define.
//!
//! Names are looked up only in the system's runtime libraries, so a kernel behaves the same in
//! every application, whatever symbols the application exports.

use super::float16;
use crate::os::compiler_runtime;

pub fn address(name: &str) -> Option<usize> {
    float16::helper(name).or_else(|| compiler_runtime::address(name))
}
