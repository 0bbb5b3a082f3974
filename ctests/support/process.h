// Helpers that inspect or change the test's own process: its settings, files, threads and children.

#ifndef PROCESS_H
#define PROCESS_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "system.h"

// Calls `tg_configure`, and restores the setting's default when the current case ends.
void configure(char *name, const char *value);

// Whether the library was built with the DISK device.
bool has_disk_device(void);

// The functions below are not available on Windows.

// Removes a folder with everything in it. Returns 0 on success.
int remove_tree(const char *path);

// Counts the entries of a folder such as /proc/self/fd, leaving out hidden ones.
int count_entries(const char *folder);

// Counts the threads for which `matches` accepts the file /proc/self/task/ID/`file_name`.
int count_threads(const char *file_name, bool (*matches)(FILE *file));

// Runs `body` in a forked child, which then calls `exit`. The child is killed after 50 seconds.
pid_t start_child(void (*body)(void));

// Runs `body` as `start_child` does, and checks that the child succeeds.
void check_in_child(void (*body)(void));
void check_child_succeeds(pid_t child);

#endif
