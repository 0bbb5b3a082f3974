// The process in which libtgrt runs NVRTC, hiprtc or nvcc, so that they cannot crash the host.
//
//     tgrt-rtc [nvrtc|hiprtc LIBRARY]
//
// It loads the library, if one is named, and then answers requests until the host ends it.

#include "helper.h"
#include "protocol.h"
#include "rtc.h"

// As in ../rtc.rs.
enum { REQUEST_DESCRIBE, REQUEST_COMPILE, REQUEST_RUN };

static void *serve(void *arguments) {
    char **argv = arguments;
    if (argv[1] && argv[2]) {
        load_compiler(argv[1], argv[2]);
    }
    for (;;) {
        const uint32_t request = next_request();
        if (request == REQUEST_DESCRIBE) {
            describe();
        } else {
            make_temporary_folder();
#ifdef __linux__
            request == REQUEST_RUN ? run_nvcc() : compile();
#else
            compile();
#endif
            remove_temporary_folder();
        }
        send_reply();
    }
    return NULL;
}

int helper_main(int argc, char **argv) {
    (void)argc;
    return run_supervised("tgrt-rtc", serve, argv);
}
