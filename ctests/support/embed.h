// Embeds a text file in the program. Kernels can then live in their own files, and the program
// still runs on a machine that lacks the source tree.

#ifndef EMBED_H
#define EMBED_H

// Defines the string `name`. The path is relative to a folder on the include path.
#define EMBED_TEXT(name, path)                                                                     \
    __asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n.incbin \"" path                  \
            "\"\n.byte 0\n.popsection");                                                           \
    extern const char name[]

#endif
