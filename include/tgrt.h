// libtgrt: compile and run kernels on any device.
//
// A program needs five calls: tg_device_open, tg_alloc, tg_compile, tg_launch and tg_sync.
//
// - A call returns TG_OK or an error, and writes its results only on success. tg_last_error says
//   what went wrong. A refused call changes nothing.
// - Handles are checked: a stale or wrong one is TG_ERROR_INVALID_HANDLE, never a crash. They may be
//   freed in any order, even while queued work uses them.
// - Structs start with struct_size: zero the struct, then set that to its sizeof. A field that is
//   zero takes its default, and a NULL pointer to options means all defaults.
// - Every call is thread-safe.
//
// Generated from src/capi by `make header`. Do not edit.

#ifndef TGRT_H
#define TGRT_H

#include <stddef.h>
#include <stdint.h>

// The ABI version of this header. `tg_abi_version` returns that of the loaded library.
#define TG_ABI_VERSION ((1 << 16) | 3)

// A timeout that never expires. A timeout of 0 polls without waiting.
#define TG_FOREVER UINT64_MAX

// A call failed. The message is the one that `tg_last_error` will return. Timeouts are left out.
#define TG_LOG_ERROR 1

// The library worked around a problem, or a compiler printed warnings.
#define TG_LOG_WARN 2

// A device was opened, a compiler was found or a source was compiled.
#define TG_LOG_INFO 3

// Details for debugging, such as compiler command lines and cache hits.
#define TG_LOG_DEBUG 4

// The host can address every buffer of the device.
#define TG_DEVICE_HOST_VISIBLE 1

// The device is a GPU.
#define TG_DEVICE_GPU 2

// The device is a simulator, so its timings do not reflect real hardware.
#define TG_DEVICE_SIMULATED 4

// Fill the buffer with zeros. Not allowed on DISK.
#define TG_MEM_ZERO 1

// Allocate pinned memory that the host can address.
#define TG_MEM_HOST 2

// Bypass the pool: allocate from the system, and return the memory to the system when it is freed.
#define TG_MEM_UNPOOLED 4

// For DISK: make the buffer writable, and create or grow the file as needed.
#define TG_MEM_WRITE_FILE 8

// The buffer cannot be written. A kernel can take it only as a pointer to const.
#define TG_BUFFER_READ_ONLY 1

// The device's default language, which `tg_device_info.native_language` gives.
#define TG_LANG_NATIVE 0
#define TG_LANG_C 1
#define TG_LANG_LLVM_IR 2
#define TG_LANG_CUDA 3
#define TG_LANG_PTX 4
#define TG_LANG_HIP 5
#define TG_LANG_OPENCL 6

// The code does not record the kernel's signature, as with assembly, so arguments are passed
// without checks.
#define TG_KERNEL_UNCHECKED 1

// The parameter is a signed integer.
#define TG_PARAM_SIGNED 1

// The parameter is an unsigned integer or a bool.
#define TG_PARAM_UNSIGNED 2

// The parameter is a floating-point number of any width.
#define TG_PARAM_FLOAT 4

// The parameter is a pointer to const, or a read-only image.
#define TG_PARAM_READ_ONLY 8

// The parameter takes an image from `tg_image_create`.
#define TG_PARAM_IMAGE 16

// The parameter is a `sampler_t`. It takes a `TG_ARG_I32` of `TG_SAMPLER_` flags.
#define TG_PARAM_SAMPLER 32

// For OpenCL C only: `groups` counts work-items, `local` is ignored, and libtgrt chooses the group
// size.
#define TG_GRID_ITEMS 1

// For OpenCL C only: `groups` counts work-items, in groups of `local`, as in
// `clEnqueueNDRangeKernel`. From OpenCL C 2.0 on, `local` need not divide `groups`, and the last
// group along an axis is then smaller.
#define TG_GRID_ND_RANGE 2

// On a recorder: `groups[0]` is the index of a parameter or expression that gives the count. The Y
// and Z flags do the same for the other axes.
#define TG_GRID_PARAM_GROUPS_X 256
#define TG_GRID_PARAM_GROUPS_Y 512
#define TG_GRID_PARAM_GROUPS_Z 1024

// On a recorder: `local[0]` is the index of a parameter or expression that gives the size. The Y
// and Z flags do the same for the other axes.
#define TG_GRID_PARAM_LOCAL_X 2048
#define TG_GRID_PARAM_LOCAL_Y 4096
#define TG_GRID_PARAM_LOCAL_Z 8192

// On a recorder: `offset[0]` is the index of a parameter or expression that gives the offset. The
// Y and Z flags do the same for the other axes.
#define TG_GRID_PARAM_OFFSET_X 16384
#define TG_GRID_PARAM_OFFSET_Y 32768
#define TG_GRID_PARAM_OFFSET_Z 65536

// A buffer, or NULL for a null pointer, in `value.buffer`.
#define TG_ARG_BUFFER 1

// A 32-bit integer, signed or not, in `value.i`.
#define TG_ARG_I32 2

// A 64-bit integer, signed or not, in `value.i`.
#define TG_ARG_I64 3

// A float, in `value.f`.
#define TG_ARG_F32 4

// A double, in `value.f`.
#define TG_ARG_F64 5

// A scalar, vector or struct of any type, such as a bool, short or half, as `size` bytes at
// `value.bytes`.
#define TG_ARG_BYTES 6

// `size` bytes of local memory for each group.
#define TG_ARG_LOCAL 7

// The kernel receives its group's index along the axis in `value.i`, as the parameter's integer
// type.
#define TG_ARG_GROUP_ID 8

// On a recorder: the scalar parameter or expression whose index is in `value.i`.
#define TG_ARG_PARAM 9

// `a + b`. Expressions use 64-bit signed integers, and a replay in which one overflows is refused.
#define TG_OP_ADD 1
#define TG_OP_SUBTRACT 2
#define TG_OP_MULTIPLY 3

// `a / b`, rounded towards zero.
#define TG_OP_DIVIDE 4

// `a % b`, with the sign of `a`.
#define TG_OP_MODULO 5

// `a << b`, for `b` from 0 to 63.
#define TG_OP_SHIFT_LEFT 6

// `a >> b`, keeping the sign, for `b` from 0 to 63.
#define TG_OP_SHIFT_RIGHT 7
#define TG_OP_MIN 8
#define TG_OP_MAX 9

// The element types. Each is DLPack's type code, plus 256 times its width in bits.
#define TG_DTYPE_I8 (8 << 8)
#define TG_DTYPE_I16 (16 << 8)
#define TG_DTYPE_I32 (32 << 8)
#define TG_DTYPE_I64 (64 << 8)
#define TG_DTYPE_U8 ((8 << 8) + 1)
#define TG_DTYPE_U16 ((16 << 8) + 1)
#define TG_DTYPE_U32 ((32 << 8) + 1)
#define TG_DTYPE_U64 ((64 << 8) + 1)
#define TG_DTYPE_F16 ((16 << 8) + 2)
#define TG_DTYPE_F32 ((32 << 8) + 2)
#define TG_DTYPE_F64 ((64 << 8) + 2)
#define TG_DTYPE_BF16 ((16 << 8) + 4)
#define TG_DTYPE_C64 ((64 << 8) + 5)
#define TG_DTYPE_C128 ((128 << 8) + 5)
#define TG_DTYPE_BOOL ((8 << 8) + 6)
#define TG_DTYPE_F8_E4M3 ((8 << 8) + 10)
#define TG_DTYPE_F8_E4M3FNUZ ((8 << 8) + 11)
#define TG_DTYPE_F8_E5M2 ((8 << 8) + 12)
#define TG_DTYPE_F8_E5M2FNUZ ((8 << 8) + 13)
#define TG_DTYPE_F8_E8M0 ((8 << 8) + 14)
#define TG_DTYPE_F6_E2M3 ((6 << 8) + 15)
#define TG_DTYPE_F6_E3M2 ((6 << 8) + 16)
#define TG_DTYPE_F4 ((4 << 8) + 17)

// The metadata value is not a string, so `value` holds its JSON text.
#define TG_METADATA_JSON 1

// Do not verify the weights' checksums.
#define TG_BUNDLE_TRUST_WEIGHTS 1

// On CPU and LLVM, map the weights as `tg_map` does, so that processes share one copy. While they
// are mapped, replace the file only by renaming another over it. If `TG_BUNDLE_TRUST_WEIGHTS` is
// also set, a weight is not read until a kernel uses it.
#define TG_BUNDLE_MAP_WEIGHTS 2

// A tensor that one function reads.
#define TG_ROLE_INPUT 1

// A tensor that one function writes.
#define TG_ROLE_OUTPUT 2

// An integer argument of one function, limited to a range.
#define TG_ROLE_VARIABLE 3

// A tensor that keeps its contents from one run to the next. Each instance has its own copy.
#define TG_ROLE_STATE 4

