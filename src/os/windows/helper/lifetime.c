// Starts a helper and connects it to its host. The host puts the helper in a job, which ends with
// the host, and gives it a temporary folder, which the host removes.

#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

#include "helper.h"
#include "protocol.h"
#include "text.h"

enum { MAX_TRANSFER = 1 << 20 };

// Requests and replies share this pipe.
static HANDLE host;

int wmain(int argc, wchar_t **wide) {
    char **argv = allocate(((size_t)argc + 1) * sizeof *argv);
    for (int i = 0; i <= argc; i++) {
        argv[i] = i < argc ? to_utf8(wide[i]) : NULL;
    }
    return helper_main(argc, argv);
}

// A compiler's crash is reported as a compile error, and must start no debugger or error report.
static LONG WINAPI exit_with_exception(EXCEPTION_POINTERS *crash) {
    TerminateProcess(GetCurrentProcess(), crash->ExceptionRecord->ExceptionCode);
    return EXCEPTION_EXECUTE_HANDLER;
}

// The process is named after its file, and the host passes it no other handles.
void start_helper(const char *name, void (*clean_up)(void)) {
    (void)name, (void)clean_up;
    host = GetStdHandle(STD_INPUT_HANDLE);
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
    SetUnhandledExceptionFilter(exit_with_exception);
    // This also keeps the compilers' own calls to `LoadLibrary` out of the working folder.
    SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_USER_DIRS | LOAD_LIBRARY_SEARCH_SYSTEM32);
    // The C runtime buffers standard error when that is a pipe.
    setvbuf(stderr, NULL, _IONBF, 0);
}

// A process on Windows cannot replace its program, so the host always ends an idle helper.
void set_idle(bool is_idle) { (void)is_idle; }

void receive_from_host(void *bytes, size_t size) {
    DWORD got;
    for (size_t done = 0; done < size; done += got) {
        const DWORD wanted = (DWORD)min(size - done, MAX_TRANSFER);
        if (!ReadFile(host, (char *)bytes + done, wanted, &got, NULL)) {
            _Exit(0);
        }
    }
}

void send_to_host(const char *bytes, size_t size) {
    DWORD written;
    for (size_t sent = 0; sent < size; sent += written) {
        if (!WriteFile(host, bytes + sent, (DWORD)min(size - sent, MAX_TRANSFER), &written, NULL)) {
            _Exit(0);
        }
    }
}

// The program is linked with a large stack.
int run_supervised(const char *name, void *(*serve)(void *), char **argv) {
    start_helper(name, NULL);
    serve(argv);
    return 0;
}

void make_temporary_folder(void) {}

void remove_temporary_folder(void) {}
