//! HIP's functions for loading modules and launching kernels.

use std::ffi::{c_char, c_int, c_uint, c_void};

use tgrt_sim_machine::abi::Out;
use tgrt_sim_machine::launch::{self, Request};
use tgrt_sim_machine::settings::SETTINGS;
use tgrt_sim_machine::status::{INVALID_VALUE, SUCCESS};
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

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleUnload(loaded: hipModule_t) -> hipError_t {
    call("hipModuleUnload", || module::unload(loaded))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleGetFunction(
    function: Out<hipFunction_t>,
    loaded: hipModule_t,
    name: *const c_char,
) -> hipError_t {
    call("hipModuleGetFunction", || {
        // SAFETY: the caller passes a C string.
        function.put(unsafe { module::function(loaded, name) }?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipFuncGetAttribute(
    value: Out<c_int>,
    attribute: hipFunction_attribute,
    function: hipFunction_t,
) -> hipError_t {
    call("hipFuncGetAttribute", || value.put(module::attribute(function, attribute)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLaunchKernel(
    function: hipFunction_t,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared: c_uint,
    stream: hipStream_t,
    params: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> hipError_t {
    if SETTINGS.null_driver {
        return SUCCESS;
    }
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let request = Request { function, grid, block, shared, params, extra };
    call("hipModuleLaunchKernel", || {
        // SAFETY: the caller gives arguments that match the kernel.
        unsafe { launch::kernel(&request, stream) }
    })
}
