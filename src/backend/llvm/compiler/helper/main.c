// The process in which libtgrt runs LLVM, so that IR which makes LLVM abort cannot end the host.
//
//     tgrt-llvm LIBRARY...
//
// It loads the first usable library, then answers requests until the host hangs up or dies.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "follow.h"
#include "jobs.h"
#include "wire.h"

// As in ../helper.rs.
enum { REQUEST_DESCRIBE, REQUEST_COMPILE };

int main(int argc, char **argv) {
    follow_host(NULL);
    close_inherited();
    prctl(PR_SET_NAME, "tgrt-llvm");
    // An abort is an ordinary compile error here, and must leave no file.
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (!load_llvm(argv + 1, argc - 1)) {
        return 1;
    }
    for (;;) {
        alarm(LONGEST_IDLE_SECONDS);
        const uint32_t request = get_u32();
        alarm(0);
        begin_reply();
        if (request == REQUEST_COMPILE) {
            compile();
        } else {
            put_string(llvm.path);
            put_u32(llvm.major);
        }
        send_reply();
    }
}
