// Helpers for programs that test one device: the device's capabilities, and constructors for
// objects that are freed automatically when a case ends.

#ifndef HARNESS_H
#define HARNESS_H

#include <stdatomic.h>
#include <string.h>

#include "cases.h"
#include "check.h"
#include "process.h"
#include "sources.h"
#include "tgrt.h"

// The capabilities that a case can require. conformance/main.c detects each of them.
enum {
    ANY_DEVICE = 0,
    KERNELS = 1 << 0,
    // Kernels are plain functions, called once for each group.
    PLAIN_FUNCTIONS = 1 << 1 | KERNELS,
    // Kernels run in this process, on the host's processor.
    HOST_CODE = 1 << 2 | PLAIN_FUNCTIONS,
    // Kernels are compiled from C, with a C compiler's flags and messages.
    C_SOURCE = 1 << 3 | KERNELS,
    // A group can have several work-items, as on a GPU.
    WORK_ITEMS = 1 << 4 | KERNELS,
    OPENCL_C = 1 << 5 | WORK_ITEMS,
    // Every buffer has a host pointer.
    HOST_VISIBLE = 1 << 6,
    // The case takes gigabytes, or millions of commands.
    LARGE = 1 << 7,
    // The device supports OpenCL images.
    IMAGES = 1 << 8 | OPENCL_C,
    IMAGES_OVER_BUFFERS = 1 << 9 | IMAGES,
    DOUBLES = 1 << 10 | KERNELS,
    // The compiled code distinguishes floats, integers and structs. AMD code records only sizes.
    TYPED_SCALARS = 1 << 11 | KERNELS,
    // The compiled code also distinguishes 64-bit integers from pointers. PTX does not always.
    TYPED_POINTERS = 1 << 13 | TYPED_SCALARS,
    // The code records the alignment of what a pointer points to.
    POINTEE_ALIGNMENT = 1 << 12 | KERNELS,
    // Limiting the address space makes the device run out of memory.
    ADDRESS_LIMIT = 1 << 14 | LARGE | HOST_CODE,
    // `fesetround` affects arithmetic, which it does not under valgrind.
    ROUNDING_MODES = 1 << 15 | HOST_CODE,
    // Kernels can take wrapped and mapped memory.
    HOST_MEMORY = 1 << 16 | KERNELS,
    // Buffers are not addresses, so a view must start where the driver allows.
    SUB_BUFFERS = 1 << 17 | OPENCL_C,
    // The library was built with the DISK device, which safetensors files and bundles also need.
    FILES = 1 << 18,
    DISASSEMBLER = 1 << 19 | HOST_CODE,
};

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

// A timeout of 1 ms, for waits that are expected to time out.
#define SHORT_TIMEOUT UINT64_C(1000000)
// A timeout of 50 s, for waits that are expected to succeed. Unlike an untimed wait, a timed wait
// never runs queued work on the calling thread.
#define LONG_TIMEOUT UINT64_C(50000000000)

// Like ARGS, for a kernel that is declared with GROUP_PARAMETERS. It appends the three group ids,
// then leaves them out of the count in languages where the ids are built in.
#define GROUP_ARGS(...)                                                                            \
    ARGS(__VA_ARGS__, tg_arg_group_id(0), tg_arg_group_id(1), tg_arg_group_id(2)) -                \
        (dialect->plain_functions ? 0 : 3)

// Checks for TG_ERROR_INVALID_ARGUMENT with a message that contains each following string.
#define CHECK_REFUSED(call, ...) CHECK_ERROR(call, TG_ERROR_INVALID_ARGUMENT, __VA_ARGS__)
#define CHECK_CONTENTS(buffer, expected, size) CHECK_BYTES(contents(buffer, size), expected, size)

// The name, description and kernel language of the device under test.
extern const char *device_name;
extern tg_device_info device_info;
extern const struct dialect *dialect;

// If `language_override` is not 0, the two compile macros below request that language in place of
// TG_LANG_NATIVE. `override_language` returns a copy of `options` with that change.
extern uint32_t language_override;
const tg_compile_options *override_language(const tg_compile_options *options);
#define tg_compile(device, source, entry, options, out)                                            \
    tg_compile(device, source, entry, override_language(options), out)
