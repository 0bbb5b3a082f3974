#include "library.h"

#include <link.h>
#include <string.h>

#include "check.h"

static uintptr_t code_start, code_size;

bool is_in_libtgrt(const void *address) { return (uintptr_t)address - code_start < code_size; }

static int record_code_range(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int i = 0; i < object->dlpi_phnum && strstr(object->dlpi_name, "libtgrt.so"); i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            code_start = object->dlpi_addr + segment->p_vaddr;
            code_size = segment->p_memsz;
        }
    }
    return code_size > 0;
}

void locate_libtgrt(void) { CHECK(dl_iterate_phdr(record_code_range, NULL)); }
