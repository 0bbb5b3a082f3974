// Checks that libtgrt is a good guest in its host's process.
//
// Cases change the process for good, and many must be the first to use the library, so each is run
// in a process and a folder of its own: `guest CASE`.

#include <stdio.h>

#include "cases.h"

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: guest CASE\n", stderr);
        return 2;
    }
    return run_cases(NULL, argv[1]);
}
