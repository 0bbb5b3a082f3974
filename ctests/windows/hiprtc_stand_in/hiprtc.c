// A stand-in for both hiprtc and comgr, which misbehaves as the source asks. It makes no code.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define EXPORT __declspec(dllexport)

EXPORT int amd_comgr_get_isa_count(size_t *count) {
    *count = 1;
    return 0;
}

EXPORT int amd_comgr_get_isa_name(size_t index, const char **name) {
    *name = "amdgcn-amd-amdhsa--gfx1100";
    return index != 0;
}

EXPORT const char *hiprtcGetErrorString(int status) { return status ? "REFUSED" : "SUCCESS"; }

// A program is a copy of its source, which is also its log.
EXPORT int hiprtcCreateProgram(char **program, const char *source) {
    *program = _strdup(source);
    return 0;
}

EXPORT int hiprtcDestroyProgram(char **program) {
    free(*program);
    return 0;
}

EXPORT int hiprtcGetProgramLogSize(const char *program, size_t *size) {
    *size = strlen(program);
    return 0;
}

EXPORT int hiprtcGetProgramLog(const char *program, char *log) {
    strcpy(log, program);
    return 0;
}

EXPORT int hiprtcCompileProgram(const char *program) {
    wchar_t folder[MAX_PATH], file[MAX_PATH];
    if (!GetTempPathW(MAX_PATH, folder) || !GetTempFileNameW(folder, L"hip", 0, file)) {
        ExitProcess(9);
    }
    fprintf(stderr, "in process %lu.\n", GetCurrentProcessId());
    fflush(stderr);
    if (strstr(program, "crash")) {
        RaiseException(EXCEPTION_ACCESS_VIOLATION, EXCEPTION_NONCONTINUABLE, 0, NULL);
    }
    // This prints more than a pipe holds.
    for (int line = 0; line < 4096 && strstr(program, "chatter"); line++) {
        static char text[1024];
        fwrite(memset(text, '.', sizeof text), 1, sizeof text, stderr);
    }
    fflush(stderr);
    if (strstr(program, "hang")) {
        Sleep(INFINITE);
    }
    return 1;
}
