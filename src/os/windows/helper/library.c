// Loads libraries by their full paths or from the system's folder, and never from the working
// folder.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <windows.h>

#include "helper.h"
#include "text.h"

// The longest path that Windows allows.
enum { MAX_LENGTH = 32768 };

static char error[4096];

// Records the reason for the last call's failure.
static void fail(const char *subject, DWORD code) {
    wchar_t wide[512] = L"";
    const DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    FormatMessageW(flags, NULL, code, 0, wide, ARRAYSIZE(wide), NULL);
    char *reason = to_utf8(wide);
    snprintf(error, sizeof error, "%s: %s(error %lu)", subject, reason, code);
    free(reason);
}

const char *library_error(void) { return error; }

// Lets a library load others from its own folder by name, as NVRTC does with its builtins.
static bool search_beside(wchar_t *path) {
    wchar_t *separator = wcsrchr(path, L'\\');
    if (separator) {
        const wchar_t kept = separator[1];
        separator[1] = 0;
        AddDllDirectory(path);
        separator[1] = kept;
    }
    return separator != NULL;
}

void *open_library(const char *name) {
    wchar_t *path = to_utf16(name);
    // The loader accepts only backslashes.
    for (wchar_t *slash; (slash = wcschr(path, L'/'));) {
        *slash = L'\\';
    }
    const DWORD beside = search_beside(path) ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0;
    HMODULE library = LoadLibraryExW(path, NULL, beside | LOAD_LIBRARY_SEARCH_SYSTEM32);
    const DWORD code = GetLastError();
    free(path);
    if (!library && code == ERROR_MOD_NOT_FOUND) {
        const char *reason = file_exists(name) ? "a DLL that it needs was not found beside it, or "
                                                 "in the system's folder"
                                               : "No such file";
        snprintf(error, sizeof error, "%s: %s", name, reason);
    } else if (!library) {
        fail(name, code);
    }
    return library;
}

void *find_symbol(void *library, const char *name) {
    const FARPROC function = GetProcAddress(library, name);
    if (!function) {
        const char *path = library_path(library, false);
        snprintf(error, sizeof error, "%s: undefined symbol: %s", path ? path : "a DLL", name);
    }
    void *address;
    memcpy(&address, &function, sizeof address);
    return address;
}

void close_library(void *library) { FreeLibrary(library); }

const char *library_path(const void *address, bool is_real) {
    (void)is_real;
    static wchar_t path[MAX_LENGTH];
    const DWORD flags =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    HMODULE library;
    const bool is_found = GetModuleHandleExW(flags, address, &library) &&
                          GetModuleFileNameW(library, path, MAX_LENGTH);
    return is_found ? to_utf8(path) : NULL;
}

bool file_exists(const char *path) {
    wchar_t *wide = to_utf16(path);
    const bool exists = GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES;
    free(wide);
    return exists;
}

char *short_path(const char *path) {
    static wchar_t shortened[MAX_LENGTH];
    wchar_t *wide = to_utf16(path);
    const DWORD length = GetShortPathNameW(wide, shortened, MAX_LENGTH);
    free(wide);
    return length && length < MAX_LENGTH ? to_utf8(shortened) : NULL;
}
