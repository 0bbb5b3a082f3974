// libtgrt: compile and run kernels on any device.
//
// Five calls do the job: tg_device_open, tg_alloc, tg_compile, tg_launch and tg_sync.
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

// The version of this header, as `tg_abi_version` gives the library's.
#define TG_ABI_VERSION ((1 << 16) | 1)

// The timeout that waits for ever. A timeout of 0 polls.
#define TG_FOREVER UINT64_MAX

// The host can address every buffer of the device.
#define TG_DEVICE_HOST_VISIBLE 1

// The device is a GPU.
#define TG_DEVICE_GPU 2

// The device is a simulator, so its timings say nothing of hardware.
#define TG_DEVICE_SIMULATED 4

// Fill the buffer with zeros. Refused for DISK.
#define TG_MEM_ZERO 1

// Make it pinned and visible to the host.
#define TG_MEM_HOST 2

// Take it from the system and give it back there, past the pool.
#define TG_MEM_UNPOOLED 4

// For DISK: make it writable, and create or grow the file as needed.
#define TG_MEM_WRITE_FILE 8

// Writes to the buffer are refused, as are kernel parameters that are not pointers to const.
#define TG_BUFFER_READ_ONLY 1

// Whichever language is the device's own.
#define TG_LANG_NATIVE 0
#define TG_LANG_C 1
#define TG_LANG_LLVM_IR 2
#define TG_LANG_CUDA 3
#define TG_LANG_PTX 4
#define TG_LANG_HIP 5
#define TG_LANG_OPENCL 6

// The code records no signature, as in assembly, so arguments are passed as given.
#define TG_KERNEL_UNCHECKED 1

// The parameter is a signed integer.
#define TG_PARAM_SIGNED 1

// The parameter is an unsigned integer or a bool.
#define TG_PARAM_UNSIGNED 2

// The parameter is a floating-point number of any width.
#define TG_PARAM_FLOAT 4

// The parameter is a pointer to const, or a read-only image.
#define TG_PARAM_READ_ONLY 8

// The parameter takes a buffer that `tg_image_create` made.
#define TG_PARAM_IMAGE 16

// For OpenCL C: `groups` counts work-items, `local` is ignored, and the runtime picks the grouping.
#define TG_GRID_ITEMS 1

// On a recorder: `groups[0]` is not a count, but the index of a parameter or expression.
#define TG_GRID_PARAM_GROUPS_X 256
#define TG_GRID_PARAM_GROUPS_Y 512
#define TG_GRID_PARAM_GROUPS_Z 1024

// On a recorder: `local[0]` is not a size, but the index of a parameter or expression.
#define TG_GRID_PARAM_LOCAL_X 2048
#define TG_GRID_PARAM_LOCAL_Y 4096
#define TG_GRID_PARAM_LOCAL_Z 8192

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

// Any scalar, vector or struct of `size` bytes, such as a bool, short or half, at `value.bytes`.
#define TG_ARG_BYTES 6

// `size` bytes of a group's local memory.
#define TG_ARG_LOCAL 7

// The group's index along the axis in `value.i`, as the parameter's integer type.
#define TG_ARG_GROUP_ID 8

// On a recorder: the scalar parameter or expression whose index is in `value.i`.
#define TG_ARG_PARAM 9

// `a + b`. Expressions work on 64-bit signed integers, and overflow refuses the replay.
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

// `tg_metadata_info` flag: the value is not a string, and is given as its JSON text.
#define TG_METADATA_JSON 1

// Skip the weights' checksums.
#define TG_BUNDLE_TRUST_WEIGHTS 1

// On CPU and LLVM, map the weights as `tg_map` does, so that processes share them. The file must
// then be replaced only by renaming. With both flags, no weight is read until a kernel reads it.
#define TG_BUNDLE_MAP_WEIGHTS 2

// One function reads it.
#define TG_ROLE_INPUT 1

// One function writes it.
#define TG_ROLE_OUTPUT 2

// An integer that one function takes, within a range.
#define TG_ROLE_VARIABLE 3

// It lasts from run to run. Each instance has its own.
#define TG_ROLE_STATE 4

// It never changes, and all instances share it.
#define TG_ROLE_WEIGHT 5

// Room for what a run needs along the way. Each instance has its own.
#define TG_ROLE_ARENA 6

// Read all of the mapping in now, so that no kernel waits for a page.
#define TG_MAP_PREFAULT 1

// Do that, and keep it in memory. Past `RLIMIT_MEMLOCK` it is `TG_ERROR_OUT_OF_MEMORY`.
#define TG_MAP_LOCK 2

// DLPack's own struct, which `dlpack.h` completes.
struct DLManagedTensorVersioned;

// Compiled kernels, which belong to no device.
typedef struct tg_binary tg_binary;

// Bytes on a device.
typedef struct tg_buffer tg_buffer;

// An exported model: its kernels, functions and weights. It holds native code, so trust it as you
// would a shared library.
typedef struct tg_bundle tg_bundle;

// An open device. Each open is independent, with its own queues, buffers and errors.
typedef struct tg_device tg_device;

// Launches, copies and fills that were checked once, and can be replayed in one call.
typedef struct tg_graph tg_graph;

// A bundle that can run: it shares the weights, and has its own state, arenas and bindings. Its
// runs and resets happen one at a time, in the order of the calls, whichever queues they are on.
// Where a call takes a `function`, NULL means the bundle's only one, and a name that it lacks is
// `TG_ERROR_NOT_FOUND`.
typedef struct tg_instance tg_instance;

// A function that can be launched on one device.
typedef struct tg_kernel tg_kernel;

// Runs commands in order, or records them as a graph. Other queues are ordered only by signals.
//
// Once a command has failed the rest are skipped, and submits, syncs, reads and writes return
// that error until `tg_queue_reset`. A refused call changes nothing and does not fail the queue.
typedef struct tg_queue tg_queue;

// A 64-bit counter from 0 that never decreases, usable by the host and by any queue of any device.
typedef struct tg_signal tg_signal;

// Named tensors, numbered in the order of their shards' names and then of their bytes.
typedef struct tg_tensors tg_tensors;

// The moment at which a queue finished the commands before it.
typedef struct tg_timestamp tg_timestamp;

// `TG_OK`, or why a call failed; `tg_last_error` has the details. Any other value is a failure too.
typedef int32_t tg_status;

