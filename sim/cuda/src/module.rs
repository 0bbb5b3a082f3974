//! CUDA's functions for loading modules and setting a kernel's attributes.

use std::ffi::{c_int, c_uint, c_void};

use tgrt_sim_machine::abi::{Out, write_text};
use tgrt_sim_machine::calls::call;
use tgrt_sim_machine::status::INVALID_VALUE;
use tgrt_sim_machine::vendor_types::FUNCTION_MAX_DYNAMIC_SHARED;
use tgrt_sim_machine::{module, require};

use crate::image;
use crate::types::*;

/// The options of a load, as parallel arrays.
struct Options<'a> {
    keys: &'a [CUjit_option],
    values: &'a mut [*mut c_void],
}

impl Options<'_> {
    /// Fills a log, if one was asked for. Its size is passed as a pointer's value, and is
    /// overwritten with the size used.
    ///
    /// # Safety
    /// The log's buffer must be as large as its size says.
    unsafe fn write_log(&mut self, buffer: CUjit_option, size: CUjit_option, text: &str) {
        let find = |key| self.keys.iter().position(|&other| other == key);
        if let Some((buffer, size)) = find(buffer).zip(find(size)) {
            let capacity = self.values[size] as usize as c_int;
            // SAFETY: guaranteed by the caller.
            let written = unsafe { write_text(text, self.values[buffer].cast(), capacity) };
            self.values[size] = written.unwrap_or(0) as *mut c_void;
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadDataEx(
    loaded: Out<CUmodule>,
    image: *const c_void,
    count: c_uint,
    keys: *mut CUjit_option,
    values: *mut *mut c_void,
) -> CUresult {
    call("cuModuleLoadDataEx", || {
        require!(!image.is_null(), INVALID_VALUE, "the image is null");
        let mut options = Options { keys: &[], values: &mut [] };
        if count > 0 {
            require!(!keys.is_null() && !values.is_null(), INVALID_VALUE, "the options are null");
            // SAFETY: the caller passes `count` keys and `count` values.
            unsafe {
                options.keys = std::slice::from_raw_parts(keys, count as usize);
                options.values = std::slice::from_raw_parts_mut(values, count as usize);
            }
        }
        // SAFETY: an image is a binary or a C string, and the caller gives each log's size.
        loaded.put(module::load(|| unsafe {
            let read = image::read(image.cast());
            let errors = read.as_ref().err().map_or("", |(_, log)| log);
            options.write_log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
            options.write_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, errors);
            read.map_err(|(status, _)| status)
        })?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuFuncSetAttribute(
    function: CUfunction,
    attribute: CUfunction_attribute,
    value: c_int,
) -> CUresult {
    call("cuFuncSetAttribute", || {
        let known = attribute == FUNCTION_MAX_DYNAMIC_SHARED;
        require!(known, INVALID_VALUE, "attribute {attribute} cannot be set");
        module::set_max_dynamic_shared(function, value)
    })
}
