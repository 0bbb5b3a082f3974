// What is particular to Windows: paths, shared memory, executable memory, DLLs and processes.
//
//     windows.exe [NAME_FILTER]
//
// tgrt.dll, planted.dll and hiprtc_stand_in.dll must be in the program's folder.

#include <stdlib.h>

#include "host.h"

#define CHILD_VARIABLE "WINDOWS_TEST_CHILD"

static const char *program_path(void) {
    wchar_t path[4 * MAX_PATH];
    CHECK(GetModuleFileNameW(NULL, path, COUNT(path)));
    return to_utf8(path);
}

const char *beside_program(const char *name) {
    const char *program = program_path();
    return formatted("%.*s\\%s", (int)(strrchr(program, '\\') - program), program, name);
}

static void unset_variable(void *name) { SetEnvironmentVariableW(name, NULL); }

void set_variable(const char *name, const char *value) {
    defer(unset_variable, to_wide(name));
    CHECK(SetEnvironmentVariableW(to_wide(name), to_wide(value)));
}

// Calls `visit`, unless it is NULL, with the path of each entry. Returns their number.
static int for_each_file(const char *folder, void (*visit)(void *path)) {
    WIN32_FIND_DATAW entry;
    HANDLE listing = FindFirstFileW(to_wide(formatted("%s\\*", folder)), &entry);
    CHECK(listing != INVALID_HANDLE_VALUE);
    int count = 0;
    do {
        if (wcscmp(entry.cFileName, L".") && wcscmp(entry.cFileName, L"..")) {
            count++;
            if (visit) {
                visit(formatted("%s\\%s", folder, to_utf8(entry.cFileName)));
            }
        }
    } while (FindNextFileW(listing, &entry));
    FindClose(listing);
    return count;
}

int count_files(const char *folder) { return for_each_file(folder, NULL); }

static void remove_all(void *path) {
    if (GetFileAttributesW(to_wide(path)) & FILE_ATTRIBUTE_DIRECTORY) {
        for_each_file(path, remove_all);
        RemoveDirectoryW(to_wide(path));
    } else {
        delete_file(path);
    }
}

const char *new_folder(void) {
    char *folder = formatted("%s Zoë 模型", new_file("", 0));
    CHECK(CreateDirectoryW(to_wide(folder), NULL));
    defer(remove_all, folder);
    return folder;
}

static void close_handle(void *handle) { CloseHandle(handle); }

static DWORD count_processes(HANDLE job) {
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION info;
    CHECK(QueryInformationJobObject(job, JobObjectBasicAccountingInformation, &info, sizeof info,
                                    NULL));
    return info.ActiveProcesses;
}

// Returns a job whose processes are killed when the case ends.
static HANDLE new_job(void) {
    HANDLE job = CreateJobObjectW(NULL, NULL);
    CHECK(job);
    defer(close_handle, job);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {0};
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    CHECK(SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits));
    return job;
}

void run_child(const char *name, const char *folder) {
    set_variable(CHILD_VARIABLE, name);
    HANDLE job = new_job();
    STARTUPINFOW startup = {.cb = sizeof startup,
                            .dwFlags = STARTF_USESTDHANDLES,
                            .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                            .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION child;
    CHECK(CreateProcessW(to_wide(program_path()), NULL, NULL, NULL, TRUE, CREATE_SUSPENDED, NULL,
                         to_wide(folder), &startup, &child));
    defer(close_handle, child.hProcess);
    defer(close_handle, child.hThread);
    CHECK(AssignProcessToJobObject(job, child.hProcess));
    CHECK_EQ(ResumeThread(child.hThread), 1);
    DWORD status;
    CHECK_EQ(WaitForSingleObject(child.hProcess, 50000), WAIT_OBJECT_0);
    CHECK(GetExitCodeProcess(child.hProcess, &status));
    CHECK_EQ(status, CHILD_PASSED);
    for (int polls = 0; polls < 500 && count_processes(job) > 0; polls++) {
        Sleep(10);
    }
    CHECK_EQ(count_processes(job), 0);
}

static void (*child_body)(void);

void register_child(const char *name, void (*body)(void)) {
    const char *wanted = getenv(CHILD_VARIABLE);
    if (wanted && !strcmp(wanted, name)) {
        child_body = body;
    }
}

int main(int argc, char **argv) {
    device_name = "CPU";
    if (getenv(CHILD_VARIABLE)) {
        return child_body && run_with_cleanups(child_body) ? CHILD_PASSED : EXIT_FAILURE;
    }
    const struct hooks hooks = {NULL, open_tested_device, finish_queued_work};
    return run_cases(&hooks, argc > 1 ? argv[1] : NULL);
}
