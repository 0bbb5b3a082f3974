// The program that qemu runs for DSP:SIM. It maps the arena, and calls a shared object's entry for
// each request. It replaces the DSP's operating system, and provides the same HAP_ functions.

#include <stdint.h>

// These must match arena.rs. The stack is below the arena, with nothing mapped beneath it.
#define ARENA 0x10000000u
#define ARENA_SIZE 0xe0000000u
#define STACK_SIZE 0x01000000u

// Each spin is a system call, so this is about 100 microseconds.
#define SPINS 300

enum { EXIT = 94, FUTEX = 98, YIELD = 124, PRCTL = 167, GET_PARENT = 173, MMAP = 222, LIMIT = 261 };
enum { FUTEX_WAIT = 0, FUTEX_WAKE = 1, SET_DEATH_SIGNAL = 1, SET_DUMPABLE = 4, CORE_LIMIT = 4 };
enum { READ_WRITE = 3, EXECUTE = 4, SHARED_FIXED = 0x11, ANONYMOUS_FIXED = 0x32, KILL = 9 };

// This must match Mailbox in mailbox.rs.
struct mailbox {
    uint32_t request_number, reply_number, guest_asleep, host_asleep, host_id;
    uint32_t imports[4];
    uint32_t new_code_start, new_code_size, entry, status, request_size;
    uint64_t instructions;
    uint32_t request[];
};

#define mailbox ((volatile struct mailbox *)ARENA)

// FastRPC's description of an invocation: method 2, with one buffer in and one out.
#define RUN 0x02010100u
struct remote_buffer {
    volatile void *start;
    uint32_t size;
};
typedef uint32_t entry_function(uint64_t handle, uint32_t scalars, struct remote_buffer *buffers);

static uint32_t system_call(uint32_t number, uint32_t a, uint32_t b, uint32_t c, uint32_t d,
                            uint32_t e, uint32_t f) {
    register uint32_t r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
    register uint32_t r3 __asm__("r3") = d, r4 __asm__("r4") = e, r5 __asm__("r5") = f;
    register uint32_t r6 __asm__("r6") = number;
    __asm__ volatile("trap0(#1)"
                     : "+r"(r0)
                     : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5), "r"(r6)
                     : "memory");
    return r0;
}

static void exit_guest(uint32_t status) { system_call(EXIT, status, 0, 0, 0, 0, 0); }

// Returns the parent's process id, and serves as a memory barrier: qemu ignores Hexagon's barrier
// instructions, but has a full barrier around each system call.
static uint32_t parent_and_fence(void) { return system_call(GET_PARENT, 0, 0, 0, 0, 0, 0); }

static void map(uint32_t start, uint32_t size, uint32_t access, uint32_t kind, uint32_t offset) {
    if (system_call(MMAP, start, size, access, kind, 0, offset >> 12) != start) {
        exit_guest(2);
    }
}

// Buffers are mapped already, so an entry has no use for these.
static void *hap_mmap(void) { return (void *)-1; }
static int hap_nothing(void) { return 0; }

// An entry reads the clock before its kernels and after, and reports the difference. Here the clock
// is qemu's count of instructions, in control register 21.
static uint64_t hap_clock(void) {
    static uint64_t total;
    register uint32_t count __asm__("r0");
    __asm__ volatile(".word 0x6a15c000" : "=r"(count));
    total += count - (uint32_t)total;
    return total;
}

static void answer(uint32_t number) {
    parent_and_fence();
    mailbox->reply_number = number;
    parent_and_fence();
    if (mailbox->host_asleep) {
        system_call(FUTEX, (uint32_t)&mailbox->reply_number, FUTEX_WAKE, 1, 0, 0, 0);
    }
}

static void await_request(uint32_t last) {
    for (int spin = 0; spin < SPINS && mailbox->request_number == last; spin++) {
        system_call(YIELD, 0, 0, 0, 0, 0, 0);
    }
    while (mailbox->request_number == last) {
        mailbox->guest_asleep = 1;
        system_call(FUTEX, (uint32_t)&mailbox->request_number, FUTEX_WAIT, last, 0, 0, 0);
        mailbox->guest_asleep = 0;
    }
    parent_and_fence();
}

static void run(void) {
    uint32_t code = mailbox->new_code_start, size = mailbox->new_code_size;
    if (size) {
        map(code, size, READ_WRITE | EXECUTE, SHARED_FIXED, code - ARENA);
    }
    struct remote_buffer buffers[] = {{mailbox->request, mailbox->request_size},
                                      {&mailbox->instructions, sizeof mailbox->instructions}};
    mailbox->status = ((entry_function *)mailbox->entry)(0, RUN, buffers);
}

// This runs on the new stack, because the arena is mapped over the stack that qemu provided.
__attribute__((noinline)) static void serve(void) {
    map(ARENA, ARENA_SIZE, READ_WRITE, SHARED_FIXED, 0);
    // If the host died before the death signal was set up, this process now has another parent.
    if (parent_and_fence() != mailbox->host_id) {
        exit_guest(3);
    }
    mailbox->imports[0] = (uint32_t)hap_mmap;
    mailbox->imports[1] = (uint32_t)hap_nothing;
    mailbox->imports[2] = (uint32_t)hap_clock;
    mailbox->imports[3] = (uint32_t)hap_nothing;
    for (uint32_t number = 1;; number++) {
        answer(number);
        await_request(number);
        run();
    }
}

void _start(void) {
    // A kernel that crashes must not leave a core file, which would be as large as the arena.
    static const uint64_t none[2];
    system_call(LIMIT, 0, CORE_LIMIT, (uint32_t)none, 0, 0, 0);
    system_call(PRCTL, SET_DUMPABLE, 0, 0, 0, 0, 0);
    if (system_call(PRCTL, SET_DEATH_SIGNAL, KILL, 0, 0, 0, 0)) {
        exit_guest(4);
    }
    uint32_t top = ARENA - STACK_SIZE;
    map(top - STACK_SIZE, STACK_SIZE, READ_WRITE, ANONYMOUS_FIXED, 0);
    // Tell the entry where the stack ends, as the DSP's operating system does.
    __asm__ volatile("framelimit = %0" : : "r"(top - STACK_SIZE));
    __asm__ volatile("r29 = %0\n callr %1" : : "r"(top), "r"(serve) : "memory");
}
