// Defines `void store(i32 *out, i32 value)` in assembly, so that the kernel has no signature.

#if defined(_WIN64)
#define STORE "movl %edx, (%rcx)"
#elif defined(__x86_64__)
#define STORE "movl %esi, (%rdi)"
#else
#define STORE "str w1, [x0]"
#endif

__asm__(".text\n.p2align 4\n.globl store\n.type store, %function\nstore:\n" STORE "\nret\n");