// A constant tensor, which all instances share.
#define TG_ROLE_WEIGHT 5

// Scratch memory for a run's intermediate results. Each instance has its own.
#define TG_ROLE_ARENA 6

// The axis always has the length that `shape` gives.
#define TG_AXIS_FIXED -1

// The axis has a length that is computed from the variables. `tg_instance_shape` gives it.
#define TG_AXIS_COMPUTED -2

// `image2d_t`.
#define TG_IMAGE_2D 0

// `image1d_t`.
#define TG_IMAGE_1D 1

// `image1d_buffer_t`, which takes no sampler and may be much wider.
#define TG_IMAGE_1D_BUFFER 2

// `image1d_array_t`.
#define TG_IMAGE_1D_ARRAY 3

// `image2d_array_t`.
#define TG_IMAGE_2D_ARRAY 4

// `image3d_t`.
#define TG_IMAGE_3D 5

// Red, green, blue and alpha.
#define TG_CHANNELS_RGBA 0

// Red.
#define TG_CHANNELS_R 1

// Alpha.
#define TG_CHANNELS_A 2

// Red and green.
#define TG_CHANNELS_RG 3

// Red and alpha.
#define TG_CHANNELS_RA 4

// Blue, green, red and alpha, of 8 bits each.
#define TG_CHANNELS_BGRA 5

// Alpha, red, green and blue, of 8 bits each.
#define TG_CHANNELS_ARGB 6

// One channel that is read as all four components.
#define TG_CHANNELS_INTENSITY 7

// One channel that is read as red, green and blue.
#define TG_CHANNELS_LUMINANCE 8

// The channel of an `image2d_depth_t` or `image2d_array_depth_t`.
#define TG_CHANNELS_DEPTH 9

// RGBA in the sRGB colour space. Kernels read and write linear values.
#define TG_CHANNELS_SRGBA 10

// BGRA in the sRGB colour space.
#define TG_CHANNELS_SBGRA 11

// 5, 6 and 5 bits in a `TG_DTYPE_U16`, with blue lowest.
#define TG_CHANNELS_RGB565 12

// 5 bits each in a `TG_DTYPE_U16`, with blue lowest.
#define TG_CHANNELS_RGB555 13

// 10 bits each in a `TG_DTYPE_U32`, with blue lowest.
#define TG_CHANNELS_RGB101010 14

// Kernels see integer channels as floats from 0 to 1, or from -1 to 1 if they are signed.
#define TG_IMAGE_NORMALIZED 1

// Coordinates run from 0 to 1 across the image, instead of counting pixels.
#define TG_SAMPLER_NORMALIZED 1

// Addressing mode: a coordinate outside the image reads the nearest edge.
#define TG_SAMPLER_CLAMP_TO_EDGE 2

// Addressing mode: a coordinate outside the image reads the border colour.
#define TG_SAMPLER_CLAMP 4

// Addressing mode: the image repeats. Needs `TG_SAMPLER_NORMALIZED`.
#define TG_SAMPLER_REPEAT 6

// Addressing mode: the image and its mirror image alternate. Needs `TG_SAMPLER_NORMALIZED`.
#define TG_SAMPLER_MIRRORED_REPEAT 8

// Filter: read the nearest pixel. This is the default.
#define TG_SAMPLER_NEAREST 16

// Filter: interpolate between the nearest pixels.
#define TG_SAMPLER_LINEAR 32

// Read the whole mapping into memory now, so that no kernel waits for a page fault.
#define TG_MAP_PREFAULT 1

// Prefault the mapping and lock it in memory. Exceeding `RLIMIT_MEMLOCK` is
// `TG_ERROR_OUT_OF_MEMORY`.
#define TG_MAP_LOCK 2

// DLPack's tensor struct, which `dlpack.h` defines.
struct DLManagedTensorVersioned;

// The compiled code of one or more kernels. A binary is not tied to an open device.
typedef struct tg_binary tg_binary;

// A range of bytes on a device.
typedef struct tg_buffer tg_buffer;

// An exported model, with its kernels, functions and weights. A bundle contains native code, so
// load only bundles that you would trust as a shared library.
typedef struct tg_bundle tg_bundle;

// An open device. Every `tg_device_open` creates an independent device with its own queues,
// buffers and errors.
typedef struct tg_device tg_device;

// A recorded sequence of launches, copies and fills. It is checked once, and replayed with one
// call.
typedef struct tg_graph tg_graph;

// A runnable copy of a bundle. It shares the bundle's weights, and has its own state, arenas and
// bindings. Its runs and resets execute one at a time in the order of the calls, even on different
// queues.
//
// In calls that take a `function` name, NULL selects the bundle's only function, and an unknown
// name is `TG_ERROR_NOT_FOUND`.
typedef struct tg_instance tg_instance;

// A compiled function that can be launched on one device.
typedef struct tg_kernel tg_kernel;

// A queue runs commands in order. Different queues are ordered against each other only by signals.
// A recorder, from `tg_graph_begin`, is a queue that records its commands as a graph.
//
// After a command fails, the queue skips its remaining commands, and every submit, sync, read and
// write on it returns that error until `tg_queue_reset`. A call that is refused, such as for a bad
// argument, does not fail the queue.
typedef struct tg_queue tg_queue;

// A 64-bit counter that starts at 0 and never decreases. The application and the queues of every
// device can set it and wait for it.
typedef struct tg_signal tg_signal;

// The named tensors of a safetensors model. They are indexed in the order of their shards' file
// names, and by file offset within a shard.
typedef struct tg_tensors tg_tensors;

// The time at which a queue finished the commands that were submitted before the timestamp.
typedef struct tg_timestamp tg_timestamp;

// The result of a call: `TG_OK`, or the reason that it failed. `tg_last_error` returns the
// details. Treat every value other than `TG_OK` as a failure, including values that are not listed
// here.
typedef int32_t tg_status;

// Receives one log message and its `TG_LOG_` level. `message` is UTF-8, may have several lines,
// and is valid only until the callback returns.
typedef void (*tg_log_callback)(void *user, uint32_t level, const char *message);

// A device's properties and limits. The strings are valid until the device is closed.
typedef struct tg_device_info {
    uint32_t struct_size;
    // `TG_DEVICE_` flags.
    uint32_t flags;
    // The name that opens the device, such as "CPU" or "DISK:weights.bin".
    const char *name;
    // The kind of device, such as "CPU".
    const char *kind;
    // The vendor's name for the device.
    const char *description;
    // The target that kernels are compiled for. Empty if the device runs no kernels.
    const char *architecture;
    // The device's memory in bytes. For DISK, the size of the file.
    uint64_t memory_size;
    // The largest buffer size in bytes.
    uint64_t max_buffer_size;
    // The alignment of every new buffer in bytes. On CL, a view or offset that is passed to a
    // kernel must also be a multiple of this.
    uint64_t alignment;
    // Bit `1 << TG_LANG_x` is set for each language that the device can compile.
    uint32_t languages;
    // The language that `TG_LANG_NATIVE` selects. 0 if the device runs no kernels.
    uint32_t native_language;
    // How many groups can run at once.
    uint32_t compute_units;
    // The maximum number of arguments to a kernel.
    uint32_t max_arguments;
    // The maximum number of groups along each axis.
    uint32_t max_groups[3];
    // The maximum number of work-items in a group.
    uint32_t max_local_size;
    // The maximum shared memory per group in bytes.
    uint64_t max_shared_bytes;
    // The driver's context, borrowed: a `cl_context` or a `CUcontext`. For HIP, which has no
    // contexts, the device number. 0 on other devices.
    uint64_t native_context;
    // The driver's device: a `cl_device_id`, a `CUdevice` or a HIP device number. 0 on other
    // devices.
    uint64_t native_device;
    // The maximum width and height of an image. Zeros if the device has no images.
    uint32_t max_image_size[2];
    // For a 2-D image over a buffer, the row pitch must be a multiple of this many pixels. 0 if
    // the device has no 2-D images over buffers.
    uint64_t image_pitch_alignment;
} tg_device_info;

// Statistics of a device's pool, the allocator that caches freed memory for reuse. Each buffer
// counts as its size rounded up to the pool's size class.
typedef struct tg_pool_info {
    uint32_t struct_size;
    // Bytes in buffers that have not been freed, or that queued work still uses.
    uint64_t used_bytes;
    // The highest value of `used_bytes` so far.
    uint64_t peak_bytes;
    // Bytes that are free and kept for reuse.
    uint64_t cached_bytes;
    // The limit on `cached_bytes`.
    uint64_t limit_bytes;
    // Allocations served from the cache.
    uint64_t hits;
    // Allocations that went to the system or driver.
    uint64_t misses;
} tg_pool_info;

// Options of `tg_alloc`.
typedef struct tg_alloc_options {
    uint32_t struct_size;
    // `TG_MEM_` flags.
    uint32_t flags;
} tg_alloc_options;