#define tg_binary_compile(device, target, sources, count, options, out)                            \
    tg_binary_compile(device, target, sources, count, override_language(options), out)

// Lets a case guard a single check that needs more capabilities than the rest of the case.
bool device_has(unsigned needs);

// The device under test and its default queue. The device is reopened for each case.
extern tg_device *device;
extern tg_queue *default_queue;

// Opens `device_name` as `device` until the case ends, and sets the other variables above from it.
void open_tested_device(void);

// Waits for the work that a case has queued, which may refer to the case's scratch memory.
void finish_queued_work(void);

// Objects from these functions are freed when the case ends, unless the case frees them first.
tg_device *open_device(const char *name);
tg_queue *queue_of(tg_device *owner);
tg_queue *new_queue(void);
tg_queue *new_recorder(void);
tg_graph *end_recording(tg_queue *recorder);
// Declares buffer parameter `index` of the graph that is being recorded.
tg_buffer *new_parameter(tg_queue *recorder, uint32_t index, size_t size);
tg_signal *new_signal(void);
tg_timestamp *new_timestamp(tg_queue *queue);
tg_buffer *allocate_on(tg_device *owner, size_t size, uint32_t flags);
// Allocates a zeroed buffer on `device`.
tg_buffer *zeros(size_t size);
// Allocates a buffer on `device` that holds a copy of `bytes`.
tg_buffer *upload(const void *bytes, size_t size);
tg_buffer *new_view(tg_buffer *base, size_t offset, size_t size);
// Compiles `entry` from `kernels`, which is one of the sources in sources.h.
tg_kernel *compile_on(tg_device *owner, const char *kernels, const char *entry);
// Compiles a kernel of dialects/kernels/arithmetic.c.
tg_kernel *new_kernel(const char *entry);
tg_binary *new_binary(const char *kernels);
tg_instance *new_instance(tg_bundle *bundle);

// Wraps scratch memory. `*releases` counts the calls of its release function.
tg_buffer *wrap(void *memory, size_t size, uint32_t flags, atomic_int **releases);

// These register a handle to be freed when the case ends, and return the handle.
tg_buffer *own_buffer(tg_buffer *buffer);
tg_kernel *own_kernel(tg_kernel *kernel);
tg_binary *own_binary(tg_binary *binary);
tg_tensors *own_tensors(tg_tensors *tensors);
tg_bundle *own_bundle(tg_bundle *bundle);

// Returns scratch memory filled with pseudo-random bytes that depend on `seed`.
unsigned char *random_bytes(size_t size, uint32_t seed);
// Reads the first `size` bytes of a buffer into scratch memory.
void *contents(tg_buffer *buffer, size_t size);
int32_t first_i32(tg_buffer *buffer);
// These three return the result of the corresponding query, which must succeed.
tg_buffer_info describe(tg_buffer *buffer);
tg_pool_info pool_state(void);
uint64_t value_of(tg_signal *signal);

// Launches a kernel that takes a buffer and an I32.
tg_status launch_with(tg_queue *queue, tg_kernel *kernel, tg_buffer *buffer, int32_t value);

// Makes a temporary file, and returns its path.
const char *new_file(const void *bytes, size_t size);
// The first `size` bytes of a file, as a DISK buffer.
tg_buffer *file_buffer(const char *path, size_t size);

// Makes `queue` wait on a new signal, so later commands do not run until `unblock` is called.
tg_signal *block_queue(tg_queue *queue);
void unblock(tg_signal *blocker);

// Runs a callback on `queue` that returns only after `open_gate`, so the queue is busy rather than
// waiting on a signal. Returns once the callback has started.
struct gate *keep_busy(tg_queue *queue);
void open_gate(struct gate *gate);

// Queues a command that fails with TG_ERROR_IO.
void queue_failure(tg_queue *queue);

// Both add one to the atomic_int at `counter`. The first is a `tg_callback`, and the second is a
// release function.
tg_status count_call(void *counter, tg_status status);
void count_release(void *counter);

#endif
