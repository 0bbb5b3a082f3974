// The stand-in's fastrpc_shell_3. Like the real one, it is the process on the DSP: it holds the
// libraries, calls their entries and offers them the HAP_ functions. Its standard input is a
// socket.

#include "../abi.h"
#include "../wire.h"

enum { SYS_OPENAT = 56, SYS_CLOSE = 57, SYS_READ = 63, SYS_WRITE = 64, SYS_EXIT = 94 };
enum { SYS_CLOCK = 113, SYS_PRCTL = 167, SYS_MUNMAP = 215, SYS_MMAP = 222, SYS_LIMIT = 261 };
enum { READ_WRITE = 3, EXECUTE = 4, SHARED = 1, ANONYMOUS = 0x22 };

static struct shell_command shell_command;
static struct shell_reply shell_reply;
static struct mapping {
    uint32_t start, size;
} mappings[MAX_HANDLES];
static uint64_t last_time;

static uint32_t system_call(uint32_t number, uint32_t a, uint32_t b, uint32_t c, uint32_t d,
                            uint32_t e) {
    register uint32_t r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
    register uint32_t r3 __asm__("r3") = d, r4 __asm__("r4") = e, r5 __asm__("r5") = 0;
    register uint32_t r6 __asm__("r6") = number;
    __asm__ volatile("trap0(#1)"
                     : "+r"(r0)
                     : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5), "r"(r6)
                     : "memory");
    return r0;
}

static void transfer(uint32_t direction, void *bytes, uint32_t size) {
    for (uint32_t done = 0; done < size;) {
        const int32_t step = system_call(direction, 0, (uint32_t)bytes + done, size - done, 0, 0);
        if (step <= 0) {
            system_call(SYS_EXIT, 0, 0, 0, 0, 0);
        }
        done += step;
    }
}

static int record_misuse(enum misuse what) {
    shell_reply.misuse = shell_reply.misuse ? shell_reply.misuse : what;
    return -1;
}

// Writes `text` and then `number` in decimal at `end`, and returns the new end.
static char *append(char *end, const char *text, uint32_t number) {
    while (*text) {
        *end++ = *text++;
    }
    char digits[10];
    int count = 0;
    do {
        digits[count++] = '0' + number % 10;
    } while (number /= 10);
    while (count) {
        *end++ = digits[--count];
    }
    *end = 0;
    return end;
}

static uint32_t map_host_descriptor(int descriptor, uint32_t size, int access) {
    char path[40];
    append(append(path, "/proc/", shell_command.host_pid), "/fd/", descriptor);
    const uint32_t local_descriptor = system_call(SYS_OPENAT, 0, (uint32_t)path, 2, 0, 0);
    const uint32_t start = system_call(SYS_MMAP, 0, size, access, SHARED, local_descriptor);
    system_call(SYS_CLOSE, local_descriptor, 0, 0, 0, 0);
    return start;
}

static int hap_mmap(void *address, int size, int access, int flags, int descriptor, long offset) {
    const struct handle *handle = shell_command.handles,
                        *end = handle + HANDLES(shell_command.scalars);
    while (handle < end && handle->descriptor != descriptor) {
        handle++;
    }
    if (handle == end) {
        return record_misuse(NOT_PASSED);
    }
    struct mapping *mapping = &mappings[handle - shell_command.handles];
    if (address || flags || offset || size <= 0 || access & ~READ_WRITE || mapping->start) {
        return record_misuse(BAD_MAPPING);
    }
    if ((uint32_t)size > handle->size) {
        return record_misuse(PAST_THE_END);
    }
    const uint32_t start = map_host_descriptor(descriptor, size, access);
    if (start > -4096u) {
        return -1;
    }
    *mapping = (struct mapping){start, size};
    return start;
}

static int hap_munmap(uint32_t start, uint32_t size) {
    for (struct mapping *mapping = mappings; mapping < mappings + MAX_HANDLES; mapping++) {
        if (start && mapping->start == start && mapping->size == size) {
            mapping->start = 0;
            return system_call(SYS_MUNMAP, start, size, 0, 0, 0);
        }
    }
    return record_misuse(NOT_MAPPED);
}