// A buffer's size and location. Sync before the host touches bytes that queued work uses.
typedef struct tg_buffer_info {
    uint32_t struct_size;
    // `TG_BUFFER_` flags.
    uint32_t flags;
    // The size in bytes.
    uint64_t size;
    // The host's address of the bytes. NULL if the host cannot address them.
    void *host_pointer;
    // The address that the device's kernels use. 0 if the device's buffers have no addresses.
    uint64_t device_address;
    // The system's or driver's handle, borrowed: a `cl_mem`, the address of a GPU allocation, or a
    // file descriptor (a `HANDLE` on Windows). 0 if there is none.
    uint64_t native;
    // The offset of this buffer in the allocation that it is a view of.
    uint64_t offset;
} tg_buffer_info;

// Options of `tg_compile` and `tg_binary_compile`.
typedef struct tg_compile_options {
    uint32_t struct_size;
    // A `TG_LANG_` value.
    uint32_t language;
    // Extra arguments for the compiler, one per string. They are not passed through a shell.
    const char *const *flags;
    size_t flag_count;
    // The alignment in bytes that the source assumes for every buffer, which each launch checks. 0
    // for none.
    uint64_t buffer_alignment;
} tg_compile_options;

// A kernel's properties. The strings are valid until the kernel is freed.
typedef struct tg_kernel_info {
    uint32_t struct_size;
    // `TG_KERNEL_` flags.
    uint32_t flags;
    const char *name;
    // How many parameters `tg_kernel_param` can describe.
    uint32_t param_count;
    // The maximum number of work-items in a group of this kernel.
    uint32_t max_local_size;
    // The backend's handle, borrowed: the function's address on the CPU, or the driver's kernel
    // object.
    uint64_t native;
    // For OpenCL C on a CPU or DSP: how many work-items run at once as the lanes of SIMD
    // instructions. 1 means that the kernel was not vectorised. 0 for any other kernel.
    uint32_t vector_width;
    // For OpenCL C: the number of work-items in a full sub-group. 0 for any other kernel, and on
    // `CL`, where the driver decides.
    uint32_t sub_group_size;
    // Why the kernel was not vectorised. Empty unless `vector_width` is 1.
    const char *scalar_reason;
} tg_kernel_info;

// One parameter of a kernel. The strings may be empty, and are valid until the kernel is freed.
typedef struct tg_param_info {
    uint32_t struct_size;
    // `TG_PARAM_` flags.
    uint32_t flags;
    const char *name;
    // The parameter's type as it is written in the source.
    const char *type_name;
    // The `TG_ARG_` kind to pass. If the code records only a size, as PTX may, this is
    // `TG_ARG_BYTES`, and a buffer or any scalar of that size is also accepted unless `dtypes`
    // rules it out.
    uint32_t kind;
    // The parameter's size in bytes.
    uint32_t size;
    // For a buffer, the alignment that a launch requires. Otherwise 1.
    uint64_t alignment;
    // A static array of `TG_DTYPE_` values. For a buffer, the element types that the kernel can
    // read, starting with the declared type. For a number, its type, or both the signed and the
    // unsigned type if either is accepted.
    const uint32_t *dtypes;
    // The length of `dtypes`. 0 if any type is accepted, or if the code does not record the type.
    size_t dtype_count;
} tg_param_info;

// The shape of a launch. Entries past `rank` are ignored.
typedef struct tg_grid {
    uint32_t struct_size;
    // `TG_GRID_` flags.
    uint32_t flags;
    // The number of axes: 1, 2 or 3.
    uint32_t rank;
    // The bytes of dynamic shared memory for each group.
    uint32_t shared_bytes;
    // The number of groups along each axis. If any is 0, the launch succeeds and runs nothing.
    uint32_t groups[3];
    // The number of work-items in a group along each axis, where 0 means 1. A kernel that is a
    // plain C function requires 1.
    uint32_t local[3];
    // For OpenCL C only: the global id of the first work-item along each axis.
    uint32_t offset[3];
} tg_grid;

// An argument's value. `tg_arg.kind` says which member is in use.
typedef union tg_value {
    tg_buffer *buffer;
    int64_t i;
    double f;
    const void *bytes;
} tg_value;

// An argument of a launch, or a parameter of a graph replay. Build one with a `tg_arg_` function.
typedef struct tg_arg {
    // A `TG_ARG_` value.
    uint32_t kind;
    // For BYTES and LOCAL, the size in bytes. For a BUFFER, either 0 or the `TG_DTYPE_` of its
    // elements, which is then checked against the kernel's parameter. Otherwise 0.
    uint32_t size;
    tg_value value;
    // For a BUFFER, the byte offset at which the kernel's pointer starts. Otherwise 0.
    uint64_t offset;
} tg_arg;

// Returns 0 to let a compile continue, or any other value to cancel it. It must not unwind.
typedef uint32_t (*tg_cancel_check)(void *user);

// A binary's contents. The pointers are valid until the binary is freed.
typedef struct tg_binary_info {
    uint32_t struct_size;
    // The serialised binary, which `tg_binary_load` accepts. It has a version and a checksum.
    const void *bytes;
    size_t size;
    // The target that the code runs on, with every feature that it needs, such as
    // "x86-64+avx+avx2".
    const char *target;
    // The names of the entry points.
    const char *const *entries;
    size_t entry_count;
} tg_binary_info;

// An application function that a queue calls. `status` is `TG_OK` if the earlier commands
// finished. If they failed or were skipped, it is the queue's error, and `tg_last_error` has the
// message.
//
// Returning anything but `TG_OK` fails the queue with that status. An unknown status becomes
// `TG_ERROR_INTERNAL`.
typedef tg_status (*tg_callback)(void *user, tg_status status);

// One copy for `tg_load`. The fields mean the same as the arguments of `tg_copy`.
typedef struct tg_load_item {
    tg_buffer *dst;
    size_t dst_offset;
    tg_buffer *src;
    size_t src_offset;
    size_t size;
} tg_load_item;

// Reports that `done` of `total` bytes have been loaded. It is called on the loading thread: at
// the start, at the end, and at least once for every 64 MiB of a file. Returning a failure, such
// as `TG_ERROR_CANCELLED`, stops the load with that status.
typedef tg_status (*tg_progress)(void *user, uint64_t done, uint64_t total);

// Options of `tg_load` and `tg_tensors_load`.
typedef struct tg_load_options {
    uint32_t struct_size;
    // Must be 0.
    uint32_t flags;
    // An optional progress callback, which receives `user`. It must not unwind.
    tg_progress progress;
    void *user;
} tg_load_options;

// A summary of a model.
typedef struct tg_tensors_info {
    uint32_t struct_size;
    // The number of tensors.
    size_t count;
    // The number of metadata entries.
    size_t metadata_count;
    // The sum of the tensors' sizes, in bytes.
    uint64_t size;
} tg_tensors_info;

// One tensor. Its data is dense, row-major and little-endian. The pointers are valid until
// `tg_tensors_free`.
typedef struct tg_tensor_info {
    uint32_t struct_size;
    // A `TG_DTYPE_` value.
    uint32_t dtype;
    // The name: `name_size` bytes of UTF-8, which may include NULs, followed by a NUL.
    const char *name;
    size_t name_size;
    // The length of each of the `rank` axes. A scalar has rank 0.
    const uint64_t *shape;
    size_t rank;
    // The size in bytes.
    uint64_t size;
} tg_tensor_info;

// One metadata entry. `key` and `value` are UTF-8 of `key_size` and `value_size` bytes. Each may
// include NULs, and is followed by a NUL. The pointers are valid until `tg_tensors_free`.
typedef struct tg_metadata_info {
    uint32_t struct_size;
    // `TG_METADATA_` flags.
    uint32_t flags;
    const char *key;
    size_t key_size;
    const char *value;
    size_t value_size;
} tg_metadata_info;

// Options of `tg_bundle_load`.
typedef struct tg_bundle_options {
    uint32_t struct_size;
    // `TG_BUNDLE_` flags.
    uint32_t flags;
} tg_bundle_options;

// A summary of a bundle. The pointers are valid until `tg_bundle_free`.
typedef struct tg_bundle_info {
    uint32_t struct_size;
    // The names of the bundle's functions.
    const char *const *functions;
    size_t function_count;
    // How many tensors `tg_bundle_describe` can describe.
    size_t tensor_count;
} tg_bundle_info;

