// void add(int *out, int a, float b): stores a + b + 100, with no type, size or signature.

    .text
    .globl add
add:
#ifdef __x86_64__
    cvttss2si %xmm0, %eax
    add %esi, %eax
    add hundred(%rip), %eax
    mov %eax, (%rdi)
#else
    fcvtzs w2, s0
    adrp x3, hundred
    ldr w3, [x3, :lo12:hundred]
    add w1, w1, w2
    add w1, w1, w3
    str w1, [x0]
#endif
    ret

    .data
    .balign 4
hundred:
    .long 100
