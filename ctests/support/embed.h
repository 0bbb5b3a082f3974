// Embeds a text file in the program. Kernels can then live in their own files, and the program
// still runs on a machine that lacks the source tree.

#ifndef EMBED_H
#define EMBED_H

#if defined(_WIN32)
#define EMBED_START(name) ".section .rdata,\"dr\"\n.globl " name "\n" name ":\n"
#define EMBED_END ".text"
#elif defined(__APPLE__)
#define EMBED_START(name) ".pushsection __TEXT,__const\n.globl _" name "\n_" name ":\n"
#define EMBED_END ".popsection"
#else
#define EMBED_START(name) ".pushsection .rodata\n.globl " name "\n" name ":\n"
#define EMBED_END ".popsection"
#endif

// Defines the string `name`. The path is relative to a folder on the include path.
#define EMBED_TEXT(name, path)                                                                     \
    __asm__(EMBED_START(#name) ".incbin \"" path "\"\n.byte 0\n" EMBED_END);                       \
    extern const char name[]

#endif