// One tensor of a bundle. Its data is dense, row-major and little-endian. The pointers are valid
// until `tg_bundle_free`.
typedef struct tg_bundle_tensor_info {
    uint32_t struct_size;
    // A `TG_ROLE_` value.
    uint32_t role;
    // The tensor's name. It may be empty for a weight, state or arena.
    const char *name;
    // For an input, output or variable, the name of its function. Otherwise NULL.
    const char *function;
    // A `TG_DTYPE_` value.
    uint32_t dtype;
    // The length of each of the `rank` axes. A length that depends on a variable is given as its
    // maximum.
    const uint64_t *shape;
    size_t rank;
    // The size in bytes, at `shape`.
    uint64_t size;
    // For a variable, `min` and `max` are its range, inclusive. Otherwise both are 0.
    int64_t min;
    int64_t max;
    // NULL, unless the tensor is a dynamic input or output, which is dense at the lengths that a
    // run's variables give. Then each of the `rank` items is a `TG_AXIS_` value, or the index of
    // the variable whose value is that axis's length.
    const int64_t *axes;
} tg_bundle_tensor_info;

// A name and a value for an input, output or variable, as in `tg_instance_bind`.
typedef struct tg_binding {
    const char *name;
    tg_arg value;
} tg_binding;

// Options of `tg_image_create`. With zeros after `height`, they describe a 2-D RGBA image.
typedef struct tg_image_options {
    uint32_t struct_size;
    // The type of each channel: `TG_DTYPE_F16`, `TG_DTYPE_F32`, or an integer of up to 32 bits.
    uint32_t dtype;
    uint32_t width;
    // 0 or 1 for the 1-D types.
    uint32_t height;
    // A buffer on the same device that holds the pixels, or NULL to allocate memory for the image.
    tg_buffer *buffer;
    // The bytes from the start of one row to the next in `buffer`. 0 means that rows have no
    // padding.
    size_t row_pitch;
    // The same for slices or layers.
    size_t slice_pitch;
    // The slices of a 3-D image, or the layers of an array. Otherwise 0 or 1.
    uint32_t depth;
    // `TG_IMAGE_2D`, or another type of image.
    uint32_t image_type;
    // A `TG_CHANNELS_` value.
    uint32_t channels;
    // 0 or `TG_IMAGE_NORMALIZED`.
    uint32_t flags;
} tg_image_options;

// Options of `tg_wrap` and `tg_buffer_adopt`.
typedef struct tg_wrap_options {
    uint32_t struct_size;
    // `TG_BUFFER_READ_ONLY`, or 0.
    uint32_t flags;
    // An optional function that is called once with `user`, on any thread, after every view, graph
    // and command has finished with the memory. It may make the same calls as a `tg_callback`.
    void (*release)(void *user);
    void *user;
} tg_wrap_options;

// Options of `tg_map`.
typedef struct tg_map_options {
    uint32_t struct_size;
    // `TG_MAP_` flags, which apply only to a DISK buffer.
    uint32_t flags;
} tg_map_options;

// A queue's properties.
typedef struct tg_queue_info {
    uint32_t struct_size;
    // The driver's handle, borrowed: a `CUstream`, `hipStream_t` or `cl_command_queue`. 0 if there
    // is none.
    uint64_t native;
} tg_queue_info;

// The call succeeded.
#define TG_OK 0

// An argument is not valid. The message names the argument.
#define TG_ERROR_INVALID_ARGUMENT 1

// A handle is NULL, already freed, of the wrong kind, not from libtgrt, or inherited across a
// fork.
#define TG_ERROR_INVALID_HANDLE 2

// A file, entry point or tensor does not exist.
#define TG_ERROR_NOT_FOUND 3

// A driver, device or compiler is missing.
#define TG_ERROR_UNAVAILABLE 4

// The request is valid, but this device or this version of libtgrt does not support it.
#define TG_ERROR_UNSUPPORTED 5

// Memory ran out, or too many commands are queued behind an unsatisfied wait.
#define TG_ERROR_OUT_OF_MEMORY 6

// The source did not compile or link. The message includes the compiler's log.
#define TG_ERROR_COMPILE 7

// Reading or writing a file failed.
#define TG_ERROR_IO 8

// A wait timed out. The work that it waited for is not affected.
#define TG_ERROR_TIMEOUT 9

// A kernel faulted, and the device cannot be used again.
#define TG_ERROR_DEVICE_FAULT 10

// libtgrt or a driver has a bug.
#define TG_ERROR_INTERNAL 11

// The application cancelled the work, or the work can never run because its device was closed or
// its signal was freed.
#define TG_ERROR_CANCELLED 12

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the library's ABI version as `major << 16 | minor`. The major version is 1. A higher
// minor version adds to the API and changes nothing that exists.
uint32_t tg_abi_version(void);

// Returns the name of a status, such as "TG_ERROR_IO". The string is static and never NULL.
const char *tg_status_name(tg_status status);

// Returns the message of the calling thread's last failure, including any compiler log.
//
// The string belongs to the library, is never NULL, and is valid until this thread's next failure.
const char *tg_last_error(void);

// Changes a setting for the whole process. `name` is the setting's environment variable, such as
// "TGRT_THREADS". The environment itself is not changed.
//
// An empty `value` selects the default. NULL removes the override, so that the environment
// variable applies again. An unknown name or a bad value is `TG_ERROR_INVALID_ARGUMENT`. Changing
// "TGRT_TRACE" finishes the current trace and starts a new one, which fails if a trace file cannot
// be written.
//
// `name` must be a C string, and `value` a C string or NULL.
tg_status tg_configure(const char *name, const char *value);

// Passes every log message of `level` or a more severe level to `callback`. The process has one
// log callback: this call replaces the previous one, and a NULL `callback` removes it (`level` is
// then ignored). The callback has no effect on what `TGRT_LOG` prints to standard error.
//
// The callback runs on the thread that logs, which may be one of the library's, and on several
// threads at once. It must not call libtgrt, which may be holding locks.
//
// This call waits for the previous callback to return on every thread. After that the previous
// callback is never called again, so its `user` can be freed. A forked child starts with no
// callback.
//
// An unknown `level` is `TG_ERROR_INVALID_ARGUMENT`.
//
// `callback` must be safe to call with `user` until it is replaced, and must not unwind.
tg_status tg_set_log_callback(uint32_t level, tg_log_callback callback, void *user);

// Lists the names of the devices on this machine, for `tg_device_open`. DISK devices are not
// listed.
//
// The array and its strings belong to the library, and are never freed. This call loads every
// installed vendor driver; opening "CPU" or "DISK" loads none.
//
// `names` and `count` must be valid for writing.
tg_status tg_device_list(const char *const **names, size_t *count);

// Opens a device by name: "CPU", "DISK:path", "AUTO" (the first real GPU, or else the CPU), or any
// name from `tg_device_list`. NULL opens the device that `TGRT_DEVICE` names, or else the CPU.
//
// Close the device with `tg_device_close`. If a driver or device is missing, the status is
// `TG_ERROR_UNAVAILABLE` and the message says what to install. Opening a DISK device does not
// touch the file, so a missing file is reported later, by `tg_alloc` or `tg_device_query`.
//
// `name` is NULL or a C string, and `out` must be valid for writing.
tg_status tg_device_open(const char *name, tg_device **out);

// Closes a device without blocking. The handle of its default queue becomes invalid too. Queued
// work that can run still finishes, and commands behind an unsatisfied wait fail with
// `TG_ERROR_CANCELLED`.
//
// The device's other objects stay usable, and must still be freed. Closing NULL succeeds.
tg_status tg_device_close(tg_device *device);

// Describes the device in `info`. Set `info->struct_size` first. For DISK this opens the file, and
// is `TG_ERROR_NOT_FOUND` if the file does not exist.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_device_query(tg_device *device, tg_device_info *info);

// Returns the device's default queue. The device owns the handle: do not free it, and do not use
// it after closing the device.
//
// `out` must be valid for writing.
tg_status tg_device_queue(tg_device *device, tg_queue **out);

// Waits for all the work that has been submitted to the device's queues. The calling thread may
// run some of the queued CPU work itself. If a queue has failed, this returns that queue's error.
//
// On DISK it then flushes everything that was written to storage. If the flush fails, this call
// and every later sync of the device return `TG_ERROR_IO`.
tg_status tg_sync(tg_device *device);

// Like `tg_sync`, but returns `TG_ERROR_TIMEOUT` if the queues have not finished after
// `timeout_ns`. The work continues, and can be waited for again.
tg_status tg_sync_timeout(tg_device *device, uint64_t timeout_ns);

// Removes the name of a `DISK:shm:name` device's shared memory. Until then the memory outlives the
// process. Existing buffers stay valid, in this process and in others.
//
// On Windows, the memory and its name last only while some process holds them. This call releases
// the hold of the process that created the memory.
//
// The status is `TG_ERROR_NOT_FOUND` if the name does not exist, and `TG_ERROR_UNSUPPORTED` on any
// other kind of device.
tg_status tg_device_unlink(tg_device *device);

// Writes the statistics of the device's pool to `info`. Set `info->struct_size` first.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_pool_query(tg_device *device, tg_pool_info *info);

// Returns cached memory to the system, oldest first, until at most `keep_bytes` remain cached.
tg_status tg_pool_trim(tg_device *device, uint64_t keep_bytes);

