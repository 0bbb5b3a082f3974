// The interfaces of Qualcomm's 4.9 kernel and of the DSP behind it, as a 64-bit process sees them.
// They are declared separately from libtgrt's own, so that a mistake there is not repeated here.

#ifndef ABI_H
#define ABI_H

#include <stddef.h>
#include <stdint.h>

// Linux's _IOWR, which the shell has no header for.
#define IOCTL(group, number, type) (3ul << 30 | sizeof(type) << 16 | (group) << 8 | (number))

struct ion_allocation {
    size_t size, alignment;
    uint32_t heaps, flags;
    int32_t handle;
};
struct ion_share {
    int32_t handle, descriptor;
};

#define ION_ALLOC IOCTL('I', 0, struct ion_allocation)
#define ION_FREE IOCTL('I', 1, int32_t)
#define ION_SHARE IOCTL('I', 4, struct ion_share)
enum { ION_SYSTEM_HEAP = 1 << 25, ION_CACHED = 1 };

struct remote_arg {
    void *start;
    size_t size;
};
struct invoke {
    uint32_t handle, scalars;
    struct remote_arg *args;
};
struct invoke_attrs {
    struct invoke invoke;
    const int32_t *descriptors;
    const uint32_t *attributes;
};
struct init {
    uint32_t flags;
    const void *file;
    uint32_t file_size;
    int32_t file_descriptor;
    const void *memory;
    uint32_t memory_size;
    int32_t memory_descriptor;
};
struct control {
    uint32_t request, values[2];
};
struct map {
    int32_t descriptor;
    uint32_t flags;
    uintptr_t host_address;
    size_t size;
    uintptr_t dsp_address;
};
struct unmap {
    uintptr_t dsp_address;
    size_t size;
};

#define RPC_INVOKE IOCTL('R', 1, struct invoke)
#define RPC_MMAP IOCTL('R', 2, struct map)
#define RPC_MUNMAP IOCTL('R', 3, struct unmap)
#define RPC_INIT IOCTL('R', 6, struct init)
#define RPC_INVOKE_ATTRS IOCTL('R', 7, struct invoke_attrs)
#define RPC_GETINFO IOCTL('R', 8, uint32_t)
#define RPC_CONTROL IOCTL('R', 12, struct control)
enum { COMPUTE_DSP = 3, CONTROL_KALLOC = 3, INIT_CREATE = 1, ADD_PAGES = 0x1000, NO_ADDRESS = 1 };

// The size of a process's address space on the DSP, and the limit on a shell's size.
enum { ADDRESS_SPACE = 0x78000000, SHELL_LIMIT = 2 << 20 };

// The word that gives an invocation's method and counts its arguments.
#define SCALARS(method, ins, outs) ((uint32_t)(method) << 24 | (ins) << 16 | (outs) << 8)
#define METHOD(scalars) ((scalars) >> 24 & 31)
#define INS(scalars) ((scalars) >> 16 & 255)
#define OUTS(scalars) ((scalars) >> 8 & 255)
#define HANDLES(scalars) (((scalars) >> 4 & 15) + ((scalars) & 15))

// The handles that every process on the DSP has, and their methods.
enum { REMOTECTL = 0, LISTENER = 3, PROCESS = 4 };
enum { OPEN = SCALARS(0, 2, 2), CLOSE = SCALARS(1, 1, 2), EXIT = SCALARS(2, 0, 0) };
enum { END_THREAD = SCALARS(3, 0, 0) };
enum { LISTEN = SCALARS(3, 0, 0), NEXT = SCALARS(4, 2, 2), GET_REST = SCALARS(5, 1, 2) };

// What the DSP asks of the host's apps_std and apps_mem, once it has opened them with OPEN.
enum { FOPEN = SCALARS(19, 5, 1), FCLOSE = SCALARS(3, 1, 0), FREAD = SCALARS(4, 1, 2) };
enum { FSEEK = SCALARS(9, 1, 0), STAT = SCALARS(31, 2, 1) };
enum { REQUEST_MAP = SCALARS(2, 1, 1), REQUEST_UNMAP = SCALARS(3, 1, 0) };
// What STAT returns, in 64-bit words.
enum { STAT_WORDS = 12, STAT_SIZE = 5 };

// The DSP's own errors, which the driver returns as the ioctl's result without setting errno.
#define DSP_ERROR(code) ((int)(0x80000400u + (code)))
enum { DSP_FAILED = 1, DSP_UNABLE_TO_LOAD = 6, DSP_BAD_STATE = 13, DSP_BAD_PARAMETER = 14 };

#endif
