// The parts of a helper process that Linux and macOS share.

#include "posix.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "helper.h"

enum { MAX_IDLE_SECONDS = 90 };

int main(int argc, char **argv) {
    // A compiler's crash is reported as a compile error, and must leave no core file.
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    return helper_main(argc, argv);
}

void set_idle(bool is_idle) { alarm(is_idle ? MAX_IDLE_SECONDS : 0); }

void write_to_host(const char *bytes, size_t size) {
    for (size_t sent = 0; sent < size;) {
        const ssize_t written = write(STDIN_FILENO, bytes + sent, size - sent);
        if (written < 0) {
            _exit(0);
        }
        sent += (size_t)written;
    }
}

void *open_library(const char *name) { return dlopen(name, RTLD_LAZY | RTLD_LOCAL); }

void *find_symbol(void *library, const char *name) { return dlsym(library, name); }

void close_library(void *library) { dlclose(library); }

const char *library_error(void) { return dlerror(); }

const char *library_path(const void *address, bool is_real) {
    Dl_info info;
    if (!dladdr(address, &info)) {
        return NULL;
    }
    return is_real ? realpath(info.dli_fname, NULL) : info.dli_fname;
}

bool file_exists(const char *path) { return !access(path, F_OK); }
