// The only function that the DSP calls. It checks a request, maps the request's memory, and runs a
// kernel once for each group. Stored binaries depend on the request's layout, which
// docs/reference/formats.md describes.

#include <stdint.h>

enum { RUN = 2, MAX_MAPPINGS = 15, REGISTERS = 6, READ_WRITE = 3 };
// A kernel's arguments, and the words of OpenCL C's geometry.
enum { MAX_PARAMETERS = 1024 + 17 };
enum { VALUE = 0, FIRST_AXIS = 1, FIRST_MAPPING = 4 };
enum { DONE, BAD_INVOCATION, BAD_SIZE, BAD_KERNEL, BAD_ARGUMENT, CANNOT_MAP, STACK_OVERFLOW };

// FastRPC's remote_arg.
union remote {
    struct {
        void *start;
        uint32_t size;
    };
    int descriptor;
};

struct request {
    uint32_t kernel, groups[3], mappings, arguments, mapping_sizes[];
};

struct argument {
    uint32_t low, high, source;
};

// A row of the table that table.rs writes. Offsets are from the start of the table. `code` is 0 for
// a function that cannot be launched.
struct kernel {
    uint32_t code, parameters, sizes, frame;
};
extern const struct {
    uint32_t count;
    struct kernel kernels[];
} __tgrt_table __attribute__((visibility("hidden")));

// HAP_power_request_t with its DCVS v2 payload. Enums take a byte, and other payloads are longer.
struct power_request {
    uint8_t type;
    _Alignas(8) uint8_t dcvs_enable;
    uint8_t dcvs_option, set_latency;
    uint32_t latency;
    uint8_t set_dcvs_params;
    _Alignas(4) uint8_t target_corner;
    uint8_t min_corner, max_corner;
    uint32_t unused[26];
};
enum { SET_DCVS_V2 = 7, TURBO = 6 };

void *HAP_mmap(void *start, int size, int access, int flags, int descriptor, long offset);
int HAP_munmap(void *start, int size);
uint64_t HAP_perf_get_time_us(void);
int HAP_power_set(void *client, struct power_request *request);

static void vote_for_speed(uint64_t handle) {
    static struct power_request request = {.type = SET_DCVS_V2,
                                           .set_latency = 1,
                                           .latency = 100,
                                           .set_dcvs_params = 1,
                                           .target_corner = TURBO};
    static _Bool has_voted;
    if (!has_voted) {
        has_voted = 1;
        // A failure is ignored: kernels still run, at a lower clock speed.
        HAP_power_set((void *)(uintptr_t)handle, &request);
    }
}

// Calls `code` with the first six of `words` in registers and `on_stack` more, in pairs, on the
// stack. They are copied for each call, since a function may overwrite its arguments.
__attribute__((visibility("hidden"))) void __tgrt_call(uintptr_t code, const uint64_t *words,
                                                       uint32_t on_stack);
__asm__(".pushsection .text.__tgrt_call, \"ax\", @progbits\n"
        ".p2align 4\n"
        ".type __tgrt_call, @function\n"
        "__tgrt_call:\n"
        "    { allocframe(#0); r6 = r0; r7 = r1 }\n"
        "1:  { p0 = cmp.eq(r2, #0); if (p0.new) jump:t 2f }\n"
        "    { r3 = addasl(r7, r2, #3); r2 = add(r2, #-1); r29 = add(r29, #-8) }\n"
        "    r5:4 = memd(r3 + #16)\n"
        "    { memd(r29 + #0) = r5:4; jump 1b }\n"
        "2:  { r1:0 = memd(r7 + #0); r3:2 = memd(r7 + #8) }\n"
        "    r5:4 = memd(r7 + #16)\n"
        "    callr r6\n"
        "    dealloc_return\n"
        ".size __tgrt_call, . - __tgrt_call\n"
        ".popsection");

typedef uint32_t __attribute__((may_alias)) word;

// The reserve is for the support routines, which do not check the stack. FastRPC's threads have at
// least 16 KiB of stack, and FastRPC's own frames are assumed to use at most 2 KiB of it.
enum { STACK_RESERVE = 2 << 10, ASSUMED_STACK = 14 << 10 };
// Variable-length arrays grow upwards from the lowest address of the stack. This is their top.
static uintptr_t arrays_end;

