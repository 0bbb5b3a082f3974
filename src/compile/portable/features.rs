//! The extensions and optional features of OpenCL C that libtgrt implements.
//!
//! A source tests their macros to choose its code, so a name is listed only if it works on every
//! target.

/// The names that are defined in every version of the language.
const ALWAYS: &[&str] = &[
    "__IMAGE_SUPPORT__",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
    "cl_intel_required_subgroup_size",
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_depth_images",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_integer_dot_product",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroups",
];

/// The names that are defined from OpenCL C 2.0.
const FROM_2_0: &[&str] = &[
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_ext_fp32_global_atomic_add",
    "__opencl_c_ext_fp32_global_atomic_min_max",
    "__opencl_c_ext_fp32_local_atomic_add",
    "__opencl_c_ext_fp32_local_atomic_min_max",
    "__opencl_c_ext_fp64_global_atomic_add",
    "__opencl_c_ext_fp64_global_atomic_min_max",
    "__opencl_c_ext_fp64_local_atomic_add",
    "__opencl_c_ext_fp64_local_atomic_min_max",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
    "cl_ext_float_atomics",
];

/// `version` is a value of `__OPENCL_C_VERSION__`.
fn names(version: u32) -> impl Iterator<Item = &'static str> {
    ALWAYS.iter().chain(if version >= 200 { FROM_2_0 } else { &[] }).copied()
}

/// The option that makes clang accept the types and syntax of each feature, and of no other.
pub fn clang_option(version: u32) -> String {
    names(version).fold("-cl-ext=-all".into(), |option, name| option + ",+" + name)
}

/// Defines the macros that clang does not. The pragmas make an extension known to clang, which
/// would otherwise warn when a source enables it.
pub fn definitions(version: u32) -> String {
    let define = |name: &str| {
        let pragma = |state| format!("#pragma OPENCL EXTENSION {name} : {state}\n");
        let pragmas = name.starts_with("cl_").then(|| pragma("begin") + &pragma("end"));
        format!("#ifndef {name}\n#define {name} 1\n{}#endif\n", pragmas.unwrap_or_default())
    };
    names(version).map(define).collect()
}
