// The tiny kernel as a whole Hexagon program: it reads three words, and writes the first back.
enum { READ = 63, WRITE = 64, EXIT = 93 };

static void call(unsigned number, unsigned first, void *second, unsigned third) {
    register unsigned r0 __asm__("r0") = first, r2 __asm__("r2") = third, r6 __asm__("r6") = number;
    register void *r1 __asm__("r1") = second;
    __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r6) : "memory");
}

void _start(void) {
    unsigned words[3];
    call(READ, 0, words, sizeof words);
    words[0] += words[1] + words[2];
    call(WRITE, 1, words, sizeof *words);
    call(EXIT, 0, 0, 0);
}
