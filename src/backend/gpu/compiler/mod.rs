//! What compiling for CUDA and for HIP have in common.

pub mod layout;
pub mod rtc;
pub mod search;
pub mod types;
