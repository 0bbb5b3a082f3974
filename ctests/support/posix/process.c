// The parts of process.h that need POSIX. Those that inspect threads need Linux.

#include "process.h"

#include <dirent.h>
#include <ftw.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"
#include "check.h"

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place) {
    (void)info, (void)type, (void)place;
    return remove(path);
}

int remove_tree(const char *path) { return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

int count_entries(const char *folder) {
    DIR *listing = opendir(folder);
    CHECK(listing);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(listing));) {
        count += entry->d_name[0] != '.';
    }
    closedir(listing);
    return count;
}

int count_threads(const char *file_name, bool (*matches)(FILE *file)) {
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/self/task/*/%s", file_name);
    glob_t found;
    CHECK_EQ(glob(pattern, 0, NULL, &found), 0);
    int count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        // The thread may have exited since the listing.
        FILE *file = fopen(found.gl_pathv[i], "re");
        if (file) {
            count += matches(file);
            fclose(file);
        }
    }
    globfree(&found);
    return count;
}

static bool is_awake(FILE *stat) {
    char state;
    return fscanf(stat, "%*d (%*[^)]) %c", &state) == 1 && state != 'S';
}

void wait_for_idle_threads(void) {
    // A single poll could miss work that is being handed from one thread to another.
    for (int polls = 0, idle_polls = 0; polls < 2000 && idle_polls < 5; polls++) {
        usleep(1000);
        idle_polls = count_threads("stat", is_awake) == 1 ? idle_polls + 1 : 0;
    }
}

pid_t start_child(void (*body)(void)) {
    fflush(NULL);
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        // The watchdog thread does not exist in the child.
        alarm(50);
        body();
        exit(EXIT_SUCCESS);
    }
    return child;
}

void check_child_succeeds(pid_t child) {
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

void check_in_child(void (*body)(void)) { check_child_succeeds(start_child(body)); }
