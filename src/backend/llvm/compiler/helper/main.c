// The process in which libtgrt runs LLVM, so that IR which makes LLVM abort cannot end the host.
//
//     tgrt-llvm LIBRARY...
//
// It loads the first usable library, then answers requests until the host ends it.

#include "helper.h"
#include "jobs.h"
#include "protocol.h"

// As in ../helper.rs.
enum { REQUEST_DESCRIBE, REQUEST_COMPILE };

int helper_main(int argc, char **argv) {
    start_helper("tgrt-llvm", NULL);
    if (!load_llvm(argv + 1, argc - 1)) {
        return 1;
    }
    for (;;) {
        if (next_request() == REQUEST_COMPILE) {
            compile();
        } else {
            put_string(llvm.path);
            put_u32(llvm.major);
        }
        send_reply();
    }
}
