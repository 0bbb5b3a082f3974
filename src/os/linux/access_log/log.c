#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct {
    // Exceeds the size of `records` after an overflow.
    _Atomic uint64_t used;
    _Atomic uint64_t changed_folder;
    char records[LOG_SIZE - 2 * sizeof(uint64_t)];
} *shared;

static struct stat log_file;

// Another library's constructor may make the first call, so the log is mapped on first use.
static bool map_log(void) {
    if (!shared && !syscall(SYS_fstat, LOG_DESCRIPTOR, &log_file)) {
        void *mapped =
            mmap(NULL, LOG_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, LOG_DESCRIPTOR, LOG_OFFSET);
        shared = mapped == MAP_FAILED ? NULL : mapped;
    }
    return shared;
}

bool log_is_open(void) {
    struct stat now;
    return map_log() && !syscall(SYS_fstat, LOG_DESCRIPTOR, &now) &&
           now.st_dev == log_file.st_dev && now.st_ino == log_file.st_ino;
}

void record(enum kind kind, const char *path) {
    const int error = errno;
    if (map_log()) {
        const size_t size = strlen(path) + 2, at = atomic_fetch_add(&shared->used, size);
        if (at + size <= sizeof shared->records) {
            shared->records[at] = (char)kind;
            memcpy(shared->records + at + 1, path, size - 1);
        }
    }
    errno = error;
}

void record_folder_change(void) {
    record(FOLDER_CHANGED, "");
    if (shared) {
        shared->changed_folder = true;
    }
}

// Whether `path` describes the process or the machine, and does not lead back to ordinary files.
static bool is_system_state(const char *path) {
    return (!strncmp(path, "/proc/", 6) || !strncmp(path, "/sys/", 5)) && !strstr(path, "/fd/") &&
           !strstr(path, "/cwd/") && !strstr(path, "/root/");
}

static void record_under(enum kind kind, int folder, const char *path) {
    char link[32] = "/proc/self/cwd", full[PATH_MAX];
    if (folder != AT_FDCWD) {
        snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
    }
    const long length = syscall(SYS_readlinkat, AT_FDCWD, link, full, sizeof full);
    if (length <= 0 || (size_t)length + strlen(path) + 2 > sizeof full) {
        record(UNKNOWN, "");
        return;
    }
    full[length] = '/';
    strcpy(full + length + 1, path);
    if (!is_system_state(full)) {
        record(kind, full);
    }
}

void record_at(enum kind kind, int folder, const char *path) {
    const int error = errno;
    if (path && *path && !is_system_state(path) && map_log()) {
        if (*path == '/' || (folder == AT_FDCWD && !shared->changed_folder)) {
            record(kind, path);
        } else {
            record_under(kind, folder, path);
        }
    }
    errno = error;
}

void record_attempt(enum kind kind, int folder, const char *path, bool worked) {
    if (worked) {
        record_at(kind, folder, path);
    } else if (errno == ENOENT) {
        record_at(kind == WRITTEN ? EXAMINED : MISSING, folder, path);
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EIO) {
        record(UNKNOWN, "");
    } else if (errno != EFAULT) {
        record_at(EXAMINED, folder, path);
    }
}
