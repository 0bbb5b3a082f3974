// The DSP's dynamic linker. Like the real one, it uses only the segments and the dynamic section.

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum { R_HEX_32 = 6, R_HEX_GLOB_DAT = 33, R_HEX_JMP_SLOT = 34, R_HEX_RELATIVE = 35 };
enum { MAX_IMAGE_SIZE = 1 << 28 };

static const char DAMAGED[] = "not a whole Hexagon shared object";

struct span {
    uint8_t *start;
    size_t size;
};

struct image {
    struct span memory;
    uint32_t base, dynamic[DT_NUM];
    const struct imports *imports;
};

// Returns a pointer to `size` bytes at `offset`, or NULL if they are not all inside `span`.
static void *checked_slice(struct span span, uint64_t offset, uint64_t size) {
    return offset + size <= span.size ? span.start + offset : NULL;
}

static const Elf32_Sym *symbol_at(const struct image *image, uint64_t index) {
    const uint64_t offset = image->dynamic[DT_SYMTAB] + index * sizeof(Elf32_Sym);
    return checked_slice(image->memory, offset, sizeof(Elf32_Sym));
}

// The image is followed by a zero byte, so every name is NUL-terminated.
static const char *name_of(const struct image *image, const Elf32_Sym *symbol) {
    const char *name =
        checked_slice(image->memory, (uint64_t)image->dynamic[DT_STRTAB] + symbol->st_name, 1);
    return name ? name : "";
}

static const char *resolve(const struct image *image, uint32_t index, uint32_t *address) {
    static char problem[200];
    const Elf32_Sym *symbol = symbol_at(image, index);
    if (!symbol) {
        return DAMAGED;
    }
    const char *name = name_of(image, symbol);
    *address = symbol->st_shndx != SHN_UNDEF           ? image->base + symbol->st_value
               : !strcmp(name, "HAP_mmap")             ? image->imports->mmap
               : !strcmp(name, "HAP_munmap")           ? image->imports->munmap
               : !strcmp(name, "HAP_perf_get_time_us") ? image->imports->time
               : !strcmp(name, "HAP_power_set")        ? image->imports->power
                                                       : 0;
    snprintf(problem, sizeof problem, "undefined symbol %s", name);
    return *address || ELF32_ST_BIND(symbol->st_info) == STB_WEAK ? NULL : problem;
}

static const char *relocate(const struct image *image, int table_tag, int size_tag) {
    const uint32_t size = image->dynamic[size_tag];
    const Elf32_Rela *table = checked_slice(image->memory, image->dynamic[table_tag], size);
    for (size_t i = 0; table && i < size / sizeof *table; i++) {
        const uint32_t type = ELF32_R_TYPE(table[i].r_info);
        uint32_t value = image->base;
        const char *problem = type == R_HEX_RELATIVE ? NULL : "unknown relocation";
        if (type == R_HEX_32 || type == R_HEX_GLOB_DAT || type == R_HEX_JMP_SLOT) {
            problem = resolve(image, ELF32_R_SYM(table[i].r_info), &value);
        }
        void *place = checked_slice(image->memory, table[i].r_offset, sizeof value);
        if (problem || !place) {
            return problem ? problem : DAMAGED;
        }
        value += table[i].r_addend;
        memcpy(place, &value, sizeof value);
    }
    return table ? NULL : DAMAGED;
}

// The DSP ignores a GNU hash table. It takes the number of symbols from the SysV hash table.
static uint32_t find_export(const struct image *image, const char *name) {
    const uint32_t *hash = checked_slice(image->memory, image->dynamic[DT_HASH], 8);
    const uint32_t count = hash && image->dynamic[DT_HASH] ? hash[1] : 0;
    const Elf32_Sym *symbol;
    for (uint32_t i = 0; i < count && (symbol = symbol_at(image, i)); i++) {
        if (symbol->st_shndx != SHN_UNDEF && !strcmp(name_of(image, symbol), name)) {
            return image->base + symbol->st_value;
        }
    }
    return 0;
}

