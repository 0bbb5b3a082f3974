// The shared prologues and epilogues that clang calls to save space. The ABI puts the pairs from
// r17:16 upwards below the frame pointer, and each routine falls through to the next smaller.

#define LABEL(name) ".weak " name "\n.hidden " name "\n.type " name ", @function\n" name ":\n"
#define SECTION(name, code)                                                                        \
    __asm__(".pushsection .text." name ", \"ax\", @progbits\n.p2align 2\n" code "\n.popsection")

#define EACH_PAIR(step, suffix)                                                                    \
    step(27, 26, 48, suffix) step(25, 24, 40, suffix) step(23, 22, 32, suffix)                     \
        step(21, 20, 24, suffix) step(19, 18, 16, suffix) step(17, 16, 8, suffix)
#define SAVE(high, low, depth, suffix)                                                             \
    LABEL("__save_r16_through_r" #high) "memd(r30 + #-" #depth ") = r" #high ":" #low "\n"
#define RESTORE(high, low, depth, suffix)                                                          \
    LABEL("__restore_r16_through_r" #high "_and_deallocframe" suffix)                              \
    "r" #high ":" #low " = memd(r30 + #-" #depth ")\n"

SECTION("__save", EACH_PAIR(SAVE, "") "jumpr r31");
SECTION("__restore", EACH_PAIR(RESTORE, "") "dealloc_return");
// In one packet, the jump reads the link register before the frame's is restored.
SECTION("__restore_for_tail", EACH_PAIR(RESTORE, "_before_tailcall") "{ deallocframe; jumpr r31 }");
