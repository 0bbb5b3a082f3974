/* The DSP's loader wants each section on a page of its own. */
SECTIONS {
    . = 0;
    .text : ALIGN(4096) {
        /* The caller's object: descriptor 0, or on Windows a file called `input`. */
        KEEP(*/fd/0(.text .text.*))
        KEEP(*input(.text .text.*))
        *(.text .text.*)
    }
    .plt : ALIGN(4096) { *(.plt) }
    .rodata : ALIGN(4096) {
        HIDDEN(__tgrt_table = .);
        LONG(0)
        . = __tgrt_table + TABLE_SIZE;
        *(.rodata .rodata.*)
    }
    .hash : ALIGN(4096) { *(.hash) }
    .dynsym : ALIGN(4096) { *(.dynsym) }
    .dynstr : ALIGN(4096) { *(.dynstr) }
    .rela.dyn : ALIGN(4096) { *(.rela.dyn) }
    .rela.plt : ALIGN(4096) { *(.rela.plt) }
    .dynamic : ALIGN(4096) { *(.dynamic) }
    .got : ALIGN(4096) { *(.got) }
    .got.plt : ALIGN(4096) { *(.got.plt) }
    .data : ALIGN(4096) { *(.data .data.* .sdata .sdata.*) }
    /* qemu translates code again after each write to its page, which has 64 KiB. */
    .bss : ALIGN(4096) { . += 0x10000; *(.bss .bss.* .sbss .sbss.* COMMON) }
    /DISCARD/ : { *(.note .note.* .comment .eh_frame .tgrt.features) }
}

VERSION {
    { global: __tgrt_entry; local: *; };
}
