// The launch benchmarks, on PoCL.
#include "pocl.h"

int main(void) {
    pocl_open();
    measure("pocl_sync", pocl_launch_and_sync, 2000, 21);
    measure("pocl_stream", pocl_stream, 100000, 5);
    measure_after(10, "pocl_idle", pocl_launch_and_sync, 1, 101);
    pocl_verify();
    return 0;
}
