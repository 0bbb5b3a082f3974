// system.h for Windows.

#include "system.h"

#include <fcntl.h>
#include <io.h>
#include <malloc.h>
#include <stdio.h>

#include "cases.h"
#include "check.h"
#include "wide.h"

enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

// A crash must not wait for a click, and the output has the same line endings as on other systems.
__attribute__((constructor)) static void prepare_process(void) {
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    _setmode(_fileno(stdout), _O_BINARY);
}

wchar_t *to_wide(const char *text) {
    const int length = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = scratch(length * sizeof *wide);
    CHECK(MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, length));
    return wide;
}

char *to_utf8(const wchar_t *text) {
    const int length = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *utf8 = scratch(length);
    CHECK(WideCharToMultiByte(CP_UTF8, 0, text, -1, utf8, length, NULL, NULL));
    return utf8;
}

void *allocate_pages(size_t size) {
    void *memory = _aligned_malloc(size ? size : 1, 4096);
    CHECK(memory);
    return memory;
}

void free_pages(void *memory) { _aligned_free(memory); }

void *map_mirrors(size_t size, size_t piece) {
    HANDLE section = CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, piece, NULL);
    // A view needs free addresses. Other threads allocate from the bottom, so these stay free.
    char *start = VirtualAlloc(NULL, size + piece, MEM_RESERVE | MEM_TOP_DOWN, PAGE_NOACCESS);
    CHECK(section && start && VirtualFree(start, 0, MEM_RELEASE));
    for (char *at = start; at < start + size; at += piece) {
        CHECK(MapViewOfFileEx(section, FILE_MAP_WRITE, 0, 0, piece, at) == at);
    }
    CHECK(VirtualAlloc(start + size, piece, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
    CloseHandle(section);
    return start;
}

void unmap_mirrors(void *start, size_t size, size_t piece) {
    for (size_t offset = 0; offset < size; offset += piece) {
        UnmapViewOfFile((char *)start + offset);
    }
    VirtualFree((char *)start + size, 0, MEM_RELEASE);
}

bool can_limit_address_space(void) { return false; }

void limit_address_space(size_t room) { FAIL("cannot limit the address space to %zu bytes", room); }

bool has_disassembler(void) {
    return SearchPathW(NULL, L"llvm-objdump.exe", NULL, 0, NULL, NULL) ||
           SearchPathW(NULL, L"objdump.exe", NULL, 0, NULL, NULL);
}

const char *temporary_folder(void) {
    wchar_t folder[MAX_PATH + 1];
    const DWORD length = GetTempPathW(COUNT(folder), folder);
    CHECK(0 < length && length < COUNT(folder));
    folder[length - 1] = 0;
    return to_utf8(folder);
}

char *create_temporary_file(void) {
    wchar_t path[MAX_PATH];
    CHECK(GetTempFileNameW(to_wide(temporary_folder()), L"tgt", 0, path));
    return to_utf8(path);
}

static HANDLE open_at(const char *path, uint64_t offset) {
    HANDLE file = CreateFileW(to_wide(path), GENERIC_WRITE, SHARE_ALL, NULL, OPEN_ALWAYS, 0, NULL);
    CHECK(file != INVALID_HANDLE_VALUE);
    CHECK(SetFilePointerEx(file, (LARGE_INTEGER){.QuadPart = offset}, NULL, FILE_BEGIN));
    return file;
}

void write_at(const char *path, uint64_t offset, const void *bytes, size_t size) {
    HANDLE file = open_at(path, offset);
    DWORD written;
    if (offset > 0) {
        // If the file system has no sparse files, the write fills the gap with zeros.
        DeviceIoControl(file, FSCTL_SET_SPARSE, NULL, 0, NULL, 0, &written, NULL);
    }
    CHECK(WriteFile(file, bytes, size, &written, NULL) && written == size);
    CHECK(CloseHandle(file));
}

void resize_file(const char *path, uint64_t size) {
    HANDLE file = open_at(path, size);
    CHECK(SetEndOfFile(file) && CloseHandle(file));
}

bool delete_file(const char *path) { return DeleteFileW(to_wide(path)); }

char first_byte_of(uint64_t file) {
    char first;
    DWORD count;
    OVERLAPPED request = {0};
    CHECK(ReadFile((HANDLE)file, &first, 1, NULL, &request) || GetLastError() == ERROR_IO_PENDING);
    CHECK(GetOverlappedResult((HANDLE)file, &request, &count, TRUE) && count == 1);
    return first;
}

// Opening a file without buffering discards its cached pages.
void evict_from_page_cache(uint64_t file) {
    HANDLE unbuffered = ReOpenFile((HANDLE)file, GENERIC_READ, SHARE_ALL, FILE_FLAG_NO_BUFFERING);
    CHECK(unbuffered != INVALID_HANDLE_VALUE && CloseHandle(unbuffered));
}

size_t cached_bytes(uint64_t file, size_t size) {
    (void)file, (void)size;
    FAIL("Windows does not report which pages are cached");
}

static uint64_t processor_time(void) {
    FILETIME created, exited, kernel, user;
    CHECK(GetProcessTimes(GetCurrentProcess(), &created, &exited, &kernel, &user));
    return (uint64_t)kernel.dwLowDateTime + user.dwLowDateTime;
}

void wait_for_idle_threads(void) {
    for (int polls = 0, idle_polls = 0; polls < 40 && idle_polls < 5; polls++) {
        const uint64_t before = processor_time();
        Sleep(50);
        idle_polls = processor_time() == before ? idle_polls + 1 : 0;
    }
}
