#include "process.h"

#include <dirent.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "check.h"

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

static size_t threads_awake(void) {
    glob_t found;
    size_t awake = 0;
    CHECK_EQ(glob("/proc/self/task/*/stat", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        char state;
        if (file) {
            awake += fscanf(file, "%*d (%*[^)]) %c", &state) == 1 && state != 'S';
            fclose(file);
        }
    }
    globfree(&found);
    return awake;
}

void wait_for_idle_threads(void) {
    // One look could miss work that is passing from one thread to another.
    for (int looks = 0, quiet = 0; looks < 2000 && quiet < 5; looks++) {
        usleep(1000);
        quiet = threads_awake() == 1 ? quiet + 1 : 0;
    }
}
