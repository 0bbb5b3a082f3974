//! The `DISK` device: a file or named shared memory. A buffer is the first bytes of the file, and a
//! view of the buffer selects any other range.

mod device;
mod memory;

use super::{Backend, Capabilities};

pub static BACKEND: Backend = Backend {
    names: &["DISK"],
    compiler: None,
    capabilities: Capabilities { has_own_memory: false, ..Capabilities::BASIC },
    list: Vec::new,
    open: device::open,
    adopt: None,
};
