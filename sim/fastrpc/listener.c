// The DSP's end of the listener. The host's call of NEXT answers one request and waits for another.
//
// A request is its in-buffers and then its out-buffers' sizes; a reply is the out-buffers. A buffer
// is its 32-bit size and then, unless it is empty, its bytes from the next multiple of 8.

#include <stdlib.h>
#include <string.h>

#include "driver.h"

static size_t body_after(size_t at, size_t size) { return size ? (at + 4 + 7) / 8 * 8 : at + 4; }

static int unpack(const struct question *question, struct remote_arg reply) {
    const uint8_t *bytes = reply.start;
    size_t at = 0;
    for (uint32_t i = 0; i < OUTS(question->scalars); i++) {
        const uint32_t size = question->outs[i].size;
        const size_t body = body_after(at, size);
        if (body + size > reply.size || memcmp(bytes + at, &size, 4)) {
            return violation("the reply to %#x has the wrong buffer %u", question->scalars, i);
        }
        if (size) {
            memcpy(question->outs[i].start, bytes + body, size);
        }
        at = body + size;
    }
    return 0;
}

static void take_answer(struct question *question, const uint32_t *header,
                        struct remote_arg reply) {
    if (header[0] != question->context) {
        violation("the listener answered context %u, not %u", header[0], question->context);
    }
    question->result = header[1];
    if (!question->result && question->outs) {
        question->result = unpack(question, reply);
    }
    question->is_answered = true;
    pthread_cond_broadcast(&changed);
}

static void copy_request(const struct question *question, size_t offset, struct remote_arg to) {
    const size_t left = offset < question->size ? question->size - offset : 0;
    if (left && to.size) {
        memcpy(to.start, question->bytes + offset, left < to.size ? left : to.size);
    }
}

static bool is_with_listener(const struct question *question) {
    return question && question->is_taken && !question->is_answered;
}

static int next(struct session *session, const struct remote_arg *args) {
    const uint32_t *header = args[0].start;
    if (args[0].size != 16 || args[2].size != 16 || header[2] != args[1].size ||
        header[3] != args[3].size) {
        return violation("the listener's header disagrees with its buffers");
    }
    if (session->has_listener) {
        return violation("two listeners are waiting");
    }
    if (is_with_listener(session->question)) {
        take_answer(session->question, header, args[1]);
    } else if (header[0]) {
        return violation("the listener answered context %u, which is not open", header[0]);
    }
    session->has_listener = true;
    while (!session->end && (!session->question || session->question->is_taken)) {
        pthread_cond_wait(&changed, &lock);
    }
    session->has_listener = false;
    if (session->end) {
        return session->end;
    }
    struct question *question = session->question;
    question->is_taken = true;
    const uint32_t out[] = {question->context, question->handle, question->scalars, question->size};
    memcpy(args[2].start, out, sizeof out);
    copy_request(question, 0, args[3]);
    return 0;
}

// For a request that was longer than the listener's buffer.
static int get_rest(const struct question *question, const struct remote_arg *args) {
    const uint32_t *header = args[0].start;
    if (args[0].size != 12 || args[1].size != 4 || header[2] != args[2].size ||
        !is_with_listener(question) || header[0] != question->context) {
        return violation("the listener's call for the rest of a request has wrong arguments");
    }
    copy_request(question, header[1], args[2]);
    *(uint32_t *)args[1].start = question->size;
    return 0;
}

int listener_invoke(struct session *session, const struct invoke *invoke) {
    if (invoke->scalars == LISTEN && session->stage == RUNNING) {
        session->stage = LISTENING;
        return 0;
    }
    if (invoke->scalars == NEXT && session->stage == LISTENING) {
        return next(session, invoke->args);
    }
    if (invoke->scalars == GET_REST) {
        return get_rest(session->question, invoke->args);
    }
    return violation("the listener's scalars %#x are unknown or out of order", invoke->scalars);
}

static int await_answer(struct session *session, struct question question) {
    static uint32_t contexts;
    question.context = ++contexts;
    session->question = &question;
    pthread_cond_broadcast(&changed);
    while (!session->end && !question.is_answered) {
        pthread_cond_wait(&changed, &lock);
    }
    session->question = NULL;
    return session->end ? session->end : (int)question.result;
}

int ask(struct session *session, uint32_t handle, uint32_t scalars, const struct remote_arg *args) {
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
        (struct question){
            .handle = handle, .scalars = scalars, .bytes = bytes, .size = at, .outs = args + ins});
    free(bytes);
    return result;
}

int ask_to_open(struct session *session, const char *interface, uint32_t *handle) {
    char error[255];
    uint32_t in[] = {strlen(interface) + 1, sizeof error}, out[2] = {0};
    const struct remote_arg args[] = {
        {in, sizeof in}, {(void *)interface, in[0]}, {out, sizeof out}, {error, sizeof error}};
    const int result = ask(session, REMOTECTL, OPEN, args);
    *handle = out[0];
    return result ? result : (int)out[1];
}

static int ask_for_test(const char *interface, struct question question,
                        const struct remote_arg *args) {
    pthread_mutex_lock(&lock);
    struct session *session = running;
    int result = -ENOTCONN;
    if (session) {
        session->users++;
        take_turn(session);
        result = ask_to_open(session, interface, &question.handle);
        if (!result) {
            result = args ? ask(session, question.handle, question.scalars, args)
                          : await_answer(session, question);
        }
        end_turn(session);
        session_leave(session);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

int dsp_sim_ask(const char *interface, uint32_t scalars, const struct remote_arg *args) {
    return ask_for_test(interface, (struct question){.scalars = scalars}, args);
}

int dsp_sim_ask_raw(const char *interface, uint32_t scalars, const void *request, size_t size) {
    const struct question question = {.scalars = scalars, .bytes = request, .size = size};
    return ask_for_test(interface, question, NULL);
}
