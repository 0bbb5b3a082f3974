// Records each call of the C library that takes a path, reads the date or contacts a server.

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "log.h"

typedef const char *text;

static int open_at(int folder, text path, int flags, mode_t mode) {
    const int fd = (int)syscall(SYS_openat, folder, path, flags, mode);
    if ((flags & O_ACCMODE) != O_RDONLY || flags & O_CREAT) {
        record_attempt(WRITTEN, folder, path, fd >= 0);
    }
    if ((flags & O_ACCMODE) != O_WRONLY) {
        record_attempt(FOUND, folder, path, fd >= 0);
    }
    return fd;
}

#define OPEN_WITH_MODE(folder)                                                                     \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        const bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;                 \
        const mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;                                   \
        va_end(rest);                                                                              \
        return open_at(folder, path, flags, mode);                                                 \
    }

static void record_stream(text path, text mode, bool worked) {
    if (*mode != 'r' || strchr(mode, '+')) {
        record_attempt(WRITTEN, AT_FDCWD, path, worked);
    }
    if (*mode == 'r' || (*mode == 'a' && strchr(mode, '+'))) {
        record_attempt(FOUND, AT_FDCWD, path, worked);
    }
}

static void record_status(int folder, text path, int flags, bool worked) {
    if (flags & AT_SYMLINK_NOFOLLOW) {
        record_at(RESOLVED, folder, path);
    } else {
        record_attempt(FOUND, folder, path, worked);
    }
}

// On x86-64 and aarch64, every version of `struct stat` is the kernel's.
static int stat_at(int folder, text path, void *info, int flags) {
    const int result = (int)syscall(SYS_newfstatat, folder, path, info, flags);
    record_status(folder, path, flags, !result);
    return result;
}

#define TRIED(kind, worked) record_attempt(kind, AT_FDCWD, path, worked)

