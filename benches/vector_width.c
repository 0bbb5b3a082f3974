// A library to preload, which finds how wide a program's floating-point arithmetic is.
//
// It samples the running instruction, and at exit prints to standard error how many samples were
// additions, subtractions or multiplications of at most 128 bits, of 256 and of 512. Build flags
// and version strings do not tell what a library chooses at run time; this does.
#define _GNU_SOURCE
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>

static atomic_uint samples[3];

#ifdef __x86_64__
static bool is_arithmetic(unsigned map, unsigned opcode) {
    const bool is_fused = opcode >= 0x96 && opcode <= 0xbf && (opcode & 15) >= 6;
    return map == 1 ? opcode == 0x58 || opcode == 0x59 || opcode == 0x5c : map == 2 && is_fused;
}

static void sample(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    const unsigned char *code = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    if (code[0] == 0x62) { // EVEX
        samples[(code[3] >> 5 & 3) % 3] += is_arithmetic(code[1] & 7, code[4]);
    } else if (code[0] == 0xc4) { // VEX, in three bytes
        samples[code[2] >> 2 & 1] += is_arithmetic(code[1] & 31, code[3]);
    } else if (code[0] == 0xc5) { // VEX, in two
        samples[code[1] >> 2 & 1] += is_arithmetic(1, code[2]);
    } else { // SSE, after a prefix for the type and one for the registers
        code += *code == 0x66 || *code == 0xf2 || *code == 0xf3;
        code += *code >> 4 == 4;
        samples[0] += code[0] == 0x0f && is_arithmetic(1, code[1]);
    }
}

__attribute__((constructor)) static void start(void) {
    // Children, such as a linker, are not sampled.
    unsetenv("LD_PRELOAD");
    sigaction(SIGPROF,
              &(struct sigaction){.sa_sigaction = sample, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
}
#endif

__attribute__((destructor)) static void report(void) {
    fprintf(stderr, "\nvector_width %u %u %u\n", samples[0], samples[1], samples[2]);
}
