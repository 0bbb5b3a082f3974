//! Files and shared memory as devices: a buffer is the first bytes of the file, and a view is any
//! range of it.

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
