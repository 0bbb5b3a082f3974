//! Tests our declarations of the HIP runtime against AMD's header, by compiling C++ assertions.

use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};

use super::api::*;
use super::status::CODES;

/// `has_sizes` checks the sizes of a function's result and parameters. No parameter may be a float,
/// since a float is passed in a different register.
const PRELUDE: &str = "#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <cstddef>
#include <type_traits>
#include <utility>
#include <hip/hip_runtime_api.h>
template <class Sizes, class R, class... A> constexpr bool has_sizes(R (*)(A...)) {
    return std::is_same_v<
        Sizes, std::index_sequence<sizeof(R), (std::is_floating_point_v<A> ? 0 : sizeof(A))...>>;
}
";

/// Returns C++ expressions, each with the value that we assume for it.
fn values() -> Vec<(&'static str, usize)> {
    let ours = CONSTANTS;
    let flags = [
        ("hipStreamNonBlocking", ours.stream_non_blocking),
        ("hipStreamCaptureModeRelaxed", ours.capture_relaxed.0),
        ("hipEventBlockingSync", ours.event_blocking_sync),
        ("hipEventDisableTiming", ours.event_disable_timing),
        ("hipHostMallocPortable | hipHostMallocMapped", ours.host_allocate_flags),
        ("hipHostRegisterPortable | hipHostRegisterMapped", ours.host_register_flags),
        ("HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK", ours.function_max_threads.0),
        ("HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES", ours.function_static_shared_bytes.0),
        ("HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL", ours.pointer_device.0),
        ("hipErrorNotReady", ours.not_ready.0),
        ("hipErrorPeerAccessAlreadyEnabled", ours.peer_access_already_enabled.0),
        ("hipErrorHostMemoryAlreadyRegistered", ours.host_memory_already_registered.0),
    ];
    type Node = KernelNodeParams;
    let others = [
        ("hipStreamPerThread", ours.per_thread_stream.0),
        ("hipMemAccessFlagsProtRead", ACCESS_READ as usize),
        ("hipMemAccessFlagsProtReadWrite", ACCESS_READ_WRITE as usize),
        ("hipMemLocationTypeDevice", LOCATION_DEVICE as usize),
        ("offsetof(hipMemLocation, id)", offset_of!(Location, id)),
        ("offsetof(hipKernelNodeParams, extra)", offset_of!(Node, extra)),
        ("offsetof(hipKernelNodeParams, kernelParams)", offset_of!(Node, params)),
        ("offsetof(hipKernelNodeParams, func)", offset_of!(Node, function)),
        ("offsetof(hipKernelNodeParams, gridDim)", offset_of!(Node, groups)),
        ("offsetof(hipKernelNodeParams, sharedMemBytes)", offset_of!(Node, shared_bytes)),
        ("offsetof(hipDeviceProp_t, sharedMemPerBlock)", ROCM_5.shared_bytes),
        ("offsetof(hipDeviceProp_t, maxThreadsPerBlock)", ROCM_5.limits),
        ("offsetof(hipDeviceProp_t, maxThreadsDim)", ROCM_5.limits + 4),
        ("offsetof(hipDeviceProp_t, maxGridSize)", ROCM_5.limits + 16),
        ("offsetof(hipDeviceProp_t, multiProcessorCount)", ROCM_5.compute_units),
        ("offsetof(hipDeviceProp_t, gcnArchName)", ROCM_5.architecture),
    ];
    let codes = CODES.iter().map(|&(name, code, _)| (name, code));
    let numbers = flags.into_iter().chain(codes).map(|(name, value)| (name, value as usize));
    numbers.chain(others).collect()
}

fn assertions() -> String {
    let mut source = PRELUDE.to_owned();
    for (name, sizes) in declarations() {
        let sizes = sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        // The header overloads these with templates, so a cast must select the C function.
        let function = match name {
            "hipMalloc" => "(hipError_t (*)(void **, size_t))hipMalloc",
            "hipHostMalloc" => "(hipError_t (*)(void **, size_t, unsigned))hipHostMalloc",
            name => name,
        };
        source += &format!("static_assert(has_sizes<std::index_sequence<{sizes}>>({function}));\n");
    }
    for (expression, value) in values() {
        // A cast from a pointer is not a constant expression, but clang folds it in this form.
        let number = format!("(size_t)({expression})");
        source += &format!(
            "static_assert((__builtin_constant_p({number}) ? {number} : ~0) == {value});\n"
        );
    }
    source
}

#[test]
fn our_declarations_match_the_real_header() {
    let Some(folder) = std::env::var_os("TGRT_HIP_INCLUDE") else {
        let reason = "TGRT_HIP_INCLUDE is not set; see `make -s env`";
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI allows no skips: {reason}");
        return writeln!(std::io::stderr(), "skipped: {reason}").unwrap();
    };
    let mut compiler = Command::new("clang++-19");
    compiler.args(["-std=c++17", "-fsyntax-only", "-w", "-x", "c++", "-", "-I"]).arg(folder);
    let mut child = compiler.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(assertions().as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "our declarations differ from hip_runtime_api.h");
}
