"""ctypes declarations of tgrt.h's structs and functions. A test compares them with the header."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    Union,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)

tg_callback = CFUNCTYPE(c_int32, c_void_p, c_int32)
tg_cancel_check = CFUNCTYPE(c_uint32, c_void_p)
tg_log_callback = CFUNCTYPE(None, c_void_p, c_uint32, c_char_p)
tg_progress = CFUNCTYPE(c_int32, c_void_p, c_uint64, c_uint64)


class tg_device_info(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("name", c_char_p),
        ("kind", c_char_p),
        ("description", c_char_p),
        ("architecture", c_char_p),
        ("memory_size", c_uint64),
        ("max_buffer_size", c_uint64),
        ("alignment", c_uint64),
        ("languages", c_uint32),
        ("native_language", c_uint32),
        ("compute_units", c_uint32),
        ("max_arguments", c_uint32),
        ("max_groups", c_uint32 * 3),
        ("max_local_size", c_uint32),
        ("max_shared_bytes", c_uint64),
        ("native_context", c_uint64),
        ("native_device", c_uint64),
        ("max_image_size", c_uint32 * 2),
        ("image_pitch_alignment", c_uint64),
    )


class tg_pool_info(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("used_bytes", c_uint64),
        ("peak_bytes", c_uint64),
        ("cached_bytes", c_uint64),
        ("limit_bytes", c_uint64),
        ("hits", c_uint64),
        ("misses", c_uint64),
    )


class tg_alloc_options(Structure):
    _fields_ = (("struct_size", c_uint32), ("flags", c_uint32))


class tg_buffer_info(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("size", c_uint64),
        ("host_pointer", c_void_p),
        ("device_address", c_uint64),
        ("native", c_uint64),
        ("offset", c_uint64),
    )


class tg_compile_options(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("language", c_uint32),
        ("flags", POINTER(c_char_p)),
        ("flag_count", c_size_t),
        ("buffer_alignment", c_uint64),
    )


class tg_kernel_info(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("name", c_char_p),
        ("param_count", c_uint32),
        ("max_local_size", c_uint32),
        ("native", c_uint64),
        ("vector_width", c_uint32),
        ("sub_group_size", c_uint32),
        ("scalar_reason", c_char_p),
    )


class tg_param_info(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("name", c_char_p),
        ("type_name", c_char_p),
        ("kind", c_uint32),
        ("size", c_uint32),
        ("alignment", c_uint64),
        ("dtypes", POINTER(c_uint32)),
        ("dtype_count", c_size_t),
    )


class tg_grid(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("rank", c_uint32),
        ("shared_bytes", c_uint32),
        ("groups", c_uint32 * 3),
        ("local", c_uint32 * 3),
        ("offset", c_uint32 * 3),
    )


class tg_value(Union):
    _fields_ = (("buffer", c_void_p), ("i", c_int64), ("f", c_double), ("bytes", c_void_p))


class tg_arg(Structure):
    _fields_ = (("kind", c_uint32), ("size", c_uint32), ("value", tg_value), ("offset", c_uint64))


class tg_binary_info(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("bytes", c_void_p),
        ("size", c_size_t),
        ("target", c_char_p),
        ("entries", POINTER(c_char_p)),
        ("entry_count", c_size_t),
    )


class tg_load_item(Structure):
    _fields_ = (
        ("dst", c_void_p),
        ("dst_offset", c_size_t),
        ("src", c_void_p),
        ("src_offset", c_size_t),
        ("size", c_size_t),
    )


class tg_load_options(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("progress", tg_progress),
        ("user", c_void_p),
    )


class tg_tensors_info(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("count", c_size_t),
        ("metadata_count", c_size_t),
        ("size", c_uint64),
    )


class tg_tensor_info(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("dtype", c_uint32),
        ("name", c_void_p),
        ("name_size", c_size_t),
        ("shape", POINTER(c_uint64)),
        ("rank", c_size_t),
        ("size", c_uint64),
    )


class tg_metadata_info(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("key", c_void_p),
        ("key_size", c_size_t),
        ("value", c_void_p),
        ("value_size", c_size_t),
    )


class tg_binding(Structure):
    _fields_ = (("name", c_char_p), ("value", tg_arg))


class tg_bundle_options(Structure):
    _fields_ = (("struct_size", c_uint32), ("flags", c_uint32))


class tg_bundle_info(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("functions", POINTER(c_char_p)),
        ("function_count", c_size_t),
        ("tensor_count", c_size_t),
    )


class tg_bundle_tensor_info(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("role", c_uint32),
        ("name", c_char_p),
        ("function", c_char_p),
        ("dtype", c_uint32),
        ("shape", POINTER(c_uint64)),
        ("rank", c_size_t),
        ("size", c_uint64),
        ("min", c_int64),
        ("max", c_int64),
        ("axes", POINTER(c_int64)),
    )


class tg_image_options(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("dtype", c_uint32),
        ("width", c_uint32),
        ("height", c_uint32),
        ("buffer", c_void_p),
        ("row_pitch", c_size_t),
        ("slice_pitch", c_size_t),
        ("depth", c_uint32),
        ("image_type", c_uint32),
        ("channels", c_uint32),
        ("flags", c_uint32),
    )


class tg_wrap_options(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("release", c_void_p),
        ("user", c_void_p),
    )


class tg_map_options(Structure):
    _fields_ = (("struct_size", c_uint32), ("flags", c_uint32))


class tg_queue_info(Structure):
    _fields_ = (("struct_size", c_uint32), ("native", c_uint64))


# The return types of the functions that do not return a `tg_status`.
RESULTS = {"tg_abi_version": c_uint32, "tg_status_name": c_char_p, "tg_last_error": c_char_p}

FUNCTIONS: dict[str, list[type]] = {
    "tg_abi_version": [],
    "tg_status_name": [c_int32],
    "tg_last_error": [],
    "tg_configure": [c_char_p, c_char_p],
    "tg_set_log_callback": [c_uint32, tg_log_callback, c_void_p],
    "tg_device_list": [POINTER(POINTER(c_char_p)), POINTER(c_size_t)],
    "tg_device_open": [c_char_p, POINTER(c_void_p)],
    "tg_device_close": [c_void_p],
    "tg_device_query": [c_void_p, POINTER(tg_device_info)],
    "tg_device_queue": [c_void_p, POINTER(c_void_p)],
    "tg_sync": [c_void_p],
    "tg_sync_timeout": [c_void_p, c_uint64],
    "tg_device_unlink": [c_void_p],
    "tg_pool_query": [c_void_p, POINTER(tg_pool_info)],
    "tg_pool_trim": [c_void_p, c_uint64],
    "tg_pool_set_limit": [c_void_p, c_uint64],
    "tg_alloc": [c_void_p, c_size_t, POINTER(tg_alloc_options), POINTER(c_void_p)],
    "tg_view": [c_void_p, c_size_t, c_size_t, POINTER(c_void_p)],
    "tg_free": [c_void_p],
    "tg_buffer_query": [c_void_p, POINTER(tg_buffer_info)],
    "tg_write": [c_void_p, c_size_t, c_void_p, c_size_t],
    "tg_read": [c_void_p, c_size_t, c_void_p, c_size_t],
    "tg_copy": [c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, c_size_t],
    "tg_fill": [c_void_p, c_void_p, c_size_t, c_size_t, c_void_p, c_size_t],
    "tg_compile": [c_void_p, c_char_p, c_char_p, POINTER(tg_compile_options), POINTER(c_void_p)],
    "tg_kernel_load": [c_void_p, c_void_p, c_char_p, POINTER(c_void_p)],
    "tg_kernel_free": [c_void_p],
    "tg_kernel_binary": [c_void_p, POINTER(c_void_p)],
    "tg_kernel_query": [c_void_p, POINTER(tg_kernel_info)],
    "tg_kernel_param": [c_void_p, c_uint32, POINTER(tg_param_info)],
    "tg_launch": [c_void_p, c_void_p, POINTER(tg_grid), POINTER(tg_arg), c_size_t],
    "tg_kernel_run": [c_void_p, POINTER(tg_grid), POINTER(tg_arg), c_size_t, c_uint64, c_uint64],
    "tg_binary_compile": [
        c_void_p,
        c_char_p,
        POINTER(c_char_p),
        c_size_t,
        POINTER(tg_compile_options),
        POINTER(c_void_p),
    ],
    "tg_compile_set_cancel_check": [tg_cancel_check, c_void_p],
    "tg_binary_load": [c_void_p, c_size_t, POINTER(c_void_p)],
    "tg_binary_query": [c_void_p, POINTER(tg_binary_info)],
    "tg_binary_disassemble": [c_void_p, POINTER(c_char_p)],
    "tg_binary_free": [c_void_p],
    "tg_queue_create": [c_void_p, POINTER(c_void_p)],
    "tg_queue_free": [c_void_p],
    "tg_queue_sync": [c_void_p],
    "tg_queue_sync_timeout": [c_void_p, c_uint64],
    "tg_queue_reset": [c_void_p],
    "tg_queue_set_threads": [c_void_p, c_uint32],
    "tg_queue_signal": [c_void_p, c_void_p, c_uint64],
    "tg_queue_wait": [c_void_p, c_void_p, c_uint64],
    "tg_queue_callback": [c_void_p, tg_callback, c_void_p],
    "tg_signal_create": [POINTER(c_void_p)],
    "tg_signal_set": [c_void_p, c_uint64],
    "tg_signal_value": [c_void_p, POINTER(c_uint64)],
    "tg_signal_wait": [c_void_p, c_uint64, c_uint64],
    "tg_signal_free": [c_void_p],
    "tg_queue_timestamp": [c_void_p, POINTER(c_void_p)],
    "tg_timestamp_elapsed": [c_void_p, c_void_p, c_uint64, POINTER(c_int64)],
    "tg_timestamp_instructions": [c_void_p, c_void_p, c_uint64, POINTER(c_int64)],
    "tg_timestamp_free": [c_void_p],
    "tg_graph_begin": [c_void_p, POINTER(c_void_p)],
    "tg_graph_buffer": [c_void_p, c_uint32, c_size_t, POINTER(c_void_p)],
    "tg_graph_range": [c_void_p, c_uint32, c_int64, c_int64],
    "tg_graph_expr": [c_void_p, c_uint32, tg_arg, tg_arg, POINTER(c_uint32)],
    "tg_graph_end": [c_void_p, POINTER(c_void_p)],
    "tg_graph_launch": [c_void_p, c_void_p, POINTER(tg_arg), c_size_t],
    "tg_graph_free": [c_void_p],
    "tg_load": [POINTER(tg_load_item), c_size_t, POINTER(tg_load_options)],
    "tg_tensors_open": [c_char_p, POINTER(c_void_p)],
    "tg_tensors_load": [c_void_p, c_char_p, POINTER(tg_load_options), POINTER(c_void_p)],
    "tg_tensors_query": [c_void_p, POINTER(tg_tensors_info)],
    "tg_tensors_find": [c_void_p, c_char_p, POINTER(c_size_t)],
    "tg_tensors_describe": [c_void_p, c_size_t, POINTER(tg_tensor_info)],
    "tg_tensors_metadata": [c_void_p, c_size_t, POINTER(tg_metadata_info)],
    "tg_tensors_view": [c_void_p, c_size_t, POINTER(c_void_p)],
    "tg_tensors_free": [c_void_p],
    "tg_bundle_load": [c_void_p, c_char_p, POINTER(tg_bundle_options), POINTER(c_void_p)],
    "tg_bundle_open": [c_char_p, POINTER(c_void_p)],
    "tg_bundle_query": [c_void_p, POINTER(tg_bundle_info)],
    "tg_bundle_describe": [c_void_p, c_size_t, POINTER(tg_bundle_tensor_info)],
    "tg_bundle_free": [c_void_p],
    "tg_bundle_write": [c_char_p, c_char_p, POINTER(c_void_p), c_size_t],
    "tg_instance_create": [c_void_p, POINTER(c_void_p)],
    "tg_instance_bind": [c_void_p, c_char_p, c_char_p, tg_arg],
    "tg_instance_buffer": [c_void_p, c_char_p, c_char_p, POINTER(c_void_p)],
    "tg_instance_run": [c_void_p, c_void_p, c_char_p],
    "tg_instance_run_with": [c_void_p, c_void_p, c_char_p, POINTER(tg_binding), c_size_t],
    "tg_instance_shape": [
        c_void_p,
        c_char_p,
        c_char_p,
        POINTER(tg_binding),
        c_size_t,
        POINTER(c_uint64),
        c_size_t,
        POINTER(c_size_t),
    ],
    "tg_instance_reset": [c_void_p, c_void_p],
    "tg_instance_free": [c_void_p],
    "tg_image_create": [c_void_p, POINTER(tg_image_options), POINTER(c_void_p)],
    "tg_wrap": [c_void_p, c_void_p, c_size_t, POINTER(tg_wrap_options), POINTER(c_void_p)],
    "tg_map": [c_void_p, c_void_p, POINTER(tg_map_options), POINTER(c_void_p)],
    "tg_dlpack_import": [c_void_p, c_void_p, POINTER(c_void_p)],
    "tg_dlpack_export": [c_void_p, c_uint32, POINTER(c_uint64), c_size_t, POINTER(c_void_p)],
    "tg_device_adopt": [c_char_p, c_uint64, c_uint64, POINTER(c_void_p)],
    "tg_queue_adopt": [c_void_p, c_uint64, POINTER(c_void_p)],
    "tg_buffer_adopt": [c_void_p, c_uint64, c_size_t, POINTER(tg_wrap_options), POINTER(c_void_p)],
    "tg_queue_query": [c_void_p, POINTER(tg_queue_info)],
}
