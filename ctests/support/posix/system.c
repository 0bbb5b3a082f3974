// system.h for Linux and macOS.

#include "system.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cases.h"
#include "check.h"

void *allocate_pages(size_t size) {
    void *memory;
    CHECK_EQ(posix_memalign(&memory, 4096, size ? size : 1), 0);
    return memory;
}

void free_pages(void *memory) { free(memory); }

void *map_mirrors(size_t size, size_t piece) {
#ifdef __linux__
    const int file = memfd_create("mirror", MFD_CLOEXEC), flags = MAP_FIXED | MAP_POPULATE;
#else
    const char *path = create_temporary_file();
    const int file = open(path, O_RDWR | O_CLOEXEC), flags = MAP_FIXED;
    CHECK(delete_file(path));
#endif
    const int access = PROT_READ | PROT_WRITE;
    CHECK_EQ(ftruncate(file, piece), 0);
    char *start =
        mmap(NULL, size + piece, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(start != MAP_FAILED);
    for (char *at = start; at < start + size; at += piece) {
        CHECK(mmap(at, piece, access, MAP_SHARED | flags, file, 0) == at);
    }
    close(file);
    return start;
}

void unmap_mirrors(void *start, size_t size, size_t piece) { munmap(start, size + piece); }

// qemu accepts a new RLIMIT_AS but ignores it, and macOS has no /proc to give the present size.
bool can_limit_address_space(void) {
    struct rlimit original, lowered, reported;
    getrlimit(RLIMIT_AS, &original);
    lowered = (struct rlimit){original.rlim_cur - 1, original.rlim_max};
    setrlimit(RLIMIT_AS, &lowered);
    getrlimit(RLIMIT_AS, &reported);
    setrlimit(RLIMIT_AS, &original);
    return reported.rlim_cur == lowered.rlim_cur && access("/proc/self/statm", R_OK) == 0;
}

static void restore_address_limit(void *original) { setrlimit(RLIMIT_AS, original); }

void limit_address_space(size_t room) {
    FILE *usage = fopen("/proc/self/statm", "r");
    size_t pages;
    CHECK(usage && fscanf(usage, "%zu", &pages) == 1);
    fclose(usage);
    struct rlimit *original = scratch(sizeof *original);
    CHECK_EQ(getrlimit(RLIMIT_AS, original), 0);
    defer(restore_address_limit, original);
    const struct rlimit lowered = {pages * sysconf(_SC_PAGESIZE) + room, original->rlim_max};
    CHECK_EQ(setrlimit(RLIMIT_AS, &lowered), 0);
}

bool has_disassembler(void) { return true; }

const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

char *create_temporary_file(void) {
    char *path = formatted("%s/conformance-XXXXXX", temporary_folder());
    CHECK_EQ(close(mkstemp(path)), 0);
    return path;
}

void write_at(const char *path, uint64_t offset, const void *bytes, size_t size) {
    const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    CHECK_EQ(pwrite(file, bytes, size, offset), size);
    CHECK_EQ(close(file), 0);
}

void resize_file(const char *path, uint64_t size) { CHECK_EQ(truncate(path, size), 0); }

bool delete_file(const char *path) { return unlink(path) == 0; }

char first_byte_of(uint64_t file) {
    char first;
    CHECK_EQ(pread(file, &first, 1, 0), 1);
    return first;
}

void evict_from_page_cache(uint64_t file) {
#ifdef __linux__
    CHECK_EQ(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED), 0);
#else
    const size_t size = lseek(file, 0, SEEK_END);
    void *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    CHECK_EQ(msync(mapping, size, MS_INVALIDATE), 0);
    CHECK_EQ(munmap(mapping, size), 0);
#endif
}

size_t cached_bytes(uint64_t file, size_t size) {
    const size_t page = sysconf(_SC_PAGESIZE);
    unsigned char *states = scratch(size / page + 1);
    void *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    CHECK_EQ(mincore(mapping, size, (void *)states), 0);
    CHECK_EQ(munmap(mapping, size), 0);
    size_t cached = 0;
    for (size_t i = 0; i < size / page; i++) {
        cached += (states[i] & 1) * page;
    }
    return cached;
}
