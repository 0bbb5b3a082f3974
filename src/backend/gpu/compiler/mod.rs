//! The code that the CUDA and HIP compilers share.

pub mod installed;
pub mod layout;
pub mod rtc;
pub mod search;
pub mod types;
