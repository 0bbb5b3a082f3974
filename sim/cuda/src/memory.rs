//! CUDA's functions for allocating, copying and filling memory.

use std::ffi::{c_uint, c_void};

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::calls::call;
use tgrt_sim_machine::memory::{self, Access};
use tgrt_sim_machine::status::{INVALID_VALUE, NOT_FOUND};
use tgrt_sim_machine::{refuse, require, transfer};

use crate::types::*;

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemAlloc_v2(address: Out<CUdeviceptr>, size: usize) -> CUresult {
    call("cuMemAlloc_v2", || address.put(memory::allocate(size)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemFree_v2(address: CUdeviceptr) -> CUresult {
    call("cuMemFree_v2", || memory::free(address))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemGetAddressRange_v2(
    base: Out<CUdeviceptr>,
    size: Out<usize>,
    address: CUdeviceptr,
) -> CUresult {
    call("cuMemGetAddressRange_v2", || {
        let range = memory::describe(address, NOT_FOUND)?.extent;
        base.put_optional(range.0);
        size.put_optional(range.1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuPointerGetAttribute(
    value: *mut c_void,
    attribute: CUpointer_attribute,
    address: CUdeviceptr,
) -> CUresult {
    call("cuPointerGetAttribute", || {
        require!(!value.is_null(), INVALID_VALUE, "the pointer for the result is null");
        let pointer = memory::describe(address, INVALID_VALUE)?;
        let bytes: &[u8] = match attribute {
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER if pointer.is_readable => &address.to_ne_bytes(),
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER => return Err(INVALID_VALUE),
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => &pointer.device.to_ne_bytes(),
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => &pointer.range_start.to_ne_bytes(),
            CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => &pointer.access_flags().to_ne_bytes(),
            _ => return Err(refuse(INVALID_VALUE, format!("{attribute} is not simulated"))),
        };
        // SAFETY: the caller gives room for the attribute's type.
        unsafe { value.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemHostAlloc(
    host: Out<*mut c_void>,
    size: usize,
    flags: c_uint,
) -> CUresult {
    call("cuMemHostAlloc", || {
        check_flags(flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)?;
        let access = Access {
            portable: flags & CU_MEMHOSTALLOC_PORTABLE != 0,
            mapped: flags & CU_MEMHOSTALLOC_DEVICEMAP != 0,
            read_only: false,
        };
        host.put(memory::allocate_pinned(size, access)? as *mut c_void)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemFreeHost(host: *mut c_void) -> CUresult {
    call("cuMemFreeHost", || memory::free_pinned(host as usize))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemHostRegister_v2(
    host: *mut c_void,
    size: usize,
    flags: c_uint,
) -> CUresult {
    call("cuMemHostRegister_v2", || {
        let known = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
        check_flags(flags, known | CU_MEMHOSTREGISTER_READ_ONLY)?;
        let access = Access {
            portable: flags & CU_MEMHOSTREGISTER_PORTABLE != 0,
            mapped: flags & CU_MEMHOSTREGISTER_DEVICEMAP != 0,
            read_only: flags & CU_MEMHOSTREGISTER_READ_ONLY != 0,
        };
        memory::register(host as usize, size, access)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoDAsync_v2(
    to: CUdeviceptr,
    from: *const c_void,
    size: usize,
    stream: CUstream,
) -> CUresult {
    call("cuMemcpyHtoDAsync_v2", || {
        // SAFETY: the caller keeps the host memory valid for the copy.
        unsafe { transfer::upload(to, from.cast(), size, stream) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyPeerAsync(
    to: CUdeviceptr,
    to_context: CUcontext,
    from: CUdeviceptr,
    from_context: CUcontext,
    size: usize,
    stream: CUstream,
) -> CUresult {
    call("cuMemcpyPeerAsync", || {
        transfer::copy_peer((to_context, to), (from_context, from), size, stream)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemsetD32Async(
    to: CUdeviceptr,
    value: c_uint,
    count: usize,
    stream: CUstream,
) -> CUresult {
    call("cuMemsetD32Async", || transfer::fill(to, &value.to_ne_bytes(), count, stream))
}