// Sets how many bytes of freed memory the device may cache, and trims the pool to that limit. A
// limit of 0 turns caching off.
tg_status tg_pool_set_limit(tg_device *device, uint64_t limit_bytes);

// Allocates a buffer of `size` bytes, which may be 0. The contents are unspecified unless
// `TG_MEM_ZERO` is set. Free the buffer with `tg_free`.
//
// If memory is short, the pool is emptied and the allocation is tried again before the call fails
// with `TG_ERROR_OUT_OF_MEMORY`.
//
// On DISK the buffer is the first `size` bytes of the file. The file must exist
// (`TG_ERROR_NOT_FOUND`) and be long enough. With `TG_MEM_WRITE_FILE` the file is created or
// grown, but never shrunk, and its space is reserved at once, so a full disk makes this call fail
// with `TG_ERROR_IO`.
//
// `options` is NULL or valid, and `out` must be valid for writing.
tg_status tg_alloc(tg_device *device,
                   size_t size,
                   const tg_alloc_options *options,
                   tg_buffer **out);

// Makes a buffer that shares `size` bytes of `base`, starting at `offset`.
//
// The view keeps `base`'s memory alive. Free it with `tg_free`.
//
// A range that does not lie inside `base` is `TG_ERROR_INVALID_ARGUMENT`.
//
// `out` must be valid for writing.
tg_status tg_view(tg_buffer *base, size_t offset, size_t size, tg_buffer **out);

// Frees a buffer. Its memory is reused only after every view, graph and queued command that uses
// it has finished with it. Freeing NULL succeeds.
tg_status tg_free(tg_buffer *buffer);

// Describes the buffer in `info`. Set `info->struct_size` first.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_buffer_query(tg_buffer *buffer, tg_buffer_info *info);

// Copies `size` bytes from the host memory at `src` into `dst` at `offset`. The copy runs after
// the work on the default queue of `dst`'s device. The caller may reuse `src` as soon as this
// returns.
//
// If that queue has failed, this returns the queue's error. If the copy itself fails, the error is
// returned and the queue does not fail.
//
// `src` must be readable for `size` bytes.
tg_status tg_write(tg_buffer *dst, size_t offset, const void *src, size_t size);

// Copies `size` bytes from `src` at `offset` to the host memory at `dst`, and waits for them. The
// copy runs after the work on the default queue of `src`'s device.
//
// It fails in the same ways as `tg_write`. Reading past the end of a file that has shrunk is
// `TG_ERROR_IO`.
//
// `dst` must be writable for `size` bytes.
tg_status tg_read(tg_buffer *src, size_t offset, void *dst, size_t size);

// Queues a copy of `size` bytes between two buffers, which may be on different devices. The ranges
// may overlap, as in `memmove`.
//
// A NULL `queue` means the default queue of `dst`'s device. The copy is then also ordered against
// the default queue of `src`'s device. An error during the copy fails the queue.
tg_status tg_copy(tg_queue *queue,
                  tg_buffer *dst,
                  size_t dst_offset,
                  tg_buffer *src,
                  size_t src_offset,
                  size_t size);

// Queues a command that fills `size` bytes of `dst`, starting at `offset`, with a repeated
// pattern. `pattern_size` must be 1, 2, 4, 8 or 16, and `size` a multiple of it. The pattern is
// copied before this returns. A NULL `queue` means the default queue of `dst`'s device.
//
// `pattern` must be readable for `pattern_size` bytes.
tg_status tg_fill(tg_queue *queue,
                  tg_buffer *dst,
                  size_t offset,
                  size_t size,
                  const void *pattern,
                  size_t pattern_size);

// Compiles `source`, or finds it in the cache, and loads the function named `entry`. Free the
// kernel with `tg_kernel_free`.
//
// `TG_ERROR_COMPILE` means that the source has errors, and the message includes the compiler's
// log. `TG_ERROR_UNAVAILABLE` means that no compiler was found, and `TG_ERROR_NOT_FOUND` that the
// source has no such function. `TG_ERROR_UNSUPPORTED` means that the device does not support the
// language or the function's signature.
//
// `source` and `entry` are C strings, `options` is NULL or valid, and `out` is valid for writing.
tg_status tg_compile(tg_device *device,
                     const char *source,
                     const char *entry,
                     const tg_compile_options *options,
                     tg_kernel **out);

// Loads the function named `entry` from `binary`. No compiler is needed. Free the kernel with
// `tg_kernel_free`; the binary may be freed first. Kernels that are loaded from one binary onto
// one device share its static variables.
//
// `TG_ERROR_UNSUPPORTED` means that the code needs a feature that the device lacks, and
// `TG_ERROR_COMPILE` that it uses an undefined symbol. The message names the feature or symbol.
//
// `entry` is a C string, and `out` must be valid for writing.
tg_status tg_kernel_load(tg_device *device,
                         tg_binary *binary,
                         const char *entry,
                         tg_kernel **out);

// Frees a kernel. Launches that are already queued or recorded still run. Freeing NULL succeeds.
tg_status tg_kernel_free(tg_kernel *kernel);

// Returns a new handle to the binary that the kernel was loaded from. Free it with
// `tg_binary_free`.
//
// `out` must be valid for writing.
tg_status tg_kernel_binary(tg_kernel *kernel, tg_binary **out);

// Describes the kernel in `info`. Set `info->struct_size` first.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_kernel_query(tg_kernel *kernel, tg_kernel_info *info);

// Describes parameter `index` of the kernel in `info`. Set `info->struct_size` first.
//
// An `index` that is not below `param_count` is `TG_ERROR_INVALID_ARGUMENT`.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_kernel_param(tg_kernel *kernel, uint32_t index, tg_param_info *info);

// Queues a launch, which runs `kernel` once for each group of `grid`. A NULL `queue` means the
// default queue of the kernel's device. A NULL `grid` means one group of one work-item.
//
// The arguments are copied before this returns, and checked against the kernel's signature. A
// mismatch is `TG_ERROR_INVALID_ARGUMENT`. The call blocks only if the queue has a large backlog.
// A kernel is native code, so one that indexes out of bounds can crash the process.
//
// `grid` is NULL or valid, and `args` is readable for `count` items.
tg_status tg_launch(tg_queue *queue,
                    tg_kernel *kernel,
                    const tg_grid *grid,
                    const tg_arg *args,
                    size_t count);

// Runs part of a CPU launch on the calling thread, and returns when that part is done. This lets
// an application run a kernel from its own thread pool. It runs `group_count` groups starting at
// `first_group`, where groups are numbered with the first axis varying fastest. The kernel uses
// the calling thread's stack and floating-point mode.
//
// With `TG_GRID_ITEMS` or `TG_GRID_ND_RANGE` the range counts work-items. If the grid or the
// kernel gives a group size, each group runs in full in the call whose range contains the group's
// first work-item.
//
// No queue is involved, so sync first if queued work uses the buffers. The arguments are checked
// as in `tg_launch`, and the range must lie inside the grid.
//
// `grid` is NULL or valid, and `args` is readable for `count` items.
tg_status tg_kernel_run(tg_kernel *kernel,
                        const tg_grid *grid,
                        const tg_arg *args,
                        size_t count,
                        uint64_t first_group,
                        uint64_t group_count);

// Compiles `count` sources in parallel, using the cache. Each source is a separate translation
// unit.
//
// Pass either an open `device`, or a `target` such as "x86-64-v3", "x86-64-v3-windows",
// "aarch64-macos", "sm_90" or "gfx1100". The target need not match this machine. If both are NULL,
// the target is this machine's CPU.
//
// `out` receives one binary per source; free each with `tg_binary_free`. Compiling fails in the
// same ways as `tg_compile`. If any source fails, no binaries are returned, and the message names
// that source.
//
// `target` is NULL or a C string, `sources` holds `count` C strings, `options` is NULL or valid,
// and `out` has room for `count` handles.
tg_status tg_binary_compile(tg_device *device,
                            const char *target,
                            const char *const *sources,
                            size_t count,
                            const tg_compile_options *options,
                            tg_binary **out);

// Sets the calling thread's cancel check, or removes it if `check` is NULL. An application that
// handles Ctrl-C can use this to stop a compile.
//
// While a call on this thread waits for a compiler, `check(user)` is called on this thread about
// every 20 ms. If it returns nonzero, the call kills its compilers and fails with
// `TG_ERROR_CANCELLED`. A cache hit does not call the check. An OpenCL driver's compiler runs
// inside the driver, and cannot be cancelled.
//
// `check` must be safe to call with `user` until it is replaced or the thread ends.
tg_status tg_compile_set_cancel_check(tg_cancel_check check, void *user);