// What a device is and can do. The strings last until it is closed.
typedef struct tg_device_info {
    uint32_t struct_size;
    // `TG_DEVICE_` flags.
    uint32_t flags;
    // The name that opens it, such as "CPU" or "DISK:weights.bin".
    const char *name;
    // The kind alone, such as "CPU".
    const char *kind;
    // What its maker calls it.
    const char *description;
    // The target that its kernels are compiled for; empty if it runs none.
    const char *architecture;
    // Its memory in bytes. For DISK, the size of the file.
    uint64_t memory_size;
    // The largest buffer, in bytes.
    uint64_t max_buffer_size;
    // The alignment of every new buffer, in bytes. Where buffers are not addresses (CL), a kernel
    // takes a view or an offset only at a multiple of it.
    uint64_t alignment;
    // Bit `1 << TG_LANG_x` is set for each language that it compiles.
    uint32_t languages;
    // The language that `TG_LANG_NATIVE` means here; 0 if it runs no kernels.
    uint32_t native_language;
    // How many groups can run at once.
    uint32_t compute_units;
    // The most arguments of a kernel.
    uint32_t max_arguments;
    // The most groups along each axis.
    uint32_t max_groups[3];
    // The most work-items in a group.
    uint32_t max_local_size;
    // The most shared memory for a group, in bytes.
    uint64_t max_shared_bytes;
    // The driver's own context, borrowed: a `cl_context` or a `CUcontext`. HIP has none, and gives
    // the device's number here too. Else 0.
    uint64_t native_context;
    // The driver's own device: a `cl_device_id`, a `CUdevice` or HIP's device number. Else 0.
    uint64_t native_device;
    // The largest width and height of an image; zeros if the device has no images.
    uint32_t max_image_size[2];
    // The multiple of pixels that a row of an image over a buffer must be; 0 if there are none.
    uint64_t image_pitch_alignment;
} tg_device_info;