static uintptr_t stack_pointer(void) {
    uintptr_t pointer;
    __asm__ volatile("%0 = r29" : "=r"(pointer));
    return pointer;
}

// Some versions of the DSP's system keep the limit of each thread's stack in a register.
static uintptr_t stack_limit(void) {
    uintptr_t limit, here = stack_pointer();
    __asm__ volatile("%0 = framelimit" : "=r"(limit));
    return limit && limit < here ? limit : here - ASSUMED_STACK;
}

// Calls `body(request, mappings, elapsed)` and returns DONE. If the body calls __tgrt_abandon at
// any depth, this returns that function's argument instead, as longjmp would.
typedef void launch(const struct request *request, void *const *mappings, word *elapsed);
__attribute__((visibility("hidden"))) int __tgrt_attempt(const struct request *request,
                                                         void *const *mappings, word *elapsed,
                                                         launch *body, uintptr_t *frame);
__attribute__((visibility("hidden"), noreturn)) void __tgrt_abandon(int status, uintptr_t frame);
__asm__(".pushsection .text.__tgrt_attempt, \"ax\", @progbits\n"
        ".p2align 4\n"
        ".type __tgrt_attempt, @function\n"
        "__tgrt_attempt:\n"
        "    allocframe(#48)\n"
        "    { memd(r30 + #-8) = r17:16; memd(r30 + #-16) = r19:18 }\n"
        "    { memd(r30 + #-24) = r21:20; memd(r30 + #-32) = r23:22 }\n"
        "    { memd(r30 + #-40) = r25:24; memd(r30 + #-48) = r27:26 }\n"
        "    memw(r4 + #0) = r30\n"
        "    callr r3\n"
        "    { r0 = #0; dealloc_return }\n"
        ".size __tgrt_attempt, . - __tgrt_attempt\n"
        ".type __tgrt_abandon, @function\n"
        "__tgrt_abandon:\n"
        "    r30 = r1\n"
        "    { r17:16 = memd(r30 + #-8); r19:18 = memd(r30 + #-16) }\n"
        "    { r21:20 = memd(r30 + #-24); r23:22 = memd(r30 + #-32) }\n"
        "    { r25:24 = memd(r30 + #-40); r27:26 = memd(r30 + #-48) }\n"
        "    dealloc_return\n"
        ".size __tgrt_abandon, . - __tgrt_abandon\n"
        ".popsection");
static uintptr_t attempt_frame;

static void check_stack(uint64_t bytes) {
    if (stack_pointer() < bytes + arrays_end + STACK_RESERVE) {
        __tgrt_abandon(STACK_OVERFLOW, attempt_frame);
    }
}

static uint32_t frame_size(uint32_t function) {
    return ((const word *)&__tgrt_table.kernels[__tgrt_table.count])[function];
}

// stack.rs inserts a call of this function before each call.
void __tgrt_check_call(uint32_t function) { check_stack(frame_size(function)); }

// arrays.rs replaces the instructions that move the stack pointer with calls of these functions.
uintptr_t __tgrt_mark(void) { return arrays_end; }
void __tgrt_release(uintptr_t mark) { arrays_end = mark; }

uintptr_t __tgrt_allocate(uint64_t size, uint32_t alignment) {
    check_stack(size + alignment);
    uintptr_t start = (arrays_end + alignment - 1) & -alignment;
    arrays_end = start + size;
    return start;
}

// The calling convention gives each argument the next word, or the next aligned pair.
static uint32_t place(uint32_t *used, uint8_t size) {
    uint32_t at = size == 8 ? (*used + 1) & ~1u : *used;
    *used = at + (size == 8 ? 2 : 1);
    return at;
}

static const struct argument *arguments_of(const struct request *request) {
    return (const struct argument *)&request->mapping_sizes[request->mappings];
}

static int is_axis(uint32_t source) { return source != VALUE && source < FIRST_MAPPING; }