// Creates a binary from the bytes that `tg_binary_query` returned, or from a relocatable ELF
// object, cubin or AMD code object built by any tool. The bytes are copied, and no compiler is
// needed. Free the binary with `tg_binary_free`.
//
// Truncated or damaged bytes are `TG_ERROR_INVALID_ARGUMENT`, and a newer format version is
// `TG_ERROR_UNSUPPORTED`. A binary is native code, so load only binaries that you would trust as a
// shared library.
//
// `bytes` must be readable for `size` bytes, and `out` valid for writing.
tg_status tg_binary_load(const void *bytes, size_t size, tg_binary **out);

// Describes the binary in `info`. Set `info->struct_size` first.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_binary_query(tg_binary *binary, tg_binary_info *info);

// Returns the binary's disassembly. The text is valid until the binary is freed. This runs
// `llvm-objdump` or `objdump`, and is `TG_ERROR_UNAVAILABLE` if neither supports the architecture.
//
// `out` must be valid for writing.
tg_status tg_binary_disassemble(tg_binary *binary, const char **out);

// Frees a binary. Kernels that were loaded from it stay valid. Freeing NULL succeeds.
tg_status tg_binary_free(tg_binary *binary);

// Creates a queue that runs independently of the device's other queues. Free it with
// `tg_queue_free`.
//
// `out` must be valid for writing.
tg_status tg_queue_create(tg_device *device, tg_queue **out);

// Frees a queue without blocking. Its commands still run, and `tg_sync` waits for them. If the
// queue fails and no call has returned the error yet, the next `tg_sync` returns it.
//
// Freeing a recorder discards the recording. A device's default queue cannot be freed. Freeing
// NULL succeeds.
tg_status tg_queue_free(tg_queue *queue);

// Waits for the commands that have been submitted to the queue so far. The calling thread may run
// some of the queued CPU work itself. If the queue has failed, this returns the queue's error.
tg_status tg_queue_sync(tg_queue *queue);

// Like `tg_queue_sync`, but returns `TG_ERROR_TIMEOUT` if the queue has not finished after
// `timeout_ns`.
tg_status tg_queue_sync_timeout(tg_queue *queue, uint64_t timeout_ns);

// Clears a queue's failure, after waiting for the queue to skip its remaining commands. Waits for
// signal values that the queue would have set stop returning its error, and block again. This does
// nothing to a queue that has not failed.
//
// `TG_ERROR_DEVICE_FAULT` cannot be cleared, and this call returns it.
tg_status tg_queue_reset(tg_queue *queue);

// Limits how many host threads one launch, copy or fill of the queue may use, including those in a
// graph replay. 0, the default, leaves only the limit of `TGRT_THREADS`, which always applies.
//
// This call is not queued, and does not block. The limit applies to commands that start after the
// call, even if they were submitted before it. It has no effect on kernels that do not run on
// libtgrt's threads, such as a GPU's. A recorder refuses it.
tg_status tg_queue_set_threads(tg_queue *queue, uint32_t threads);

// Queues a command that raises `signal` to `value`. If the queue fails before that command runs,
// waits for that value return the queue's error.
tg_status tg_queue_signal(tg_queue *queue, tg_signal *signal, uint64_t value);

// Makes the queue's later commands wait until `signal` is at least `value`. The signal may be set
// before or after this call. The wait blocks no thread and no other queue.
//
// Up to 1,048,576 commands can be queued behind an unsatisfied wait. Further commands are refused
// with `TG_ERROR_OUT_OF_MEMORY`.
tg_status tg_queue_wait(tg_queue *queue, tg_signal *signal, uint64_t value);

// Queues a call of `callback(user, status)`, which may run on any thread. Later commands wait for
// it to return. If this call succeeds, `callback` is called exactly once.
//
// A callback may submit commands, set signals, poll and free objects. Calls that could block fail
// with `TG_ERROR_INVALID_ARGUMENT` inside a callback.
//
// `callback` must be safe to call with `user` on another thread, and must not unwind.
tg_status tg_queue_callback(tg_queue *queue, tg_callback callback, void *user);

// Creates a signal whose value is 0. Free it with `tg_signal_free`.
//
// `out` must be valid for writing.
tg_status tg_signal_create(tg_signal **out);

// Raises the signal to `value`. This does nothing if the signal is already higher.
tg_status tg_signal_set(tg_signal *signal, uint64_t value);

// Returns the signal's current value.
//
// `out` must be valid for writing.
tg_status tg_signal_value(tg_signal *signal, uint64_t *out);

// Waits until the signal is at least `value`, and returns `TG_ERROR_TIMEOUT` if that has not
// happened after `timeout_ns`. If the queue that would have set the value has failed, this returns
// that queue's error.
tg_status tg_signal_wait(tg_signal *signal, uint64_t value, uint64_t timeout_ns);

// Frees a signal. Commands that are already queued still set it and wait for it, but a wait for a
// value that no queued command sets fails with `TG_ERROR_CANCELLED`. Freeing NULL succeeds.
tg_status tg_signal_free(tg_signal *signal);

// Queues a command that records a timestamp. Timestamps before and after a launch measure its time
// on the device. Free the timestamp with `tg_timestamp_free`.
//
// `out` must be valid for writing.
tg_status tg_queue_timestamp(tg_queue *queue, tg_timestamp **out);

// Waits for two timestamps of the same device, and returns the nanoseconds from `start` to `end`.
// The result is negative if `end` came first. The wait fails in the same ways as `tg_signal_wait`.
//
// `out_ns` must be valid for writing.
tg_status tg_timestamp_elapsed(tg_timestamp *start,
                               tg_timestamp *end,
                               uint64_t timeout_ns,
                               int64_t *out_ns);

// Like `tg_timestamp_elapsed`, but returns the number of instructions that the device's kernels
// ran between the timestamps. The count is the same on every run. Only DSP:SIM counts
// instructions; other devices return `TG_ERROR_UNSUPPORTED`.
//
// `out_count` must be valid for writing.
tg_status tg_timestamp_instructions(tg_timestamp *start,
                                    tg_timestamp *end,
                                    uint64_t timeout_ns,
                                    int64_t *out_count);

// Frees a timestamp, whether or not the queue has reached it. Freeing NULL succeeds.
tg_status tg_timestamp_free(tg_timestamp *timestamp);

// Creates a recorder: a queue that records launches, copies and fills, and refuses every other
// command. Finish the recording with `tg_graph_end`, or discard it with `tg_queue_free`.
//
// A graph can have parameters, numbered from 0, whose values are given at each replay. Refer to a
// scalar parameter with `tg_arg_param(index)`, in a launch or in an expression. Declare a buffer
// parameter with `tg_graph_buffer`.
//
// `recorder` must be valid for writing.
tg_status tg_graph_begin(tg_device *device, tg_queue **recorder);

// Declares parameter `index` as a buffer of at least `size` bytes, and returns a placeholder for
// it. Use the placeholder in launches, views, copies and fills on this recorder. Free it with
// `tg_free` at any time.
//
// `out` must be valid for writing.
tg_status tg_graph_buffer(tg_queue *recorder,
                          uint32_t index,
                          size_t size,
                          tg_buffer **out);

// Limits the integer parameter or expression `index` to the range from `min` to `max`, inclusive.
// A replay with a value outside that range is refused.
tg_status tg_graph_range(tg_queue *recorder, uint32_t index, int64_t min, int64_t max);

// Defines the integer expression `a op b`, which is evaluated at each replay. Each operand is an
// I32, I64 or PARAM argument.
//
// `out_index` receives an index that can be used like a parameter's: in `tg_arg_param`, in a grid
// with a `TG_GRID_PARAM_` flag, and in `tg_graph_range`. A replay does not pass a value for it.
//
// `out_index` must be valid for writing.
tg_status tg_graph_expr(tg_queue *recorder,
                        uint32_t op,
                        tg_arg a,
                        tg_arg b,
                        uint32_t *out_index);

// Finishes a recording and returns the graph. The recorder's handle becomes invalid. The graph
// keeps its kernels and buffers alive. Free it with `tg_graph_free`.
//
// `out` must be valid for writing.
tg_status tg_graph_end(tg_queue *recorder, tg_graph **out);

// Queues a replay of the graph. A NULL `queue` means the default queue of the graph's device.
//
// `params` needs a value for every index up to the highest that the graph uses. The values are
// copied, so replays with different parameters can be in flight together. An integer must have the
// width of the kernel parameters that it is passed to; if it is passed to none, it may be an I32
// or an I64.
//
// A parameter of the wrong kind, a value out of range, a buffer that is too small, or a division
// by zero is `TG_ERROR_INVALID_ARGUMENT`.
//
// `params` must be readable for `count` items.
tg_status tg_graph_launch(tg_queue *queue,
                          tg_graph *graph,
                          const tg_arg *params,
                          size_t count);

// Frees a graph. Replays that are already queued still run. Freeing NULL succeeds.
tg_status tg_graph_free(tg_graph *graph);