// What a device's caching allocator holds and has done. Sizes are rounded up to their class.
typedef struct tg_pool_info {
    uint32_t struct_size;
    // Bytes in buffers that are alive, or that queued work still uses.
    uint64_t used_bytes;
    // The most that `used_bytes` has been.
    uint64_t peak_bytes;
    // Bytes that are free and kept for reuse.
    uint64_t cached_bytes;
    // The most that `cached_bytes` may be.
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

// Where a buffer's bytes are. Sync before touching bytes that queued work uses.
typedef struct tg_buffer_info {
    uint32_t struct_size;
    // `TG_BUFFER_` flags.
    uint32_t flags;
    // Its size in bytes.
    uint64_t size;
    // Where the host sees the bytes; NULL if it does not.
    void *host_pointer;
    // Where the device's kernels see them; 0 if its buffers are not addresses.
    uint64_t device_address;
    // The system's or driver's own handle, borrowed: a `cl_mem`, a GPU allocation's address, or
    // a file descriptor. Else 0.
    uint64_t native;
    // Where this buffer starts in the allocation that it is a view of.
    uint64_t offset;
} tg_buffer_info;

// Options of `tg_compile` and `tg_binary_compile`.
typedef struct tg_compile_options {
    uint32_t struct_size;
    // A `TG_LANG_` value.
    uint32_t language;
    // Further arguments for the compiler, one word each. No shell sees them.
    const char *const *flags;
    size_t flag_count;
    // The alignment that the source assumes of every buffer, checked at launch; 0 for none.
    uint64_t buffer_alignment;
} tg_compile_options;

// What a kernel is. The name lasts until it is freed.
typedef struct tg_kernel_info {
    uint32_t struct_size;
    // `TG_KERNEL_` flags.
    uint32_t flags;
    const char *name;
    // How many parameters `tg_kernel_param` can describe.
    uint32_t param_count;
    // The most work-items in one of its groups.
    uint32_t max_local_size;
    // The backend's own handle, borrowed: a CPU function's address, or the driver's object.
    uint64_t native;
} tg_kernel_info;

// One parameter of a kernel. The strings last until the kernel is freed, and may be empty.
typedef struct tg_param_info {
    uint32_t struct_size;
    // `TG_PARAM_` flags.
    uint32_t flags;
    const char *name;
    // Its type as the source spells it.
    const char *type_name;
    // The `TG_ARG_` kind that fits it. Where the code records only a size, as PTX may, this is
    // BYTES, and a buffer or any scalar of that size fits too, unless `dtypes` says otherwise.
    uint32_t kind;
    // Its size in bytes.
    uint32_t size;
    // For a buffer, the alignment that a launch checks. Otherwise 1.
    uint64_t alignment;
    // `TG_DTYPE_` values, which last for ever. For a buffer, the element types that the kernel can
    // read, starting with the declared one. For a number, its type, or two if either sign fits.
    const uint32_t *dtypes;
    // 0 if any type fits, or if the code does not record it.
    size_t dtype_count;
} tg_param_info;

// The shape of a launch. Entries past `rank` are ignored.
typedef struct tg_grid {
    uint32_t struct_size;
    // `TG_GRID_` flags.
    uint32_t flags;
    // 1, 2 or 3.
    uint32_t rank;
    // The dynamic shared memory of each group.
    uint32_t shared_bytes;
    // How many groups along each axis. Zero makes the launch a no-op.
    uint32_t groups[3];
    // The size of each group, where 0 means 1. A plain C function refuses more than 1.
    uint32_t local[3];
} tg_grid;

// An argument's value. Its `kind` says which member holds it.
typedef union tg_value {
    tg_buffer *buffer;
    int64_t i;
    double f;
    const void *bytes;
} tg_value;

// An argument of a launch, or a parameter of a replay. Make one with a `tg_arg_` function.
typedef struct tg_arg {
    // A `TG_ARG_` value.
    uint32_t kind;
    // The size of BYTES or LOCAL. For a BUFFER, 0 or the `TG_DTYPE_` of its elements, which a
    // launch or a replay then checks against the kernel's parameter. Else 0.
    uint32_t size;
    tg_value value;
    // How many bytes into a BUFFER, else 0.
    uint64_t offset;
} tg_arg;

// Returns 0 to let a compile go on, and anything else to cancel it. It must not unwind.
typedef uint32_t (*tg_cancel_check)(void *user);

// What a binary holds. All of it lasts until the binary is freed.
typedef struct tg_binary_info {
    uint32_t struct_size;
    // The stored form, for `tg_binary_load`. It is versioned and checksummed.
    const void *bytes;
    size_t size;
    // What the code runs on, with every feature that it needs, such as "x86-64+avx+avx2".
    const char *target;
    // The names of its entry points.
    const char *const *entries;
    size_t entry_count;
} tg_binary_info;

// Called with `TG_OK` once the commands before it have finished, or with the queue's error (and
// `tg_last_error` set) if they were skipped. Returning a failure fails the queue with that
// status (`TG_ERROR_INTERNAL` for one that is not a `TG_ERROR_`).
typedef tg_status (*tg_callback)(void *user, tg_status status);

// One copy of `tg_load`, with the arguments of `tg_copy`.
typedef struct tg_load_item {
    tg_buffer *dst;
    size_t dst_offset;
    tg_buffer *src;
    size_t src_offset;
    size_t size;
} tg_load_item;

// Told how many of `total` bytes are done, on the thread that is loading: first with none, last
// with all, and at least every 64 MiB of a file. Returning a failure, such as
// `TG_ERROR_CANCELLED`, stops the load with that status.
typedef tg_status (*tg_progress)(void *user, uint64_t done, uint64_t total);

// Options of `tg_load` and `tg_tensors_load`.
typedef struct tg_load_options {
    uint32_t struct_size;
    // None is defined; 0.
    uint32_t flags;
    // Called with `user`, unless NULL. It must not unwind.
    tg_progress progress;
    void *user;
} tg_load_options;

// What a model holds.
typedef struct tg_tensors_info {
    uint32_t struct_size;
    // How many tensors.
    size_t count;
    // How many entries of metadata.
    size_t metadata_count;
    // The sum of the tensors' sizes, in bytes.
    uint64_t size;
} tg_tensors_info;

// One tensor: dense, row-major and little-endian. The pointers last until `tg_tensors_free`.
typedef struct tg_tensor_info {
    uint32_t struct_size;
    // A `TG_DTYPE_` value.
    uint32_t dtype;
    // UTF-8: `name_size` bytes, which may include NULs, and then a NUL.
    const char *name;
    size_t name_size;
    // Its length along each of `rank` axes. A scalar has rank 0.
    const uint64_t *shape;
    size_t rank;
    // Its size in bytes.
    uint64_t size;
} tg_tensor_info;

// One entry of metadata. The key and the value are UTF-8: as many bytes as their sizes say, which
// may include NULs, and then a NUL. The pointers last until `tg_tensors_free`.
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

// What a bundle holds. The pointers last until `tg_bundle_free`.
typedef struct tg_bundle_info {
    uint32_t struct_size;
    // The names of its functions.
    const char *const *functions;
    size_t function_count;
    // How many tensors `tg_bundle_describe` can describe.
    size_t tensor_count;
} tg_bundle_info;

// A tensor of a bundle: dense, row-major and little-endian. The pointers last until
// `tg_bundle_free`.
typedef struct tg_bundle_tensor_info {
    uint32_t struct_size;
    // A `TG_ROLE_` value.
    uint32_t role;
    // That of a weight, state or arena may be empty.
    const char *name;
    // For an input, output or variable, the name of its function. Else NULL.
    const char *function;
    // A `TG_DTYPE_` value.
    uint32_t dtype;
    // Its length along each of `rank` axes, at the most where that depends on a variable.
    const uint64_t *shape;
    size_t rank;
    // Its size in bytes.
    uint64_t size;
    // For a variable, its least and greatest value. Else 0.
    int64_t min;
    int64_t max;
} tg_bundle_tensor_info;

// A value for an input, output or variable, as `tg_instance_bind` takes it.
typedef struct tg_binding {
    const char *name;
    tg_arg value;
} tg_binding;

// The shape of a 2-D image of four channels.
typedef struct tg_image_options {
    uint32_t struct_size;
    // The type of each channel: `TG_DTYPE_F16` or `TG_DTYPE_F32`.
    uint32_t dtype;
    uint32_t width;
    uint32_t height;
    // A buffer of the device that holds the pixels, or NULL for memory of the image's own.
    tg_buffer *buffer;
    // The bytes from one row to the next in `buffer`; 0 if the rows touch.
    size_t row_pitch;
} tg_image_options;

// Options of `tg_wrap` and `tg_buffer_adopt`.
typedef struct tg_wrap_options {
    uint32_t struct_size;
    // `TG_BUFFER_READ_ONLY`, or 0.
    uint32_t flags;
    // Called with `user` once, on any thread, after the last view, graph and command have
    // finished with the memory. It may do what a `tg_callback` may.
    void (*release)(void *user);
    void *user;
} tg_wrap_options;

// Options of `tg_map`.
typedef struct tg_map_options {
    uint32_t struct_size;
    // `TG_MAP_` flags, which apply only to a DISK buffer.
    uint32_t flags;
} tg_map_options;

// What a queue is.
typedef struct tg_queue_info {
    uint32_t struct_size;
    // The driver's own handle, borrowed: a `CUstream`, `hipStream_t` or `cl_command_queue`. Else 0.
    uint64_t native;
} tg_queue_info;
#define TG_OK 0

// An argument is wrong; the message says which.
#define TG_ERROR_INVALID_ARGUMENT 1

// A handle is NULL, freed, made up, of another kind, or from before a fork.
#define TG_ERROR_INVALID_HANDLE 2

// A file, entry point or tensor does not exist.
#define TG_ERROR_NOT_FOUND 3

// A driver, device or compiler is missing.
#define TG_ERROR_UNAVAILABLE 4

// The request is valid, but this device or version cannot do it.
#define TG_ERROR_UNSUPPORTED 5

// Memory ran out, or room in a queue that is blocked.
#define TG_ERROR_OUT_OF_MEMORY 6

// Source did not compile or link; the message has the compiler's log.
#define TG_ERROR_COMPILE 7

// Reading or writing a file failed.
#define TG_ERROR_IO 8

// A wait ran out of time. Nothing else is wrong.
#define TG_ERROR_TIMEOUT 9

// A kernel faulted, and the device cannot be used again.
#define TG_ERROR_DEVICE_FAULT 10

// A bug in libtgrt or in a driver.
#define TG_ERROR_INTERNAL 11

// The work can never run, as its device was closed or its signal freed.
#define TG_ERROR_CANCELLED 12

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns `major << 16 | minor`. The major is 1, and a higher minor only adds.
uint32_t tg_abi_version(void);

// Returns the name of a status, such as "TG_ERROR_IO", as a static string. Never NULL.
const char *tg_status_name(tg_status status);

// Returns the message of this thread's last failure, compiler log included.
//
// It is never NULL, and is valid until the thread's next failure.
const char *tg_last_error(void);

// Sets what the environment variable `name` would, such as "TGRT_THREADS", for the whole process
// and without touching the environment.
//
// An empty `value` means the default, and NULL gives the say back to the environment. An unknown
// name or a bad value is refused, and changes nothing. Changing "TGRT_TRACE" finishes one trace
// and starts the next, and can fail as a file can.
//
// Both are C strings, though `value` may be NULL.
tg_status tg_configure(const char *name, const char *value);

// Lists the devices that exist here, files aside, by the names that open them.
//
// The array and its strings belong to the library, and stay valid. Listing loads every vendor's
// driver that is installed, which opening "CPU" or "DISK" never does.
//
// `names` and `count` must be valid for writing.
tg_status tg_device_list(const char *const **names, size_t *count);

// Opens a device: "CPU", "DISK:path", "AUTO" (the first real GPU, else the CPU), or any name from
// `tg_device_list`. NULL means `TGRT_DEVICE`, else the CPU.
//
// Close it with `tg_device_close`. `TG_ERROR_UNAVAILABLE` says what is missing. Opening a file
// touches nothing: `TG_ERROR_NOT_FOUND` comes from allocating or querying.
//
// `name` is NULL or a C string, and `out` must be valid for writing.
tg_status tg_device_open(const char *name, tg_device **out);

// Closes a device, and ends the handle of its default queue. It does not block: work that can
// run finishes, and commands behind an unsatisfied wait fail with `TG_ERROR_CANCELLED`.
//
// The device's other objects stay usable, and must still be freed. NULL succeeds.
tg_status tg_device_close(tg_device *device);

// Fills in `info`, whose `struct_size` the caller sets. For DISK it opens the file, which can fail.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_device_query(tg_device *device, tg_device_info *info);

// Gives the device's default queue. It is borrowed: do not free it, or use it after closing.
//
// `out` must be valid for writing.
tg_status tg_device_queue(tg_device *device, tg_queue **out);

// Waits for all that has been submitted to any of the device's queues, and may run CPU work on
// this thread meanwhile. If a queue has failed, it returns that queue's error.
//
// On DISK it then makes all that was written durable. If that fails it is `TG_ERROR_IO`, then and
// in later syncs of that open device.
tg_status tg_sync(tg_device *device);

// As `tg_sync`, but gives up waiting for the queues with `TG_ERROR_TIMEOUT` after `timeout_ns`.
//
// The work goes on, and can be waited for again.
tg_status tg_sync_timeout(tg_device *device, uint64_t timeout_ns);

// Removes the name of a `DISK:shm:name` device's shared memory, which otherwise outlives the
// process. Its buffers, here and in other processes, stay valid.
//
// It is `TG_ERROR_NOT_FOUND` if there is no such memory, and `TG_ERROR_UNSUPPORTED` on any other
// device.
tg_status tg_device_unlink(tg_device *device);

// Fills in `info`, whose `struct_size` the caller sets.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_pool_query(tg_device *device, tg_pool_info *info);

// Gives cached memory back to the system, oldest first, until at most `keep_bytes` are left.
tg_status tg_pool_trim(tg_device *device, uint64_t keep_bytes);

// Sets how many bytes of freed memory the device may keep, and trims to that. 0 keeps none.
tg_status tg_pool_set_limit(tg_device *device, uint64_t limit_bytes);

// Allocates `size` bytes, which may be 0. Their contents are unspecified without `TG_MEM_ZERO`.
//
// Free the buffer with `tg_free`. `TG_ERROR_OUT_OF_MEMORY` comes only after the pool has been
// emptied. On DISK the buffer is the first `size` bytes of the file, which must exist
// (`TG_ERROR_NOT_FOUND`) and be long enough. With `TG_MEM_WRITE_FILE` it is created or grown, never
// shrunk, and its space is reserved: a full disk is `TG_ERROR_IO` here.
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

// Frees a buffer. Its memory is reused only after its last view, graph and queued command have
// finished with it. NULL succeeds.
tg_status tg_free(tg_buffer *buffer);

// Fills in `info`, whose `struct_size` the caller sets.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_buffer_query(tg_buffer *buffer, tg_buffer_info *info);

// Copies `size` bytes from `src` to `offset` of `dst`, after the work on the default queue of
// `dst`'s device. When it returns, `src` is the caller's again.
//
// It returns the queue's error if that has failed. A failure of its own does not fail the queue.
//
// `src` must be readable for `size` bytes.
tg_status tg_write(tg_buffer *dst, size_t offset, const void *src, size_t size);

// Copies `size` bytes from `offset` of `src` to `dst`, after the work on the default queue of
// `src`'s device. It fails as `tg_write` does, and with `TG_ERROR_IO` for a file that has shrunk.
//
// `dst` must be writable for `size` bytes.
tg_status tg_read(tg_buffer *src, size_t offset, void *dst, size_t size);

// Queues a copy between buffers of any devices. Overlapping ranges work as in `memmove`.
//
// A NULL queue means the default queue of `dst`'s device, and then the copy is also ordered
// against the default queue of `src`'s. A failure while copying fails the queue.
tg_status tg_copy(tg_queue *queue,
                  tg_buffer *dst,
                  size_t dst_offset,
                  tg_buffer *src,
                  size_t src_offset,
                  size_t size);

// Queues a fill of `size` bytes from `offset` of `dst` with a pattern of 1, 2, 4, 8 or 16 bytes,
// which is copied. `size` is a multiple of `pattern_size`. A NULL queue means that of `dst`'s device.
//
// `pattern` must be readable for `pattern_size` bytes.
tg_status tg_fill(tg_queue *queue,
                  tg_buffer *dst,
                  size_t offset,
                  size_t size,
                  const void *pattern,
                  size_t pattern_size);

// Compiles `source`, through the cache, and loads its function `entry`.
//
// Free the kernel with `tg_kernel_free`. `TG_ERROR_COMPILE` carries the compiler's log,
// `TG_ERROR_UNAVAILABLE` means that there is no compiler, `TG_ERROR_NOT_FOUND` that there is no
// such entry, and `TG_ERROR_UNSUPPORTED` that the device lacks the language or cannot call it.
//
// `source` and `entry` are C strings, `options` is NULL or valid, and `out` is valid for writing.
tg_status tg_compile(tg_device *device,
                     const char *source,
                     const char *entry,
                     const tg_compile_options *options,
                     tg_kernel **out);

// Loads the function `entry` of `binary`, with no compiler.
//
// Free the kernel with `tg_kernel_free`; the binary may be freed first. Kernels of one binary on
// one device share its static variables. `TG_ERROR_UNSUPPORTED` names what the device lacks,
// and `TG_ERROR_COMPILE` a symbol that is undefined.
//
// `entry` is a C string, and `out` must be valid for writing.
tg_status tg_kernel_load(tg_device *device,
                         tg_binary *binary,
                         const char *entry,
                         tg_kernel **out);

// Frees a kernel. Launches of it that are queued or recorded still run. NULL succeeds.
tg_status tg_kernel_free(tg_kernel *kernel);

// Gives the binary that a kernel came from. Free it with `tg_binary_free`.
//
// `out` must be valid for writing.
tg_status tg_kernel_binary(tg_kernel *kernel, tg_binary **out);

// Fills in `info`, whose `struct_size` the caller sets.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_kernel_query(tg_kernel *kernel, tg_kernel_info *info);

// Describes parameter `index` in `info`, whose `struct_size` the caller sets.
//
// An `index` past the last parameter is refused.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_kernel_param(tg_kernel *kernel, uint32_t index, tg_param_info *info);

// Queues a run of `kernel` for each group of `grid`. A NULL queue means the default queue of the
// kernel's device, and a NULL grid is one group of one.
//
// The arguments are copied, and checked against the kernel's signature: a mismatch is
// `TG_ERROR_INVALID_ARGUMENT`. It returns at once unless the device is far behind. A kernel is
// native code, and one that indexes out of bounds can crash the process.
//
// `grid` is NULL or valid, and `args` is readable for `count` items.
tg_status tg_launch(tg_queue *queue,
                    tg_kernel *kernel,
                    const tg_grid *grid,
                    const tg_arg *args,
                    size_t count);

// Runs `group_count` of a CPU launch's groups, from `first_group`, now and on this thread, with
// its stack and floating-point mode. Groups are numbered with the first axis fastest.
//
// With `TG_GRID_ITEMS` the range is of work-items. If the kernel requires a size of group, each
// group runs whole, in the call whose range has its first item.
//
// It uses no queue and starts no thread, so that an engine's own pool can drive a kernel; sync
// first if queued work uses the buffers. It checks what `tg_launch` does, and the range.
//
// `grid` is NULL or valid, and `args` is readable for `count` items.
tg_status tg_kernel_run(tg_kernel *kernel,
                        const tg_grid *grid,
                        const tg_arg *args,
                        size_t count,
                        uint64_t first_group,
                        uint64_t group_count);

// Compiles `count` sources in parallel, through the cache, each as a translation unit of its own.
//
// Give either an open `device`, or a `target` such as "x86-64-v3", "sm_90" or "gfx1100", which
// need not be this machine; with neither, it is this machine's CPU. `out` receives a binary for
// each source, to be freed with `tg_binary_free`. If any fails, as `tg_compile` can, there are
// none, and the message says which.
//
// `target` is NULL or a C string, `sources` holds `count` C strings, `options` is NULL or valid,
// and `out` has room for `count` handles.
tg_status tg_binary_compile(tg_device *device,
                            const char *target,
                            const char *const *sources,
                            size_t count,
                            const tg_compile_options *options,
                            tg_binary **out);

// Sets the calling thread's cancel check, or with NULL removes it. It lets a host that handles
// Ctrl-C end a compile.
//
// While any call on this thread waits for a compiler, `check(user)` is called on this thread about
// every 20 ms. When it returns nonzero, the call kills its compilers and fails with
// `TG_ERROR_CANCELLED`. A cache hit does not call it. An OpenCL driver's own compiler runs inside
// the driver, and cannot be cancelled.
//
// `check` must be safe to call with `user` until it is replaced or the thread ends.
tg_status tg_compile_set_cancel_check(tg_cancel_check check, void *user);

// Makes a binary from the bytes that `tg_binary_query` gave, or from a relocatable ELF object,
// a cubin or an AMD code object that any tool built.
// The bytes are copied, and no compiler is needed.
//
// Free it with `tg_binary_free`. Truncated or damaged bytes are `TG_ERROR_INVALID_ARGUMENT`, and
// a newer format is `TG_ERROR_UNSUPPORTED`. Trust a binary as you would a shared library.
//
// `bytes` must be readable for `size` bytes, and `out` valid for writing.
tg_status tg_binary_load(const void *bytes, size_t size, tg_binary **out);

// Fills in `info`, whose `struct_size` the caller sets.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_binary_query(tg_binary *binary, tg_binary_info *info);

// Gives the code as text, which lasts until the binary is freed. It runs `llvm-objdump` or
// `objdump`, and is `TG_ERROR_UNAVAILABLE` if neither knows the architecture.
//
// `out` must be valid for writing.
tg_status tg_binary_disassemble(tg_binary *binary, const char **out);

// Frees a binary. Kernels that were loaded from it stay valid. NULL succeeds.
tg_status tg_binary_free(tg_binary *binary);

// Makes a queue that is independent of the device's others. Free it with `tg_queue_free`.
//
// `out` must be valid for writing.
tg_status tg_queue_create(tg_device *device, tg_queue **out);

// Frees a queue without blocking; its commands still run, `tg_sync` waits for them, and a failure
// that no call has returned yet is returned by the next `tg_sync`. Freeing a
// recorder discards the recording. A default queue is refused. NULL succeeds.
tg_status tg_queue_free(tg_queue *queue);

// Waits for the commands submitted so far, and may run CPU work on this thread meanwhile. If the
// queue has failed, it returns that error.
tg_status tg_queue_sync(tg_queue *queue);

// As `tg_queue_sync`, but gives up with `TG_ERROR_TIMEOUT` after `timeout_ns`.
tg_status tg_queue_sync_timeout(tg_queue *queue, uint64_t timeout_ns);

// Makes a failed queue usable again, once it has skipped what it held. Waits for the signal
// values that it would have set then wait again. On a healthy queue it does nothing.
//
// `TG_ERROR_DEVICE_FAULT` cannot be reset, and is returned.
tg_status tg_queue_reset(tg_queue *queue);

// Queues the raising of `signal` to `value`. If the queue fails first, so do waits for that value.
tg_status tg_queue_signal(tg_queue *queue, tg_signal *signal, uint64_t value);

// Holds back the queue's later commands until `signal` is at least `value`, which may be set
// afterwards. It holds up no other queue, and no thread.
//
// Up to 1,048,576 commands can pile up behind it; more are `TG_ERROR_OUT_OF_MEMORY`.
tg_status tg_queue_wait(tg_queue *queue, tg_signal *signal, uint64_t value);

// Queues a call to the host, on any thread; later commands wait for it to return. If this
// succeeds, `callback` is called exactly once.
//
// A callback may submit, set signals, poll and free. A call that could block is refused.
//
// `callback` must be safe to call with `user` on another thread, and must not unwind.
tg_status tg_queue_callback(tg_queue *queue, tg_callback callback, void *user);

// Makes a signal. Free it with `tg_signal_free`.
//
// `out` must be valid for writing.
tg_status tg_signal_create(tg_signal **out);

// Raises the counter to `value`. A lower value does nothing.
tg_status tg_signal_set(tg_signal *signal, uint64_t value);

// Gives the counter's present value.
//
// `out` must be valid for writing.
tg_status tg_signal_value(tg_signal *signal, uint64_t *out);

// Waits until the counter is at least `value`, or gives up with `TG_ERROR_TIMEOUT`. If the queue
// that would have set the value has failed, it returns that queue's error.
tg_status tg_signal_wait(tg_signal *signal, uint64_t value, uint64_t timeout_ns);

// Frees a signal. Queued commands still set it and wait for it, but a wait for a value that none
// of them sets fails with `TG_ERROR_CANCELLED`. NULL succeeds.
tg_status tg_signal_free(tg_signal *signal);

// Queues the taking of a timestamp. One before a launch and one after it give the launch's
// device time. Free it with `tg_timestamp_free`.
//
// `out` must be valid for writing.
tg_status tg_queue_timestamp(tg_queue *queue, tg_timestamp **out);

// Waits for two timestamps of one device, and gives the nanoseconds from `start` to `end`, which
// are negative if `end` came first. It fails as `tg_signal_wait` does.
//
// `out_ns` must be valid for writing.
tg_status tg_timestamp_elapsed(tg_timestamp *start,
                               tg_timestamp *end,
                               uint64_t timeout_ns,
                               int64_t *out_ns);

// As `tg_timestamp_elapsed`, but gives how many instructions the device's kernels ran. That is a
// count, which repeats exactly, and not a time. It is `TG_ERROR_UNSUPPORTED` except on DSP:SIM.
//
// `out_count` must be valid for writing.
tg_status tg_timestamp_instructions(tg_timestamp *start,
                                    tg_timestamp *end,
                                    uint64_t timeout_ns,
                                    int64_t *out_count);

// Frees a timestamp, taken or not. NULL succeeds.
tg_status tg_timestamp_free(tg_timestamp *timestamp);

// Makes a queue that records the launches, copies and fills given to it, and refuses all else.
// End it with `tg_graph_end`, or discard it with `tg_queue_free`.
//
// Parameters are numbered from 0. A scalar one is `tg_arg_param(index)`, in a launch or in an
// expression; a buffer comes from `tg_graph_buffer`.
//
// `recorder` must be valid for writing.
tg_status tg_graph_begin(tg_device *device, tg_queue **recorder);

// Makes a buffer that stands for replay parameter `index`, a buffer of at least `size` bytes, in
// launches, views, copies and fills on this recorder. Free it with `tg_free`, at any time.
//
// `out` must be valid for writing.
tg_status tg_graph_buffer(tg_queue *recorder,
                          uint32_t index,
                          size_t size,
                          tg_buffer **out);

// Refuses any replay in which the integer parameter or expression `index` is below `min` or
// above `max`.
tg_status tg_graph_range(tg_queue *recorder, uint32_t index, int64_t min, int64_t max);

// Defines the integer `a op b`, computed at each replay. Each operand is an I32, an I64 or a PARAM.
//
// `out_index` can be used wherever a parameter's index can: in `tg_arg_param`, in a grid with a
// `TG_GRID_PARAM_` flag, and in `tg_graph_range`. It is no parameter, so replays do not give it.
//
// `out_index` must be valid for writing.
tg_status tg_graph_expr(tg_queue *recorder,
                        uint32_t op,
                        tg_arg a,
                        tg_arg b,
                        uint32_t *out_index);

// Ends a recording, and with it the recorder's handle. The graph keeps alive what it uses. Free it
// with `tg_graph_free`.
//
// `out` must be valid for writing.
tg_status tg_graph_end(tg_queue *recorder, tg_graph **out);

// Queues a replay. A NULL queue means the default queue of the graph's device.
//
// `params` has a value for each index up to the highest that the graph uses, and is copied, so
// replays with different parameters may be in flight together. An integer has the width of the
// kernel parameters that take it, or else is an I32 or an I64. A parameter of the wrong kind or
// out of range, too small a buffer, or a division by zero is `TG_ERROR_INVALID_ARGUMENT`.
//
// `params` must be readable for `count` items.
tg_status tg_graph_launch(tg_queue *queue,
                          tg_graph *graph,
                          const tg_arg *params,
                          size_t count);

// Frees a graph. Replays of it that are queued still run. NULL succeeds.
tg_status tg_graph_free(tg_graph *graph);

// Does `count` copies and waits for them. It is the fastest way to read many ranges of files,
// since their reads share one pipeline.
//
// It begins after the work on the default queues of the buffers' devices. Where copies overlap,
// the result is that of doing them in order. A failure, such as `TG_ERROR_IO`,
// leaves the destinations partly written, and fails no queue.
//
// `items` must be readable for `count` items, and `options` is NULL or valid.
tg_status tg_load(const tg_load_item *items,
                  size_t count,
                  const tg_load_options *options);

// Reads the headers of a safetensors model, and checks each tensor against its file's size.
//
// `path` is a safetensors file, a sharded model's index file, or a folder that holds either.
// Free the result with `tg_tensors_free`. A missing file is `TG_ERROR_NOT_FOUND`; one that is
// truncated or is something else is `TG_ERROR_INVALID_ARGUMENT`, and the message says what it is.
//
// `path` is a C string, and `out` must be valid for writing.
tg_status tg_tensors_open(const char *path, tg_tensors **out);

// Loads all that `tg_tensors_open` finds at `path` into `device`, as one `tg_load`.
//
// Each tensor starts at a multiple of 256 bytes and of the device's alignment. They share as few
// allocations as the device allows, and one goes back to the system when the tensors and all
// views of it are freed. A failure or a cancelled load leaves nothing allocated.
//
// `path` is a C string, `options` is NULL or valid, and `out` must be valid for writing.
tg_status tg_tensors_load(tg_device *device,
                          const char *path,
                          const tg_load_options *options,
                          tg_tensors **out);

// Fills in `info`, whose `struct_size` the caller sets.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_tensors_query(tg_tensors *tensors, tg_tensors_info *info);

// Gives the index of the tensor called `name`, or `TG_ERROR_NOT_FOUND`.
//
// `name` is a C string, and `out_index` must be valid for writing.
tg_status tg_tensors_find(tg_tensors *tensors, const char *name, size_t *out_index);

// Describes tensor `index` in `info`, whose `struct_size` the caller sets.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_tensors_describe(tg_tensors *tensors,
                              size_t index,
                              tg_tensor_info *info);

