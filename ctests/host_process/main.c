// Checks that libtgrt neither disturbs nor depends on the state of the process that hosts it.
//
// Cases change the process permanently, and many must be the first use of the library. So each case
// runs in its own process and folder: `host_process CASE`.

#include <stdio.h>

#include "cases.h"

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: host_process CASE\n", stderr);
        return 2;
    }
    return run_cases(NULL, argv[1]);
}
