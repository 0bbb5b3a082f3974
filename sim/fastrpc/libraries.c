// Opening, calling and closing libraries on the DSP.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

enum { RUN_METHOD = 2 };

static const char *const MISUSE_MESSAGES[] = {
    [NOT_PASSED] = "HAP_mmap of a descriptor that the call did not pass",
    [PAST_THE_END] = "HAP_mmap of more than the buffer has",
    [BAD_MAPPING] = "HAP_mmap with an address, flags, an offset or a bad size, or twice",
    [NOT_MAPPED] = "HAP_munmap of something that HAP_mmap did not return",
    [LEFT_MAPPED] = "an entry returned with a buffer still mapped",
    [BAD_VOTE] = "HAP_power_set with something other than a DCVS_v2 vote for turbo",
};

static int call_entry(struct session *session, const struct library *library,
                      const struct invoke_attrs *call) {
    const uint32_t scalars = call->invoke.scalars, buffers = INS(scalars) + OUTS(scalars);
    struct shell_command shell_command = {
        .kind = CALL, .address = library->entry, .scalars = scalars, .host_pid = getpid()};
    for (uint32_t i = 0; i < buffers; i++) {
        if (i >= MAX_BUFFERS || call->invoke.args[i].size > BUFFER_BYTES) {
            return violation("buffer %u of scalars %#x is more than is simulated", i, scalars);
        }
        shell_command.buffer_sizes[i] = call->invoke.args[i].size;
    }
    for (uint32_t i = 0; call->descriptors && i < HANDLES(scalars); i++) {
        const int descriptor = call->descriptors[buffers + i];
        shell_command.handles[i] = (struct handle){descriptor, ion_size(descriptor)};
    }
    struct shell_reply shell_reply;
    if (!qemu_command(session, &shell_command, call->invoke.args, &shell_reply)) {
        return session->end_result;
    }
    counts.votes += shell_reply.votes;
    counts.busy_us += shell_reply.busy_us;
    session->has_voted |= shell_reply.votes > 0;
    return shell_reply.misuse ? violation("%s", MISUSE_MESSAGES[shell_reply.misuse])
                              : (int)shell_reply.result;
}

static int run(struct session *session, const struct library *library,
               const struct invoke_attrs *call) {
    if (METHOD(call->invoke.scalars) != RUN_METHOD) {
        return violation("scalars %#x name a method that only the DSP may call",
                         call->invoke.scalars);
    }
    counts.runs++;
    const int result = call_entry(session, library, call);
    if (!result && !session->has_voted) {
        violation("a kernel ran with no vote for power");
    }
    if (planned_reset == DSP_AFTER_NEXT_RUN) {
        planned_reset = DSP_NEVER;
        session_reset(session);
    }
    return result;
}

static void unload(struct session *session, struct library *library) {
    const struct shell_command shell_command = {
        .kind = RELEASE, .address = library->base, .size = library->size};
    if (library->base) {
        qemu_command(session, &shell_command, NULL, &(struct shell_reply){0});
    }
    free(library);
}

// The DSP calls method 0 of a library when it opens it, and method 1 when it closes it, if the URI
// has `_modver`. The low byte of the scalars counts the handle that is returned or passed.
static int announce_opening(struct session *session, const struct library *library, char *uri) {
    uint32_t size = strlen(uri) + 1;
    struct remote_arg args[] = {{&size, sizeof size}, {uri, size}};
    return call_entry(session, library,
                      &(struct invoke_attrs){.invoke = {0, SCALARS(0, 2, 0) | 0x01, args}});
}

static int announce_closing(struct session *session, const struct library *library) {
    return call_entry(session, library,
                      &(struct invoke_attrs){.invoke = {0, SCALARS(1, 0, 0) | 0x10, NULL}});
}

static const char *open_uri(struct session *session, char *uri, struct library *library) {
    char name[256], entry[256];
    int end = 0;
    sscanf(uri, "file:///%255[^?]?%255[^&]&_modver=1.0&_dom=cdsp%n", name, entry, &end);
    if (!end || uri[end]) {
        violation("%s is not the URI of a library for the compute DSP", uri);
        return "bad URI";
    }
    size_t size;
    uint8_t *file = fetch_file(session, name, &size);
    const char *problem =
        file ? load_library(session, file, size, entry, library) : "cannot read the file";
    free(file);
    return problem || !announce_opening(session, library, uri) ? problem : "it refused to open";
}

// A library that cannot be loaded is not a failure of the ioctl: the reason is in the reply.
static int open_library(struct session *session, const struct remote_arg *args) {
    static uint32_t handles;
    const uint32_t *in = args[0].start;
    if (args[0].size != 8 || args[2].size != 8 || in[0] != args[1].size || in[1] != args[3].size ||
        !in[0] || strnlen(args[1].start, in[0]) != in[0] - 1) {
        return violation("remotectl's open has sizes that disagree with its buffers");
    }
    struct library *library = zeroed(sizeof *library);
    const char *problem = open_uri(session, args[1].start, library);
    int32_t *out = args[2].start;
    out[0] = 0;
    out[1] = problem ? DSP_ERROR(DSP_UNABLE_TO_LOAD) : 0;
    snprintf(args[3].start, args[3].size, "%s", problem ? problem : "");
    if (problem) {
        unload(session, library);
        return 0;
    }
    // Handles are addresses on the DSP, so half of them look negative.
    out[0] = library->handle = 0xf0000000u + 16 * ++handles;
    library->next = session->libraries;
    session->libraries = library;
    counts.loads++;
    return 0;
}

static struct library **find(struct session *session, uint32_t handle) {
    struct library **link = &session->libraries;
    while (*link && (*link)->handle != handle) {
        link = &(*link)->next;
    }
    return link;
}

static int close_library(struct session *session, const struct remote_arg *args) {
    const uint32_t *in = args[0].start;
    if (args[0].size != 8 || args[1].size < 4 || in[1] != args[2].size) {
        return violation("remotectl's close has sizes that disagree with its buffers");
    }
    struct library **link = find(session, in[0]), *library = *link;
    if (!library) {
        return violation("remotectl's close of %#x, which this session does not have", in[0]);
    }
    *link = library->next;
    *(int32_t *)args[1].start = announce_closing(session, library);
    unload(session, library);
    return 0;
}

int library_invoke(struct session *session, const struct invoke_attrs *call) {
    const struct invoke *invoke = &call->invoke;
    if (session->stage != LISTENING) {
        return violation("handle %#x was called before the listener was set up", invoke->handle);
    }
    if (invoke->handle == REMOTECTL && invoke->scalars == OPEN) {
        return open_library(session, invoke->args);
    }
    if (invoke->handle == REMOTECTL && invoke->scalars == CLOSE) {
        return close_library(session, invoke->args);
    }
    const struct library *library = *find(session, invoke->handle);
    return library ? run(session, library, call)
                   : violation("this session has no handle %#x with scalars %#x", invoke->handle,
                               invoke->scalars);
}