// Gives entry `index` of the metadata in `info`, whose `struct_size` the caller sets.
//
// An index file's `metadata` comes first, then each shard's `__metadata__`. An entry that they
// repeat is given once, but a key comes again for each different value.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_tensors_metadata(tg_tensors *tensors,
                              size_t index,
                              tg_metadata_info *info);

// Makes a buffer of the bytes of tensor `index`: a read-only view of its file after
// `tg_tensors_open`, and a view of the device's memory after `tg_tensors_load`.
// Free it with `tg_free`; it may outlive `tensors`.
//
// `out` must be valid for writing.
tg_status tg_tensors_view(tg_tensors *tensors, size_t index, tg_buffer **out);

// Frees the tensors. Their files or memory last as long as a view does. NULL succeeds.
tg_status tg_tensors_free(tg_tensors *tensors);

// Checks a bundle, and copies its kernels and weights to `device`. Afterwards the file may be
// changed or deleted. A compiler is needed only if no stored binary suits the device and the bundle
// keeps its source.
//
// Free it with `tg_bundle_free`. A truncated or damaged file is `TG_ERROR_INVALID_ARGUMENT`. A
// newer format, or code for CPU features that this machine lacks, is `TG_ERROR_UNSUPPORTED`.
//
// `path` is a C string, `options` is NULL or valid, and `out` must be valid for writing.
tg_status tg_bundle_load(tg_device *device,
                         const char *path,
                         const tg_bundle_options *options,
                         tg_bundle **out);

