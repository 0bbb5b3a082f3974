//! The code that the CUDA and HIP compilers share.

mod includes;
pub mod installed;
pub mod layout;
pub mod rtc;
pub mod search;
pub mod types;