// On hardware, a library whose sections share pages opens and then fails when it is called.
static void check_sections(struct span file, const Elf32_Ehdr *header) {
    const Elf32_Shdr *sections =
        checked_slice(file, header->e_shoff, header->e_shnum * sizeof *sections);
    for (unsigned i = 0; sections && i < header->e_shnum; i++) {
        if (sections[i].sh_flags & SHF_ALLOC && sections[i].sh_size && sections[i].sh_addr % PAGE) {
            violation("section %u, at %#x, does not start a page", i, sections[i].sh_addr);
        }
    }
}

static void read_dynamic(struct image *image, const Elf32_Dyn *entries, size_t count) {
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        if ((uint32_t)entries[i].d_tag < DT_NUM) {
            image->dynamic[entries[i].d_tag] = entries[i].d_un.d_val;
        }
    }
}

// Copies the file's segments into a new memory image, and reads its dynamic section.
static bool lay_out(struct span file, struct image *image) {
    const Elf32_Ehdr *header = checked_slice(file, 0, sizeof *header);
    if (!header || memcmp(header->e_ident, ELFMAG "\1\1", 6) || header->e_type != ET_DYN ||
        header->e_machine != EM_QDSP6) {
        return false;
    }
    check_sections(file, header);
    const Elf32_Phdr *segments =
        checked_slice(file, header->e_phoff, header->e_phnum * sizeof *segments);
    for (unsigned i = 0; segments && i < header->e_phnum; i++) {
        const uint64_t end = (uint64_t)segments[i].p_vaddr + segments[i].p_memsz;
        if (segments[i].p_type == PT_LOAD && end > image->memory.size) {
            image->memory.size = end;
        }
    }
    if (!image->memory.size || image->memory.size > MAX_IMAGE_SIZE) {
        return false;
    }
    image->memory.start = zeroed(image->memory.size + 1);
    for (const Elf32_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        const void *from = checked_slice(file, segment->p_offset, segment->p_filesz);
        void *to = checked_slice(image->memory, segment->p_vaddr, segment->p_filesz);
        if (segment->p_type == PT_LOAD && from && to) {
            memcpy(to, from, segment->p_filesz);
        } else if (segment->p_type == PT_DYNAMIC && from) {
            read_dynamic(image, from, segment->p_filesz / sizeof(Elf32_Dyn));
        } else if (segment->p_type == PT_LOAD) {
            return false;
        }
    }
    return true;
}

// Reserves memory in the shell, relocates the image to that address, and copies it there.
static const char *install(struct session *session, struct image *image, const char *entry,
                           struct library *library) {
    struct shell_command shell_command = {.kind = RESERVE, .size = image->memory.size};
    struct shell_reply shell_reply;
    if (!qemu_command(session, &shell_command, NULL, &shell_reply) || shell_reply.result > -4096u) {
        return "no memory";
    }
    shell_command.address = library->base = image->base = shell_reply.result;
    library->size = shell_command.size;
    library->entry = find_export(image, entry);
    const char *problem = library->entry ? NULL : "the entry is not exported";
    problem = problem ? problem : relocate(image, DT_RELA, DT_RELASZ);
    problem = problem ? problem : relocate(image, DT_JMPREL, DT_PLTRELSZ);
    if (problem) {
        return problem;
    }
    shell_command.kind = FILL;
    const struct remote_arg bytes = {image->memory.start, image->memory.size};
    return qemu_command(session, &shell_command, &bytes, &shell_reply) ? NULL
                                                                       : "the shell has ended";
}

const char *load_library(struct session *session, const uint8_t *file, size_t size,
                         const char *entry, struct library *library) {
    struct image image = {.imports = &session->imports};
    const bool is_whole = lay_out((struct span){(uint8_t *)file, size}, &image);
    const char *problem = is_whole ? install(session, &image, entry, library) : DAMAGED;
    free(image.memory.start);
    return problem;
}
