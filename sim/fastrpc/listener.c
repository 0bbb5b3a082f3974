// The DSP's end of the listener. The host's call of NEXT answers one request and waits for another.
//
// A request is its in-buffers and then its out-buffers' sizes; a reply is the out-buffers. A buffer
// is its 32-bit size and then, unless it is empty, its bytes from the next multiple of 8.

#include <stdlib.h>
#include <string.h>

#include "driver.h"

// Returns the offset of a buffer's bytes, given the offset `at` of its size field.
static size_t body_after(size_t at, size_t size) { return size ? (at + 4 + 7) / 8 * 8 : at + 4; }

static int unpack(const struct dsp_request *dsp_request, struct remote_arg reply) {
    const uint8_t *bytes = reply.start;
    size_t at = 0;
    for (uint32_t i = 0; i < OUTS(dsp_request->scalars); i++) {
        const uint32_t size = dsp_request->outs[i].size;
        const size_t body = body_after(at, size);
        if (body + size > reply.size || memcmp(bytes + at, &size, 4)) {
            return violation("the reply to %#x has the wrong buffer %u", dsp_request->scalars, i);
        }
        if (size) {
            memcpy(dsp_request->outs[i].start, bytes + body, size);
        }
        at = body + size;
    }
    return 0;
}

static void take_answer(struct dsp_request *dsp_request, const uint32_t *header,
                        struct remote_arg reply) {
    if (header[0] != dsp_request->context) {
        violation("the listener answered context %u, not %u", header[0], dsp_request->context);
    }
    dsp_request->result = header[1];
    if (!dsp_request->result && dsp_request->outs) {
        dsp_request->result = unpack(dsp_request, reply);
    }
    dsp_request->is_answered = true;
    pthread_cond_broadcast(&state_changed);
}

static void copy_request(const struct dsp_request *dsp_request, size_t offset,
                         struct remote_arg to) {
    const size_t left = offset < dsp_request->size ? dsp_request->size - offset : 0;
    if (left && to.size) {
        memcpy(to.start, dsp_request->bytes + offset, left < to.size ? left : to.size);
    }
}

static bool is_with_listener(const struct dsp_request *dsp_request) {
    return dsp_request && dsp_request->is_taken && !dsp_request->is_answered;
}

// The header holds the context and result of the previous request, then the sizes of the reply and
// of the buffer for the next request.
static int handle_next(struct session *session, const struct remote_arg *args) {
    const uint32_t *header = args[0].start;
    if (args[0].size != 16 || args[2].size != 16 || header[2] != args[1].size ||
        header[3] != args[3].size) {
        return violation("the listener's header disagrees with its buffers");
    }
    if (session->has_listener) {
        return violation("two listeners are waiting");
    }
    if (is_with_listener(session->dsp_request)) {
        take_answer(session->dsp_request, header, args[1]);
    } else if (header[0]) {
        return violation("the listener answered context %u, which is not open", header[0]);
    }
    session->has_listener = true;
    while (!session->end_result && (!session->dsp_request || session->dsp_request->is_taken)) {
        pthread_cond_wait(&state_changed, &lock);
    }
    session->has_listener = false;
    if (session->end_result) {
        return session->end_result;
    }
    struct dsp_request *dsp_request = session->dsp_request;
    dsp_request->is_taken = true;
    const uint32_t out[] = {dsp_request->context, dsp_request->handle, dsp_request->scalars,
                            dsp_request->size};
    memcpy(args[2].start, out, sizeof out);
    copy_request(dsp_request, 0, args[3]);
    return 0;
}

// For a request that was longer than the listener's buffer.
static int get_rest(const struct dsp_request *dsp_request, const struct remote_arg *args) {
    const uint32_t *header = args[0].start;
    if (args[0].size != 12 || args[1].size != 4 || header[2] != args[2].size ||
        !is_with_listener(dsp_request) || header[0] != dsp_request->context) {
        return violation("the listener's call for the rest of a request has wrong arguments");
    }
    copy_request(dsp_request, header[1], args[2]);
    *(uint32_t *)args[1].start = dsp_request->size;
    return 0;
}

int listener_invoke(struct session *session, const struct invoke *invoke) {
    if (invoke->scalars == LISTEN && session->stage == RUNNING) {
        session->stage = LISTENING;
        return 0;
    }
    if (invoke->scalars == NEXT && session->stage == LISTENING) {
        return handle_next(session, invoke->args);
    }
    if (invoke->scalars == GET_REST) {
        return get_rest(session->dsp_request, invoke->args);
    }
    return violation("the listener's scalars %#x are unknown or out of order", invoke->scalars);
}

static int await_answer(struct session *session, struct dsp_request dsp_request) {
    static uint32_t last_context;
    dsp_request.context = ++last_context;
    session->dsp_request = &dsp_request;
    pthread_cond_broadcast(&state_changed);
    while (!session->end_result && !dsp_request.is_answered) {
        pthread_cond_wait(&state_changed, &lock);
    }
    session->dsp_request = NULL;
    return session->end_result ? session->end_result : (int)dsp_request.result;
}

// Sends a request to the host's listener, as the DSP would, and waits for the result.
int call_listener(struct session *session, uint32_t handle, uint32_t scalars,
                  const struct remote_arg *args) {
    const uint32_t ins = INS(scalars), count = ins + OUTS(scalars);
    size_t room = 0, at = 0;
    for (uint32_t i = 0; i < count; i++) {
        room += 12 + (i < ins ? args[i].size : 0);
    }
    uint8_t *bytes = zeroed(room);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t size = args[i].size, sent = i < ins ? size : 0;
        memcpy(bytes + at, &size, 4);
        at = body_after(at, sent);
        if (sent) {
            memcpy(bytes + at, args[i].start, sent);
        }
        at += sent;
    }
    const int result = await_answer(
        session,
        (struct dsp_request){
            .handle = handle, .scalars = scalars, .bytes = bytes, .size = at, .outs = args + ins});
    free(bytes);
    return result;
}

int open_host_interface(struct session *session, const char *interface, uint32_t *handle) {
    char error[255];
    uint32_t in[] = {strlen(interface) + 1, sizeof error}, out[2] = {0};
    const struct remote_arg args[] = {
        {in, sizeof in}, {(void *)interface, in[0]}, {out, sizeof out}, {error, sizeof error}};
    const int result = call_listener(session, REMOTECTL, OPEN, args);
    *handle = out[0];
    return result ? result : (int)out[1];
}

static int call_listener_for_test(const char *interface, struct dsp_request dsp_request,
                                  const struct remote_arg *args) {
    pthread_mutex_lock(&lock);
    struct session *session = running_session;
    int result = -ENOTCONN;
    if (session) {
        session->references++;
        acquire_dsp(session);
        result = open_host_interface(session, interface, &dsp_request.handle);
        if (!result) {
            result = args ? call_listener(session, dsp_request.handle, dsp_request.scalars, args)
                          : await_answer(session, dsp_request);
        }
        release_dsp(session);
        session_release(session);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

int dsp_sim_ask(const char *interface, uint32_t scalars, const struct remote_arg *args) {
    return call_listener_for_test(interface, (struct dsp_request){.scalars = scalars}, args);
}

int dsp_sim_ask_raw(const char *interface, uint32_t scalars, const void *request, size_t size) {
    const struct dsp_request dsp_request = {.scalars = scalars, .bytes = request, .size = size};
    return call_listener_for_test(interface, dsp_request, NULL);
}