// Reads only what a bundle says of itself. That needs no device, and the result makes no
// instances. Free it with `tg_bundle_free`. It fails as `tg_bundle_load` does for a bad header.
//
// `path` is a C string, and `out` must be valid for writing.
tg_status tg_bundle_open(const char *path, tg_bundle **out);

// Fills in `info`, whose `struct_size` the caller sets.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_bundle_query(tg_bundle *bundle, tg_bundle_info *info);

// Describes tensor `index` in `info`, whose `struct_size` the caller sets.
//
// `info` must be valid for `struct_size` bytes.
tg_status tg_bundle_describe(tg_bundle *bundle,
                             size_t index,
                             tg_bundle_tensor_info *info);

// Frees a bundle. Its instances stay valid. NULL succeeds.
tg_status tg_bundle_free(tg_bundle *bundle);

// Writes a bundle, for an exporter. `manifest` is the JSON that docs/reference/formats.md describes, and
// refers by index to `blobs`, which may be on any device and stay the caller's.
//
// Any file at `path`, or at the end of a link there, is replaced in one step and keeps its mode.
// After a failure it is the old file or the new one, whole. A manifest that does not hold together
// is `TG_ERROR_INVALID_ARGUMENT`, and a full disk `TG_ERROR_IO`.
//
// `path` and `manifest` are C strings, and `blobs` is readable for `count` handles.
tg_status tg_bundle_write(const char *path,
                          const char *manifest,
                          tg_buffer *const *blobs,
                          size_t count);

