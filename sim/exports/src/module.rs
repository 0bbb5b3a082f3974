//! Finding and launching a module's kernels.

use std::ffi::{c_char, c_int, c_uint, c_void};

use tgrt_sim_machine::abi::Out;
use tgrt_sim_machine::launch::{self, Request};
use tgrt_sim_machine::module;
use tgrt_sim_machine::settings::SETTINGS;
use tgrt_sim_machine::vendor_types::*;

exports! {
    fn cuModuleUnload | hipModuleUnload(loaded: ModuleHandle) {
        module::unload(loaded)
    }

    fn cuModuleGetFunction | hipModuleGetFunction(
        function: Out<FunctionHandle>,
        loaded: ModuleHandle,
        name: *const c_char,
    ) {
        // SAFETY: the caller passes a C string.
        function.put(unsafe { module::function(loaded, name) }?)
    }

    fn cuFuncGetAttribute | hipFuncGetAttribute(
        value: Out<c_int>,
        attribute: FunctionAttribute,
        function: FunctionHandle,
    ) {
        value.put(module::attribute(function, attribute)?)
    }

    #[succeeds_if(SETTINGS.null_driver)]
    fn cuLaunchKernel | hipModuleLaunchKernel(
        function: FunctionHandle,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        shared: c_uint,
        stream: StreamHandle,
        params: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let request = Request { function, grid, block, shared, params, extra };
        // SAFETY: the caller gives arguments that match the kernel.
        unsafe { launch::kernel(&request, stream) }
    }
}