static uint64_t hap_perf_get_time_us(void) {
    uint32_t time[2];
    system_call(SYS_CLOCK, 1, (uint32_t)time, 0, 0, 0);
    const uint64_t now = time[0] * 1000000ull + time[1] / 1000;
    shell_reply.busy_us += last_time ? now - last_time : 0;
    return last_time = now;
}

// HAP_power_request_t as a DCVS_v2 request. Hexagon's enums take one byte.
struct vote {
    uint8_t type;
    _Alignas(8) uint8_t scales;
    uint8_t option, sets_latency;
    uint32_t latency_us;
    uint8_t sets_corners;
    _Alignas(4) uint8_t target_corner;
};

static int hap_power_set(void *context, const struct vote *vote) {
    enum { DCVS_V2 = 7, TURBO = 6 };
    (void)context;
    if (vote->type != DCVS_V2 || vote->scales || vote->sets_latency != 1 || !vote->latency_us ||
        vote->sets_corners != 1 || vote->target_corner != TURBO) {
        return record_misuse(BAD_VOTE);
    }
    shell_reply.votes++;
    return 0;
}

static void call_entry(void) {
    static _Alignas(128) uint8_t buffers[MAX_BUFFERS][BUFFER_BYTES];
    static _Alignas(8) struct remote_arg args[MAX_BUFFERS + MAX_HANDLES];
    const uint32_t ins = INS(shell_command.scalars), count = ins + OUTS(shell_command.scalars);
    for (uint32_t i = 0; i < count; i++) {
        args[i] = (struct remote_arg){buffers[i], shell_command.buffer_sizes[i]};
        transfer(SYS_READ, buffers[i], i < ins ? shell_command.buffer_sizes[i] : 0);
    }
    for (uint32_t i = 0; i < HANDLES(shell_command.scalars); i++) {
        args[count + i] = (struct remote_arg){(void *)shell_command.handles[i].descriptor, 0};
    }
    last_time = 0;
    // Set the stack limit as the DSP's operating system does. FastRPC's threads have 16 KiB.
    __asm__ volatile("framelimit = %0" : : "r"((uint32_t)__builtin_frame_address(0) - (16 << 10)));
    shell_reply.result = ((int (*)(uint64_t, uint32_t, void *))shell_command.address)(
        0, shell_command.scalars, args);
    for (struct mapping *mapping = mappings; mapping < mappings + MAX_HANDLES; mapping++) {
        if (mapping->start) {
            record_misuse(LEFT_MAPPED);
            hap_munmap(mapping->start, mapping->size);
        }
    }
    transfer(SYS_WRITE, &shell_reply, sizeof shell_reply);
    for (uint32_t i = ins; i < count; i++) {
        transfer(SYS_WRITE, buffers[i], shell_command.buffer_sizes[i]);
    }
}

static void run_memory_command(void) {
    if (shell_command.kind == RESERVE) {
        shell_reply.result =
            system_call(SYS_MMAP, 0, shell_command.size, READ_WRITE | EXECUTE, ANONYMOUS, -1);
    } else if (shell_command.kind == FILL) {
        transfer(SYS_READ, (void *)shell_command.address, shell_command.size);
    } else {
        system_call(SYS_MUNMAP, shell_command.address, shell_command.size, 0, 0, 0);
    }
    transfer(SYS_WRITE, &shell_reply, sizeof shell_reply);
}

void _start(void) {
    // A crash leaves no core file, of qemu's making or of the kernel's.
    enum { CORE_LIMIT = 4, SET_DUMPABLE = 4 };
    static const uint64_t none[2];
    system_call(SYS_LIMIT, 0, CORE_LIMIT, (uint32_t)none, 0, 0);
    system_call(SYS_PRCTL, SET_DUMPABLE, 0, 0, 0, 0);
    static struct imports imports = {(uint32_t)hap_mmap, (uint32_t)hap_munmap,
                                     (uint32_t)hap_perf_get_time_us, (uint32_t)hap_power_set};
    transfer(SYS_WRITE, &imports, sizeof imports);
    for (;;) {
        transfer(SYS_READ, &shell_command, sizeof shell_command);
        shell_reply.result = shell_reply.misuse = shell_reply.votes = shell_reply.busy_us = 0;
        shell_command.kind == CALL ? call_entry() : run_memory_command();
    }
}