// Makes an instance of a loaded bundle, with its state at the initial value. Free it with
// `tg_instance_free`. It can be `TG_ERROR_OUT_OF_MEMORY`.
//
// `out` must be valid for writing.
tg_status tg_instance_create(tg_bundle *bundle, tg_instance **out);

// Sets what later runs use for `name`. An input or output takes a BUFFER of the device with at
// least its size, which the instance keeps alive. A variable takes an I32 or I64 in its range.
// The buffer's element type is not checked; `tg_bundle_describe` gives the one that is needed.
//
// `function` is NULL or a C string, and `name` is a C string.
tg_status tg_instance_bind(tg_instance *instance,
                           const char *function,
                           const char *name,
                           tg_arg value);

// Gives the buffer of an input or output, making and binding one of zeros if none is bound; or
// that of the state or weight called `name`. A weight's is read-only, as all instances share it.
// Free the handle with `tg_free`.
//
// `function` is NULL or a C string, `name` is a C string, and `out` must be valid for writing.
tg_status tg_instance_buffer(tg_instance *instance,
                             const char *function,
                             const char *name,
                             tg_buffer **out);

// Queues a run of `function` with what is bound now. A NULL queue means the device's default one.
// An input or variable with nothing bound is refused; an output gets a buffer of its own.
//
// An input may overlap an output or state, and is then copied first. An output that overlaps
// another output or state is refused.
//
// `function` is NULL or a C string.
tg_status tg_instance_run(tg_queue *queue,
                          tg_instance *instance,
                          const char *function);

