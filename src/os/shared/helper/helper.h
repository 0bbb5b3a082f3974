// What every helper process needs from the system. Each system's `helper` folder supplies it, and
// that system's helper.rs is the host's side. On Windows, all text is UTF-8.

#ifndef HELPER_H
#define HELPER_H

#include <stdbool.h>
#include <stddef.h>

// Each helper defines this in place of `main`.
int helper_main(int argc, char **argv);

// Call this first. It names the process, closes the host's descriptors, keeps crashes quiet, and
// makes the process exit when the host does. On Linux, a signal handler calls `clean_up` before
// such an exit, unless that is NULL.
void start_helper(const char *name, void (*clean_up)(void));

// While `is_idle`, the process may be killed after a time limit. The host ends an idle helper
// sooner, unless the host is stopped or has called `exec`.
void set_idle(bool is_idle);

// Reads `size` bytes of a request. It exits if the host has closed the connection, or if the bytes
// were sent by another process or user.
void receive_from_host(void *bytes, size_t size);

// Sends a whole reply, or exits.
void send_to_host(const char *bytes, size_t size);

// As `dlopen`, `dlsym` and `dlclose`. After a failure, `library_error` gives the reason, starting
// with the library's name.
void *open_library(const char *name);
void *find_symbol(void *library, const char *name);
void close_library(void *library);
const char *library_error(void);

// The path of the library that `address` lies in, or NULL. It is never freed. With `is_real`, the
// path has no symbolic links on the systems whose loaders keep them.
const char *library_path(const void *address, bool is_real);

bool file_exists(const char *path);

// Only on Windows: the 8.3 form of a path, which is ASCII on most drives, or NULL if there is no
// such file. The caller frees it.
char *short_path(const char *path);

// The rest is for the GPU compilers, which macOS does not have.

// As `start_helper`, for compilers that leave temporary files when they crash or are killed. It
// calls `serve(argv)` on a large stack. The temporary files are removed however the compiler ends.
int run_supervised(const char *name, void *(*serve)(void *), char **argv);

// `serve` calls these before and after each compile.
void make_temporary_folder(void);
void remove_temporary_folder(void);

#endif