// Performs `count` copies and waits for them. This is the fastest way to read many ranges of
// files, because their reads are pipelined together.
//
// The load starts after the work on the default queues of the buffers' devices. Overlapping copies
// give the same result as running them in order. An error, such as `TG_ERROR_IO`, leaves the
// destinations partly written, and does not fail any queue.
//
// `items` must be readable for `count` items, and `options` is NULL or valid.
tg_status tg_load(const tg_load_item *items,
                  size_t count,
                  const tg_load_options *options);

// Reads the headers of a safetensors model, and checks that each tensor lies inside its file.
// `path` is a safetensors file, the index file of a sharded model, or a folder that contains
// either. Free the result with `tg_tensors_free`.
//
// A missing file is `TG_ERROR_NOT_FOUND`. A file that is truncated or in another format is
// `TG_ERROR_INVALID_ARGUMENT`, and the message says what was found.
//
// `path` is a C string, and `out` must be valid for writing.
tg_status tg_tensors_open(const char *path, tg_tensors **out);

// Opens a model as `tg_tensors_open` does, and copies all of its tensors to `device` with one
// `tg_load`. Free the result with `tg_tensors_free`.
//
// Each tensor is aligned to 256 bytes and to the device's alignment. The tensors share as few
// allocations as the device allows. An allocation returns to the system once the result and every
// view into that allocation have been freed. A load that fails or is cancelled leaves nothing
// allocated.
//
// `path` is a C string, `options` is NULL or valid, and `out` must be valid for writing.
tg_status tg_tensors_load(tg_device *device,
                          const char *path,
                          const tg_load_options *options,
                          tg_tensors **out);

// Summarises the model in `info`. Set `info->struct_size` first.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_tensors_query(tg_tensors *tensors, tg_tensors_info *info);

// Returns the index of the tensor called `name`. An unknown name is `TG_ERROR_NOT_FOUND`.
//
// `name` is a C string, and `out_index` must be valid for writing.
tg_status tg_tensors_find(tg_tensors *tensors, const char *name, size_t *out_index);

// Describes tensor `index` in `info`. Set `info->struct_size` first.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_tensors_describe(tg_tensors *tensors,
                              size_t index,
                              tg_tensor_info *info);

// Writes metadata entry `index` to `info`. Set `info->struct_size` first.
//
// The index file's `metadata` comes first, followed by each shard's `__metadata__`. Identical
// entries are listed once. A key that has different values is listed once for each value.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_tensors_metadata(tg_tensors *tensors,
                              size_t index,
                              tg_metadata_info *info);

// Returns a buffer that views the bytes of tensor `index`. After `tg_tensors_open` it is a
// read-only view of the file, and after `tg_tensors_load` a view of device memory. Free it with
// `tg_free`; it may outlive `tensors`.
//
// `out` must be valid for writing.
tg_status tg_tensors_view(tg_tensors *tensors, size_t index, tg_buffer **out);

// Frees the tensors. Views from `tg_tensors_view` stay valid. Freeing NULL succeeds.
tg_status tg_tensors_free(tg_tensors *tensors);

// Verifies a bundle file, and copies its kernels and weights to `device`. The file may be changed
// or deleted afterwards, unless `TG_BUNDLE_MAP_WEIGHTS` is set. A compiler is used only if no
// stored binary suits the device and the bundle includes its source. Free the bundle with
// `tg_bundle_free`.
//
// A truncated or damaged file is `TG_ERROR_INVALID_ARGUMENT`. A newer format version, or code that
// needs CPU features that this machine lacks, is `TG_ERROR_UNSUPPORTED`.
//
// `path` is a C string, `options` is NULL or valid, and `out` must be valid for writing.
tg_status tg_bundle_load(tg_device *device,
                         const char *path,
                         const tg_bundle_options *options,
                         tg_bundle **out);

// Reads only a bundle's header, which needs no device. The result can be queried, but cannot be
// instantiated. Free it with `tg_bundle_free`. A bad header fails as it does in `tg_bundle_load`.
//
// `path` is a C string, and `out` must be valid for writing.
tg_status tg_bundle_open(const char *path, tg_bundle **out);

// Summarises the bundle in `info`. Set `info->struct_size` first.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_bundle_query(tg_bundle *bundle, tg_bundle_info *info);

// Describes tensor `index` in `info`. Set `info->struct_size` first.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_bundle_describe(tg_bundle *bundle,
                             size_t index,
                             tg_bundle_tensor_info *info);

// Frees a bundle. Its instances stay valid. Freeing NULL succeeds.
tg_status tg_bundle_free(tg_bundle *bundle);

// Writes a bundle file, for use by exporters. `manifest` is the JSON that
// docs/reference/formats.md describes. It refers by index to `blobs`, which may be on any device,
// and which the caller still owns afterwards.
//
// An existing file at `path` is replaced atomically and keeps its permissions. A symbolic link is
// followed. After a failure, `path` holds either the complete old file or the complete new one. An
// inconsistent manifest is `TG_ERROR_INVALID_ARGUMENT`, and a full disk is `TG_ERROR_IO`.
//
// `path` and `manifest` are C strings, and `blobs` is readable for `count` handles.
tg_status tg_bundle_write(const char *path,
                          const char *manifest,
                          tg_buffer *const *blobs,
                          size_t count);

// Creates an instance of a bundle from `tg_bundle_load`, with its state set to the initial values.
// Free it with `tg_instance_free`. It allocates on the device, and so can fail with
// `TG_ERROR_OUT_OF_MEMORY`.
//
// `out` must be valid for writing.
tg_status tg_instance_create(tg_bundle *bundle, tg_instance **out);

// Binds a value to `name` for later runs of `function`. An input or output takes a BUFFER that is
// on the instance's device and is at least the tensor's size. The instance keeps that buffer
// alive. A variable takes an I32 or I64 within its range.
//
// A dynamic tensor's buffer need only hold the shape that the tensor has in a run. Each run checks
// that, and is refused if the buffer is too small.
//
// The buffer's element type is not checked. `tg_bundle_describe` gives the type that is expected.
//
// `function` is NULL or a C string, and `name` is a C string.
tg_status tg_instance_bind(tg_instance *instance,
                           const char *function,
                           const char *name,
                           tg_arg value);

// Returns the buffer of the input, output, state or weight called `name`. For an input or output
// with nothing bound, this allocates a zeroed buffer for its largest shape and binds it. A
// weight's buffer is read-only, because all instances share it. Free the returned handle with
// `tg_free`.
//
// `function` is NULL or a C string, `name` is a C string, and `out` must be valid for writing.
tg_status tg_instance_buffer(tg_instance *instance,
                             const char *function,
                             const char *name,
                             tg_buffer **out);

// Queues a run of `function` with the current bindings. A NULL `queue` means the device's default
// queue. The call is refused if an input or variable is unbound. An unbound output gets a new
// buffer.
//
// An input may overlap an output or state, in which case the input is copied first. An output must
// not overlap another output or state.
//
// `function` is NULL or a C string.
tg_status tg_instance_run(tg_queue *queue,
                          tg_instance *instance,
                          const char *function);

// Like `tg_instance_run`, but `bindings` override the instance's bindings for this run only.
// Threads that share an instance should use this with their own buffers, because another thread
// could rebind a name between `tg_instance_bind` and `tg_instance_run`.
//
// `function` is NULL or a C string, `bindings` is readable for `count` items, and each name is a
// C string.
tg_status tg_instance_run_with(tg_queue *queue,
                               tg_instance *instance,
                               const char *function,
                               const tg_binding *bindings,
                               size_t count);

// Computes the shape that the input or output `name` has in a run. As in `tg_instance_run_with`,
// `bindings` override the instance's bindings. This writes the number of axes to `rank`, and the
// lengths of the first `capacity` of them to `shape`.
//
// It is `TG_ERROR_INVALID_ARGUMENT` if the shape depends on a variable that has no value, or if a
// length would be negative or above its maximum.
//
// `function`, `bindings` and `count` are as for `tg_instance_run_with`, and `name` is a C string.
// `shape` must be valid for writing `capacity` items, and `rank` must be valid for writing.
tg_status tg_instance_shape(tg_instance *instance,
                            const char *function,
                            const char *name,
                            const tg_binding *bindings,
                            size_t count,
                            uint64_t *shape,
                            size_t capacity,
                            size_t *rank);

// Queues commands that restore all of the instance's state to its initial values. Bindings are
// kept. A NULL `queue` means the device's default queue.
tg_status tg_instance_reset(tg_queue *queue, tg_instance *instance);

// Frees an instance. Its queued runs still finish, and handles from `tg_instance_buffer` stay
// valid. Freeing NULL succeeds.
tg_status tg_instance_free(tg_instance *instance);

// Creates an image. The result is a buffer that appears to hold the rows with no padding. It can
// be written, read, copied and filled in whole pixels, and the entire image can be passed to a
// kernel's image parameter.
//
// Free it with `tg_free`. It keeps `options->buffer` alive. `TG_ERROR_UNSUPPORTED` means that the
// device has no images, none of this format, or none of this type over a buffer.
//
// `options` must be valid, and `out` valid for writing.
tg_status tg_image_create(tg_device *device,
                          const tg_image_options *options,
                          tg_buffer **out);