// As `tg_instance_run`, with `count` bindings in place of what is bound to their names, for this
// run alone. Threads that share an instance use this, each with buffers of its own, since another
// thread could bind between a `tg_instance_bind` and a `tg_instance_run`.
//
// `function` is NULL or a C string, `bindings` is readable for `count` items, and each name is a
// C string.
tg_status tg_instance_run_with(tg_queue *queue,
                               tg_instance *instance,
                               const char *function,
                               const tg_binding *bindings,
                               size_t count);

// Queues the return of all state to its initial value. What is bound stays so. A NULL queue means
// the device's default one.
tg_status tg_instance_reset(tg_queue *queue, tg_instance *instance);

// Frees an instance. Its queued runs still finish, and its buffers' handles stay valid. NULL
// succeeds.
tg_status tg_instance_free(tg_instance *instance);

// Makes an RGBA image. It is a buffer of its rows with no padding, which can be written, read,
// copied and filled in whole pixels, and passed whole to a kernel's image parameter.
//
// Free it with `tg_free`; it keeps `buffer` alive. `TG_ERROR_UNSUPPORTED` means that the device
// has no images, or none over buffers.
//
// `options` must be valid, and `out` valid for writing.
tg_status tg_image_create(tg_device *device,
                          const tg_image_options *options,
                          tg_buffer **out);