// These exist twice, with and without the suffix 64. Older programs call the `xstat` forms.
#define IN_EACH_WIDTH(w)                                                                           \
    REPLACE(int, open##w, (text path, int flags, ...))                                             \
    OPEN_WITH_MODE(AT_FDCWD)                                                                       \
    REPLACE(int, openat##w, (int folder, text path, int flags, ...))                               \
    OPEN_WITH_MODE(folder)                                                                         \
    REPLACE(int, __open##w##_2, (text path, int flags)) {                                          \
        return open_at(AT_FDCWD, path, flags, 0);                                                  \
    }                                                                                              \
    REPLACE(int, __openat##w##_2, (int folder, text path, int flags)) {                            \
        return open_at(folder, path, flags, 0);                                                    \
    }                                                                                              \
    REPLACE(int, stat##w, (text path, void *info)) { return stat_at(AT_FDCWD, path, info, 0); }    \
    REPLACE(int, lstat##w, (text path, void *info)) {                                              \
        return stat_at(AT_FDCWD, path, info, AT_SYMLINK_NOFOLLOW);                                 \
    }                                                                                              \
    REPLACE(int, fstatat##w, (int folder, text path, void *info, int flags)) {                     \
        return stat_at(folder, path, info, flags);                                                 \
    }                                                                                              \
    REPLACE(int, __xstat##w, (int version, text path, void *info)) {                               \
        return (void)version, stat_at(AT_FDCWD, path, info, 0);                                    \
    }                                                                                              \
    REPLACE(int, __lxstat##w, (int version, text path, void *info)) {                              \
        return (void)version, stat_at(AT_FDCWD, path, info, AT_SYMLINK_NOFOLLOW);                  \
    }                                                                                              \
    REPLACE(int, __fxstatat##w, (int version, int folder, text path, void *info, int flags)) {     \
        return (void)version, stat_at(folder, path, info, flags);                                  \
    }                                                                                              \
    WRAP(void *, fopen##w, (text path, text mode), (path, mode),                                   \
         record_stream(path, mode, result))                                                        \
    WRAP(void *, freopen##w, (text path, text mode, void *stream), (path, mode, stream),           \
         record_stream(path, mode, result))                                                        \
    WRAP(int, scandir##w, (text path, void *names, void *filter, void *order),                     \
         (path, names, filter, order), TRIED(LISTED, result >= 0))                                 \
    WRAP(int, glob##w, (text pattern, int flags, void *on_error, void *found),                     \
         (pattern, flags, on_error, found), record(UNKNOWN, ""))                                   \
    WRAP(int, mkstemp##w, (char *path), (path), TRIED(WRITTEN, result >= 0))                       \
    WRAP(int, mkstemps##w, (char *path, int suffix), (path, suffix), TRIED(WRITTEN, result >= 0))  \
    WRAP(int, mkostemp##w, (char *path, int flags), (path, flags), TRIED(WRITTEN, result >= 0))

IN_EACH_WIDTH()
IN_EACH_WIDTH(64)

WRAP(int, statx, (int folder, text path, int flags, unsigned mask, void *info),
     (folder, path, flags, mask, info), record_status(folder, path, flags, !result))
WRAP(int, access, (text path, int mode), (path, mode), TRIED(FOUND, !result))
WRAP(int, eaccess, (text path, int mode), (path, mode), TRIED(FOUND, !result))
WRAP(int, euidaccess, (text path, int mode), (path, mode), TRIED(FOUND, !result))
WRAP(int, faccessat, (int folder, text path, int mode, int flags), (folder, path, mode, flags),
     record_status(folder, path, flags, !result))

WRAP(void *, opendir, (text path), (path), TRIED(LISTED, result))
WRAP(void *, fdopendir, (int folder), (folder), record_at(LISTED, folder, "."))
WRAP(int, mkdir, (text path, mode_t mode), (path, mode), TRIED(WRITTEN, !result))
WRAP(char *, mkdtemp, (char *path), (path), TRIED(WRITTEN, result))
WRAP(int, rename, (text old, text path), (old, path), TRIED(WRITTEN, !result))
WRAP(int, fchdir, (int folder), (folder), record_folder_change())

REPLACE(int, chdir, (text path)) {
    record_at(RESOLVED, AT_FDCWD, path);
    record_folder_change();
    return NEXT(chdir)(path);
}

REPLACE(ssize_t, readlinkat, (int folder, text path, char *target, size_t size)) {
    record_at(RESOLVED, folder, path);
    return syscall(SYS_readlinkat, folder, path, target, size);
}

REPLACE(ssize_t, readlink, (text path, char *target, size_t size)) {
    return replaced_readlinkat(AT_FDCWD, path, target, size);
}

WRAP(ssize_t, __readlink_chk, (text path, char *target, size_t size, size_t room),
     (path, target, size, room), record_at(RESOLVED, AT_FDCWD, path))
WRAP(char *, __realpath_chk, (text path, char *real, size_t room), (path, real, room),
     record_at(RESOLVED, AT_FDCWD, path))
WRAP(char *, canonicalize_file_name, (text path), (path), record_at(RESOLVED, AT_FDCWD, path))

REPLACE(char *, realpath, (text path, char *real)) {
    // `dlsym` may give the oldest version, which needs a buffer.
    if (!real) {
        return replaced_canonicalize_file_name(path);
    }
    record_at(RESOLVED, AT_FDCWD, path);
    return NEXT(realpath)(path, real);
}

// Compilers read the clock all the time, but turn it into a date only for macros such as __DATE__.
WRAP(void *, localtime, (const void *time), (time), record(CLOCK, ""))
WRAP(void *, localtime_r, (const void *time, void *date), (time, date), record(CLOCK, ""))
WRAP(char *, ctime, (const void *time), (time), record(CLOCK, ""))

// The files that a compile server reads cannot be recorded.
WRAP(int, connect, (int socket, const void *address, unsigned size), (socket, address, size),
     record(UNKNOWN, ""))