// Creates a buffer of `device` that uses `size` bytes of the application's memory, without
// copying. Free the buffer with `tg_free`. libtgrt never frees the memory itself;
// `options->release` tells the application when it may free the memory. If this call fails,
// `release` is not called.
//
// The memory must stay valid until it is released. `options` is NULL or valid, and `out` must be
// valid for writing.
tg_status tg_wrap(tg_device *device,
                  void *memory,
                  size_t size,
                  const tg_wrap_options *options,
                  tg_buffer **out);

// Creates a buffer of `device` that shares the memory of `source`, without copying. `source` is a
// DISK buffer or a host-visible buffer of another device; any other buffer is
// `TG_ERROR_UNSUPPORTED`. The result keeps that memory alive. Free it with `tg_free`. Work on the
// two devices is ordered only by signals and syncs.
//
// Writes reach a file only if `source` was allocated with `TG_MEM_WRITE_FILE`. Otherwise they go
// to private copies of the file's pages. If the file shrinks, a transfer of the missing part is
// `TG_ERROR_IO`, and a kernel that touches that part gets `SIGBUS`.
//
// `options` is NULL or valid, and `out` must be valid for writing.
tg_status tg_map(tg_device *device,
                 tg_buffer *source,
                 const tg_map_options *options,
                 tg_buffer **out);

// Creates a buffer of `device` that uses the memory of a DLPack 1.x tensor, without copying. The
// tensor must be in host memory, or on the same CUDA or HIP device.
//
// On success the buffer owns the tensor, and calls its deleter after the last use. Free the buffer
// with `tg_free`. On failure the caller still owns the tensor. A tensor that is not contiguous and
// row-major is `TG_ERROR_UNSUPPORTED`. A read-only tensor gives a read-only buffer. Elements
// narrower than a byte are packed, unless the tensor's flags say that they are padded.
//
// `tensor` is a valid DLPack tensor, and `out` must be valid for writing.
tg_status tg_dlpack_import(tg_device *device,
                           struct DLManagedTensorVersioned *tensor,
                           tg_buffer **out);

// Creates a dense DLPack tensor that uses the start of `buffer`, without copying. The buffer must
// be host-visible, or on a CUDA or HIP device. `dtype` is a `TG_DTYPE_` value. Sync before the
// consumer reads the tensor. A `TG_DTYPE_F4` tensor whose last axis is even is exported as PyTorch
// expects: with two lanes, and that axis halved.
//
// The tensor keeps the memory alive until its deleter is called, which the caller or the consumer
// must do exactly once. The buffer's handle may be freed at any time. Memory of a CUDA or HIP
// device, including pinned memory, is not reused until all the work that was queued on any stream
// before the deleter's call has finished.
//
// `shape` must be readable for `rank` items, and `out` valid for writing.
tg_status tg_dlpack_export(tg_buffer *buffer,
                           uint32_t dtype,
                           const uint64_t *shape,
                           size_t rank,
                           struct DLManagedTensorVersioned **out);

// Opens a device of `kind` on a driver context that the application created, so that the
// application and libtgrt can share queues and buffers. For "CL" the handles are a `cl_context`
// and one of its `cl_device_id`s. CUDA and HIP do not need this call, because libtgrt uses the
// primary context, which the application already shares.
//
// libtgrt retains both handles, so the application may release its references. Close the device
// with `tg_device_close`.
//
// `kind` is a C string, the handles are live objects of its driver, and `out` must be valid for
// writing.
tg_status tg_device_adopt(const char *kind,
                          uint64_t native_context,
                          uint64_t native_device,
                          tg_device **out);

// Creates a queue of `device` that submits to the application's driver queue. For CL, `native` is
// an in-order `cl_command_queue` of the device's context, which libtgrt retains. For CUDA and HIP
// it is a stream, or 0 for the default stream; libtgrt never destroys the stream, which must
// outlive the queue's work. Free the result with `tg_queue_free`.
//
// A command normally reaches the driver before the call that submits it returns, so it is ordered
// with the application's own commands. The exception is a command that is queued behind work on
// the host: an unsatisfied wait, a callback, a copy that the driver cannot do, or tracing.
//
// `native` is a live queue of the driver, and `out` must be valid for writing.
tg_status tg_queue_adopt(tg_device *device, uint64_t native, tg_queue **out);

// Creates a buffer of `device` from the first `size` bytes of the application's driver buffer. For
// CL, `native` is a `cl_mem` of the device's context, which libtgrt retains. For CUDA and HIP it
// is a device pointer, which libtgrt never frees. Memory of another context or device is refused.
// Free the result with `tg_free`.
//
// `native` is a live buffer of the driver, `options` is NULL or valid, and `out` must be valid for
// writing.
tg_status tg_buffer_adopt(tg_device *device,
                          uint64_t native,
                          size_t size,
                          const tg_wrap_options *options,
                          tg_buffer **out);

// Describes the queue in `info`. Set `info->struct_size` first.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_queue_query(tg_queue *queue, tg_queue_info *info);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TGRT_H */

#ifndef TGRT_INLINE_H
#define TGRT_INLINE_H

// An argument of any kind, with every other field zero.
static inline tg_arg tg_arg_of(uint32_t kind, int64_t i) {
    tg_arg arg;
    arg.kind = kind;
    arg.size = 0;
    arg.value.i = i;
    arg.offset = 0;
    return arg;
}

// A buffer. The kernel's pointer starts `offset` bytes into it.
static inline tg_arg tg_arg_buffer_at(tg_buffer *buffer, uint64_t offset) {
    tg_arg arg = tg_arg_of(TG_ARG_BUFFER, 0);
    arg.value.buffer = buffer;
    arg.offset = offset;
    return arg;
}

// A buffer, or NULL for a null pointer.
static inline tg_arg tg_arg_buffer(tg_buffer *buffer) { return tg_arg_buffer_at(buffer, 0); }

// A 32-bit integer. For an unsigned parameter, cast the value.
static inline tg_arg tg_arg_i32(int32_t value) { return tg_arg_of(TG_ARG_I32, value); }

// A 64-bit integer. For an unsigned parameter, cast the value.
static inline tg_arg tg_arg_i64(int64_t value) { return tg_arg_of(TG_ARG_I64, value); }

// A double.
static inline tg_arg tg_arg_f64(double value) {
    tg_arg arg = tg_arg_of(TG_ARG_F64, 0);
    arg.value.f = value;
    return arg;
}

// A float.
static inline tg_arg tg_arg_f32(float value) {
    tg_arg arg = tg_arg_f64(value);
    arg.kind = TG_ARG_F32;
    return arg;
}

// A scalar or struct of any type, as `size` bytes. The launch call copies them.
static inline tg_arg tg_arg_bytes(const void *bytes, uint32_t size) {
    tg_arg arg = tg_arg_of(TG_ARG_BYTES, 0);
    arg.value.bytes = bytes;
    arg.size = size;
    return arg;
}

// `size` bytes of local memory for each group.
static inline tg_arg tg_arg_local(uint32_t size) {
    tg_arg arg = tg_arg_of(TG_ARG_LOCAL, 0);
    arg.size = size;
    return arg;
}

// The group's index along axis 0, 1 or 2.
static inline tg_arg tg_arg_group_id(uint32_t axis) { return tg_arg_of(TG_ARG_GROUP_ID, axis); }

// On a recorder: the scalar parameter or expression with this index.
static inline tg_arg tg_arg_param(uint32_t index) { return tg_arg_of(TG_ARG_PARAM, index); }

// A grid of three axes: the group counts, then the local sizes.
static inline tg_grid tg_grid_3d(uint32_t groups_x, uint32_t groups_y, uint32_t groups_z,
                                 uint32_t local_x, uint32_t local_y, uint32_t local_z) {
    tg_grid grid = {sizeof(tg_grid),
                    0,
                    3,
                    0,
                    {groups_x, groups_y, groups_z},
                    {local_x, local_y, local_z},
                    {0, 0, 0}};
    return grid;
}

// A grid of two axes: the group counts, then the local sizes.
static inline tg_grid tg_grid_2d(uint32_t groups_x, uint32_t groups_y, uint32_t local_x,
                                 uint32_t local_y) {
    tg_grid grid = tg_grid_3d(groups_x, groups_y, 1, local_x, local_y, 1);
    grid.rank = 2;
    return grid;
}

// A grid of `groups` groups, each of `local` work-items.
static inline tg_grid tg_grid_1d(uint32_t groups, uint32_t local) {
    tg_grid grid = tg_grid_3d(groups, 1, 1, local, 1, 1);
    grid.rank = 1;
    return grid;
}

#endif  /* TGRT_INLINE_H */