// Makes `size` bytes of the host's own memory a buffer of `device`, with no copy.
//
// Free it with `tg_free`; libtgrt never frees the memory. If this fails, `release` is not called.
//
// The memory stays valid until it is released, `options` is NULL or valid, and `out` must be
// valid for writing.
tg_status tg_wrap(tg_device *device,
                  void *memory,
                  size_t size,
                  const tg_wrap_options *options,
                  tg_buffer **out);

// Makes a DISK buffer, or a host-visible buffer of another device, a buffer of `device`, with no
// copy. Work on the two devices is ordered only by signals and syncs.
//
// Writes reach a file only if `source` has `TG_MEM_WRITE_FILE`; otherwise they go to private
// copies of its pages. If the file shrinks, a transfer of the lost part is `TG_ERROR_IO`, and a
// kernel that touches it gets `SIGBUS`.
//
// The result keeps `source`'s memory alive. Free it with `tg_free`. It is `TG_ERROR_UNSUPPORTED`
// if the host cannot address `source`.
//
// `options` is NULL or valid, and `out` must be valid for writing.
tg_status tg_map(tg_device *device,
                 tg_buffer *source,
                 const tg_map_options *options,
                 tg_buffer **out);

// Makes a buffer of `device` from the bytes of a DLPack 1.x tensor, with no copy. It is in host
// memory, or on that very CUDA or HIP device.
//
// On success the buffer owns the tensor, and calls its deleter after the last use; free it with
// `tg_free`. On failure the tensor is still the caller's. One that is not contiguous and
// row-major is `TG_ERROR_UNSUPPORTED`. A read-only tensor gives a read-only buffer. Types narrower
// than a byte are packed, unless the tensor's flags say that they are padded.
//
// `tensor` is a valid DLPack tensor, and `out` must be valid for writing.
tg_status tg_dlpack_import(tg_device *device,
                           struct DLManagedTensorVersioned *tensor,
                           tg_buffer **out);

// Describes the start of a host-visible, CUDA or HIP buffer as a dense DLPack tensor of a
// `TG_DTYPE_`, with no copy. Sync before the consumer reads it. `TG_DTYPE_F4` with an even last
// axis is described as PyTorch has it: two lanes, and that axis halved.
//
// The tensor keeps the memory alive until its deleter is called, which the caller or its consumer
// must do once. The buffer's own handle may be freed at any time. A CUDA or HIP device's memory,
// pinned memory included, is not reused until the work that was queued on any stream by then is done.
//
// `shape` must be readable for `rank` items, and `out` valid for writing.
tg_status tg_dlpack_export(tg_buffer *buffer,
                           uint32_t dtype,
                           const uint64_t *shape,
                           size_t rank,
                           struct DLManagedTensorVersioned **out);

// Opens a device of `kind` on the host's own context, so that the two can share queues and
// buffers. For "CL" the handles are a `cl_context` and one of its `cl_device_id`s. CUDA and HIP
// need none of this, as they run on the primary context, which the host shares anyway.
//
// They are retained, so the host may release its own. Close the device with `tg_device_close`.
//
// `kind` is a C string, the handles are live objects of its driver, and `out` must be valid for
// writing.
tg_status tg_device_adopt(const char *kind,
                          uint64_t native_context,
                          uint64_t native_device,
                          tg_device **out);

// Makes the host's own driver queue a queue of `device`: an in-order `cl_command_queue` of its
// context, which is retained, or a CUDA or HIP stream (0 is the default one), which must outlive
// the queue's work and is never destroyed. Free the result with `tg_queue_free`.
//
// A command reaches the driver before the call that submits it returns, and so is in order with
// the host's own, unless it is behind work on the host: an unsatisfied wait, a callback, a copy
// that the driver cannot do, or tracing.
//
// `native` is a live queue of the driver, and `out` must be valid for writing.
tg_status tg_queue_adopt(tg_device *device, uint64_t native, tg_queue **out);

// Makes the first `size` bytes of the host's own driver buffer a buffer of `device`: a `cl_mem`
// of its context, which is retained, or a CUDA or HIP device pointer, which is never freed.
// Memory of another context or device is refused. Free the result with `tg_free`.
//
// `native` is a live buffer of the driver, `options` is NULL or valid, and `out` must be valid for
// writing.
tg_status tg_buffer_adopt(tg_device *device,
                          uint64_t native,
                          size_t size,
                          const tg_wrap_options *options,
                          tg_buffer **out);

// Fills in `info`, whose `struct_size` the caller sets.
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

// A buffer, from `offset` bytes in.
static inline tg_arg tg_arg_buffer_at(tg_buffer *buffer, uint64_t offset) {
    tg_arg arg = tg_arg_of(TG_ARG_BUFFER, 0);
    arg.value.buffer = buffer;
    arg.offset = offset;
    return arg;
}

// A buffer, or NULL for a null pointer.
static inline tg_arg tg_arg_buffer(tg_buffer *buffer) { return tg_arg_buffer_at(buffer, 0); }

// A 32-bit integer. Cast an unsigned one.
static inline tg_arg tg_arg_i32(int32_t value) { return tg_arg_of(TG_ARG_I32, value); }

// A 64-bit integer. Cast an unsigned one.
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

// Any scalar, as its `size` bytes. They are read during the launch call.
static inline tg_arg tg_arg_bytes(const void *bytes, uint32_t size) {
    tg_arg arg = tg_arg_of(TG_ARG_BYTES, 0);
    arg.value.bytes = bytes;
    arg.size = size;
    return arg;
}

// `size` bytes of a group's local memory.
static inline tg_arg tg_arg_local(uint32_t size) {
    tg_arg arg = tg_arg_of(TG_ARG_LOCAL, 0);
    arg.size = size;
    return arg;
}

// The group's index along axis 0, 1 or 2.
static inline tg_arg tg_arg_group_id(uint32_t axis) { return tg_arg_of(TG_ARG_GROUP_ID, axis); }

// On a recorder: a scalar parameter, or an expression.
static inline tg_arg tg_arg_param(uint32_t index) { return tg_arg_of(TG_ARG_PARAM, index); }

// A grid of the given group counts, then the given local sizes.
static inline tg_grid tg_grid_3d(uint32_t groups_x, uint32_t groups_y, uint32_t groups_z,
                                 uint32_t local_x, uint32_t local_y, uint32_t local_z) {
    tg_grid grid = {
        sizeof(tg_grid), 0, 3, 0, {groups_x, groups_y, groups_z}, {local_x, local_y, local_z}};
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
