//! HIP's function for loading modules.

use std::ffi::{c_uint, c_void};

use tgrt_sim_machine::abi::Out;
use tgrt_sim_machine::status::INVALID_VALUE;
use tgrt_sim_machine::{module, require};

use crate::types::*;
use crate::{call, code_object};

/// HIP ignores the options, so it never writes a log.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLoadDataEx(
    loaded: Out<hipModule_t>,
    image: *const c_void,
    _count: c_uint,
    _keys: *mut hipJitOption,
    _values: *mut *mut c_void,
) -> hipError_t {
    call("hipModuleLoadDataEx", || {
        require!(!image.is_null(), INVALID_VALUE, "the image is null");
        // SAFETY: the caller gives a whole code object or bundle.
        let read = || unsafe { code_object::read(image.cast()) };
        loaded.put(module::load(read)?)
    })
}