// Stores how long the groups took, in two words.
static void run(const struct request *request, void *const *mappings, word *elapsed) {
    const struct kernel *kernel = &__tgrt_table.kernels[request->kernel];
    const uint8_t *sizes = (const uint8_t *)((uintptr_t)&__tgrt_table + kernel->sizes);
    const struct argument *arguments = arguments_of(request);
    // Static, because these would use most of the hardware's stack.
    static uint64_t pairs[MAX_PARAMETERS];
    static struct {
        word *to;
        const uint32_t *from;
    } ids[MAX_PARAMETERS];
    uint32_t group[3], used = 0, id_count = 0;
    for (uint32_t i = 0; i < kernel->parameters; i++) {
        struct argument argument = arguments[i];
        word *to = (word *)pairs + place(&used, sizes[i]);
        to[0] = argument.low;
        if (sizes[i] == 8) {
            to[1] = argument.source == VALUE ? argument.high : 0;
        }
        if (is_axis(argument.source)) {
            ids[id_count].to = to;
            ids[id_count++].from = &group[argument.source - FIRST_AXIS];
        } else if (argument.source != VALUE) {
            to[0] += (uintptr_t)mappings[argument.source - FIRST_MAPPING];
        }
    }

    uint32_t on_stack = used > REGISTERS ? (used - REGISTERS + 1) / 2 : 0;
    check_stack(8 * on_stack + (uint64_t)frame_size(kernel->frame));

    uint64_t started = HAP_perf_get_time_us();
    for (group[2] = 0; group[2] < request->groups[2]; group[2]++) {
        for (group[1] = 0; group[1] < request->groups[1]; group[1]++) {
            for (group[0] = 0; group[0] < request->groups[0]; group[0]++) {
#pragma nounroll
                for (uint32_t i = 0; i < id_count; i++) {
                    *ids[i].to = *ids[i].from;
                }
                __tgrt_call((uintptr_t)&__tgrt_table + kernel->code, pairs, on_stack);
            }
        }
    }
    uint64_t time = HAP_perf_get_time_us() - started;
    elapsed[0] = time;
    elapsed[1] = time >> 32;
}

static int check(const struct request *request, uint32_t size, uint32_t handles) {
    if (size < sizeof *request || request->mappings > MAX_MAPPINGS || request->mappings > handles ||
        size != sizeof *request + 4 * request->mappings +
                    sizeof(struct argument) * (uint64_t)request->arguments) {
        return BAD_SIZE;
    }
    if (request->kernel >= __tgrt_table.count || !__tgrt_table.kernels[request->kernel].code) {
        return BAD_KERNEL;
    }
    if (request->arguments > MAX_PARAMETERS ||
        request->arguments != __tgrt_table.kernels[request->kernel].parameters) {
        return BAD_ARGUMENT;
    }
    for (uint32_t i = 0; i < request->arguments; i++) {
        struct argument argument = arguments_of(request)[i];
        uint32_t mapping = argument.source - FIRST_MAPPING;
        if (argument.source >= FIRST_MAPPING &&
            (mapping >= request->mappings || argument.low > request->mapping_sizes[mapping])) {
            return BAD_ARGUMENT;
        }
    }
    return DONE;
}

// `scalars` holds the method, then the numbers of buffers in and out and of handles in and out.
__attribute__((visibility("default"))) int __tgrt_entry(uint64_t handle, uint32_t scalars,
                                                        union remote *remotes) {
    if ((scalars >> 24 & 31) != RUN) {
        return DONE;
    }
    if ((scalars >> 8 & 0xffff) != 0x0101 || remotes[1].size < sizeof(uint64_t)) {
        return BAD_INVOCATION;
    }
    const struct request *request = remotes[0].start;
    int status = check(request, remotes[0].size, (scalars >> 4 & 15) + (scalars & 15));
    if (status != DONE) {
        return status;
    }
    vote_for_speed(handle);

    void *mappings[MAX_MAPPINGS];
    uint32_t mapped = 0;
    for (; mapped < request->mappings; mapped++) {
        int size = request->mapping_sizes[mapped];
        mappings[mapped] = HAP_mmap(0, size, READ_WRITE, 0, remotes[2 + mapped].descriptor, 0);
        if (!mappings[mapped] || mappings[mapped] == (void *)-1) {
            status = CANNOT_MAP;
            break;
        }
    }
    if (status == DONE) {
        arrays_end = stack_limit();
        status = __tgrt_attempt(request, mappings, remotes[1].start, run, &attempt_frame);
    }
    while (mapped--) {
        HAP_munmap(mappings[mapped], request->mapping_sizes[mapped]);
    }
    return status;
}
